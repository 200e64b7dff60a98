-- The runtime with no compiler: its size, its rock, LuaJIT, and Windows.

local Sandbox = require("spec.support.sandbox")
local lfs = require("lfs")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")
local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local MOST_BYTES = 200 * 1000
local ROOT = lfs.currentdir()
local CHECK = ROOT .. "/spec/support/alone_check.lua"
local FORGET_CHECKOUT = "unset LUA_PATH_5_4 LUA_CPATH_5_4 LD_PRELOAD; export LUA_PATH=; "

describe("the runtime alone #heavy", function()
  local sandbox, compiled

  local function export_all(extension, target)
    for name, built in pairs(compiled) do
      built:export(sandbox:path(name .. "." .. extension), { target = target })
    end
  end

  local function stripped_bytes(path, strip)
    shell.run("%s -o %s %s", strip or "strip", sandbox:path("stripped"), path)
    return lfs.attributes(sandbox:path("stripped"), "size")
  end

  local function check(lua, modules)
    assert.matches("all is well", shell.run(FORGET_CHECKOUT .. "cd %s && LUA_CPATH=%s %s %s so",
      sandbox.folder, modules .. "/?.so", lua, CHECK))
  end

  lazy_setup(function()
    sandbox = Sandbox.new()
    assert.are.equal(0, (sandbox:lua("examples/digits/train.lua", "digits.onnx")))
    local A, by = te.placeholder({ te.var("n"), 1 }), te.var("by", { dtype = "float32" })
    local X = te.placeholder({ 1 })
    compiled = {
      table = shipping.total({}),
      vm = shipping.total({}, true),
      digits = tvm.compile(sandbox:path("digits.onnx")),
      scale = tvm.build({ A, by, te.compute(A.shape, function(i, j) return A(i, j) * by end) }),
      calling = tvm.build({ X, te.compute({ 1 }, function(i)
        return te.call_packed_as("float32", "game.fail", X(i))
      end) }),
      program = relay.build(relay.parse([[
        import prelude
        def @main(%items: List[(int32, Option[Tensor[(?,), float32] ])]) { @rev(%items) }]])),
      noise = tvm.compile(function()
        return relay.random.uniform(relay.random.key(), { shape = { 4 } })
      end, { inputs = {} }),
    }
    local pixels = nd.random({ 5, compiled.digits.inputs[1].shape[2] }, { seed = 1 })
    nd.save(sandbox:path("pixels.npy"), pixels)
    nd.save(sandbox:path("probabilities.npy"), compiled.digits(pixels))
    export_all("so")
  end)

  lazy_teardown(function() sandbox:remove() end)

  for _, lua in ipairs({ "lua5.4", "luajit" }) do
    it("is small, and runs exports in " .. lua, function()
      if select(2, shell.try("pkg-config --exists %s", lua)) ~= 0 then
        return pending("the headers of " .. lua .. " are not installed")
      end
      local build = shipping.build(lua, "LUA=" .. lua)
      assert.is_true(stripped_bytes(build .. "/tvm/runtime.so") < MOST_BYTES)
      -- All that a host could take from the static library.
      shell.run("cc -shared -Wl,-z,noseparate-code,--exclude-libs,ALL,--whole-archive %s "
        .. "-Wl,--no-whole-archive -o %s",
        build .. "/libtvm_runtime.a", sandbox:path("whole.so"))
      assert.is_true(stripped_bytes(sandbox:path("whole.so")) < MOST_BYTES)
      check(lua, build)
    end)
  end

  it("installs as a rock", function()
    local checkout, tree = sandbox:path("checkout"), sandbox:path("tree")
    shell.copy_checkout(checkout)
    shell.run(FORGET_CHECKOUT .. "unset LUA_PATH; cd %s && LLVM_CONFIG=/bin/false luarocks "
      .. "--lua-version 5.4 --tree %s make rocks/tvm-runtime-scm-1.rockspec CFLAGS=-O0",
      checkout, tree)
    check("lua5.4", tree .. "/lib/lua/5.4")
  end)

  it("runs on Windows", function()
    if not (shipping.has("x86_64-w64-mingw32-gcc") and shipping.has("wine")) then
      return pending("MinGW or Wine is not installed")
    end
    local lua, complaint = require("spec.support.windows_lua")()
    if not lua then return pending(complaint) end
    local build = shipping.build("windows", ("CC=x86_64-w64-mingw32-gcc AR=x86_64-w64-mingw32-ar "
      .. "CPPFLAGS='-idirafter /usr/include' LUA_INCDIR=%s LUA_LIBS=%s")
      :format(shell.quote(lua), shell.quote(shell.quote(lua .. "/lua54.dll"))))
    local dll_bytes = stripped_bytes(build .. "/tvm/runtime.dll", "x86_64-w64-mingw32-strip")
    assert.is_true(dll_bytes < MOST_BYTES)
    export_all("dll", "windows-x86-64")
    shell.run("cd %s && mkdir -p tvm && cp %s tvm && cp %s %s %s .", sandbox.folder,
      build .. "/tvm/runtime.dll", lua .. "/lua.exe", lua .. "/lua54.dll", CHECK)
    shell.run("x86_64-w64-mingw32-gcc -Icsrc/include -idirafter /usr/include "
      .. "spec/support/host_check.c %s -lsynchronization -static -o %s",
      build .. "/libtvm_runtime.a", sandbox:path("host.exe"))
    local function wine(words)
      return shell.run(FORGET_CHECKOUT .. "cd %s && WINEPREFIX=%s WINEDEBUG=-all wine " .. words,
        sandbox.folder, lua .. "/prefix")
    end
    assert.matches("all is well", wine("lua.exe alone_check.lua dll"))
    wine("host.exe jobs vm.dll")
  end)
end)
