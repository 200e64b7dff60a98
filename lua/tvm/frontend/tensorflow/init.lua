-- The TensorFlow importer: a frozen graph or a SavedModel becomes a relay module and its weights.

local model_file = require("tvm.frontend.tensorflow.model_file")

---@class tvm.TensorflowOptions: tvm.ImportOptions
---@field signature? string Of a SavedModel: the one to compile. By default, "serving_default".

---@class tvm.TensorflowImporter: tvm.Importer
local tensorflow = {
  read = model_file.read,
  translations = require("tvm.frontend.tensorflow.translations"),
  options = { signature = "string" },
  Call = require("tvm.frontend.tensorflow.call"),
}

return tensorflow
