-- The Keras and TensorFlow importers against the frameworks themselves.

local Sandbox = require("spec.support.sandbox")
local cases = require("spec.support.onnx_cases")
local conformance = require("spec.support.conformance")
local manual = require("spec.support.manual")
local shell = require("spec.support.shell")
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

describe("the manual's model is saved by Python and then run #conformance", function()
  local sandbox
  before_each(function() sandbox = Sandbox.new() end)
  after_each(function() sandbox:remove() end)

  local function save(script)
    shell.run("cd %s && %s -c %s", sandbox.folder, conformance.python(tensorflow.FRAMEWORK), script)
  end

  it("as a Keras file", function()
    save(manual.example("docs/keras.md", "python"))
    manual.check(sandbox, "docs/keras.md")
  end)

  it("as a SavedModel", function()
    save(manual.example("docs/tensorflow.md", "python"))
    manual.check(sandbox, "docs/tensorflow.md")
  end)
end)
