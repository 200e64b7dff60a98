-- Finding the 8- or 16-bit elements, and their scales, that a float32 weight is made from.

local constants = require("tvm.relay.constants")
local extents = require("tvm.relay.extents")
local make = require("tvm.relay.make")
local quantized = require("tvm.relay.quantized")

local op_of = quantized.op_of

local MOST_STEPS_SEARCHED = 12
local IS_NARROW = { int8 = true, uint8 = true, float16 = true, bfloat16 = true }

---A weight that equals `float(stored) * scale`.
---@class tvm.NarrowWeight
---@field stored tvm.Value
---@field scale? tvm.Value It broadcasts to their shape.
---@field is_demanded? boolean It comes from `qnn.widen`.

local narrow = {
  ---Fewer are read from the first cache level as floats, which is faster than converting them.
  FEWEST_WEIGHTS = 16384,
}

local function converted(call)
  local source = call.args[1]
  if op_of(source) == "qnn.center" and constants.uniform(source.args[2]) == 0 then
    source = source.args[1]
  end
  local fits = IS_NARROW[source.dtype] and extents.same_shape(source.shape, call.shape)
  return fits and { stored = source, is_demanded = call.op == "qnn.widen" } or nil
end

local function within(weight, depth)
  local op = op_of(weight)
  if op == "cast" or op == "qnn.widen" then return converted(weight) end
  local args = op and depth > 0 and weight.args or {}
  local is_scaling = op == "multiply" or op == "divide"
  local is_passed = args[1] and (is_scaling or quantized.only_moves(weight))
  local found = is_passed and within(args[1], depth - 1)
  if not found then return nil end
  if is_scaling then
    found.scale = make.call(op --[[@as string]], { found.scale or make.const(1), args[2] })
    return extents.same_shape(found.stored.shape, weight.shape) and found or nil
  end
  local scale = found.scale and quantized.moved(weight, args, found.scale)
  if found.scale and not scale then return nil end
  found.stored, found.scale = quantized.applied(weight, args, found.stored), scale
  return found
end

---@param weight tvm.Value A constant.
---@return tvm.NarrowWeight?
function narrow.of(weight)
  return weight.dtype == "float32" and within(weight, MOST_STEPS_SEARCHED) or nil
end

return narrow
