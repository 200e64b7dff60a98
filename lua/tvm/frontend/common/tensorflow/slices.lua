-- Boxes and parts of a tensor, as TensorFlow and TensorFlow Lite both take them.

local computed = require("tvm.frontend.common.computed")
local errors = require("tvm.runtime.errors")
local is_tensor = require("tvm.relay.make").is_tensor
local known_values = require("tvm.relay.known_values")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

local slices = {}

---The entries of a vector: each a number or a size if it is known, and otherwise an int64 scalar.
---@return any[]
local function entries_of(node, position, count)
  local vector = node:cast(node:fixed(position), "int64")
  shapes.expect(vector, { count or false }, ("'%s'"):format(node.input_names[position]))
  local entries = known_values.partly(vector)
  for index, known in ipairs(entries) do
    entries[index] = known or node:call("take", { vector, relay.const(index - 1, "int64") })
  end
  return entries
end

local function as_tensor(entry) return is_tensor(entry) and entry or relay.dims({ entry }, {}) end

local function cut(node, x, axis, begin, stop, stride)
  if is_tensor(begin) or is_tensor(stop) then
    return computed.slice(node, x, axis, as_tensor(begin), as_tensor(stop), stride)
  end
  return node:call("strided_slice", { x },
    { axes = axis, begin = begin, stop = stop, strides = stride })
end

local function pick(node, x, axis, place)
  if type(place) ~= "number" then
    return node:call("take", { x, as_tensor(place) }, { axis = axis })
  end
  local first = place < 0 and x:dim(axis) + place or place
  local part = node:call("narrow", { x }, { axis = axis, begin = first, length = 1 })
  return node:call("squeeze", { part }, { axis = axis })
end

local function sum_of(a, b)
  return (is_tensor(a) or is_tensor(b)) and as_tensor(a) + as_tensor(b) or a + b
end

slices.entries_of, slices.as_tensor, slices.cut, slices.pick = entries_of, as_tensor, cut, pick

---By the begins, ends and strides in inputs 2 to 4, and the attributes that end in "_mask".
---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value
function slices.strided(node, x)
  local given, strides = node.attributes, node:integers(4)
  local begins, stops = entries_of(node, 2, #strides), entries_of(node, 3, #strides)
  local function has(mask, entry) return given[mask .. "_mask"] >> entry - 1 & 1 == 1 end
  local axis = 0
  for entry, stride in ipairs(strides) do
    if stride == 0 then errors.raise("a stride is 0") end
    local begin = has("begin", entry) and (stride > 0 and 0 or -1) or begins[entry]
    if has("ellipsis", entry) then
      axis = #x.shape
      for later = entry + 1, #strides do axis = axis - (has("new_axis", later) and 0 or 1) end
    elseif has("new_axis", entry) then
      x, axis = node:call("expand_dims", { x }, { axis = axis }), axis + 1
    elseif has("shrink_axis", entry) then
      x = pick(node, x, axis, begin)
    else
      local stop = given.offset and sum_of(begin, stops[entry]) or stops[entry]
      if has("end", entry) then stop = stride > 0 and 1 << 62 or -(1 << 62) end
      local is_whole = begin == 0 and stride == 1 and has("end", entry)
      x, axis = is_whole and x or cut(node, x, axis, begin, stop, stride), axis + 1
    end
  end
  return x
end

---By the begins and sizes in inputs 2 and 3. A size of -1 takes the rest.
---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value
function slices.box(node, x)
  local begins, sizes = entries_of(node, 2, #x.shape), entries_of(node, 3, #x.shape)
  for position, begin in ipairs(begins) do
    local axis, size, extent = position - 1, sizes[position], x.shape[position]
    if is_tensor(size) then
      local stop = relay.where(relay.less(size, 0), extent, sum_of(begin, size))
      x = cut(node, x, axis, begin, stop, 1)
    elseif size == -1 then
      x = cut(node, x, axis, begin, extent, 1)
    elseif is_tensor(begin) then
      x = node:call("take", { x, node:composer():add(node:range(size), begin) },
        { axis = axis })
    else
      x = node:call("narrow", { x }, { axis = axis, begin = begin, length = size })
    end
  end
  return x
end

local function split(node, x, axis, sizes)
  if #sizes ~= #node.output_names then
    errors.raise("has %d parts, but %d outputs", #sizes, #node.output_names)
  end
  return node:split(x, axis, sizes)
end

local function equal_parts(node, x, axis)
  local count, sizes = #node.output_names, {}
  for index = 1, count do sizes[index] = x:dim(axis) // count end
  return split(node, x, axis, sizes)
end

---One part for each output. The axis is input 1.
---@param node tvm.ImportCall
---@param _ tvm.Value
---@param x tvm.Value
---@return tvm.Value ...
function slices.split(node, _, x)
  return table.unpack(equal_parts(node, x, node:integer(1)))
end

---The sizes are input 2, of which one may be -1, for the rest. The axis is input 3.
---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value ...
function slices.split_by_sizes(node, x)
  local axis, sizes = node:integer(3), shapes.slice(node:sizes(2) or {}, 1)
  local rest = x:dim(axis) - 1
  for _, size in ipairs(sizes) do rest = rest - size end
  for index, size in ipairs(sizes) do sizes[index] = size == -1 and rest or size end
  return table.unpack(split(node, x, axis, sizes))
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value ...
function slices.unpack(node, x)
  local axis = node.attributes.axis
  local parts = equal_parts(node, x, axis)
  for index, part in ipairs(parts) do
    parts[index] = node:call("squeeze", { part }, { axis = axis })
  end
  return table.unpack(parts)
end

return slices
