local Perceptron = require("spec.support.perceptron")
local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, runtime, te = tvm.nd, tvm.runtime, tvm.te
local ROWS = Perceptron.ROWS

local sandbox

setup(function() sandbox = Sandbox.new() end)
teardown(function() sandbox:remove() end)

local function compile(model, given)
  sandbox:write_model("source.onnx", model)
  return tvm.compile(sandbox:path("source.onnx"), given)
end

local function reloaded(built, given)
  built:export(sandbox:path("it.so"), given or { target = "llvm" })
  return runtime.load(sandbox:path("it.so"))
end

local function scaling(factor)
  local n = te.var("n")
  local A = te.placeholder({ n, 3 }, { name = "A" })
  return tvm.build({ A, te.compute({ n, 3 }, function(i, j) return A(i, j) * factor end) })
end

describe("an exported model", function()
  it("picks the fastest of its variants, and holds its weights once", function()
    local network = Perceptron.new(1, 200)
    local model = compile(network:model())
    local loaded = reloaded(model, {})
    assert.are.same(network:apply(ROWS), loaded(nd.array(ROWS)):totable())
    assert.are.same(model.inputs, loaded.inputs)
    assert.are.equal(model.memory.weights, loaded.memory.weights)
    local bias = nd.array(table.move(network.weights.b0, 1, 64, 1, {})):tobytes()
    local bytes = files.read(sandbox:path("it.so"))
    assert.is_nil(bytes:find(bias, assert(bytes:find(bias, 1, true)) + 1, true))
    local host = tvm.target.create()
    if tvm.target.family(host) == "x86_64" then
      assert.are.equal(({ [64] = "avx512", [32] = "avx2", [16] = "baseline" })[host.vector_bytes],
        loaded.variant)
    end
  end)

  it("has the weights of its compile, whatever becomes of the caller's tensors", function()
    local relay, w = tvm.relay, nd.array({ 1, 2, 3 })
    local x = relay.var("x", { shape = { 3 } })
    local model = relay.build(relay.module({ main = relay.func({ x }, x * relay.const(w)) }))
    w:copyfrom({ 0, 0, 0 })
    assert.are.same({ 2, 4, 6 }, reloaded(model)(nd.full({ 3 }, 2)):totable())
  end)

  it("keeps its state, its bounds and its random operators", function()
    local model = compile({
      inputs = { { "x", { "n" } }, { "sum", { "n" } } },
      nodes = { { "Add", { "x", "sum" }, "next" }, { "Neg", { "next" }, "y" },
        { "RandomUniformLike", { "x" }, "noise" } },
      outputs = { "y", "next", "noise" },
    }, { state = { sum = "next" }, dims = { n = { max = 4 } } })
    local loaded, x = reloaded(model), nd.array({ 1, 2 })
    for run = 1, 3 do
      local y, noise = loaded(x)
      assert.are.same({ -run, -2 * run }, y:totable())
      assert.are.same(select(2, model(x)):totable(), noise:totable())
    end
    assert.are.same({ -1, -2 }, loaded:clone()(x):totable())
    loaded:reset()
    fails("at most 4", loaded, nd.zeros({ 5 }))
  end)

  it("runs on the VM, with sizes that depend on data", function()
    local loaded = reloaded(compile({
      inputs = { { "x", { "n" } } },
      initializers = { w = { shape = { 2, 1 }, dtype = "int64", 10, 100 } },
      nodes = { { "NonZero", { "x" }, "places" }, { "Mul", { "places", "w" }, "y" } },
      outputs = { "y" },
    }), {})
    assert.are.same({ { 10, 30 }, { 100, 300 } }, loaded(nd.array({ 0, 5, 0, 7 })):totable())
    assert.is_true(#loaded:profile({ x = nd.array({ 1 }) }) > 0)
  end)

  it("stretches an open dimension from 1 only if asked to", function()
    local model = compile({
      inputs = { { "a", { "n" } }, { "b", { "m" } } },
      nodes = { { "Add", { "a", "b" }, "y" } },
      outputs = { "y" },
    })
    local a, b = nd.array({ 1, 2 }), nd.array({ 3 })
    fails("cannot broadcast", reloaded(model), a, b)
    local general = reloaded(model, { target = "llvm", stretch = true })
    assert.are.same({ { 4, 5 }, { 2, 4 } }, { general(a, b):totable(), general(a, a):totable() })
  end)

  it("has the same bytes, whatever was compiled before #heavy", function()
    local contents = {}
    for _ = 1, 3 do
      compile({
        inputs = { { "x", { 1, 1, 9, 28 } }, { "w", { 8, 1, 5, 5 } } },
        nodes = { { "Conv", { "x", "w" }, "y", { pads = { 2, 2, 2, 2 } } } },
        outputs = { "y" },
      }):export(sandbox:path("it.so"), { target = "llvm" })
      contents[files.read(sandbox:path("it.so"))] = true
    end
    assert.is_true(next(contents, next(contents)) == nil)
  end)

  it("asks for what a model that specialises depends on", function()
    local model = compile({
      inputs = { { "x", { 2, 3 } }, { "axes", { 1 }, "int64" } },
      nodes = { { "Unsqueeze", { "x", "axes" }, "y" } },
      outputs = { "y" },
    })
    fails("input 'axes'; fix that with the option `constants`", model.export, model,
      sandbox:path("it.so"))
  end)

  it("has no source, and cannot be exported again", function()
    local loaded = reloaded(compile(Perceptron.new(1):model()))
    fails("loaded", loaded.get_source, loaded)
    fails("compile its source", loaded.export, loaded, sandbox:path("again.so"))
  end)
end)

describe("an exported kernel", function()
  it("takes padded rows, and checks its arguments", function()
    local loaded = reloaded(scaling(2), {})
    local wide, out = nd.array({ { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }), nd.zeros({ 2, 4 })
    loaded(wide:slice(1, 0, 3), out:slice(1, 1, 4))
    assert.are.same({ { 0, 2, 4, 6 }, { 0, 10, 12, 14 } }, out:totable())
    fails("'A'", loaded, wide, out)
  end)

  it("returns a script's results, and reports its faults", function()
    local script = tvm.script([[
      function(x, i)
        if i < 0 then return nil, false end
        return x[i] % 4, true
      end]])
    local x = nd.array({ 5, 6.5 })
    local loaded = reloaded(script:specialize(x, 0))
    assert.are.same({ 2.5, true }, { loaded(x, 1) })
    assert.are.same({ nil, false }, { loaded(x, -1) })
    fails("index 2 is out of range", loaded, x, 2)
  end)

  it("calls the functions that its host has registered", function()
    tvm.register_func("export_spec.fill", function(a, b) b:copyfrom({ a:get(1), a:get(0) }) end)
    local A = te.placeholder({ 2 }, { name = "A" })
    local B = te.extern({ 2 }, { A }, "export_spec.fill")
    local out = nd.zeros({ 2 })
    reloaded(tvm.build({ A, B }))(nd.array({ 1, 2 }), out)
    assert.are.same({ 2, 1 }, out:totable())
  end)
end)

describe("runtime.load", function()
  local function result_of(kernel)
    local out = nd.zeros({ 1, 3 })
    kernel(nd.full({ 1, 3 }, 1), out)
    return out:get(0, 0)
  end

  it("sees a replaced file, and leaves what it loaded before alone", function()
    local first, second = reloaded(scaling(2)), reloaded(scaling(3))
    local bytes = files.read(sandbox:path("it.so"))
    assert(io.open(sandbox:path("it.so"), "w")):close()
    assert.are.same({ 2, 3, 3 },
      { result_of(first), result_of(second), result_of(runtime.load_bytes(bytes)) })
  end)

  it("holds no descriptors, and unloads the code with the last that uses it", function()
    local function count(path, pattern)
      collectgarbage()
      collectgarbage()
      return select(2, shell.run("cat /proc/$PPID/maps; ls -l /proc/$PPID/fd"):gsub(pattern, path))
    end
    reloaded(scaling(2))
    local before = count("", "tvm%-kernels")
    for _ = 1, 20 do runtime.load(sandbox:path("it.so")) end
    assert.are.equal(before, count("", "tvm%-kernels"))
  end)

  it("needs no compiler", function()
    reloaded(scaling(2))
    sandbox:write("load.lua", [[
      local runtime = require("tvm.runtime")
      local x = runtime.nd.full({ 1, 3 }, 1)
      runtime.load("it.so")(x, x)
      io.write(x:get(0, 0), " ", tostring(io.open("/proc/self/maps"):read("a"):find("LLVM")))]])
    assert.are.equal("2 nil", (select(2, sandbox:lua(sandbox:path("load.lua")))))
  end)
end)

describe("export", function()
  it("makes libraries for other systems, which are refused here #heavy", function()
    local kernel = scaling(2)
    for _, case in ipairs({
      { "windows-x86-64", "it.dll", "MZ", "x86_64-windows" },
      { "macos-arm64", "it.dylib", "\xcf\xfa\xed\xfe", "aarch64-darwin" },
      { "android", "it.so", "\x7fELF", "aarch64-android" },
    }) do
      local target, name, magic, machine = table.unpack(case)
      kernel:export(sandbox:path(name), { target = target })
      assert.are.equal(magic, files.read(sandbox:path(name)):sub(1, #magic))
      fails("it is for " .. machine, runtime.load, sandbox:path(name))
    end
  end)

  it("names what is wrong, and leaves the old file and nothing else", function()
    local kernel, path = scaling(2), sandbox:path("kept/it.so")
    files.write(path, "old")
    fails("must end with .so", kernel.export, kernel, sandbox:path("kept/it.txt"))
    fails("ends with .dll, not .so", kernel.export, kernel, path, { target = "windows-x86-64" })
    fails("has no shared libraries", kernel.export, kernel, path, { target = "cortex-m4" })
    fails("did you mean 'weights'?", kernel.export, kernel, path, { weight = "w" })
    fails("a kernel has no `weights`", kernel.export, kernel, path, { weights = "w" })
    fails("cannot write", kernel.export, kernel, path .. "/it.so", { target = "llvm" })
    local model = compile(Perceptron.new(1):model())
    fails("cannot write", model.export, model, path, { weights = path .. "/w", target = "llvm" })
    assert.are.equal("it.so\n", shell.run("ls %s", sandbox:path("kept")))
    assert.are.equal("old", files.read(path))
  end)
end)
