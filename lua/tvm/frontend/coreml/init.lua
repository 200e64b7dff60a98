-- The Core ML importer: the neural network of an .mlmodel becomes a relay module and its weights.

---@type tvm.Importer
local coreml = {
  read = require("tvm.frontend.coreml.model_file").read,
  translations = require("tvm.frontend.coreml.translations"),
  Call = require("tvm.frontend.coreml.call"),
}

return coreml
