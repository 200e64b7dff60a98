-- Recognise the operators that only put tensors side by side, or take a range of one.

local arith = require("tvm.arith")
local extents = require("tvm.relay.extents")
local ir = require("tvm.ir")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local tir = require("tvm.tir")
local view = require("tvm.relay.memory.view")

local parts = {}

---Where each operand of a concatenation lies in its result.
---@param call tvm.Value
---@return tvm.View[]? places Nil for any other value.
function parts.of_concatenation(call)
  local known = signature.of(call)
  if not (known and known.op == "concatenate") then return nil end
  local position = shapes.position(known.attrs.axis, #known.shape)
  local places, first = {}, 0 ---@type tvm.View[], tvm.Dim
  for number, input in ipairs(known.inputs) do
    local length = input.shape[position]
    -- Extents that only a run can find equal would give the operand other runs.
    if not extents.same_shape(input.shape, shapes.with(known.shape, position, length)) then
      return nil
    end
    places[number], first = view.of_range(known.shape, position, first, length), first + length
  end
  return places
end

---Whether every operand of a concatenation could be computed straight into its place.
---@param call tvm.Value
---@return boolean
function parts.can_all_be_placed(call)
  local places = parts.of_concatenation(call)
  if not places then return false end
  for number, operand in ipairs(call.args) do
    if not view.suits(places[number], operand) then return false end
  end
  return true
end

---What an index adds to its axis, if that is the same for every element.
local function shift_of(index, axis, axes)
  local shift = arith.simplify(index - (shapes.is(axis.extent, 1) and 0 or axis))
  for _, other in ipairs(type(shift) == "number" and {} or axes) do
    if ir.mentions(shift, other) then return nil end
  end
  return shift
end

---Where the result of a slice lies in its operand.
---@param call tvm.Value
---@return tvm.View? place Nil unless the value is a range of one axis of its only operand.
function parts.of_slice(call)
  local known = signature.of(call)
  local op = known and #known.inputs == 1 and #known.outputs == 1 and known.output.op
  if not (known and op and ir.kind(op) == "ComputeOp" and ir.kind(op.body) == "Read") then
    return nil
  end
  local from, read, place = known.inputs[1].shape, op.body, nil
  if not rawequal(read.tensor, known.inputs[1]) or #from ~= #known.shape then return nil end
  if #ir.collect(read, "Read") > 1 then return nil end
  for position, length in ipairs(known.shape) do
    local first = shift_of(read.indices[position], op.axis[position], op.axis)
    if not first then return nil end
    if not (shapes.is(first, 0) and extents.equal(length, from[position])) then
      local spare = from[position] - first - length
      if place or not (arith.prove(tir.ge(first, 0)) and arith.prove(tir.ge(spare, 0))) then
        return nil
      end
      place = view.of_range(from, position, first, length)
    end
  end
  return place
end

return parts
