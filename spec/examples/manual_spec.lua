local Sandbox = require("spec.support.sandbox")
local manual = require("spec.support.manual")

describe("the examples run as they are written in", function()
  for _, page in ipairs({ "docs/tensors.md", "docs/kernels.md", "docs/running.md",
    "docs/patterns.md", "docs/remote.md", "docs/code-generators.md",
    "docs/jit.md", "docs/training.md", "docs/shipping.md", "docs/relay.md", "docs/passes.md",
    "docs/standalone.md", "docs/export.md", "docs/quantization.md",
    "docs/quantize.md", "docs/gpu-kernels.md" }) do
    it(page, function()
      local sandbox = Sandbox.new()
      finally(function() sandbox:remove() end)
      manual.check(sandbox, page)
    end)
  end
end)
