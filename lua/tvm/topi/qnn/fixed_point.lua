-- TFLite's fixed-point arithmetic, on expressions.
--
-- A real factor is multiplier * 2 ^ (shift - 31), where the multiplier has 31 bits.

local tir = require("tvm.tir")

local FRACTION_BITS, MULTIPLIER_BITS, EXPONENT_BIAS = 52, 31, 1022
local DROPPED_BITS = FRACTION_BITS + 1 - MULTIPLIER_BITS

local fixed_point = {}

local function int64(value) return tir.convert(value):astype("int64") end

---The factor nearest to a real one. One too small to move any int32 is zero.
---@param real tvm.Expr
---@return tvm.Expr multiplier
---@return tvm.Expr shift
function fixed_point.factor(real)
  -- Rounding the bits as one integer lets the fraction carry into the exponent.
  local bits = tir.reinterpret("uint64", tir.abs(real:astype("float64"))) + (1 << DROPPED_BITS - 1)
  local shift = (bits >> FRACTION_BITS):astype("int32") - EXPONENT_BIAS
  local fraction = bits & (1 << FRACTION_BITS) - 1 | 1 << FRACTION_BITS
  local size = (fraction >> DROPPED_BITS):astype("int32")
  local vanishes = shift:lt(-MULTIPLIER_BITS)
  return tir.if_then_else(vanishes, 0, tir.if_then_else(real:lt(0), -size, size)),
    tir.if_then_else(vanishes, 0, shift)
end

---x / 2 ^ count, with halves rounded up.
local function shift_upward(x, count) return (x + (int64(1) << count >> 1)) >> count end

---a * b / 2 ^ 31, with halves rounded up. Only -2^31 squared does not fit, and wraps.
---@param a tvm.Expr An int32.
---@param b tvm.Expr|integer
---@return tvm.Expr
function fixed_point.high_product(a, b)
  local half = 1 << MULTIPLIER_BITS - 1
  if tir.constant_value(b) == half then return (a >> 1) + (a & 1) end
  -- Unsigned arithmetic gives the same bits, and is not multiplied out as an index would be.
  local product = a:astype("uint64") * tir.convert(b):astype("uint64")
  return (product + half >> MULTIPLIER_BITS):astype("int32")
end

---x / 2 ^ count, with halves rounded away from zero.
---@param x tvm.Expr An int32.
---@param count tvm.Expr|integer From 0 to 31.
---@return tvm.Expr
function fixed_point.shift_rounding(x, count)
  local mask = (tir.const(1, "int32") << count) - 1
  local threshold = (mask >> 1) + x:lt(0):astype("int32")
  return (x >> count) + (x & mask):gt(threshold):astype("int32")
end

---x times a factor, as an int32. An int64 is always rounded once, and by only 15 bits of the
---multiplier, so that the product fits.
---@param x tvm.Expr
---@param multiplier tvm.Expr
---@param shift tvm.Expr
---@param rounding "twice"|"once"
---@return tvm.Expr
function fixed_point.multiply(x, multiplier, shift, rounding)
  if x.dtype == "int64" then
    local short = tir.min(shift_upward(int64(multiplier), 16), 0x7FFF)
    return shift_upward(x * short, int64(15 - shift)):astype("int32")
  end
  if rounding == "once" then
    local count = int64(MULTIPLIER_BITS - shift)
    return shift_upward(int64(x) * int64(multiplier), count):astype("int32")
  end
  local high = fixed_point.high_product(x << tir.max(shift, 0), multiplier)
  return fixed_point.shift_rounding(high, tir.max(-shift, 0))
end

return fixed_point
