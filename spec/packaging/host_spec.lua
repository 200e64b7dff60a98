-- The C API, from a host with its own allocator: in C, in C++, and under ThreadSanitizer.

local Sandbox = require("spec.support.sandbox")
local manual = require("spec.support.manual")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")

local BOUNDS = { n = { max = 64 } }
local CHECKS = { "signature", "steady", "state", "jobs", "parallel", "starved" }

describe("a C host #heavy", function()
  local folder, flags

  local function check(program, name, module)
    shell.run("cd %s && LD_PRELOAD= " .. program .. " %s %s", folder, name, module)
  end

  lazy_setup(function()
    folder = shell.new_folder()
    shipping.build("none", "LUA=none install PREFIX=" .. shell.quote(folder .. "/a prefix"))
    flags = shell.run("PKG_CONFIG_PATH=%s pkg-config --cflags --libs tvm-runtime",
      folder .. "/a prefix/lib/pkgconfig"):gsub("\n", "")
    tvm.compile(tvm.relay.argwhere, { inputs = { { name = "x", shape = { 1, 256 } } } })
      :export(folder .. "/where.so")
    for name, compiler in pairs({ c = "cc -std=c11", cpp = "c++ -std=c++11 -x c++" }) do
      shell.run(compiler .. " -Wall -Wextra -Werror -pedantic spec/support/host_check.c -o %s "
        .. flags, folder .. "/" .. name)
    end
    for kind, is_on_vm in pairs({ table = false, vm = true }) do
      local function export(name, options)
        shipping.total(options, is_on_vm):export(("%s/%s%s.so"):format(folder, kind, name))
      end
      export("", {})
      export("-realtime", { realtime = true, dims = BOUNDS })
    end
    shipping.total({ padded = { "x", "y" }, realtime = true, dims = BOUNDS })
      :export(folder .. "/padded-realtime.so")
  end)

  lazy_teardown(function() shell.remove(folder) end)

  for _, kind in ipairs({ "table", "vm" }) do
    for _, name in ipairs(CHECKS) do
      it(("passes the check of %s, for a %s"):format(name, kind), function()
        check("./c", name, kind .. ".so")
      end)
    end
  end

  for _, kind in ipairs({ "table", "vm", "padded" }) do
    it("allocates in no run of a realtime " .. kind .. " model", function()
      check("./c", "realtime", kind .. "-realtime.so")
    end)
  end

  it("runs as the manual writes it", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    manual.check(sandbox, "docs/shipping.md")
    sandbox:write("main.c", manual.example("docs/c-api.md", "c"))
    assert.are.equal("2 4 6\n", shell.run("cd %s && cc main.c " .. flags .. " && ./a.out",
      sandbox.folder))
  end)

  it("gets the shape of an output that depends on data", function()
    check("./c", "sized", "where.so")
  end)

  it("gets the scales of a quantised model", function()
    local graph = require("spec.support.tflite.builder").new()
    graph:input({ 1 })
    local x = graph:input({ 1 }, { dtype = "int8", scale = 0.25, zero_point = -3 })
    local y = graph:op("QUANTIZE", { x },
      { shape = {}, dtype = "int8", scale = 0.375, zero_point = 9 })
    tvm.compile(graph:save(folder .. "/scaled.tflite", { y })):export(folder .. "/scaled.so")
    check("./c", "scales", "scaled.so")
  end)

  it("calls a kernel", function()
    local A = tvm.te.placeholder({ tvm.te.var("n"), 256 })
    tvm.build({ A, tvm.te.compute(A.shape, function(i, j) return A(i, j) * 3 end) })
      :export(folder .. "/triple.so")
    check("./c", "kernel", "table.so")
  end)

  it("gives a module other weights", function()
    for factor, name in ipairs({ "apart", "twice" }) do
      local stem = folder .. "/" .. name
      shipping.total({}, false, factor):export(stem .. ".so", { weights = stem .. ".weights" })
    end
    check("./c", "weights", "apart.so")
  end)

  it("may be C++", function() check("./cpp", "state", "table.so") end)

  it("has no data race", function()
    local watching = "-O1 -g -fsanitize=thread"
    local build = shipping.build("threads", "LUA=none CFLAGS=" .. shell.quote(watching))
    shell.run("cc " .. watching .. " -Icsrc/include spec/support/host_check.c %s -lm -o %s",
      build .. "/libtvm_runtime.a", folder .. "/watched")
    for _, module in ipairs({ "table.so", "vm.so" }) do
      -- The sanitizer cannot work with every layout of addresses that the system may choose.
      check("TVM_NUM_THREADS=3 setarch -R ./watched", "jobs", module)
    end
  end)
end)
