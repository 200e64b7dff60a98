-- The PyTorch importer against PyTorch. TVM_PYTORCH_PYTHON may name a Python that has the packages.

local cases = require("spec.support.onnx_cases")
local conformance = require("spec.support.conformance")

local PYTORCH = {
  variable = "TVM_PYTORCH_PYTHON",
  packages = "torch==2.16.0 torchvision==0.29.2 timm==1.0.32 transformers==4.49.0 numpy",
}
local ONLY_IN_OLD_FILES = { "prim::ImplicitTensorToNum", "prim::shape" }
local FOLDER = "spec/frontend/pytorch/"

local function check(script, used)
  return conformance.check(conformance.generate(PYTORCH, FOLDER .. script, FOLDER .. "saving.py",
    FOLDER .. "scripted.py"), used)
end

describe("PyTorch's models agree with PyTorch #conformance", function()
  it("in every translated operator, and in control flow, state and quantisation", function()
    local used = {}
    for _, script in ipairs({ "elements.py", "shapes.py", "layers.py", "programs.py" }) do
      check(script, used)
    end
    conformance.check_coverage(require("tvm.frontend.pytorch.translations"), used,
      ONLY_IN_OLD_FILES)
  end)

  it("as whole networks", function() check("networks.py") end)

  it("as Silero's voice detector, with its state", function()
    if not cases.exists("../shared/models/pytorch") then return pending("the model is absent") end
    check("silero.py")
  end)
end)
