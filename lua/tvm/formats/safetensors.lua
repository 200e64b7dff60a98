-- .safetensors files: the header's length in 8 bytes, the header, and then the elements.
--
--   {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}

local errors = require("tvm.runtime.errors")
local json = require("dkjson")
local little_endian = require("tvm.formats.little_endian")
local nd = require("tvm.runtime.nd")

local safetensors = { holds_many = true }

local LENGTH_BYTES = 8
local METADATA = "__metadata__"

local CODES = {
  bool = "BOOL",
  int8 = "I8", int16 = "I16", int32 = "I32", int64 = "I64",
  uint8 = "U8", uint16 = "U16", uint32 = "U32", uint64 = "U64",
  float16 = "F16", float32 = "F32", float64 = "F64", bfloat16 = "BF16",
}
local DTYPES = {}
for dtype, code in pairs(CODES) do DTYPES[code] = dtype end

local function element_size(dtype) return math.floor((tonumber(dtype:match("%d+")) or 8) / 8) end

local function are_sizes(list)
  if type(list) ~= "table" then return false end
  for _, size in pairs(list) do
    if type(size) ~= "number" or size < 0 or size % 1 ~= 0 then return false end
  end
  return true
end

local function read_tensor(content, start, name, entry)
  local offsets = type(entry) == "table" and entry.data_offsets or {}
  if not (are_sizes(offsets) and #offsets == 2 and are_sizes(entry.shape)) then
    errors.raise("'%s' has no valid shape and data_offsets", name)
  end
  local dtype = DTYPES[entry.dtype]
    or errors.raise("'%s' has the dtype %s, which is not supported", name, tostring(entry.dtype))
  local needed = element_size(dtype) + 0.0
  for _, extent in ipairs(entry.shape) do needed = needed * extent end
  if start + offsets[2] > #content then errors.raise("it is truncated within '%s'", name) end
  if offsets[2] - offsets[1] ~= needed then
    errors.raise("the shape of '%s' takes %.0f bytes, not %.0f", name, needed,
      offsets[2] - offsets[1])
  end
  local bytes = content:sub(start + offsets[1] + 1, start + offsets[2])
  return nd.frombytes(bytes, entry.shape, { dtype = dtype })
end

---@param content string
---@return tvm.Tensors
function safetensors.decode(content)
  local start = LENGTH_BYTES + little_endian.read(content, 0, LENGTH_BYTES)
  if content:sub(LENGTH_BYTES + 1, LENGTH_BYTES + 1) ~= "{" then
    errors.raise("it is not a .safetensors file")
  end
  if start > #content then errors.raise("it is truncated within its header") end
  local header = json.decode(content:sub(LENGTH_BYTES + 1, start), 1, false, nil)
  if type(header) ~= "table" then errors.raise("its header is not valid JSON") end
  local tensors = {}
  for name, entry in pairs(header) do
    if name ~= METADATA then tensors[name] = read_tensor(content, start, name, entry) end
  end
  return tensors
end

---The widest elements come first, so that all are aligned.
---@param tensors tvm.Tensors
---@return string
function safetensors.encode(tensors)
  if tensors[METADATA] then errors.raise("the name '%s' is reserved", METADATA) end
  local names, entries, parts, offset = {}, {}, {}, 0
  for name in pairs(tensors) do names[#names + 1] = name end
  table.sort(names, function(a, b)
    local difference = element_size(tensors[a].dtype) - element_size(tensors[b].dtype)
    return difference > 0 or (difference == 0 and a < b)
  end)
  for position, name in ipairs(names) do
    local tensor = tensors[name]
    parts[position] = tensor:tobytes()
    entries[position] = ('%s:{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'):format(
      json.quotestring(name), CODES[tensor.dtype], table.concat(tensor.shape, ","), offset,
      offset + #parts[position])
    offset = offset + #parts[position]
  end
  local header = "{" .. table.concat(entries, ",") .. "}"
  header = header .. (" "):rep(-#header % LENGTH_BYTES)
  return little_endian.encode(#header, LENGTH_BYTES) .. header .. table.concat(parts)
end

return safetensors
