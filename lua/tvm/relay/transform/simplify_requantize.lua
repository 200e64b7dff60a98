-- Requantise in fixed point with half the instructions, where the constants allow.
--
--   before:  saturate(fixed_point_multiply(x, multiplier, -n), zero)
--   after:   saturate((upper_half(x * multiplier + 2^30) + (2 * zero + 1) * 2^(n-2)) >> n-1, 0)
--
-- Rounding twice differs from that only at negative halves. Those do not matter if the result is
-- clipped at its zero point, as after a ReLU. No result changes.

local constants = require("tvm.relay.constants")
local dtypes = require("tvm.topi.dtypes")
local graph = require("tvm.relay.graph")
local integer = require("tvm.schedule.integer")
local make = require("tvm.relay.make")
local quantized = require("tvm.relay.quantized")
local tir = require("tvm.tir")

local op_of = quantized.op_of

---With a longer shift, a byte's zero point does not fit beside the product.
local LONGEST_SHIFT_WITH_ZERO = 22

---The least that the users of a saturated value can tell from anything lower.
local function floor_of(value, flow)
  local lowest, user = tir.constant_value(tir.min_value(value.dtype)), flow.users[value][1]
  if not flow:has_one_user(value) or op_of(user) ~= "clip" then return lowest end
  return math.max(lowest, user.attrs.a_min or lowest)
end

local function simplify(value, args, flow)
  local product = op_of(value) == "qnn.saturate" and not value.is_constant and args[1]
  if not product or op_of(product) ~= "qnn.fixed_point_multiply" then return nil end
  local x, multiplier, shift = table.unpack(product.args)
  local zero, is_twice = constants.uniform(args[2]), product.attrs.rounding == "twice"
  if x.dtype ~= "int32" or not zero or #args[2].shape > 0 or not make.is_constant(shift)
    or is_twice and floor_of(value, flow) < zero then
    return nil
  end
  -- A factor of zero comes with no shift, and any other serves as well.
  shift = make.call("where", { multiplier:eq(0), make.const(-2, "int32"), shift })
  local longest, shortest = constants.range(shift)
  if not longest or longest < -31 or shortest > -2 or constants.range(multiplier) < 0 then
    return nil
  end
  local moved = dtypes.bits(value.dtype) == 8 and -longest <= LONGEST_SHIFT_WITH_ZERO and zero or 0
  local offset = make.call("left_shift", { make.const(2 * moved + 1, "int32"), -2 - shift })
  local scaled = make.call(integer.SCALE, { x, multiplier, offset, -1 - shift },
    { addend = is_twice and 1 << 30 or 0 }, product.name)
  return graph.with_args(value, { scaled, make.const(zero - moved, value.dtype) })
end

---@return tvm.Pass
return function()
  return graph.pass("SimplifyRequantize", function(func) return graph.rewrite(func, simplify) end)
end
