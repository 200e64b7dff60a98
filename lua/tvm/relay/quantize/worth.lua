-- Whether quantising a layer makes it faster. These rules read only shapes, so that a model
-- quantises alike on every machine and in every run.

local contraction = require("tvm.relay.contraction")
local extents = require("tvm.relay.extents")
local narrow = require("tvm.relay.narrow")
local packing = require("tvm.schedule.packing")
local shapes = require("tvm.topi.shapes")

---With fewer, rounding the data and scaling the sums cost what the products save.
local FEWEST_TERMS, FEWEST_WEIGHTS = 16, 256

local worth = {}

---A depthwise layer has no four neighbouring products to make one instruction of.
---@param call tvm.Value
---@param weight tvm.Value
---@return boolean
function worth.integers(call, weight)
  if weight.shape[2] == 1 and (call.attrs.groups or 1) > 1 then return false end
  return extents.count(shapes.slice(weight.shape, 2)) >= FEWEST_TERMS
    and extents.count(weight.shape) >= FEWEST_WEIGHTS
end

---A convolution uses each weight many times, and with narrow ones could not use Winograd's method.
---@param call tvm.Value
---@param weight tvm.Value
---@return boolean
function worth.narrow_weight(call, weight)
  if extents.count(weight.shape) < narrow.FEWEST_WEIGHTS then return false end
  return call.op == "take" or call.op == "nn.dense"
    or packing.is_thin(shapes.without(call.shape, contraction.channel_position(call)))
end

return worth
