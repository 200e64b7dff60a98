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

-- Each is x * P(x^2) / Q(x^2), fitted to a relative error of 2.2e-7, up to where it reaches 1.
local QUOTIENTS = {
  erf = {
    limit = 3.7,
    above = { 1.12837893, 0.322884525, 0.066432206, 0.00851235951, 2.21108499e-4, -1.34298235e-6 },
    below = { 1, 0.619475538, 0.165401027, 0.0244684444, 0.00200695146 },
  },
  tanh = {
    limit = 8,
    above = { 0.999999785, 0.127122982, 0.0026963969, 7.16240898e-6, -6.14214046e-9 },
    below = { 1, 0.460454595, 0.0228502456, 1.9674359e-4 },
  },
}

local function polynomial(coefficients, x)
  local sum = coefficients[#coefficients]
  for degree = #coefficients - 1, 1, -1 do sum = sum * x + coefficients[degree] end
  return sum
end

---By comparisons, which are single instructions and let a NaN through.
local function within(x, limit)
  x = tir.if_then_else(x:gt(limit), limit, x)
  return tir.if_then_else(x:lt(-limit), -limit, x)
end

for name, fit in pairs(QUOTIENTS) do
  unary.define_real("fast_" .. name, function(x)
    if x.dtype ~= "float32" then return tir[name](x) end
    x = within(x, fit.limit)
    local square = x * x
    return within(x * polynomial(fit.above, square) / polynomial(fit.below, square), 1)
  end)
end

-- The ordinary function is as short a polynomial as float32 allows.
unary.define_real("fast_exp", function(x) return tir.exp(x) end)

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
