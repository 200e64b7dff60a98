-- Reshapes and transposes for passes to make. Each merges with the one before it, or vanishes.

local extents = require("tvm.relay.extents")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

---For each position in a result's shape, the position in the source's that it comes from.
---@alias tvm.Permutation integer[]

local rearrange = {}

---@param rank integer
---@return tvm.Permutation
function rearrange.identity(rank)
  return (shapes.positions(nil, rank))
end

---@param permutation tvm.Permutation
---@return tvm.Permutation
function rearrange.inverse(permutation)
  local inverse = {}
  for position, origin in ipairs(permutation) do
    inverse[origin] = position
  end
  return inverse
end

---A shape, or any list with an entry for each axis, as it is after a transpose.
---@generic T
---@param list T[]
---@param permutation tvm.Permutation
---@return T[]
function rearrange.permuted(list, permutation)
  local permuted = {}
  for position, origin in ipairs(permutation) do
    permuted[position] = list[origin]
  end
  return permuted
end

---@param value tvm.Value
---@return tvm.Permutation? permutation Nil unless the value is a transpose.
function rearrange.permutation_of(value)
  local known = signature.of(value)
  if not (known and known.op == "transpose") then return nil end
  local permutation = shapes.positions(known.attrs.axes, #known.shape)
  if not known.attrs.axes then table.sort(permutation, function(a, b) return a > b end) end
  return permutation
end

---Whether a transpose of this shape leaves the elements in their order.
---@param shape tvm.Dim[]
---@param permutation tvm.Permutation
---@return boolean
function rearrange.moves_only_unit_axes(shape, permutation)
  local previous = 0
  for _, origin in ipairs(permutation) do
    if shape[origin] ~= 1 then
      if origin < previous then return false end
      previous = origin
    end
  end
  return true
end

---@param value tvm.Value
---@param shape tvm.Dim[]
---@param name? string
---@return tvm.Value
function rearrange.reshape(value, shape, name)
  local known = signature.of(value)
  if known and known.op == "reshape" then value = value.args[1] end
  if extents.same_shape(value.shape, shape) then return value end
  return make.call("reshape", { value }, { newshape = shape, allowzero = true }, name)
end

---@param value tvm.Value
---@param permutation tvm.Permutation
---@param name? string
---@return tvm.Value
function rearrange.transpose(value, permutation, name)
  local earlier = rearrange.permutation_of(value)
  if earlier then
    value, permutation = value.args[1], rearrange.permuted(earlier, permutation)
  end
  local shape = value.shape
  if rearrange.moves_only_unit_axes(shape, permutation) then
    return rearrange.reshape(value, rearrange.permuted(shape, permutation), name)
  end
  local axes = {}
  for position, origin in ipairs(permutation) do
    axes[position] = origin - 1
  end
  return make.call("transpose", { value }, { axes = axes }, name)
end

return rearrange
