local Sandbox = require("spec.support.sandbox")
local files = require("tvm.runtime.files")
local manual = require("spec.support.manual")

describe("the quickstart", function()
  local sandbox, training

  local function succeed(...)
    local status, out, remarks = sandbox:lua(...)
    assert.are.equal(0, status, remarks)
    return out
  end

  setup(function()
    sandbox = Sandbox.new()
    training = succeed("examples/digits/train.lua", "digits.onnx")
  end)
  teardown(function() sandbox:remove() end)

  it("has a model that learns to read unseen drawings", function()
    local right, total = training:match("(%d+) of (%d+) unseen")
    assert.is_true(tonumber(right) >= 0.97 * tonumber(total), training)
  end)

  it("prints the answer and the speed of a kernel and of that model", function()
    local out = succeed("examples/quickstart.lua")
    local compiled, by_hand = out:match("= ([%d.]+), and a Lua loop gives ([%d.]+)\n  speed: +%d")
    assert.is_near(tonumber(by_hand), tonumber(compiled), 0.002)
    assert.matches("answer: 2 %b(), 0 %b(), 4 %b(), 8 %b()\n  speed: +%d", out)
  end)

  it("leaves the model that the README's example runs", function()
    sandbox:write("build/digits.onnx", files.read(sandbox:path("digits.onnx")))
    manual.check(sandbox, "README.md")
  end)

  it("runs the user's model instead, and fails in one line if it cannot", function()
    assert.matches("probabilities: float32 { 1, 10 }.*a run takes %d",
      succeed("examples/quickstart.lua", "digits.onnx"))
    local status, _, remarks = sandbox:lua("examples/quickstart.lua", "absent.onnx")
    assert.are.equal(1, status)
    assert.matches("^tvm: [^\n]*absent.onnx[^\n]*\n$", remarks)
  end)
end)
