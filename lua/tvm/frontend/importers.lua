-- Which importer reads a file.

local errors = require("tvm.runtime.errors")

local importers = {}

---Formats that are known by their extension, and have no importer. Any other file is read as ONNX.
local UNSUPPORTED_FORMATS = {
  cfg = "Darknet",
  h5 = "Keras",
  keras = "Keras",
  mlmodel = "Core ML",
  pt = "PyTorch",
  pth = "PyTorch",
  tflite = "TensorFlow Lite",
}

---@param caller string For messages.
---@param path any
---@return tvm.Importer
function importers.for_file(caller, path)
  if type(path) ~= "string" then
    errors.raise("%s: expected the path of a model, not %s", caller, errors.describe(path))
  end
  local format = UNSUPPORTED_FORMATS[path:lower():match("%.(%w+)$")]
  if format then
    errors.raise("%s: '%s': %s is not supported yet; export it to ONNX", caller, path, format)
  end
  return require("tvm.frontend.onnx")
end

return importers
