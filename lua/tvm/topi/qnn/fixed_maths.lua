-- Functions of fixed-point numbers, on int32 expressions, with the bits that TFLite's kernels give.
--
-- A format has 16 or 32 bits. A number in it with n whole bits has the rest, less the sign, as its
-- fraction; a result has no whole bits, and its 1 is the largest number.

local fixed_point = require("tvm.topi.qnn.fixed_point")
local tir = require("tvm.tir")

local choose, shift_rounding = tir.if_then_else, fixed_point.shift_rounding

local fixed_maths = {}

---How many bits a positive int32 has.
---@param x tvm.Expr
---@return tvm.Expr
function fixed_maths.length(x)
  -- Without the bit after its first, no integer rounds up to a power of two.
  local bits = tir.reinterpret("int32", (x & ~(x >> 1)):astype("float32"))
  return (bits >> 23) - 126
end

---@class tvm.FixedFormat
---@field bits integer
---@field most integer
local Format = {}
Format.__index = Format

fixed_maths.SHORT = setmetatable({ bits = 16, most = 0x7FFF }, Format)
fixed_maths.LONG = setmetatable({ bits = 32, most = 0x7FFFFFFF }, Format)

function Format:constant(real, whole_bits)
  return tir.const(math.floor(real * 2 ^ (self.bits - 1 - (whole_bits or 0)) + 0.5), "int32")
end

---Its whole bits are those of both factors.
function Format:product(a, b)
  if self.bits == 32 then return fixed_point.high_product(a, b) end
  return a * b + (1 << 14) >> 15
end

---x * 2 ^ count, within the format.
function Format:shift_left(x, count)
  if self.bits == 16 then return tir.max(tir.min(x << count, self.most), -self.most - 1) end
  local limit = self.most >> count
  return choose(x:gt(limit), self.most, tir.max(x, -limit - 1) << count)
end

---exp(a) for a in [-1/4, 0), by four terms of its series around -1/8.
function Format:exp_near_zero(a)
  local centre, x = self:constant(math.exp(-1 / 8)), a + self:constant(1 / 8)
  local square = self:product(x, x)
  local higher = shift_rounding(self:product(square, square), 2) + self:product(square, x)
  local terms = x + shift_rounding(self:product(higher, self:constant(1 / 3)) + square, 1)
  return tir.min(centre + self:product(centre, terms), self.most)
end

---exp(x) for x <= 0: the part within a quarter, times a factor for each higher bit.
---@param x tvm.Expr
---@param whole_bits integer
---@return tvm.Expr
function Format:exp(x, whole_bits)
  local fraction_bits = self.bits - 1 - whole_bits
  local quarter = 1 << fraction_bits - 2
  local part = (x & quarter - 1) - quarter
  local result = self:exp_near_zero(part << whole_bits)
  for bit = -2, math.min(whole_bits, 5) - 1 do
    local is_set = (part - x & 1 << fraction_bits + bit):ne(0)
    result = choose(is_set, self:product(result, self:constant(math.exp(-2 ^ bit))), result)
  end
  if whole_bits > 5 then result = choose(x:lt(-32 << fraction_bits), 0, result) end
  return choose(x:eq(0), self.most, result)
end

---2 / (1 + a) for a in [0, 1], with two whole bits, by three of Newton's steps.
function Format:twice_reciprocal(a)
  local half = (a >> 1) + (1 << self.bits - 2)
  local x = self:constant(48 / 17, 2) + self:product(half, self:constant(-32 / 17, 2))
  for _ = 1, 3 do
    x = x + self:shift_left(self:product(x, self:constant(1, 2) - self:product(half, x)), 2)
  end
  return x
end

---1 / (1 + a) for a in [0, 1].
---@param a tvm.Expr
---@return tvm.Expr
function Format:reciprocal(a) return self:shift_left(self:twice_reciprocal(a), 1) end

---@param x tvm.Expr
---@param whole_bits integer
---@return tvm.Expr
function Format:sigmoid(x, whole_bits)
  local upper = self:reciprocal(self:exp(-tir.abs(x), whole_bits))
  return choose(x:eq(0), 1 << self.bits - 2, choose(x:gt(0), upper, self.most - upper))
end

---@param x tvm.Expr
---@param whole_bits integer
---@return tvm.Expr
function Format:tanh(x, whole_bits)
  local ratio = self:twice_reciprocal(self:exp(-tir.abs(x), whole_bits + 1)) - self:constant(1, 2)
  local size = self:shift_left(ratio, 2)
  return choose(x:eq(0), 0, choose(x:lt(0), -size, size))
end

local LONG = fixed_maths.LONG

---2 ^ 31 over a positive int32 that is moved into [1, 2).
---@param x tvm.Expr
---@return tvm.Expr
function fixed_maths.leading_reciprocal(x)
  return LONG:reciprocal((x << 32 - fixed_maths.length(x)) & LONG.most)
end

local ROOT_HALF, FOURTH_ROOT_TWO = math.sqrt(0.5), 2 ^ 0.25

---log(r * 2 ^ (1 / 4)) for r in [sqrt(1 / 2), 1], as a fraction whose denominator is less 1.
local function log_near_one(r)
  local function times(x, real) return LONG:product(x, LONG:constant(real * FOURTH_ROOT_TWO)) end
  local centre = LONG:constant(1 / FOURTH_ROOT_TWO)
  local mean, gap = (r >> 1) + (centre + 1 >> 1), (r - centre) * 2
  local square = LONG:product(gap, gap)
  local factor = LONG:constant(2 / FOURTH_ROOT_TWO - FOURTH_ROOT_TWO) + gap + times(square, 1 / 20)
  return LONG:product(gap, r) + times(LONG:product(gap, square), 11 / 240),
    LONG:product(mean, factor) + times(gap, 1 / 4)
end

---log(x) for x >= 1, from how many half powers of two it has, and what is left.
---@param x tvm.Expr
---@param whole_bits integer
---@param result_whole_bits integer
---@return tvm.Expr
function fixed_maths.log(x, whole_bits, result_whole_bits)
  local length, root_half = fixed_maths.length(x), LONG:constant(ROOT_HALF)
  local is_low = fixed_maths.length(LONG:product(x, root_half)):lt(length)
  local leading = x << 31 - length
  local raised = LONG:shift_left(LONG:product(leading, root_half), 1)
  local top, bottom = log_near_one(choose(is_low, raised, tir.min(raised, leading)))
  -- The sum has a whole bit to spare.
  local quarters = 4 * (length + whole_bits - 32) + choose(is_low, 1, 3)
  local power = LONG:product(quarters << 28 - result_whole_bits, LONG:constant(math.log(2)))
  local rest = LONG:product(shift_rounding(top, result_whole_bits + 1), LONG:reciprocal(bottom))
  return LONG:shift_left(power + rest, 1)
end

---The factor 1 / sqrt(x), by five of Newton's steps with three whole bits.
---@param x tvm.Expr
---@return tvm.Expr multiplier
---@return tvm.Expr shift
function fixed_maths.inverse_root(x)
  -- By so many pairs of bits x is moved up, to have 28 or 29.
  local moves = 29 - fixed_maths.length(tir.max(x, 2)) >> 1
  local moved = (x << 2 * tir.max(moves, 0)) >> 2 * tir.max(-moves, 0)
  local half, root = shift_rounding(moved >> 1, 1), LONG:constant(1, 3)
  for _ = 1, 5 do
    local cube = LONG:shift_left(LONG:product(LONG:product(root, root), root), 6)
    root = LONG:shift_left(LONG:product(LONG:constant(1.5, 3), root) - LONG:product(half, cube), 3)
  end
  local multiplier = LONG:product(root, LONG:constant(ROOT_HALF)) << tir.max(moves - 11, 0)
  return choose(x:le(1), LONG.most, multiplier), choose(x:le(1), 0, tir.min(moves - 11, 0))
end

return fixed_maths
