-- Registers custom[posit]8, custom[posit]16 and custom[posit]32: the posits of the 2022 standard.
--
-- After its sign a posit has a regime, a run of equal bits that counts powers of 16; two bits of
-- exponent; and a fraction in whatever room is left. A negative posit is its opposite's two's
-- complement, so posits are ordered as signed integers. The lowest integer is NaR, "not a real".
--
-- Every lowering is an expression with no branch, so it vectorises, and exports with no library.

local tvm = require("tvm")
local datatype, te = tvm.target.datatype, tvm.te

local FRACTION_BITS, BIAS, NAN = 52, 1023, 0 / 0

local function bits_of(float) return te.reinterpret("uint64", float) end

local function float_of(bits) return te.reinterpret("float64", bits) end

local function nar(width) return 1 << (width - 1) end

---- To and from float64, which holds every posit of up to 32 bits ----

local function to_float(posit, op)
  local word = posit:astype("uint64") << (64 - op.bits)
  local is_negative = (word >> 63):ne(0)
  local fields = te.if_then_else(is_negative, -word, word) << 1
  local is_large = (fields >> 63):ne(0)
  local run = te.clz(te.if_then_else(is_large, ~fields, fields))
  local regime = te.if_then_else(is_large, run - 1, -run)
  -- The two bits of exponent land just above the float's fraction, and so add to its exponent.
  local rest = fields << (run + 1) >> (62 - FRACTION_BITS)
  local size = ((4 * regime + BIAS) << FRACTION_BITS) + rest
  local number = float_of(size | word >> 63 << 63)
  return te.if_then_else(posit:eq(0), 0, te.if_then_else(posit:eq(nar(op.bits)), NAN, number))
end

---The fields of the posit that a float is exactly, from the top of a word. Of what lies past 32
---bits only one bit is kept, which says whether there was any.
local function fields_of(size)
  local biased = bits_of(size) + (1 << FRACTION_BITS) -- the bias is now 4 * 256
  local regime = biased >> (FRACTION_BITS + 2)
  local rest = biased << (62 - FRACTION_BITS) >> 2
  rest = rest >> 32 << 32 | (rest << 32):ne(0):astype("uint64") << 31
  local ones = ~(~(rest | te.const(1 << 63, "uint64")) >> (regime - 256))
  local zeros = (rest | 1 << 62) >> (255 - regime)
  return te.if_then_else(regime:ge(256), ones, zeros)
end

---The string of bits is rounded, with ties to even. No number becomes 0 or NaR.
local function from_float(x, op)
  local largest, dropped = 16.0 ^ (op.bits - 2), 65 - op.bits
  local fields = fields_of(te.min(te.max(te.abs(x), 1 / largest), largest))
  local size = (fields + ((1 << (dropped - 1)) - 1) + (fields >> dropped & 1)) >> dropped
  local number = te.if_then_else(x:eq(0), 0, te.if_then_else(x:lt(0), -size, size))
  return te.if_then_else(te.isfinite(x), number, nar(op.bits))
end

---- Order ----

local function signed(posit, op) return te.reinterpret("int" .. op.bits, posit) end

local ORDER = {
  EQ = function(a, b) return a:eq(b) end,
  NE = function(a, b) return a:ne(b) end,
  LT = function(a, b, op) return signed(a, op):lt(signed(b, op)) end,
  LE = function(a, b, op) return signed(a, op):le(signed(b, op)) end,
  Min = function(a, b, op) return te.min(signed(a, op), signed(b, op)) end,
  -- Less one, NaR wraps to the highest integer, so it wins here as it does in Min.
  Max = function(a, b, op) return te.max(signed(a - 1, op), signed(b - 1, op)) + 1 end,
}

---- Arithmetic of 32 bits ----
--
-- By default a result is rounded to float64, and then to the type. That equals rounding once for up
-- to 16 bits, but a posit32 has as many as 28 significant bits. So an inexact float is made odd,
-- after which it cannot be mistaken for a tie.

---@param excess tvm.Expr It has the sign of the exact result less `x`.
local function made_odd(x, excess)
  local bits = bits_of(x)
  local odd = te.if_then_else(excess:lt(0):eq(x:lt(0)), bits, bits - 1) | 1
  return te.if_then_else(te.abs(excess):gt(0), float_of(odd), x)
end

local function sum(a, b)
  local total = a + b
  local share = total - a
  return made_odd(total, (a - (total - share)) + (b - share))
end

---Two parts of a float of up to 29 bits, whose products with such a float are exact.
local function halves(x)
  local high = float_of(bits_of(x) >> 38 << 38)
  return high, x - high
end

---`a - x * y`. A longer `x` is no tie, so then its sign does not matter.
local function remainder(a, x, y)
  local high, low = halves(x)
  return a - high * y - low * y
end

local EXACT = {
  Add = sum,
  Sub = function(a, b) return sum(a, -b) end,
  Mul = function(a, b)
    local high, low = halves(a)
    return sum(high * b, low * b)
  end,
  Div = function(a, b)
    local quotient = a / b
    return made_odd(quotient, remainder(a, quotient, b) * b)
  end,
  sqrt = function(a)
    local root = te.sqrt(a)
    return made_odd(root, remainder(a, root, root))
  end,
}

---The lowering that applies a function of floats.
local function through(compute)
  return function(...)
    local operands = { ... }
    local op = table.remove(operands)
    for position, posit in ipairs(operands) do operands[position] = to_float(posit, op) end
    return from_float(compute(table.unpack(operands)), op)
  end
end

---- Registering ----

datatype.register("posit")
datatype.register_min_func(function(op) return nar(op.bits) + 1 end, "posit")
datatype.register_max_func(function(op) return nar(op.bits) - 1 end, "posit")
for name, lowering in pairs(ORDER) do datatype.register_op(lowering, name, "posit") end

-- These go by dtype, so that 64 bits, which float64 cannot hold, are refused.
for _, width in ipairs({ 8, 16, 32 }) do
  local dtype = "custom[posit]" .. width
  datatype.register_op(to_float, "Cast", dtype, "float64")
  datatype.register_op(from_float, "Cast", "float64", dtype)
  -- Posits saturate, so these must not reach float64's infinity or its zero on the way.
  for _, name in ipairs({ "exp", "exp2", "exp10", "expm1", "sinh", "cosh", "sigmoid" }) do
    local function bounded(x) return te[name](te.min(te.max(x, -200), 200)) end
    datatype.register_op(through(bounded), name, dtype)
  end
end

for name, compute in pairs(EXACT) do
  datatype.register_op(through(compute), name, "custom[posit]32")
end
