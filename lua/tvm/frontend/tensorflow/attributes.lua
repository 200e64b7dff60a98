-- The attributes of a TensorFlow node, less those that only describe its inputs.

local lists = require("tvm.runtime.lists")
local tensors = require("tvm.frontend.tensorflow.tensors")

local attributes = {}

local SCALARS = { { "s", "string" }, { "i", "int" }, { "f", "float" }, { "b", "bool" } }

local function dtype_name(number) return (tensors.dtype(number)) end
local function shape_or_unknown(stored) return tensors.shape(stored) or false end

---An empty list does not say of what, and so is of the kind that is declared.
local function list_of(list, declared)
  for _, row in ipairs(SCALARS) do
    if #list[row[1]] > 0 then return row[2] .. "s", list[row[1]] end
  end
  if #list.type > 0 then return "types", lists.map(list.type, dtype_name) end
  if #list.shape > 0 then return "shapes", lists.map(list.shape, shape_or_unknown) end
  if #list.func > 0 then
    return "functions", lists.map(list.func, function(own) return own.name end)
  end
  return type(declared) == "string" and declared:find("s$") and declared or "ints", {}
end

local function kind_and_value(stored, declared)
  for _, row in ipairs(SCALARS) do
    if stored[row[1]] ~= nil then return row[2], stored[row[1]] end
  end
  if stored.type then return "type", dtype_name(stored.type) end
  if stored.shape then return "shape", shape_or_unknown(stored.shape) end
  if stored.func then return "function", stored.func.name or "" end
  if stored.list then return list_of(stored.list, declared) end
  return "other", "?"
end

local IS_IMPLIED = { N = true, Index = true, SrcT = true, U = true, S = true, shape_type = true,
  index_type = true, use_cudnn_on_gpu = true, grad_a = true, grad_b = true, grad_x = true,
  grad_y = true }

---Names that start with an underscore are TensorFlow's own notes.
local function is_implied(name, stored)
  local is_type = stored.type or stored.list and #stored.list.i == 0
  return name:find("^_") or IS_IMPLIED[name] or is_type and name:find("^T")
end

---@param stored table<string, table> By name.
---@param declared? table<string, any> Those of the node's translation. With none, all are given.
---@return tvm.FileAttribute[]
function attributes.read(stored, declared)
  local read = {}
  for _, name in ipairs(lists.sorted_keys(stored)) do
    local is_wanted = declared and (declared[name] or not is_implied(name, stored[name]))
      or not declared and not name:find("^_")
    if is_wanted then
      local kind, value = kind_and_value(stored[name], declared and declared[name])
      read[#read + 1] = { name = name, kind = kind, value = value }
    end
  end
  return read
end

return attributes
