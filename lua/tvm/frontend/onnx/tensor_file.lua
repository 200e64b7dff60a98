-- ONNX's .pb files of one tensor, as its test suites have them.

local errors = require("tvm.runtime.errors")
local plugin = require("tvm.plugin")

local tensor_file = {}

---@param path string
---@return tvm.NDArray tensor
---@return string name Empty if the file has none.
function tensor_file.load(path)
  local stored = plugin["onnx.read_tensor"](path)
  if stored.problem then errors.raise("cannot load the tensor in %s: %s", path, stored.problem) end
  return stored.data, stored.name
end

---@param tensor tvm.NDArray
---@return string bytes
function tensor_file.encode(tensor) return plugin["onnx.encode_tensor"](tensor) end

return tensor_file
