-- The functions that make expressions. Each takes Lua numbers and booleans too.

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local plugin = require("tvm.plugin")

---@alias tvm.Operand tvm.Expr|number|boolean
---@alias tvm.UnaryFunction fun(x: tvm.Operand): tvm.Expr
---@alias tvm.BinaryFunction fun(a: tvm.Operand, b: tvm.Operand): tvm.Expr

---@class tvm.tir
---@field lt tvm.BinaryFunction Whether a is less than b.
---@field le tvm.BinaryFunction Whether a is at most b.
---@field gt tvm.BinaryFunction Whether a is greater than b.
---@field ge tvm.BinaryFunction Whether a is at least b.
---@field eq tvm.BinaryFunction Whether a is equal to b.
---@field ne tvm.BinaryFunction Whether a is not equal to b.
---@field min tvm.BinaryFunction The lesser; NaN if either is.
---@field max tvm.BinaryFunction The greater; NaN if either is.
---@field floordiv tvm.BinaryFunction `a // b`, which rounds down.
---@field floormod tvm.BinaryFunction `a % b`, which has the sign of b.
---@field truncmod tvm.BinaryFunction The remainder that has the sign of a, as in C.
---@field fmod tvm.BinaryFunction The same as `truncmod`.
---@field indexdiv tvm.BinaryFunction The same as `floordiv`.
---@field indexmod tvm.BinaryFunction The same as `floormod`.
---@field div tvm.BinaryFunction C's `/`: real for floats, and truncating for integers.
---@field atan2 tvm.BinaryFunction The angle of the point whose y is a, and whose x is b.
---@field hypot tvm.BinaryFunction `sqrt(a * a + b * b)`, with no overflow on the way.
---@field dot_i8 tvm.BinaryFunction The sum of the four products of two int32s' signed bytes.
---@field dot_u8_i8 tvm.BinaryFunction As `dot_i8`, but the bytes of a are unsigned.
---@field power tvm.BinaryFunction a to the power of b, as a float.
---@field integer_power tvm.BinaryFunction a to the power of b, as an integer that wraps.
---@field bitwise_and tvm.BinaryFunction `a & b`, of integers or bools.
---@field bitwise_or tvm.BinaryFunction `a | b`, of integers or bools.
---@field bitwise_xor tvm.BinaryFunction `a ~ b`, of integers or bools.
---@field shift_left tvm.BinaryFunction `a << b`.
---@field shift_right tvm.BinaryFunction `a >> b`, which keeps the sign of a signed integer.
---@field abs tvm.UnaryFunction The absolute value.
---@field floor tvm.UnaryFunction Round down, in the same dtype.
---@field ceil tvm.UnaryFunction Round up, in the same dtype.
---@field trunc tvm.UnaryFunction Round toward zero, in the same dtype.
---@field round tvm.UnaryFunction Round to the nearest whole number; halves go away from zero.
---@field nearbyint tvm.UnaryFunction Round to the nearest whole number; halves go to even.
---@field sqrt tvm.UnaryFunction The square root.
---@field exp tvm.UnaryFunction e to the power of x.
---@field log tvm.UnaryFunction The natural logarithm.
---@field libm_exp tvm.UnaryFunction `exp` by the C library, a lane at a time.
---@field libm_log tvm.UnaryFunction `log` by the C library, a lane at a time.
---@field tanh tvm.UnaryFunction The hyperbolic tangent.
---@field sigmoid tvm.UnaryFunction `1 / (1 + exp(-x))`.
---@field erf tvm.UnaryFunction The error function.
---@field sin tvm.UnaryFunction The sine.
---@field cos tvm.UnaryFunction The cosine.
---@field exp2 tvm.UnaryFunction 2 to the power of x.
---@field exp10 tvm.UnaryFunction 10 to the power of x.
---@field expm1 tvm.UnaryFunction `exp(x) - 1`, which is precise near 0.
---@field log2 tvm.UnaryFunction The logarithm to the base 2.
---@field log10 tvm.UnaryFunction The logarithm to the base 10.
---@field log1p tvm.UnaryFunction `log(1 + x)`, which is precise near 0.
---@field tan tvm.UnaryFunction The tangent.
---@field sinh tvm.UnaryFunction The hyperbolic sine.
---@field cosh tvm.UnaryFunction The hyperbolic cosine.
---@field asin tvm.UnaryFunction The inverse of `sin`.
---@field acos tvm.UnaryFunction The inverse of `cos`.
---@field atan tvm.UnaryFunction The inverse of `tan`.
---@field asinh tvm.UnaryFunction The inverse of `sinh`.
---@field acosh tvm.UnaryFunction The inverse of `cosh`.
---@field atanh tvm.UnaryFunction The inverse of `tanh`.
---@field popcount tvm.UnaryFunction How many bits of an integer are set.
---@field clz tvm.UnaryFunction How many of an integer's highest bits are 0.
---@field likely tvm.UnaryFunction
---The condition. Loops are cut so that their middle need not test it.
---@field fma fun(a: tvm.Operand, b: tvm.Operand, c: tvm.Operand): tvm.Expr `a * b + c`.
---@field [string] any What `tvm.tir` loads on first use.
local tir = {}

---@param name string
---@return tvm.BinaryFunction
local function binary(name)
  return function(a, b) return plugin["tir.binary"](name, a, b) end
end

---@param name string
---@return fun(...: tvm.Operand): tvm.Expr
local function intrinsic(name)
  return function(...) return plugin["tir.call"](name, ...) end
end

local is_float = dtypes.is_float

---A custom type's own comparisons need not tell what is no number, but its cast does.
---@param x tvm.Operand
---@return tvm.Expr
local function classifiable(x)
  local value = tir.convert(x)
  return dtypes.is_custom(value.dtype) and tir.convert(value, "float64") or value
end

---Whether a value is an expression.
---@param value any
---@return boolean
function tir.is_expr(value) return select(2, native.type_of(value)) == "Expr" end

---An expression from a number, a boolean or an expression.
---@param value tvm.Operand
---@param dtype? string By default an integer is an int64, and a float a float32.
---@return tvm.Expr
function tir.convert(value, dtype) return plugin["tir.convert"](value, dtype) end

---A constant. An integer or bool dtype must hold the value exactly.
---@param value tvm.Operand
---@param dtype? string
---@return tvm.Expr
function tir.const(value, dtype) return tir.convert(value, dtype) end

---The value of a number or a constant, and otherwise nil. A bool constant is 0 or 1.
---@param value any
---@return number?
function tir.constant_value(value)
  if type(value) == "number" then return value end
  if type(value) == "boolean" then return value and 1 or 0 end
  local kind = native.type_of(value)
  return (kind == "IntImm" or kind == "FloatImm") and value.value or nil
end

---The lowest finite value.
---@param dtype string
---@return tvm.Expr
function tir.min_value(dtype) return plugin["tir.min_value"](dtype) end

---The highest finite value.
---@param dtype string
---@return tvm.Expr
function tir.max_value(dtype) return plugin["tir.max_value"](dtype) end

---Plus infinity, in a float dtype.
---@param dtype string
---@return tvm.Expr
function tir.infinity(dtype)
  if not is_float(tir.max_value(dtype).dtype) then errors.raise("%s has no infinity", dtype) end
  return tir.const(math.huge, dtype)
end

---One of two values, by a condition. Only the chosen arm's reads need be in range.
---@param condition tvm.Expr|boolean
---@param if_true tvm.Operand
---@param if_false tvm.Operand
---@return tvm.Expr
function tir.if_then_else(condition, if_true, if_false)
  return plugin["tir.if_then_else"](condition, if_true, if_false)
end

---Whether every condition holds. All are evaluated.
---@param ... tvm.Expr|boolean
---@return tvm.Expr
function tir.all(...) return plugin["tir.all"](...) end

---Whether some condition holds. All are evaluated.
---@param ... tvm.Expr|boolean
---@return tvm.Expr
function tir.any(...) return plugin["tir.any"](...) end

---Whether a condition does not hold.
---@param condition tvm.Expr|boolean
---@return tvm.Expr
function tir.logical_not(condition) return plugin["tir.logical_not"](condition) end

---The same bits as another dtype of the same width.
---@param dtype string
---@param value tvm.Operand
---@return tvm.Expr
function tir.reinterpret(dtype, value) return plugin["tir.reinterpret"](dtype, value) end

tir.lt = binary("lt")
tir.le = binary("le")
tir.gt = binary("gt")
tir.ge = binary("ge")
tir.eq = binary("eq")
tir.ne = binary("ne")
tir.min = binary("min")
tir.max = binary("max")
tir.floordiv = binary("//")
tir.floormod = binary("%")
tir.truncmod = binary("truncmod")
tir.fmod = tir.truncmod
tir.indexdiv = tir.floordiv
tir.indexmod = tir.floormod
tir.div = binary("truncdiv")

tir.abs = intrinsic("abs")
tir.floor = intrinsic("floor")
tir.ceil = intrinsic("ceil")
tir.trunc = intrinsic("trunc")
tir.round = intrinsic("round")
tir.nearbyint = intrinsic("nearbyint")
tir.sqrt = intrinsic("sqrt")
tir.exp = intrinsic("exp")
tir.log = intrinsic("log")
tir.libm_exp = intrinsic("libm_exp")
tir.libm_log = intrinsic("libm_log")
tir.tanh = intrinsic("tanh")
tir.sigmoid = intrinsic("sigmoid")
tir.erf = intrinsic("erf")
tir.sin = intrinsic("sin")
tir.cos = intrinsic("cos")
tir.exp2 = intrinsic("exp2")
tir.exp10 = intrinsic("exp10")
tir.expm1 = intrinsic("expm1")
tir.log2 = intrinsic("log2")
tir.log10 = intrinsic("log10")
tir.log1p = intrinsic("log1p")
tir.tan = intrinsic("tan")
tir.sinh = intrinsic("sinh")
tir.cosh = intrinsic("cosh")
tir.asin = intrinsic("asin")
tir.acos = intrinsic("acos")
tir.atan = intrinsic("atan")
tir.asinh = intrinsic("asinh")
tir.acosh = intrinsic("acosh")
tir.atanh = intrinsic("atanh")
tir.atan2 = intrinsic("atan2")
tir.hypot = intrinsic("hypot")
tir.popcount = intrinsic("popcount")
tir.clz = intrinsic("clz")
tir.dot_i8 = intrinsic("dot_i8")
tir.dot_u8_i8 = intrinsic("dot_u8_i8")
tir.likely = intrinsic("likely")
tir.power = intrinsic("power")
tir.integer_power = intrinsic("integer_power")
tir.fma = intrinsic("fma")
tir.bitwise_and = intrinsic("bitwise_and")
tir.bitwise_or = intrinsic("bitwise_or")
tir.bitwise_xor = intrinsic("bitwise_xor")
tir.shift_left = intrinsic("shift_left")
tir.shift_right = intrinsic("shift_right")

---`~x`, of an integer or a bool.
---@param x tvm.Operand
---@return tvm.Expr
function tir.bitwise_not(x) return plugin["tir.bitwise_not"](x) end

---The int32 whose bytes are these, from the lowest up. Four neighbours in a tensor are one load.
---@param ... tvm.Operand Up to four integers, of which the lowest 8 bits count.
---@return tvm.Expr
function tir.join_bytes(...)
  if select("#", ...) > 4 then errors.raise("join_bytes: a word has only 4 bytes") end
  local word = tir.const(0, "int32")
  for position, byte in ipairs({ ... }) do
    local bits = tir.convert(byte):astype("uint8"):astype("int32")
    word = position == 1 and bits or word | bits << 8 * (position - 1)
  end
  return word
end

---Division that rounds toward zero.
---@param a tvm.Operand
---@param b tvm.Operand
---@return tvm.Expr
function tir.truncdiv(a, b) return tir.trunc(tir.div(a, b)) end

---`1 / sqrt(x)`.
---@param x tvm.Operand
---@return tvm.Expr
function tir.rsqrt(x) return 1 / tir.sqrt(x) end

---Whether it is a NaN.
---@param x tvm.Operand
---@return tvm.Expr
function tir.isnan(x)
  local value = classifiable(x)
  return is_float(value.dtype) and tir.ne(value, value) or tir.const(false)
end

---Whether it is plus or minus infinity.
---@param x tvm.Operand
---@return tvm.Expr
function tir.isinf(x)
  local value = classifiable(x)
  return is_float(value.dtype) and tir.eq(tir.abs(value), math.huge) or tir.const(false)
end

---Whether it is neither an infinity nor a NaN.
---@param x tvm.Operand
---@return tvm.Expr
function tir.isfinite(x)
  local value = classifiable(x)
  return is_float(value.dtype) and tir.lt(tir.abs(value), math.huge) or tir.const(true)
end

return tir
