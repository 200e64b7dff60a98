-- The Darknet, MXNet and Core ML importers against OpenCV, MXNet, PyTorch and NumPy.

local conformance = require("spec.support.conformance")

local OPENCV =
  { variable = "TVM_OPENCV_PYTHON", packages = "opencv-python-headless==4.6.0.66 numpy==1.23.5" }
local MXNET = { variable = "TVM_MXNET_PYTHON", packages = "mxnet==1.9.1 numpy==1.23.5" }
local CORE_ML = {
  variable = "TVM_COREML_PYTHON",
  packages = "coremltools==9.0 torch==2.16.0 torchvision==0.29.2 numpy==2.2.6",
}

local function check(framework, script, used)
  return conformance.check(conformance.generate(framework, "spec/frontend/" .. script), used)
end

local function check_coverage(format, used, excused)
  conformance.check_coverage(require("tvm.frontend." .. format).translations, used, excused)
end

describe("other formats agree with their oracles #conformance", function()
  it(
    "in each Darknet layer",
    function() check_coverage("darknet", check(OPENCV, "darknet/networks.py")) end
  )

  it(
    "in each MXNet operator",
    function()
      check_coverage(
        "mxnet",
        check(MXNET, "mxnet/operators.py"),
        { "ring_buffer", "_contrib_quantized_ring_buffer" }
      )
    end
  )

  it(
    "in each Core ML layer",
    function()
      check_coverage(
        "coreml",
        check(CORE_ML, "coreml/layers.py", check(CORE_ML, "coreml/converted.py"))
      )
    end
  )
end)
