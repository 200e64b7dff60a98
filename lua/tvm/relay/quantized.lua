-- Finding the narrow integers, and their zero point, behind an operand of a layer.

local access = require("tvm.relay.access")
local constants = require("tvm.relay.constants")
local dtypes = require("tvm.topi.dtypes")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

---The operators whose results are all elements of their first input. The zeros that
---`nn.phase_weight` adds are never multiplied.
local MOVES = {
  strided_slice = true,
  take = true,
  tile = true,
  ["nn.depth_to_space"] = true,
  ["nn.space_to_depth"] = true,
  ["nn.phase_weight"] = true,
}
local MOST_MOVES_SEARCHED = 8

---A value that equals `stored - zero`.
---@class tvm.Centered
---@field stored tvm.Value Integers of 8 or 16 bits.
---@field zero tvm.Value Of their dtype. It broadcasts to their shape.

local quantized = {}

---@param value tvm.Value
---@return string? op Nil unless the value is a call of an operator.
function quantized.op_of(value)
  local known = signature.of(value)
  return known and known.op
end

---@param value tvm.Value
---@return boolean
function quantized.is_single(value) return shapes.is(shapes.product(value.shape), 1) end

---Whether a call only picks and moves the elements of its first input.
---@param call tvm.Value
---@return boolean
function quantized.only_moves(call)
  local op = quantized.op_of(call)
  return op == "transpose" or MOVES[op] or access.of(call).is_reshape or false
end

---The call, on another first input.
---@param call tvm.Value
---@param args tvm.Value[]
---@param first tvm.Value
---@return tvm.Value
function quantized.applied(call, args, first)
  if access.of(call).is_reshape then return rearrange.reshape(first, call.shape, call.name) end
  return graph.with_args(call, shapes.join({ first }, shapes.slice(args, 2)))
end

---A scale or zero point of a call's first input, as one of its result.
---@param call tvm.Value One that only moves.
---@param args tvm.Value[]
---@param parameter tvm.Value
---@return tvm.Value? moved Nil if it would have to be broadcast first.
function quantized.moved(call, args, parameter)
  if quantized.is_single(parameter) then return rearrange.reshape(parameter, {}) end
  local permutation = rearrange.permutation_of(call)
  if permutation then
    local padded = rearrange.reshape(parameter, extents.padded(parameter.shape, #permutation))
    return rearrange.transpose(padded, permutation)
  end
  if extents.same_shape(parameter.shape, args[1].shape) then
    return quantized.applied(call, args, parameter)
  end
  local element = constants.uniform(parameter)
  return element and make.const(element, parameter.dtype)
end

local function is_narrow(value)
  return dtypes.is_integer(value.dtype) and dtypes.bits(value.dtype) <= 16
end

local function centered_within(value, depth)
  if is_narrow(value) then return { stored = value, zero = make.const(0, value.dtype) } end
  local op = quantized.op_of(value)
  if not op or value.dtype ~= "int32" and value.dtype ~= "int64" then return nil end
  local args = value.args
  if op == "qnn.center" then
    local fits = is_narrow(args[1]) and extents.same_shape(args[1].shape, value.shape)
    return fits and { stored = args[1], zero = args[2] } or nil
  end
  if op == "cast" and is_narrow(args[1]) then return centered_within(args[1], 0) end
  local source = depth > 0 and quantized.only_moves(value) and centered_within(args[1], depth - 1)
  local zero = source and quantized.moved(value, args, source.zero)
  return source and zero and { stored = quantized.applied(value, args, source.stored), zero = zero }
    or nil
end

---@param value tvm.Value
---@return tvm.Centered?
function quantized.centered(value) return centered_within(value, MOST_MOVES_SEARCHED) end

---A scale or zero point as a vector along one axis of its tensor, or as one number.
---@param parameter tvm.Value
---@param rank integer The tensor's.
---@param position integer
---@return tvm.Value? vector Nil if it varies along another axis.
function quantized.along(parameter, rank, position)
  if quantized.is_single(parameter) then return rearrange.reshape(parameter, {}) end
  local shape = extents.padded(parameter.shape, rank)
  if not shapes.is(shapes.product(shapes.with(shape, position, 1)), 1) then return nil end
  return rearrange.reshape(parameter, { shape[position] })
end

return quantized
