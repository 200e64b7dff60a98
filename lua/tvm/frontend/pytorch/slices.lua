-- Reading and replacing a range of an axis, or one place on it. A bound may be a Python integer of
-- any of the kinds in program/scalars.lua.

local computed = require("tvm.frontend.common.computed")
local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")
local values = require("tvm.frontend.pytorch.program.values")

local slices = {}

local function is_in_run(index) return values.kind(index) == "scalar" end

---`x[first:stop:step]` on an axis.
---@param node tvm.TorchCall
---@param x tvm.Value
---@param axis integer
---@param first any
---@param stop any
---@param step integer
---@return tvm.Value
function slices.take(node, x, axis, first, stop, step)
  if step < 1 then errors.raise("the step of a slice must be at least 1") end
  first, stop = first or 0, stop or math.maxinteger
  if is_in_run(first) or is_in_run(stop) then
    return computed.slice(node, x, axis, node:value(first, "int64"), node:value(stop, "int64"),
      step)
  end
  local is_whole = x:dim(axis) and first == 0 and stop == math.maxinteger and step == 1
  return is_whole and x
    or node:apply("strided_slice", x, { axes = axis, begin = first, stop = stop, strides = step })
end

local function scatter_along(node, whole, part, axis, places)
  places = node:broadcast(node:composer():along(places, axis, #whole.shape), part.shape)
  return node:apply("scatter", whole, places, part, { axis = axis })
end

---A copy in which that slice is replaced.
---@param node tvm.TorchCall
---@param whole tvm.Value
---@param part tvm.Value
---@param axis integer
---@param first any
---@param stop any
---@param step integer
---@return tvm.Value
function slices.put(node, whole, part, axis, first, stop, step)
  first, stop = first or 0, stop or math.maxinteger
  if is_in_run(first) or is_in_run(stop) then
    local places = slices.take(node, node:range(whole:dim(axis)), 0, first, stop, step)
    return scatter_along(node, whole, part, axis, places)
  end
  if first == 0 and stop == math.maxinteger and step == 1 then return part end
  return node:apply("strided_set", whole, part,
    { axes = axis, begin = first, stop = stop, strides = step })
end

---`x[index]` on an axis.
---@param node tvm.TorchCall
---@param x tvm.Value
---@param axis integer
---@param index any
---@return tvm.Value
function slices.pick(node, x, axis, index)
  local extent = x:dim(axis)
  if type(index) == "number" and type(extent) == "number"
    and (index < -extent or index >= extent) then
    errors.raise("index %d is out of range for an axis of %d", index, extent)
  end
  return node:apply("take", x, node:value(index, "int64"), { axis = axis })
end

---A copy in which that place is replaced.
---@param node tvm.TorchCall
---@param whole tvm.Value
---@param part tvm.Value
---@param axis integer
---@param index any
---@return tvm.Value
function slices.place(node, whole, part, axis, index)
  part = node:apply("expand_dims", part, { axis = axis })
  if type(index) ~= "number" then
    return scatter_along(node, whole, part, axis, node:reshape(node:value(index, "int64"), { 1 }))
  end
  return slices.put(node, whole, part, axis, index, index ~= -1 and index + 1 or nil, 1)
end

---Any part can be put back by taking the same part of the elements' offsets.
---@param node tvm.TorchCall
---@param whole tvm.Value
---@param part tvm.Value
---@param read fun(whole: tvm.Value): tvm.Value
---@return tvm.Value
function slices.restore(node, whole, part, read)
  local count = shapes.product(whole.shape)
  local offsets = read(node:reshape(node:range(count), whole.shape))
  local function flat(value) return node:reshape(value, { shapes.product(value.shape) }) end
  return node:reshape(node:apply("scatter", flat(whole), flat(offsets), flat(part)), whole.shape)
end

return slices
