-- The TensorFlow importer: a frozen graph or a SavedModel becomes a relay module and its weights.

local model_file = require("tvm.frontend.tensorflow.model_file")
local sources = require("tvm.frontend.common.sources")

---@class tvm.TensorflowOptions: tvm.ImportOptions
---@field signature? string Of a SavedModel: the one to compile. By default, "serving_default".

---@class tvm.TensorflowImporter: tvm.Importer
local tensorflow = {
  read = model_file.read,
  translations = require("tvm.frontend.tensorflow.translations"),
  options = { signature = "string" },
  Call = require("tvm.frontend.tensorflow.call"),
}

---Import a model. The variables of `main` are the inputs, then the weights that `params` binds.
---@param path string
---@param given? tvm.TensorflowOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function tensorflow.from_tensorflow(path, given)
  return sources.module("from_tensorflow", tensorflow, path, given)
end

return tensorflow
