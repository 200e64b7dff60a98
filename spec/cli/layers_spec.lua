-- What tvm check and tvm inspect say of a model's layers.

local Sandbox = require("spec.support.sandbox")
local nd = require("tvm").nd

local sandbox

setup(function()
  sandbox = Sandbox.new()
  sandbox:write_model("case/model.onnx", {
    inputs = { { "x", { "n", 2 } } },
    initializers = { w = { shape = { 2, 3 }, 1, 0, 0, 0, 1, 0 } },
    nodes = {
      { "Neg", { "b" }, "a", name = "third" },
      { "MatMul", { "x", "w" }, "c", name = "first" },
      { "Relu", { "c" }, "b", name = "second" },
    },
    outputs = { "a" },
  })
end)

teardown(function() sandbox:remove() end)

it("names the first layer that departs, in whatever order the nodes and taps are", function()
  local wrong = nd.zeros({ 1, 3 })
  sandbox:save("case/test_data_set_0/input_0.pb", { { 1, 2 } })
  local taps = { a = wrong, b = wrong, c = nd.array({ { 1, 2, 0 } }) }
  nd.save(sandbox:path("case/taps/all.npz"), taps)
  local status, out = sandbox:tvm("check", "case")
  assert.are.equal(1, status)
  assert.matches("tap 'b' differs.*1 more tensor%); the first layer to depart is 'second'", out)
end)

it("counts multiply-adds", function()
  assert.matches("mult%-adds +n %* 6\n", select(2, sandbox:tvm("inspect", "case/model.onnx")))
  assert.matches("mult%-adds +30\n",
    select(2, sandbox:tvm("inspect", "case/model.onnx", "--shape", "x=5x2")))
end)
