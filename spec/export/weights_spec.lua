local Perceptron = require("spec.support.perceptron")
local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local tvm = require("tvm")

local nd, runtime, ROWS = tvm.nd, tvm.runtime, Perceptron.ROWS

local sandbox
local first, second = Perceptron.new(1), Perceptron.new(2)

-- An untrained network: its biases are equal, and its slope and last bias mean "do nothing".
for i = 1, Perceptron.HIDDEN do first.weights.b1[i], first.weights.b0[i] = 0, 0 end
first.weights.b2[1], first.weights.slope[1] = 0, 1

local function path(name) return sandbox:path(name) end

local function export(name, model, given)
  sandbox:write_model(name .. ".onnx", model)
  tvm.compile(path(name .. ".onnx"), given)
    :export(path(name .. ".so"), { weights = path(name .. ".weights"), target = "llvm" })
end

local function results_of(model) return model(nd.array(ROWS)):totable() end

setup(function()
  sandbox = Sandbox.new()
  export("first", first:model())
  local renamed = second:model()
  renamed.nodes[1].name = "renamed"
  sandbox:write_model("second.onnx", renamed)
  assert.are.equal(0, sandbox:tvm("compile", "second.onnx", "-o", "second.so", "--weights",
    "second.weights"))
end)

teardown(function() sandbox:remove() end)

describe("weights that are kept apart", function()
  it("are found beside the module, and can be replaced by a retrained set", function()
    local model = runtime.load(path("first.so"))
    local earlier = model:clone()
    assert.are.same(first:apply(ROWS), results_of(model))
    model:load_weights(path("second.weights"))
    assert.are.same(second:apply(ROWS), results_of(model))
    assert.are.same(second:apply(ROWS), model:run({ x = nd.array(ROWS) }).y:totable())
    assert.are.same(second:apply(ROWS), results_of(model:clone()))
    assert.are.same(first:apply(ROWS), results_of(earlier))
    earlier:load_weights(path("second.weights"))
    assert.are.same(second:apply(ROWS), results_of(earlier))
  end)

  it("can come later, and from a game's pack", function()
    local model = runtime.load_bytes(files.read(path("first.so")))
    assert.are.equal("x", model.inputs[1].name)
    fails("'first.weights' was not beside it", results_of, model)
    fails("has no weights", model.profile, model, {})
    model:load_weights_bytes(files.read(path("second.weights")))
    assert.are.same(second:apply(ROWS), results_of(model))
  end)

  it("leave the state as it is", function()
    local function counter(step)
      return {
        inputs = { { "sum", { 2 } } },
        initializers = { step = { shape = { 2 }, step, -step } },
        nodes = { { "Add", { "sum", "step" }, "next" }, { "Neg", { "next" }, "y" } },
        outputs = { "y", "next" },
      }
    end
    export("by_one", counter(1), { state = { sum = "next" } })
    export("by_ten", counter(10), { state = { sum = "next" } })
    local model = runtime.load(path("by_one.so"))
    model()
    model:load_weights(path("by_ten.weights"))
    assert.are.same({ -11, 11 }, model():totable())
  end)

  it("are refused unless they are whole and for the same code, which changes nothing", function()
    export("wider", Perceptron.new(2, Perceptron.HIDDEN + 1):model())
    local other = second:model()
    other.nodes[3][1] = "Sub"
    export("other", other)
    local model, bytes = runtime.load(path("first.so")), files.read(path("second.weights"))
    fails("they are for other code", model.load_weights, model, path("wider.weights"))
    fails("they are for other code", model.load_weights, model, path("other.weights"))
    fails("it is a module", model.load_weights, model, path("second.so"))
    fails("No such file", model.load_weights, model, path("absent.weights"))
    fails("damaged", model.load_weights_bytes, model, bytes:sub(1, -2))
    fails("damaged", model.load_weights_bytes, model, bytes:sub(1, 99) .. "!" .. bytes:sub(101))
    fails("it holds only weights", runtime.load, path("first.weights"))
    assert.are.same(first:apply(ROWS), results_of(model))
  end)

  it("are refused if a constant that is in the code differs", function()
    local function power(exponent)
      return {
        inputs = { { "x", { 2 } } },
        initializers = { e = { shape = {}, exponent } },
        nodes = { { "Pow", { "x", "e" }, "y" } },
        outputs = { "y" },
      }
    end
    export("near", power(2.5))
    export("far", power(2.5 + 2 ^ -22))
    local model = runtime.load(path("near.so"))
    fails("they are for other code", model.load_weights, model, path("far.weights"))
  end)

  it("cannot replace those of a model that holds its own", function()
    local model = tvm.compile(path("first.onnx"))
    fails("the option `weights`", model.load_weights, model, path("second.weights"))
    model:export(path("whole.so"), { target = "llvm" })
    model = runtime.load(path("whole.so"))
    fails("the option `weights`", model.load_weights, model, path("second.weights"))
  end)
end)
