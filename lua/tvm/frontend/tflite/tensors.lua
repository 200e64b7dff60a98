-- The tensors of a TensorFlow Lite subgraph: their names, types, quantisation and elements.

local errors = require("tvm.runtime.errors")
local file = require("tvm.frontend.common.file")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local schema = require("tvm.frontend.tflite.schema")
local shapes = require("tvm.topi.shapes")

local tensors = {}

---@class tvm.TfliteTensor: tvm.FileValueInfo
---@field extents integer[] Its shape, with the file's placeholder for each open dimension.
---@field scales? number[] One, or one for each place on `axis`.
---@field zero_points? integer[]
---@field axis? integer
---@field is_variable boolean
---@field is_constant? boolean
---@field is_quantized_by_range? boolean It is the float data of a layer with quantised weights.
---@field is_complex? boolean Its dtype is then uint64; see operators/signal.lua.
---@field data? tvm.NDArray
---@field problem? string Why it cannot be used.

local WIDTHS = { bool = 1, int8 = 1, uint8 = 1, int16 = 2, uint16 = 2, float16 = 2, bfloat16 = 2,
  int32 = 4, uint32 = 4, float32 = 4, int64 = 8, uint64 = 8, float64 = 8 }
local MOST_ELEMENTS = (1 << 31) - 1
local MOST_AXES = 16
-- A sparse tensor is stored dense.
local MOST_ELEMENTS_A_STORED_ONE, FEW_ELEMENTS = 4096, 1 << 20

local function count_of(extents)
  local count = 1
  if #extents > MOST_AXES then errors.raise("it has %d axes", #extents) end
  for _, extent in ipairs(extents) do
    count = count * extent
    if extent < 0 or count > MOST_ELEMENTS then
      errors.raise("its shape is %s", shapes.text(extents))
    end
  end
  return count
end

local function signed_nibble(code) return string.char((code ~ 8) - 8 & 255) end

local NIBBLES = {}
for byte = 0, 255 do
  NIBBLES[string.char(byte)] = signed_nibble(byte & 15) .. signed_nibble(byte >> 4)
end

---For each level of a sparse tensor, how far one step on it moves in the dense one, and its extent.
local function sparse_levels(extents, sparsity)
  local order, block_map = sparsity.order or {}, sparsity.block_map or {}
  local levels = sparsity.levels or {}
  local rank, strides, counts, stride = #extents, {}, shapes.slice(extents, 1), 1
  if #order ~= rank + #block_map or #levels ~= #order or #order > MOST_AXES then
    errors.raise("its sparse levels do not fit its rank")
  end
  for position = rank, 1, -1 do strides[position], stride = stride, stride * extents[position] end
  for level, axis in ipairs(order) do
    local outer, size = (block_map[axis + 1 - rank] or -1) + 1, levels[level].size
    if axis >= rank and outer >= 1 and outer <= rank and size > 0 then
      strides[axis + 1], counts[axis + 1] = strides[outer], size
      strides[outer], counts[outer] = strides[outer] * size, counts[outer] // size
    end
  end
  for level, axis in ipairs(order) do
    levels[level].stride =
      strides[axis + 1] or errors.raise("its sparse levels have no axis %d", axis)
    levels[level].count = counts[axis + 1]
  end
  return levels
end

local function densified(bytes, width, extents, sparsity)
  local levels, total, elements, used = sparse_levels(extents, sparsity), count_of(extents), {}, 0
  if total > math.max(FEW_ELEMENTS, #bytes // width * MOST_ELEMENTS_A_STORED_ONE) then
    errors.raise("it stores %d of %d elements, which is too few", #bytes // width, total)
  end
  local steps_left = #levels * total + 1
  local function visit(depth, row, offset)
    local level = levels[depth]
    steps_left = steps_left - 1
    if steps_left < 0 or offset >= total then
      errors.raise("its sparse indices are out of range")
    end
    if not level then
      elements[offset + 1], used = bytes:sub(used + 1, used + width), used + width
      return
    end
    local first, stop = row * level.count, (row + 1) * level.count
    local indices = level.is_sparse and ((level.indices or {}).values or {})
    if indices then
      local segments = (level.segments or {}).values or {}
      first, stop = segments[row + 1] or -1, segments[row + 2] or 0
    end
    for entry = first, stop - 1 do
      local place = indices and (indices[entry + 1] or -1) or entry - first
      if place < 0 or place >= level.count then
        errors.raise("its sparse indices are out of range")
      end
      visit(depth + 1, entry, offset + place * level.stride)
    end
  end
  if total > 0 then visit(1, 0, 0) end
  if used > #bytes then errors.raise("it has fewer elements than sparse indices") end
  local zero = ("\0"):rep(width)
  for position = 1, total do elements[position] = elements[position] or zero end
  return table.concat(elements)
end

local function elements_of(tensor, stored, bytes)
  local count = count_of(tensor.extents)
  if schema.DTYPES[stored.type] == "int4" then bytes = bytes:gsub(".", NIBBLES) end
  local width = WIDTHS[tensor.dtype] or errors.raise("%s is not supported", tensor.dtype)
  if stored.sparsity then bytes = densified(bytes, width, tensor.extents, stored.sparsity) end
  if #bytes < count * width then
    errors.raise("it has %d bytes, but %s %s needs %d", #bytes, tensor.dtype,
      shapes.text(tensor.extents), count * width)
  end
  if tensor.dtype == "bool" then bytes = bytes:gsub("[^\0]", "\1") end
  return nd.frombytes(bytes:sub(1, count * width), tensor.extents, { dtype = tensor.dtype })
end

local function add_quantization(tensor, stored)
  if stored.details_tag ~= 0 then errors.raise("blockwise and custom scales are not supported") end
  local scales, zero_points = stored.scales or {}, stored.zero_points or {}
  if #scales == 0 or not tensor.dtype:find("int") then return end
  local axis = #tensor.extents == 1 and 0 or stored.axis
  if #scales > 1 and #scales ~= tensor.extents[axis + 1] then
    errors.raise("it has %d scales for axis %d of %s", #scales, axis, shapes.text(tensor.extents))
  end
  for position, scale in ipairs(scales) do
    if not (scale >= 0 and scale < math.huge) then errors.raise("its scale is %s", scale) end
    zero_points[position] = zero_points[position] or zero_points[1] or 0
  end
  tensor.scales, tensor.zero_points, tensor.axis = scales, zero_points, axis
  if #scales == 1 and scales[1] > 0 then
    tensor.scale, tensor.zero_point = scales[1], zero_points[1]
  end
end

local function declared_shape(stored, extents)
  local shape, signature = native.list({}), stored.shape_signature or {}
  for position, extent in ipairs(extents) do
    local is_open = #signature == #extents and signature[position] < 0
    shape[position] = is_open and file.UNNAMED or extent
  end
  return shape
end

local function complete(tensor, stored, bytes)
  count_of(tensor.extents)
  if stored.external_buffer ~= 0 then errors.raise("data in another file is not supported") end
  if stored.quantization then add_quantization(tensor, stored.quantization) end
  if tensor.is_constant then tensor.data = elements_of(tensor, stored, bytes) end
end

---@param stored table A tensor as the file has it.
---@param name string
---@param bytes string Its buffer.
---@return tvm.TfliteTensor
function tensors.read(stored, name, bytes)
  local dtype = schema.DTYPES[stored.type] or ("type %d"):format(stored.type)
  local tensor = { name = name, extents = stored.shape or {}, is_variable = stored.is_variable }
  tensor.dtype = dtype == "int4" and #bytes > 0 and "int8" or dtype
  if dtype == "complex64" then tensor.dtype, tensor.is_complex = "uint64", true end
  tensor.supported = WIDTHS[tensor.dtype] ~= nil
  tensor.shape = declared_shape(stored, tensor.extents)
  tensor.is_constant = #bytes > 0 and not stored.is_variable
  local ok, failure = pcall(complete, tensor, stored, bytes)
  if not ok then tensor.problem = errors.message(failure) end
  return tensor
end

---What a tensor is that no node makes: nil unless it has elements, or needs none.
---@param tensor tvm.TfliteTensor
---@return tvm.FileTensor?
function tensors.as_constant(tensor)
  if tensor.is_constant then return tensor --[[@as tvm.FileTensor]] end
  if tensor.problem or not tensor.supported or count_of(tensor.extents) > 0 then return nil end
  return { name = tensor.name, data = nd.zeros(tensor.extents, { dtype = tensor.dtype }) }
end

---Names for the tensors of a subgraph, all different. Its inputs and outputs have first choice.
---@param subgraph table As the file has it.
---@param preferred table<integer, string> By index.
---@return table<integer, string> names By index.
function tensors.names(subgraph, preferred)
  local names, is_taken, order = {}, { [""] = true }, lists.sorted_keys(preferred)
  order = lists.join(order, subgraph.inputs or {}, subgraph.outputs or {})
  for position in ipairs(subgraph.tensors or {}) do order[#order + 1] = position - 1 end
  for _, index in ipairs(order) do
    local stored = (subgraph.tensors or {})[index + 1]
    if stored and not names[index] then
      local name = (preferred[index] or stored.name or ""):gsub("%z", " ")
      while is_taken[name] do name = ("%s#%d"):format(name == "" and "tensor" or name, index) end
      names[index], is_taken[name] = name, true
    end
  end
  return names
end

return tensors
