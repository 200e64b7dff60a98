local Perceptron = require("spec.support.perceptron")
local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local module_bytes = require("spec.support.module_bytes")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, runtime, ROWS = tvm.nd, tvm.runtime, Perceptron.ROWS

local bare, rewritten, xxh64 = module_bytes.bare, module_bytes.rewritten, module_bytes.xxh64

local function same(manifest) return manifest end

local sandbox, library, module
local network = Perceptron.new(1)
local is_x86 = tvm.target.family(tvm.target.create()) == "x86_64"

setup(function()
  sandbox = Sandbox.new()
  sandbox:write_model("it.onnx", network:model())
  tvm.compile(sandbox:path("it.onnx")):export(sandbox:path("it.so"))
  library = files.read(sandbox:path("it.so"))
  module = bare(library)
end)

teardown(function() sandbox:remove() end)

local function check_runs(model)
  assert.are.same(network:apply(ROWS), model(nd.array(ROWS)):totable())
end

describe("a module", function()
  it("of version 1 still loads", function()
    if not is_x86 then return pending("the sample is for x86-64") end
    -- The perceptron above, with NonZero of its input, and a count that is state.
    -- The file stands for exports that users have shipped, so it is never made again.
    local model = runtime.load("spec/export/version1.tvm")
    for run = 1, 2 do
      local out = model:run({ x = nd.array(ROWS) })
      assert.are.same(network:apply(ROWS), out.y:totable())
      assert.are.same({ { 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2 },
        { 0, 1, 2, 4, 0, 2, 3, 4, 1, 2, 3, 4 } }, out.places:totable())
      assert.are.same({ -run }, out.count:totable())
    end
  end)

  it("is laid out as documented", function()
    assert.are.equal(0xef46db3751d8e999, xxh64("", 0))
    check_runs(runtime.load_bytes(rewritten(module, 1, same)))
  end)

  it("is refused if any byte of its file has changed, or any is missing", function()
    local path = sandbox:path("damaged.so")
    math.randomseed(6)
    for case = 1, 300 do
      local at = case == 1 and #library or math.random(#library)
      local changed = string.char(library:byte(at) ~ 1 << math.random(0, 7))
      fails("damaged", runtime.load_bytes, library:sub(1, at - 1) .. changed .. library:sub(at + 1))
      files.write(path, library:sub(1, at - 1))
      fails("damaged", runtime.load, path)
    end
    fails("damaged", runtime.load_bytes, library .. "\0")
  end)

  it("survives the stripping of its library", function()
    shell.run("strip -o %s %s", sandbox:path("stripped.so"), sandbox:path("it.so"))
    check_runs(runtime.load(sandbox:path("stripped.so")))
  end)

  it("is refused if it is newer, in its version or by a field", function()
    fails("its format is version 2", runtime.load_bytes, rewritten(module, 2, same))
    local function with_field(byte)
      return rewritten(module, 1, function(manifest)
        return ("<s4"):pack(manifest:sub(5) .. byte)
      end)
    end
    check_runs(runtime.load_bytes(with_field("\0")))
    fails("needs a newer runtime", runtime.load_bytes, with_field("\2"))
  end)

  it("is refused if its checksums are right, but its notes do not fit its parts", function()
    local script = tvm.script("function(x) return x[0] end"):specialize(nd.zeros({ 1 }))
    script:export(sandbox:path("script.so"))
    for _, key in ipairs({ "count", "list" }) do
      local renamed = rewritten(bare(files.read(sandbox:path("script.so"))), 1, function(manifest)
        return (manifest:gsub(key, key:upper()))
      end)
      fails("its notes do not fit", runtime.load_bytes, renamed)
    end
  end)

  it("is refused if its checksums are right, but its signature has too many entries", function()
    tvm.compile(tvm.relay.argwhere, { inputs = { { shape = { 3 } } } })
      :export(sandbox:path("vm.so"), { target = "llvm" })
    local sound = bare(files.read(sandbox:path("vm.so")))
    local ARRAY, TWO_WITH_A_MAP_FIRST = "\142\1", "\4\144\1"
    local changed = module_bytes.with_parts(sound, function(parts)
      local before, rest = parts:match("^(.*" .. ARRAY .. ")(" .. TWO_WITH_A_MAP_FIRST .. ".*)$")
      local count = #rest - 2 -- of nils, which take a byte each
      return before .. string.char(2 * count & 0x7f | 0x80, 2 * count >> 7) .. ("\0"):rep(count)
    end)
    assert.are.equal(1, #runtime.load_bytes(module_bytes.with_parts(sound, same)).inputs)
    fails("damaged", runtime.load_bytes, changed)
  end)

  it("is refused if it is not ours, or not a file", function()
    fails("not a tvm module", runtime.load, package.searchpath("lfs", package.cpath))
    fails("not a tvm module", runtime.load, sandbox:path("it.onnx"))
    fails("not a tvm module", runtime.load_bytes, "")
    fails("not a regular file", runtime.load, sandbox.folder)
    fails("No such file", runtime.load, sandbox:path("absent.so"))
    fails("zero byte", runtime.load, sandbox:path("it.so") .. "\0")
    fails("must be a string", runtime.load, nil)
  end)

  it("passes over the variants that need what the processor lacks", function()
    if not is_x86 then return pending("only x86-64 has variants") end
    local model = runtime.load_bytes(rewritten(module, 1, function(manifest)
      return (manifest:gsub("popcnt", "absent"))
    end))
    assert.are.equal("baseline", model.variant)
    check_runs(model)
    -- No processor has both of these.
    tvm.compile(sandbox:path("it.onnx"), { target = "llvm -mcpu=x86-64 -mattr=+xop,+avx512f" })
      :export(sandbox:path("odd.so"))
    fails("this processor lacks", runtime.load, sandbox:path("odd.so"))
  end)

  it("is refused or loaded, whatever its manifest says", function()
    math.randomseed(7)
    local refused = 0
    for _ = 1, 300 do
      local changed = rewritten(module, 1, function(manifest)
        local at = math.random(#manifest)
        return manifest:sub(1, at - 1) .. string.char(math.random(0, 255)) .. manifest:sub(at + 1)
      end)
      local is_loaded, failure = pcall(runtime.load_bytes, changed)
      if not is_loaded then assert.matches("cannot load the bytes", failure) end
      refused = refused + (is_loaded and 0 or 1)
    end
    assert.is_true(refused > 30)
  end)

  it("is refused unless its tensors are released once each, in order", function()
    tvm.compile(function(x)
      for _ = 1, 7 do x = tvm.relay.sort(x) end
      return x
    end, { inputs = { { shape = { 5 } } } }):export(sandbox:path("chain.so"), { target = "llvm" })
    local chain = bare(files.read(sandbox:path("chain.so")))
    local function released_in(order)
      return module_bytes.with_parts(chain, function(parts)
        local first, last = parts:find("\0\2\4\6\8\10", 1, true)
        return parts:sub(1, first - 1) .. order .. parts:sub(last + 1)
      end)
    end
    local model = runtime.load_bytes(released_in("\0\2\4\6\8\10"))
    assert.are.same({ 1, 2, 3, 4, 5 }, model(nd.array({ 3, 1, 5, 4, 2 })):totable())
    for _, order in ipairs({ "\0\0\0\0\0\0", "\0\2\2\6\8\10", "\10\8\6\4\2\0" }) do
      fails("damaged", runtime.load_bytes, released_in(order))
    end
  end)

  it("runs on processors with only SSE2, and with AVX2 #heavy", function()
    if not is_x86 or select(2, shell.try("command -v qemu-x86_64")) ~= 0 then
      return pending("it needs qemu-user on x86-64")
    end
    sandbox:write("run.lua", [[
      local runtime = require("tvm.runtime")
      local model = runtime.load(arg[1])
      io.write(model.variant, " ", model(runtime.nd.array({ { 1, -2, 3, 0, 1 } })):item())]])
    local variants = { qemu64 = "baseline", SandyBridge = "baseline", Haswell = "avx2" }
    for cpu, variant in pairs(variants) do
      assert.are.equal(variant .. " " .. network:apply(ROWS)[1][1],
        shell.run("qemu-x86_64 -cpu %s $(command -v lua5.4) %s %s 2>/dev/null", cpu,
          sandbox:path("run.lua"), sandbox:path("it.so")))
    end
  end)
end)
