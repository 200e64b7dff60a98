-- The names of a model that is compiled from a file: its own, and those of its tensors.

local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")

local nd = tvm.nd

local function compile(description)
  local stem = os.tmpname()
  files.write(stem .. ".v2.onnx", writer.model(description))
  local model = tvm.compile(stem .. ".v2.onnx")
  os.remove(stem)
  os.remove(stem .. ".v2.onnx")
  return model, stem:match("[^/]*$") .. ".v2"
end

local function relu_with_outputs(...)
  return compile({
    inputs = { { "x", { "n" } } },
    nodes = { { "Relu", { "x" }, "y" } },
    outputs = { ... },
  })
end

describe("a model's names", function()
  local x = nd.array({ -1, 2 })

  it("start with its file's", function()
    local model, name = relu_with_outputs("y")
    assert.are.equal(name, model.name)
    fails(name .. ": takes 1 input", model)
  end)

  it("may list an output twice, and an input as an output", function()
    local model = relu_with_outputs("y", "x", "y", "x")
    local results = { model(x) }
    for i, tensor in ipairs(results) do results[i] = tensor:totable() end
    assert.are.same({ { 0, 2 }, { -1, 2 }, { 0, 2 }, { -1, 2 } }, results)
    local own = { x = nd.zeros({ 2 }), y = nd.zeros({ 2 }) }
    for _, out in ipairs({ model:run({ x = x }), model:run({ x = x }, own) }) do
      assert.are.same({ { -1, 2 }, { 0, 2 } }, { out.x:totable(), out.y:totable() })
    end
    assert.are.same({ -1, 2 }, relu_with_outputs("x"):run({ x = x }).x:totable())
  end)

  it("may be many and long, and come in any order", function()
    local description, count = { inputs = {}, nodes = {}, outputs = {} }, 40
    local function name_of(role, i) return role:rep(i) .. i end
    for i = 1, count do
      description.inputs[i] = { name_of("in", i), { 1 } }
      description.nodes[i] = { "Neg", { name_of("in", i) }, name_of("out", i) }
      description.outputs[i] = name_of("out", i)
    end
    local model = compile(description)
    for _, order in ipairs({ { 1, count, 1 }, { count, 1, -1 }, { 1, count, 1 } }) do
      local inputs, out = {}, {}
      for i = order[1], order[2], order[3] do
        inputs[name_of("in", i)], out[name_of("out", i)] = nd.array({ i }), nd.zeros({ 1 })
      end
      model:run(inputs, out)
      for i = 1, count do assert.are.equal(-i, out[name_of("out", i)]:item()) end
      inputs[1], inputs.in1 = inputs.in1, nil
      fails("there is no input '1'", model.run, model, inputs, out)
    end
  end)
end)
