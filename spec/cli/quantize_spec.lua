local Sandbox = require("spec.support.sandbox")
local quantizing = require("spec.support.quantizing")
local tvm = require("tvm")

local nd = tvm.nd

describe("--quantize", function()
  local sandbox
  local weight, stack = quantizing.random({ 32, 32 }, 1), quantizing.random({ 6, 32 }, 2)

  setup(function()
    sandbox = Sandbox.new()
    local elements = quantizing.flat(weight)
    elements.shape = { 32, 32 }
    sandbox:write_model("layer.onnx", {
      inputs = { { "x", { "n", 32 } } },
      initializers = { w = elements },
      nodes = { { "Gemm", { "x", "w" }, "y", { transB = 1 }, name = "fc" } },
      outputs = { "y" },
    })
    nd.save(sandbox:path("stack.npz"), { x = stack })
    nd.save(sandbox:path("folder/a.npy"), stack:slice(0, 0, 2))
    nd.save(sandbox:path("folder/class/b.npz"), { x = stack:slice(0, 2, 6) })
    sandbox:write("folder/notes.txt", "")
    sandbox:write("empty/notes.txt", "")
  end)
  teardown(function() sandbox:remove() end)

  local expected = quantizing.dense(stack:totable(), weight:totable())

  it("exports a model from a stack of samples, and prints the report", function()
    local status, out, remarks = sandbox:tvm("compile", "layer.onnx", "--quantize", "stack.npz",
      "--calibration", "kl", "-o", "layer.so")
    assert.are.equal(0, status, remarks)
    assert.matches("int8 .* fc\n1 of 1 layers quantised, on 6 samples, with kl calibration", out)
    local actual = quantizing.error(tvm.runtime.load(sandbox:path("layer.so"))(stack), expected)
    assert.is_true(actual > 1e-3 and actual < 0.05, actual)
  end)

  it("reads a folder, and neither takes from the cache nor adds to it", function()
    local function run(...)
      local status, _, remarks =
        sandbox:tvm("run", "layer.onnx", "-i", "stack.npz", "-o", "y.npy", ...)
      assert.are.equal(0, status, remarks)
      return quantizing.error(nd.load(sandbox:path("y.npy")), expected), remarks
    end
    assert.is_true(run() < 1e-5)
    local actual, remarks = run("--quantize", "folder")
    assert.matches("on 2 samples", remarks)
    assert.is_true(actual > 1e-3 and actual < 0.02, actual)
    assert.is_true(run() < 1e-5)
  end)

  it("says when it changed nothing, and why it cannot start", function()
    local _, _, remarks = sandbox:tvm("run", "layer.onnx", "--quantize-weights", "int8")
    assert.matches("tvm: layer: no layer was quantised", remarks)
    for message, flags in pairs({
      ["--quantize: there is no 'lost'"] = { "--quantize", "lost" },
      ["--quantize: 'empty' has no images, sounds or tensors"] = { "--quantize", "empty" },
      ["--tolerance needs --quantize"] = { "--tolerance", "0.1" },
    }) do
      local status, _, complaint = sandbox:tvm("bench", "layer.onnx", table.unpack(flags))
      assert.are.equal(1, status)
      assert.matches(message, complaint, 1, true)
    end
  end)
end)
