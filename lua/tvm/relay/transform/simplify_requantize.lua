-- Multiply in fixed point with fewer instructions, where the constants allow. No result changes.
--
--   before:  saturate(fixed_point_multiply(x, m, -n), zero)
--   after:   saturate((upper_half(x * m + 2^30) + (2 * zero + 1) * 2^(n-2)) >> n - 1, 0)
--
-- Rounding twice differs from that only at negative halves, which do not matter if the result is
-- clipped at its zero point, as after a ReLU. Otherwise, if x has a bit to spare, the product is
--
--            (upper_half(2 * x * m + 2^31) + (x >> 31) + 2^(n-1)) >> n

local constants = require("tvm.relay.constants")
local dtypes = require("tvm.topi.dtypes")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local integer = require("tvm.schedule.integer")
local make = require("tvm.relay.make")
local quantized = require("tvm.relay.quantized")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local op_of = quantized.op_of

---With a longer shift, a byte's zero point does not fit beside the product.
local LONGEST_SHIFT_WITH_ZERO = 21
local MOST_STEPS_BOUNDED = 6
local PRODUCT = "qnn.fixed_point_multiply"

---A bound on the size of an integer value's elements.
---@return number
local function reach_of(value, depth)
  local op, whole = op_of(value), 2.0 ^ dtypes.bits(value.dtype)
  local lowest, highest = constants.range(value)
  if lowest then return math.max(-lowest, highest or 0) + 0.0 end
  if depth == 0 or not op or value.dtype ~= "int32" then return whole end
  local args = value.args
  local function reach(position) return reach_of(args[position], depth - 1) end
  if op == "add" or op == "subtract" or op == "qnn.center" then return reach(1) + reach(2) end
  if op == "left_shift" then return reach(1) * 2.0 ^ reach(2) end
  if op == PRODUCT and (select(2, constants.range(args[3])) or 1) <= 0 then return reach(1) end
  -- One that is not saturated at once has no zero point.
  if op == integer.SCALE then return reach(1) / 2 + 1 end
  if op == integer.CONVOLVE or op == integer.DENSE or op == integer.WIDENED then
    local terms = extents.count(shapes.slice(args[2].shape, 2))
    return terms * reach(1) * (op == integer.WIDENED and 255 or 4 * 128)
  end
  return whole
end

---How far a product shifts right, if that is at least `least` everywhere, and its factors are
---constants that are not negative.
---@return tvm.Value? count
---@return number? longest
local function shift_of(args, least)
  local x, multiplier, shift = table.unpack(args)
  if x.dtype ~= "int32" or (constants.range(multiplier) or -1) < 0 then return nil end
  -- A factor of zero comes with no shift, and any other serves as well.
  local right = make.call("negative", { shift })
  local count = make.call("where", { multiplier:eq(0), make.const(least, "int32"), right })
  local shortest, longest = constants.range(count)
  if shortest and shortest >= least and longest <= 31 then return count, longest end
  return nil
end

---The product plus as much of a zero point as fits, and the rest of that.
---@return tvm.Value? result
---@return integer? rest
local function scaled(product, args, zero, keeps_sign)
  local x, multiplier = args[1], args[2]
  local is_twice = product.attrs.rounding == "twice"
  local count, longest = shift_of(args, is_twice and keeps_sign and 1 or 2)
  if not count then return nil end
  local moved = math.abs(zero) < 256 and longest <= LONGEST_SHIFT_WITH_ZERO and zero or 0
  local function offset(bits)
    return make.call("left_shift", { make.const(2 * moved + 1, "int32"), bits })
  end
  local operands, addend
  if not (is_twice and keeps_sign) then
    operands, addend = { x, multiplier, offset(count - 2), count - 1 }, is_twice and 1 << 30 or 0
  elseif reach_of(x, MOST_STEPS_BOUNDED) < 1 << 30 then
    local sign = make.call("right_shift", { x, make.const(31, "int32") })
    operands, addend = { x + x, multiplier, offset(count - 1) + sign, count }, 1 << 31
  else
    return nil
  end
  return make.call(integer.SCALE, operands, { addend = addend }, product.name), zero - moved
end

---The least that the users of a saturated value can tell from anything lower.
local function floor_of(value, flow)
  local lowest, user = tir.constant_value(tir.min_value(value.dtype)), flow.users[value][1]
  if not flow:has_one_user(value) or op_of(user) ~= "clip" then return lowest end
  local clipped = user.attrs.a_min
  return clipped and clipped > lowest and clipped or lowest
end

local function simplify(value, args, flow)
  local op = op_of(value)
  if op == PRODUCT and not value.is_constant then
    local is_saturated = flow:has_one_user(value) and op_of(flow.users[value][1]) == "qnn.saturate"
    return not is_saturated and scaled(value, args, 0, true) or nil
  end
  if op ~= "qnn.saturate" or value.is_constant or op_of(args[1]) ~= PRODUCT then return nil end
  local zero = #args[2].shape == 0 and constants.uniform(args[2])
  if not zero then return nil end
  local result, rest = scaled(args[1], args[1].args, zero, floor_of(value, flow) < zero)
  if not result then result, rest = scaled(args[1], args[1].args, zero, true) end
  return result and graph.with_args(value, { result, make.const(rest or 0, value.dtype) })
end

---@return tvm.Pass
return function()
  return graph.pass("SimplifyRequantize", function(func) return graph.rewrite(func, simplify) end)
end
