-- PyTorch's element types, and tensors that are stored as views of files of raw elements.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local values = require("tvm.frontend.pytorch.program.values")

local stored = {}

---`code` is its number in a program, `storage` its name in a pickle, and `exported` its number in
---the files of torch.export.
local ELEMENTS = {
  { code = 0, dtype = "uint8", storage = "Byte", exported = 1 },
  { code = 1, dtype = "int8", storage = "Char", exported = 2 },
  { code = 2, dtype = "int16", storage = "Short", exported = 3 },
  { code = 3, dtype = "int32", storage = "Int", exported = 4 },
  { code = 4, dtype = "int64", storage = "Long", exported = 5 },
  { code = 5, dtype = "float16", storage = "Half", exported = 6 },
  { code = 6, dtype = "float32", storage = "Float", exported = 7 },
  { code = 7, dtype = "float64", storage = "Double", exported = 8 },
  { code = 9, dtype = "complex64", storage = "ComplexFloat", exported = 10, is_lacking = true },
  { code = 10, dtype = "complex128", storage = "ComplexDouble", exported = 11, is_lacking = true },
  { code = 11, dtype = "bool", storage = "Bool", exported = 12 },
  { code = 15, dtype = "bfloat16", storage = "BFloat16", exported = 13 },
  { code = 27, dtype = "uint16", exported = 28 },
  { code = 28, dtype = "uint32", exported = 34 },
  { code = 29, dtype = "uint64", exported = 35 },
  { code = 12, dtype = "int8", storage = "QInt8", is_quantized = true },
  { code = 13, dtype = "uint8", storage = "QUInt8", is_quantized = true },
  { code = 14, dtype = "int32", storage = "QInt32", is_quantized = true },
}

---A tensor may repeat its elements, but not to more than this many times its file, plus a little.
local MOST_REPEATS, MOST_SMALL_ELEMENTS = 1024, 1 << 24
local MOST_AXES = 32

---The row with that field. Raises if it is none of our dtypes.
---@param field "code"|"storage"|"exported"
---@param value any
---@return { code: integer, dtype: string }
function stored.element(field, value)
  local found
  for _, row in ipairs(ELEMENTS) do
    if value ~= nil and row[field] == value then found = row end
  end
  if not found then errors.raise("the element type %s is not supported", errors.describe(value)) end
  if found.is_lacking then errors.raise("%s elements are not supported", found.dtype) end
  return found
end

---@param dtype string
---@param is_quantized? any
---@return integer
function stored.code(dtype, is_quantized)
  local code
  for _, row in ipairs(ELEMENTS) do
    if row.dtype == dtype and (not row.is_quantized) == (not is_quantized) then code = row.code end
  end
  if not code then errors.raise("PyTorch has no dtype %s", dtype) end
  return code
end

local function check_count(number)
  if math.type(number) == "integer" and number >= 0 then return number end
  errors.raise("a size, stride or offset is %s", errors.describe(number))
end

---@class tvm.StoredView
---@field dtype string
---@field shape integer[]
---@field strides integer[]
---@field offset integer

---Nil if that depends on an open size, which is false in either list.
---@param shape (integer|false)[]
---@param strides (integer|false)[]
---@return boolean?
function stored.is_contiguous(shape, strides)
  local expected = 1 ---@type integer|false
  for position = #shape, 1, -1 do
    local extent, stride = shape[position], strides[position]
    if extent ~= 1 and not (expected and stride) then return nil end
    if extent ~= 1 and stride ~= expected then return false end
    expected = extent and expected and expected * extent
  end
  return true
end

---@param bytes string
---@param view tvm.StoredView
---@return tvm.NDArray
function stored.read(bytes, view)
  local size, options = dtypes.bits(view.dtype) // 8, { dtype = view.dtype }
  local count, last = 1.0, check_count(view.offset) + 0.0
  if #view.shape ~= #view.strides or #view.shape > MOST_AXES then
    errors.raise("its shape and strides are damaged")
  end
  for position = #view.shape, 1, -1 do
    local extent, stride = check_count(view.shape[position]), check_count(view.strides[position])
    count, last = count * extent, last + (extent - 1.0) * stride
  end
  if count == 0 then return nd.empty(view.shape, options) end
  if (last + 1) * size > #bytes then errors.raise("its elements are truncated") end
  if count > MOST_SMALL_ELEMENTS + MOST_REPEATS * #bytes then errors.raise("it is too large") end
  local span = bytes:sub(view.offset * size + 1, math.tointeger(last + 1) * size)
  if stored.is_contiguous(view.shape, view.strides) then
    return nd.frombytes(span, view.shape, options)
  end
  local flat = nd.frombytes(span, { #span // size }, options)
  return nd.wrap(flat:data(), view.shape,
    { dtype = view.dtype, strides = view.strides, owner = flat }):copy()
end

local REBUILDERS = {
  ["torch._utils._rebuild_tensor_v2"] = true,
  ["torch._utils._rebuild_qtensor"] = true,
}

---Where the elements of a pickled tensor are; nil for any other value.
---@param record any
---@return tvm.StoredView?
---@return string key The name of its file.
function stored.pickled_view(record)
  if values.kind(record) == "instance" and record.name == "torch._utils._rebuild_parameter" then
    record = record.args[1]
  end
  if values.kind(record) ~= "instance" or not REBUILDERS[record.name] then return nil, "" end
  local args = record.args
  local id = values.items(values.expect(args[1], "persistent").id)
  local class = values.expect(id[2], "global").name
  return {
    dtype = stored.element("storage", class:match("^torch%.(%w+)Storage$") or class).dtype,
    offset = args[2],
    shape = lists.join(values.items(args[3])),
    strides = lists.join(values.items(args[4])),
  }, values.expect(id[3], "str")
end

---A tensor of a file, or why it is none.
---@param name string
---@param read fun(): tvm.NDArray
---@return tvm.FileTensor
function stored.initializer(name, read)
  local ok, result = pcall(read)
  if ok then return { name = name, data = result } end
  return { name = name, problem = errors.message(result) }
end

return stored
