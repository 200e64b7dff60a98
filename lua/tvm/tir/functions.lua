-- The functions that make expressions. Each takes Lua numbers and booleans too.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local plugin = require("tvm.plugin")

---@alias tvm.Operand tvm.Expr|number|boolean

---@class tvm.tir
---@field [string] any What `tvm.tir` loads on first use.
local tir = {}

---@param name string
---@return fun(a: tvm.Operand, b: tvm.Operand): tvm.Expr
local function binary(name)
  return function(a, b) return plugin["tir.binary"](name, a, b) end
end

---@param name string
---@return fun(...: tvm.Operand): tvm.Expr
local function intrinsic(name)
  return function(...) return plugin["tir.call"](name, ...) end
end

---@param dtype string
---@return boolean
local function is_float(dtype) return dtype:find("float", 1, true) ~= nil end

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

---@param value any
---@return number? number The value of a number or a constant; a bool constant is 0 or 1.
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

---@param dtype string
---@return tvm.Expr
function tir.infinity(dtype)
  if not is_float(tir.max_value(dtype).dtype) then errors.raise("%s has no infinity", dtype) end
  return tir.const(math.huge, dtype)
end

---Only the chosen arm's reads need be in range.
---@param condition tvm.Expr|boolean
---@param if_true tvm.Operand
---@param if_false tvm.Operand
---@return tvm.Expr
function tir.if_then_else(condition, if_true, if_false)
  return plugin["tir.if_then_else"](condition, if_true, if_false)
end

---@param ... tvm.Expr|boolean
---@return tvm.Expr
function tir.all(...) return plugin["tir.all"](...) end

---@param ... tvm.Expr|boolean
---@return tvm.Expr
function tir.any(...) return plugin["tir.any"](...) end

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
tir.div = binary("truncdiv") -- as C's `/`: real for floats, and truncating for integers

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

---@param x tvm.Operand
---@return tvm.Expr
function tir.rsqrt(x) return 1 / tir.sqrt(x) end

---@param x tvm.Operand
---@return tvm.Expr
function tir.isnan(x)
  local value = tir.convert(x)
  return is_float(value.dtype) and tir.ne(value, value) or tir.const(false)
end

---@param x tvm.Operand
---@return tvm.Expr
function tir.isinf(x)
  local value = tir.convert(x)
  return is_float(value.dtype) and tir.eq(tir.abs(value), math.huge) or tir.const(false)
end

---@param x tvm.Operand
---@return tvm.Expr
function tir.isfinite(x)
  local value = tir.convert(x)
  return is_float(value.dtype) and tir.lt(tir.abs(value), math.huge) or tir.const(true)
end

return tir
