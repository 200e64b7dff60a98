-- ONNX's .pb files of one tensor, sequence or optional, as its test suites have them.

local errors = require("tvm.runtime.errors")
local plugin = require("tvm.plugin")

local tensor_file = {}

local function data_of(stored, path)
  if stored.problem then errors.raise("cannot load the tensor in %s: %s", path, stored.problem) end
  return stored.data
end

---@param path string
---@return tvm.NDArray tensor
---@return string name Empty if the file has none.
function tensor_file.load(path)
  local stored = plugin["onnx.read_tensor"](path)
  return data_of(stored, path), stored.name
end

local function items_of(stored, path)
  local tensors = {}
  for position, item in ipairs(stored.tensor_values) do tensors[position] = data_of(item, path) end
  return tensors
end

---A tensor, a list of them, or nil. A file does not say which it holds.
---@param path string
---@param declared { is_sequence: boolean?, is_optional: boolean? }
---@return tvm.NDArray|tvm.NDArray[]|nil
function tensor_file.load_as(path, declared)
  if declared.is_optional then
    local stored = plugin["onnx.read_optional"](path)
    return stored.tensor_value and data_of(stored.tensor_value, path)
      or stored.sequence_value and items_of(stored.sequence_value, path)
  end
  if declared.is_sequence then return items_of(plugin["onnx.read_sequence"](path), path) end
  return (tensor_file.load(path))
end

---@param tensor tvm.NDArray
---@return string bytes
function tensor_file.encode(tensor) return plugin["onnx.encode_tensor"](tensor) end

return tensor_file
