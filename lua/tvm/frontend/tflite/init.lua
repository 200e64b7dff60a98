-- The TensorFlow Lite importer: a file becomes a relay module and its weights.

local lists = require("tvm.runtime.lists")
local model_file = require("tvm.frontend.tflite.model_file")
local translations = require("tvm.frontend.tflite.translations")

---@class tvm.TfliteOptions: tvm.ImportOptions
---@field signature? string The one to compile, with its names. By default, the first subgraph.
---@field variables? "keep"|"reset" Whether a run starts with what the last one left in them.

---@class tvm.TfliteImporter: tvm.Importer
local tflite = {
  read = model_file.read,
  translations = translations,
  options = { signature = "string", variables = "string" },
  Call = require("tvm.frontend.tflite.call"),
}

---@param model tvm.ModelFile
---@return string?
function tflite.lacks(model)
  for _, port in ipairs(lists.join(model.inputs, model.outputs)) do
    if port.is_complex then return ("'%s', a complex64 input or output"):format(port.name) end
  end
end

return tflite
