-- The Keras importer: an .h5 or .keras file becomes a relay module and its weights.

local model_file = require("tvm.frontend.keras.model_file")
local translations = require("tvm.frontend.keras.translations")

---@class tvm.KerasImporter: tvm.Importer
local keras = {
  read = model_file.read,
  translations = translations,
  Call = require("tvm.frontend.keras.call"),
}

---@param model tvm.ModelFile
---@return string?
function keras.lacks(model)
  for _, node in ipairs(model.nodes) do
    if not (node.supplied or translations[node.op]) then
      return "a layer that is not translated, and whose Python code is never run; give it with "
        .. "`operators`"
    end
  end
end

return keras
