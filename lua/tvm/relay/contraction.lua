-- The operators that multiply their data by a weight { out, in, taps... }, their second input.

local grouping = require("tvm.schedule.grouping")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local packing = require("tvm.schedule.packing")
local signature = require("tvm.relay.signature")

local CONTRACTIONS = {
  ["nn.dense"] = true,
  ["nn.conv1d"] = true,
  ["nn.conv2d"] = true,
  ["nn.conv3d"] = true,
  [grouping.CONVOLVE] = true,
}

local contraction = {}

---Whether a value is a convolution or dense layer of variable data by a constant weight that is
---not packed yet.
---@param value tvm.Value
---@return boolean
function contraction.has_constant_weight(value)
  local known = signature.of(value)
  if not (known and CONTRACTIONS[known.op]) then return false end
  local weight = signature.of(value.args[2])
  return not value.is_constant and make.is_constant(value.args[2])
    and not (weight and weight.op == packing.UNPACK)
end

---Where the output channels are in the result's shape.
---@param call tvm.Value
---@return integer position
function contraction.channel_position(call)
  return call.attrs.layout == "channels_first" and 2 or #call.shape
end

---Whether a scale may be moved into a sum. If it is infinite, the terms would cancel to NaN.
---@param op string That which applies it.
---@param constant tvm.Value One that is still to be computed is taken to be finite.
---@return boolean
function contraction.can_absorb(op, constant)
  if ir.kind(constant) ~= "Constant" then return true end
  for _, number in ipairs(constant.data:reshape({ constant.data.size }):totable()) do
    if math.abs(op == "divide" and 1 / number or number) == math.huge then return false end
  end
  return true
end

return contraction
