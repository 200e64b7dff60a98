-- A script's tensors: rows, elements, extents, and scratch arrays.

local outline = require("tvm.script.outline")
local tir = require("tvm.tir")
local values = require("tvm.script.values")

local tensors = {}

---@param buffer tvm.Node
---@return tvm.ScriptValue
function tensors.whole(buffer) return { type = "tensor", buffer = buffer, indices = {} } end

---@param tensor tvm.ScriptValue
---@return integer rank Of what remains to be indexed.
function tensors.rank(tensor) return #tensor.buffer.shape - #tensor.indices end

---The row, or the place of the element, that the keys lead to. Nothing is checked before its use.
---@param unit tvm.Outline
---@param tensor tvm.ScriptValue?
---@param keys tvm.ScriptValue[]
---@return tvm.ScriptValue
function tensors.select(unit, tensor, keys)
  tensor = tensor or values.NIL
  if tensor.type ~= "tensor" then unit:refuse("cannot index %s", values.describe(tensor)) end
  local indices = outline.joined(tensor.indices, {})
  for _, key in ipairs(keys) do indices[#indices + 1] = values.integer(unit, key, "an index") end
  return { type = "tensor", buffer = tensor.buffer, indices = indices }
end

local function check_place(unit, place, verb)
  local name, shape = place.buffer.name, place.buffer.shape
  if #place.indices ~= #shape then
    unit:refuse("'%s' has rank %d, but is given %d %s", name, #shape, #place.indices,
      #place.indices == 1 and "index" or "indices")
  end
  for axis, index in ipairs(place.indices) do
    local text = ("%s '%s'%s"):format(verb, name, #shape > 1 and " along axis " .. axis - 1 or "")
    unit:add({
      kind = "check", index = index, extent = tir.convert(shape[axis]), guards = {},
      message = unit:message(text),
    })
  end
end

---@param unit tvm.Outline
---@param place tvm.ScriptValue
---@return tvm.ScriptValue
function tensors.read(unit, place)
  check_place(unit, place, "reading")
  return values.of_element(unit:read(place.buffer, place.indices))
end

local function element_for(unit, place, value)
  local buffer = place.buffer
  if unit.is_read_only[buffer] then unit:refuse("the input '%s' cannot be written", buffer.name) end
  check_place(unit, place, "writing")
  if buffer.dtype ~= "bool" then
    return values.number(unit, value, ("an element of '%s'"):format(buffer.name)).expr
  end
  if value.type ~= "boolean" then
    unit:refuse("an element of '%s' needs a boolean, but got %s", buffer.name,
      values.describe(value))
  end
  return values.truth(value)
end

---@param unit tvm.Outline
---@param place tvm.ScriptValue
---@param value tvm.ScriptValue
function tensors.write(unit, place, value)
  unit:write(place.buffer, element_for(unit, place, value), place.indices)
end

---@param unit tvm.Outline
---@param place tvm.ScriptValue
---@param value tvm.ScriptValue
function tensors.atomic_add(unit, place, value)
  local buffer = place.buffer
  local is_wide_float = buffer.dtype == "float32" or buffer.dtype == "float64"
  if not (is_wide_float or buffer.dtype:find("^u?int")) then
    unit:refuse("atomic_add needs integers, float32 or float64, but '%s' is %s", buffer.name,
      buffer.dtype)
  end
  local amount = tir.convert(element_for(unit, place, value), buffer.dtype)
  unit:add({ kind = "atomic_add", buffer = buffer, indices = place.indices, value = amount })
end

---@param unit tvm.Outline
---@param tensor tvm.ScriptValue
---@param axis integer From 0; negative from the end.
---@return tvm.ScriptValue
function tensors.extent(unit, tensor, axis)
  local rank = tensors.rank(tensor)
  if axis < -rank or axis >= rank then
    unit:refuse("%s has rank %d, so it has no axis %d", values.describe(tensor), rank, axis)
  end
  return values.new("integer", tensor.buffer.shape[#tensor.indices + axis % rank + 1])
end

---Set every element to zero.
---@param unit tvm.Outline
---@param buffer tvm.Node
function tensors.clear(unit, buffer)
  local shape, indices = buffer.shape, {}
  local function fill(axis)
    if axis > #shape then return unit:write(buffer, 0, indices) end
    local var, trips = unit:new_var("i"), tir.convert(shape[axis])
    indices[axis] = var
    local body = unit:block(function() fill(axis + 1) end)
    unit:add({
      kind = "loop", var = var, trips = trips, body = body, range = { var:ge(0), var:lt(trips) },
    })
  end
  fill(1)
end

---An array of zeros that lasts to the end of the block.
---@param unit tvm.Outline
---@param extents tvm.ScriptValue[]
---@param dtype string
---@return tvm.ScriptValue
function tensors.allocate(unit, extents, dtype)
  local shape = {}
  for axis, extent in ipairs(extents) do
    shape[axis] = tir.max(values.integer(unit, extent, "an extent"), 0)
    if outline.mentions_any(shape[axis], unit.defined) then
      unit:refuse("an array's extents may depend only on constants, extents and arguments")
    end
  end
  local buffer = outline.local_buffer(unit.array_name or "array", dtype, shape)
  unit:add({ kind = "allocate", buffer = buffer })
  tensors.clear(unit, buffer)
  return tensors.whole(buffer)
end

return tensors
