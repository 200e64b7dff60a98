-- The Keras and TensorFlow importers against the frameworks themselves.

local cases = require("spec.support.onnx_cases")
local conformance = require("spec.support.conformance")
local tensorflow = require("spec.support.tensorflow")

local function check(script, used)
  return conformance.check(conformance.generate(tensorflow.FRAMEWORK, "spec/frontend/" .. script,
    "spec/frontend/keras/saving.py"), used)
end

describe("Keras agrees #conformance", function()
  it("on every layer and operation", function()
    conformance.check_coverage(require("tvm.frontend.keras.translations"), check("keras/layers.py"),
      { "InputLayer" })
  end)

  it("on unusual files", function() check("keras/files.py") end)
  it("on whole networks, in each form", function() check("keras/networks.py") end)
end)

describe("TensorFlow agrees #conformance", function()
  it("on every operator", function()
    conformance.check_coverage(require("tvm.frontend.tensorflow.translations"),
      check("tensorflow/graphs.py"), { "Placeholder" })
  end)

  it("on trained models", function()
    if not cases.exists("../shared/models") then return pending("../shared/models is absent") end
    check("tensorflow/trained.py")
  end)
end)
