-- relay.frontend: a model's file as a module and its weights. The variables of `main` are the
-- inputs, and then the weights that `params` binds. Each importer loads when it is first used.

local sources = require("tvm.frontend.common.sources")

local frontend = {}

local function import(format, path, given)
  return sources.module("from_" .. format, (require("tvm.frontend." .. format)), path, given)
end

---Import the neural network of an `.mlmodel`.
---@param path string
---@param given? tvm.ImportOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function frontend.from_coreml(path, given) return import("coreml", path, given) end

---Import a `.cfg` and its `.weights`, from the path of either.
---@param path string
---@param given? tvm.ImportOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function frontend.from_darknet(path, given) return import("darknet", path, given) end

---Import a `.keras` or `.h5` file.
---@param path string
---@param given? tvm.ImportOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function frontend.from_keras(path, given) return import("keras", path, given) end

---Import a `-symbol.json` and its `.params`, from the path of either.
---@param path string
---@param given? tvm.ImportOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function frontend.from_mxnet(path, given) return import("mxnet", path, given) end

---Import an ONNX model.
---@param path string
---@param given? tvm.ImportOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function frontend.from_onnx(path, given) return import("onnx", path, given) end

---Import a `.pt2` or TorchScript. Any state follows the weights among the variables of `main`, and
---its next values are the last outputs.
---@param path string
---@param given? tvm.TorchOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function frontend.from_pytorch(path, given) return import("pytorch", path, given) end

---Import a SavedModel or a frozen graph.
---@param path string
---@param given? tvm.TensorflowOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function frontend.from_tensorflow(path, given) return import("tensorflow", path, given) end

---Import a TensorFlow Lite model.
---@param path string
---@param given? tvm.TfliteOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function frontend.from_tflite(path, given) return import("tflite", path, given) end

return frontend
