-- The functions of floats that are exact, because they work on the bits.

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
---@class tvm.tir
local tir = require("tvm.tir.functions")

---Both operands in the float dtype that their quotient has.
---@return tvm.Expr, tvm.Expr
local function as_floats(a, b)
  local dtype = (tir.is_expr(b) and a / b or tir.convert(a) / b).dtype:gsub("x%d+$", "")
  return tir.convert(a, dtype), tir.convert(b, dtype)
end

---@param x tvm.Expr
---@return tvm.Expr bits A signed integer.
---@return integer sign_bit
local function bits_of(x)
  if dtypes.is_custom(x.dtype) then
    errors.raise("copysign and nextafter are not defined for %s; convert it to a float", x.dtype)
  end
  local width = dtypes.bits(x.dtype)
  return tir.reinterpret("int" .. width, x), -1 << (width - 1)
end

---The size of `x` with the sign of `sign`.
---@param x tvm.Operand
---@param sign tvm.Operand
---@return tvm.Expr
function tir.copysign(x, sign)
  local size, source = as_floats(x, sign)
  local bits, sign_bit = bits_of(size)
  return tir.reinterpret(size.dtype, bits & ~sign_bit | bits_of(source) & sign_bit)
end

---The float next to `x`, in the direction of `toward`.
---@param x tvm.Operand
---@param toward tvm.Operand
---@return tvm.Expr
function tir.nextafter(x, toward)
  local from, to = as_floats(x, toward)
  local bits, sign_bit = bits_of(from)
  local moved = tir.if_then_else(from:lt(to):eq(from:gt(0)), bits + 1, bits - 1)
  moved = tir.if_then_else(from:eq(0), bits_of(to) & sign_bit | 1, moved)
  local differ = tir.any(from:lt(to), to:lt(from))
  return tir.if_then_else(differ, tir.reinterpret(from.dtype, moved),
    tir.if_then_else(tir.isnan(from), from, to))
end

local LOWEST_EXPONENT, HIGHEST_EXPONENT, SIGNIFICANT_BITS = -1022, 1023, 53

local function power_of_two(exponent)
  return tir.reinterpret("float64", (exponent + HIGHEST_EXPONENT) << (SIGNIFICANT_BITS - 1))
end

---`x` times 2 to the power of an integer, rounded once.
---@param x tvm.Operand
---@param exponent tvm.Operand
---@return tvm.Expr
function tir.ldexp(x, exponent)
  local value, rest = tir.convert(x) / 1, tir.convert(exponent)
  if not rest.dtype:find("^u?int") then
    errors.raise("ldexp: the exponent must be an integer, not a %s", rest.dtype)
  end
  if rest.dtype == "uint64" then rest = tir.min(rest, math.maxinteger) end
  local wide = value:astype("float64")
  rest = rest:astype("int64")
  -- Only float64 spans more than one factor does. Stopping short of the denormals rounds nothing.
  for _ = 1, value.dtype == wide.dtype and 2 or 0 do
    local step = tir.if_then_else(rest:gt(HIGHEST_EXPONENT), HIGHEST_EXPONENT,
      tir.if_then_else(rest:lt(LOWEST_EXPONENT), LOWEST_EXPONENT + SIGNIFICANT_BITS, 0))
    wide, rest = wide * power_of_two(step), rest - step
  end
  rest = tir.max(tir.min(rest, HIGHEST_EXPONENT), LOWEST_EXPONENT)
  return (wide * power_of_two(rest)):astype(value.dtype)
end
