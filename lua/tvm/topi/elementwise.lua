-- Operators of one input that treat each element alone.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local tir = require("tvm.tir")
local unary = require("tvm.topi.unary")

for _, name in ipairs({
  "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "sigmoid",
  "erf", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh",
  "atanh",
}) do
  unary.define_real(name, function(x) return tir[name](x) end)
end

for _, name in ipairs({ "floor", "ceil", "trunc", "round", "nearbyint" }) do
  unary.define(name, "numeric", function(x)
    return dtypes.is_float(x.dtype) and tir[name](x) or x
  end)
end

-- The ordinary functions are already polynomials that vectorize.
for _, name in ipairs({ "erf", "exp", "tanh" }) do
  unary.define_real("fast_" .. name, function(x) return tir[name](x) end)
end

unary.define_real("reciprocal", function(x) return 1 / x end)
unary.define("copy", "any", function(x) return x end)
unary.define("identity", "any", function(x) return x end)
unary.define("negative", "numeric", function(x) return -x end)
unary.define("abs", "numeric", function(x) return tir.abs(x) end)
unary.define("isnan", "float", function(x) return tir.isnan(x) end)
unary.define("isinf", "float", function(x) return tir.isinf(x) end)
unary.define("isfinite", "float", function(x) return tir.isfinite(x) end)
unary.define("logical_not", "bool", function(x) return tir.logical_not(x) end)
unary.define("bitwise_not", "integer", function(x) return ~x end)

-- A zero and a NaN stay as they are.
unary.define("sign", "numeric", function(x)
  local one = tir.const(1, x.dtype)
  return tir.if_then_else(x:gt(0), one, tir.if_then_else(x:lt(0), -one, x))
end)

unary.define("reinterpret", "any", function(x, attrs)
  if dtypes.bits(x.dtype) ~= dtypes.bits(attrs.dtype) then
    errors.raise("%s and %s differ in width", x.dtype, attrs.dtype)
  end
  if x.dtype == "bool" then x = x:astype("uint8") end
  return attrs.dtype == "bool" and x:ne(0) or tir.reinterpret(attrs.dtype, x)
end, { dtype = operator.required })

unary.define("cast", "any", function(x, attrs) return x:astype(attrs.dtype) end, {
  dtype = operator.required,
})

-- Where the bounds cross, the upper one wins, as in NumPy.
unary.define("clip", "numeric", function(x, attrs)
  if attrs.a_min then x = tir.max(x, tir.const(attrs.a_min, x.dtype)) end
  if attrs.a_max then x = tir.min(x, tir.const(attrs.a_max, x.dtype)) end
  return x
end, { a_min = operator.optional, a_max = operator.optional })
