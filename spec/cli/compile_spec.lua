local Perceptron = require("spec.support.perceptron")
local Sandbox = require("spec.support.sandbox")
local nd = require("tvm").nd

local sandbox
local network, ROWS = Perceptron.new(1), Perceptron.ROWS

local function succeed(...)
  local status, out, remarks = sandbox:tvm(...)
  assert.are.equal(0, status, out .. remarks)
  return out
end

local function refuse(complaint, ...)
  local status, out, remarks = sandbox:tvm(...)
  assert.are_not.equal(0, status)
  assert.matches(complaint, out .. remarks, 1, true)
end

setup(function()
  sandbox = Sandbox.new()
  sandbox:write_model("source/model.onnx", network:model())
  for _, folder in ipairs({ "source", "shipped" }) do
    sandbox:save(folder .. "/test_data_set_0/input_0.pb", ROWS)
    sandbox:save(folder .. "/test_data_set_0/output_0.pb", network:apply(ROWS))
  end
  assert.matches("wrote shipped/model.so .*wrote shipped/w", succeed("compile", "source/model.onnx",
    "-o", "shipped/model.so", "--weights", "shipped/w", "--shape", "x=3x5"))
end)

teardown(function() sandbox:remove() end)

describe("tvm compile", function()
  it("makes an export that the other commands take", function()
    succeed("run", "shipped/model.so", "--input", "x=source/test_data_set_0/input_0.pb",
      "-o", "y.npy")
    assert.are.same(network:apply(ROWS), nd.load(sandbox:path("y.npy")):totable())
    assert.matches("x: float32 { 3, 5 }", succeed("inspect", "shipped/model.so"), 1, true)
    assert.matches('"median_seconds"', succeed("bench", "shipped/model.so", "--json"), 1, true)
    assert.matches("1 passed", succeed("check", "shipped"))
    assert.matches("2 passed",
      succeed("check", "source", "shipped", "--module", "shipped/model.so"))
  end)

  it("names what is wrong", function()
    refuse("missing option '-o'", "compile", "source/model.onnx")
    refuse("must end with .so", "compile", "source/model.onnx", "-o", "model.bin")
    refuse("is compiled already", "compile", "shipped/model.so", "-o", "again.so")
    refuse("`shapes` cannot be changed", "run", "shipped/model.so", "--shape", "x=1x5")
    sandbox:write("fake.so", "no")
    refuse("not a tvm module", "run", "fake.so")
  end)
end)
