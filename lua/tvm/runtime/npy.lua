-- NumPy's .npy files, versions 1 to 3.
--
-- A file is the magic string, two bytes of version, the header's length, the header, and then the
-- elements. The header is a Python dictionary, which is matched as text and never run:
--
--   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")

local npy = {}

local MAGIC = "\147NUMPY"
local LENGTH_BYTES_OF_VERSION = { 2, 4, 4 }
local HEADER_ALIGNMENT = 64
local MAX_HEADER_LENGTH = 10000 -- NumPy's own limit
local NATIVE_ORDER = nd.array(1, { dtype = "uint16" }):tobytes() == "\1\0" and "<" or ">"

-- NumPy has no bfloat16. Its extensions save one as two raw bytes.
local CODES = {
  bool = "b1",
  int8 = "i1", int16 = "i2", int32 = "i4", int64 = "i8",
  uint8 = "u1", uint16 = "u2", uint32 = "u4", uint64 = "u8",
  float16 = "f2", float32 = "f4", float64 = "f8", bfloat16 = "V2",
}
-- A header may have whatever numpy.dtype takes. Its letters for C's long depend on the system.
local DTYPES = {
  ["?"] = "bool", e = "float16", f = "float32", d = "float64",
  b = "int8", h = "int16", i = "int32", q = "int64",
  B = "uint8", H = "uint16", I = "uint32", Q = "uint64",
}
for dtype, code in pairs(CODES) do DTYPES[code], DTYPES[dtype] = dtype, dtype end

local function element_size(dtype)
  return tonumber(CODES[dtype]:sub(2))
end

---@return string header
---@return string elements
local function split(content)
  if content:sub(1, #MAGIC) ~= MAGIC then errors.raise("it is not a .npy file") end
  local version = content:byte(#MAGIC + 1)
  if not version then errors.raise("it is truncated within its header") end
  local length_bytes = LENGTH_BYTES_OF_VERSION[version]
  if not length_bytes then errors.raise("version %d is not supported, only 1 to 3", version) end
  local start, length = #MAGIC + 2 + length_bytes, 0
  for position = start, start - length_bytes + 1, -1 do
    length = length * 256 + (content:byte(position) or 0)
  end
  if #content < start + length then errors.raise("it is truncated within its header") end
  if length > MAX_HEADER_LENGTH then errors.raise("its header of %d bytes is too long", length) end
  return content:sub(start + 1, start + length), content:sub(start + length + 1)
end

local function header_field(header, key, pattern)
  local value = header:match("['\"]" .. key .. "['\"]%s*:%s*" .. pattern)
  if not value then errors.raise("its header has no valid '%s'", key) end
  return value
end

local function parse_shape(header)
  local shape = {}
  for item in header_field(header, "shape", "%(([^)]*)%)"):gmatch("[^,%s]+") do
    local digits = item:match("^(%d+)L?$") -- Python 2 wrote 3L
    if not digits then errors.raise("its shape has the extent %s", errors.describe(item)) end
    shape[#shape + 1] = tonumber(digits)
  end
  return shape
end

---@return string dtype
---@return boolean is_swapped
local function parse_descr(header)
  if header_field(header, "descr", "(.)") == "[" then
    errors.raise("arrays of records are not supported")
  end
  local descr = header_field(header, "descr", "['\"]([^'\"]*)")
  local order, code = descr:match("^([<>|=]?)(.*)$")
  if not DTYPES[code] then errors.raise("its dtype %s is not supported", errors.describe(descr)) end
  return DTYPES[code], (order == "<" or order == ">") and order ~= NATIVE_ORDER
end

---Reads each element's bytes backwards, through a view.
local function swap_bytes(elements, size)
  local bytes = nd.frombytes(elements, { #elements }, { dtype = "uint8" })
  local layout = { dtype = "uint8", strides = { size, -1 }, offset = size - 1, owner = bytes }
  return nd.wrap(bytes:data(), { #elements / size, size }, layout):tobytes()
end

local function from_column_major(stored)
  local strides, stride = {}, 1
  for position, extent in ipairs(stored.shape) do
    strides[position], stride = stride, stride * extent
  end
  local layout = { dtype = stored.dtype, strides = strides, owner = stored }
  return nd.wrap(stored:data(), stored.shape, layout):copy()
end

---@param content string
---@return tvm.NDArray
function npy.decode(content)
  local header, elements = split(content)
  local shape = parse_shape(header)
  local dtype, is_swapped = parse_descr(header)
  local order = header_field(header, "fortran_order", "(%a+)")
  if order ~= "True" and order ~= "False" then
    errors.raise("its header has no valid 'fortran_order'")
  end

  local needed = element_size(dtype) + 0.0 -- a float cannot wrap around
  for _, extent in ipairs(shape) do needed = needed * extent end
  if #elements ~= needed then
    errors.raise("it %s: its shape takes %.0f bytes, and %d follow the header",
      #elements < needed and "is truncated" or "is too long", needed, #elements)
  end
  if is_swapped then elements = swap_bytes(elements, element_size(dtype)) end
  local tensor = nd.frombytes(elements, shape, { dtype = dtype })
  return order == "True" and from_column_major(tensor) or tensor
end

---@param tensor tvm.NDArray
---@return string
function npy.encode(tensor)
  local order = element_size(tensor.dtype) == 1 and "|" or NATIVE_ORDER
  local extents = table.concat(tensor.shape, ", ") .. (tensor.ndim == 1 and "," or "")
  local header = ("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }")
    :format(order, CODES[tensor.dtype], extents)
  local unpadded = #MAGIC + 4 + #header + 1
  header = header .. (" "):rep(-unpadded % HEADER_ALIGNMENT) .. "\n"
  local version_and_length = string.char(1, 0, #header % 256, math.floor(#header / 256))
  return MAGIC .. version_and_length .. header .. tensor:tobytes()
end

return npy
