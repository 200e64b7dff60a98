-- A shuffle of the last axis, as graphs spell it: a reshape, a transpose and a reshape.
--
--   in 2 groups:  a1 a2 a3 b1 b2 b3  ->  a1 b1 a2 b2 a3 b3

local extents = require("tvm.relay.extents")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

local shuffle = {}

---Shuffle one axis of a value. Shuffling in `extent // groups` groups undoes it.
---@param value tvm.Value
---@param groups integer
---@param position? integer The last by default.
---@return tvm.Value
function shuffle.apply(value, groups, position)
  local shape = value.shape
  position = position or #shape
  local members = shapes.with(shape, position, shape[position] // groups)
  local cut = shapes.inserted(members, position, groups)
  local order = rearrange.identity(#cut)
  order[position], order[position + 1] = position + 1, position
  return rearrange.reshape(rearrange.transpose(rearrange.reshape(value, cut), order), shape)
end

local function without_reshape(value)
  local known = signature.of(value)
  return known and known.op == "reshape" and value.args[1] or value
end

---@param value tvm.Value
---@return tvm.Value? source Of the same shape, if the value is a shuffle of its last axis.
---@return integer groups
function shuffle.source_of(value)
  local swapped = without_reshape(value)
  local permutation = rearrange.permutation_of(swapped)
  if not permutation then return nil, 1 end
  local cut = swapped.args[1]
  local long = {}
  for _, origin in ipairs(permutation) do
    if cut.shape[origin] ~= 1 then long[#long + 1] = origin end
  end
  local count, channels = #long, value.shape[#value.shape]
  if count < 2 then return nil, 1 end
  local groups, members = cut.shape[long[count]], cut.shape[long[count - 1]]
  long[count], long[count - 1] = long[count - 1], long[count]
  if extents.count({ groups, members }) ~= channels
    or not rearrange.moves_only_unit_axes(cut.shape, long) then
    return nil, 1
  end
  return rearrange.reshape(cut, value.shape), groups --[[@as integer]]
end

return shuffle
