-- TensorFlow's dtypes, shapes and stored tensors.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local file = require("tvm.frontend.common.file")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")

local tensors = {}

local MOST_ELEMENTS = 1 << 31
local PIECE = 4096

-- By TensorFlow's number: our dtype, the list that holds its elements, and how one is packed.
local TYPES = {
  [1] = { "float32", "float_val", "f" },
  [2] = { "float64", "double_val", "d" },
  [3] = { "int32", "int_val", "I4" },
  [4] = { "uint8", "int_val", "I1" },
  [5] = { "int16", "int_val", "I2" },
  [6] = { "int8", "int_val", "I1" },
  [7] = { "string" },
  [8] = { "complex64" },
  [9] = { "int64", "int64_val", "i8" },
  [10] = { "bool", "bool_val", "I1" },
  [14] = { "bfloat16", "half_val", "I2" },
  [17] = { "uint16", "int_val", "I2" },
  [18] = { "complex128" },
  [19] = { "float16", "half_val", "I2" },
  [20] = { "resource" },
  [21] = { "variant" },
  [22] = { "uint32", "uint32_val", "I4" },
  [23] = { "uint64", "uint64_val", "i8" },
}

-- A reference to a variable has its type's number and this.
local REFERENCE = 100

local function type_of(number)
  return TYPES[number or 0] or TYPES[(number or 0) - REFERENCE]
    or { ("type %d"):format(number or 0) }
end

---@param number? integer
---@return string name
---@return boolean is_ours
function tensors.dtype(number) return type_of(number)[1], type_of(number)[2] ~= nil end

---@param stored? table
---@return (integer|string)[]? shape Nil if the rank is unknown.
function tensors.shape(stored)
  if not stored or stored.unknown_rank then return nil end
  return native.list(lists.map(stored.dim, function(dim)
    return (dim.size or 0) < 0 and file.UNNAMED or dim.size or 0
  end))
end

local function count_of(shape)
  local count = 1.0
  for _, extent in ipairs(shape) do
    if extent == file.UNNAMED then errors.raise("it has a negative dimension") end
    count = count * math.max(extent, 1)
  end
  if count >= MOST_ELEMENTS then errors.raise("it has 2^31 elements or more") end
  for _, extent in ipairs(shape) do count = extent == 0 and 0 or count end
  return math.tointeger(count)
end

---@param stored { dtype: integer?, shape: table? }
---@param bytes string
---@return tvm.NDArray
function tensors.from_bytes(stored, bytes)
  local dtype, is_ours = tensors.dtype(stored.dtype)
  if not is_ours then errors.raise("%s elements are not supported", dtype) end
  local shape = tensors.shape(stored.shape) or {}
  local needed = count_of(shape) * dtypes.bits(dtype) // 8
  if needed ~= #bytes then errors.raise("its shape needs %d bytes, not %d", needed, #bytes) end
  return nd.frombytes(dtype == "bool" and bytes:gsub("[^\0]", "\1") or bytes, shape,
    { dtype = dtype })
end

local function packed(list, code)
  local pieces, mask = {}, code:find("^I") and (1 << 8 * string.packsize(code)) - 1
  if mask then list = lists.map(list, function(item) return item & mask end) end
  for first = 1, #list, PIECE do
    local last = math.min(first + PIECE - 1, #list)
    pieces[#pieces + 1] = string.pack("<" .. code:rep(last - first + 1),
      table.unpack(list, first, last))
  end
  return table.concat(pieces)
end

---One string is the vector of its bytes, as an image's decoder takes it.
local function from_string(stored)
  if #stored.string_val ~= 1 then errors.raise("string elements are not supported") end
  return nd.frombytes(stored.string_val[1], { #stored.string_val[1] }, { dtype = "uint8" })
end

---A list may stop early, and then its last element repeats. That is left to the graph, so that a
---small file cannot ask for much memory while it is only being read.
---@param stored table
---@return tvm.NDArray data
---@return integer[]? shape If it is given, `data` is only the vector of the first elements.
function tensors.decode(stored)
  local dtype, field, code = table.unpack(type_of(stored.dtype))
  if dtype == "string" then return from_string(stored) end
  if not field or #(stored.content or "") > 0 then
    return tensors.from_bytes(stored, stored.content or "")
  end
  local shape, list = tensors.shape(stored.shape) or {}, stored[field]
  local count = count_of(shape)
  if #list > count then errors.raise("its shape needs %d elements, not %d", count, #list) end
  if #list == count then return tensors.from_bytes(stored, packed(list, code)) end
  list = #list > 0 and list or { 0 }
  local start = { dtype = stored.dtype, shape = { dim = { { size = #list } } } }
  return tensors.from_bytes(start, packed(list, code)), shape --[[@as integer[] ]]
end

return tensors
