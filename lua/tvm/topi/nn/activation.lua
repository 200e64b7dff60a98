-- Activation functions. Each keeps NaN.

local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local tir = require("tvm.tir")
local unary = require("tvm.topi.unary")

local function hard_sigmoid(x, alpha, beta) return tir.max(tir.min(x * alpha + beta, 1), 0) end

unary.define("nn.relu", "numeric", function(x) return tir.max(x, 0) end)

unary.define_real("nn.leaky_relu", function(x, attrs)
  return tir.if_then_else(x:lt(0), x * attrs.alpha, x)
end, { alpha = 0.01 })

unary.define_real("nn.elu", function(x, attrs)
  return tir.if_then_else(x:lt(0), (tir.exp(x) - 1) * attrs.alpha, x)
end, { alpha = 1.0 })

unary.define_real("nn.hard_sigmoid", function(x, attrs)
  return hard_sigmoid(x, attrs.alpha, attrs.beta)
end, { alpha = 0.2, beta = 0.5 })

unary.define_real("nn.hard_swish", function(x) return x * hard_sigmoid(x, 1 / 6, 0.5) end)

-- log(1 + exp(x)), arranged so that exp cannot overflow.
local function softplus(x)
  local small = tir.exp(-tir.abs(x))
  local rounded = 1 + small
  -- The last term gives back what rounding the sum lost, which is everything when x is very low.
  return tir.max(x, 0) + (tir.log(rounded) + (small - (rounded - 1)) / rounded)
end

unary.define_real("nn.softplus", softplus)
unary.define_real("nn.mish", function(x) return x * tir.tanh(softplus(x)) end)
unary.define_real("nn.softsign", function(x) return x / (1 + tir.abs(x)) end)

unary.define_real("nn.swish", function(x, attrs)
  return x * tir.sigmoid(x * attrs.alpha)
end, { alpha = 1.0 })

unary.define_real("nn.celu", function(x, attrs)
  return tir.if_then_else(x:lt(0), tir.expm1(x / attrs.alpha) * attrs.alpha, x)
end, { alpha = 1.0 })

unary.define_real("nn.selu", function(x, attrs)
  return tir.if_then_else(x:lt(0), tir.expm1(x) * attrs.alpha, x) * attrs.gamma
end, { alpha = 1.6732632423543772, gamma = 1.0507009873554805 })

unary.define_real("nn.thresholded_relu", function(x, attrs)
  return tir.if_then_else(x:le(attrs.alpha), 0, x)
end, { alpha = 1.0 })

-- Within lambd of zero it is 0; elsewhere it moves towards zero by bias.
unary.define("nn.shrink", "numeric", function(x, attrs)
  local real = dtypes.is_float(x.dtype) and dtypes.widen(x) or x:astype("float64")
  local moved = tir.if_then_else(real:lt(0), real + attrs.bias, real - attrs.bias)
  return tir.if_then_else(tir.abs(real):le(attrs.lambd), 0, moved):astype(x.dtype)
end, { lambd = 0.5, bias = 0.0 })

unary.define_real("nn.gelu", function(x, attrs)
  if attrs.approximate == "tanh" then
    return 0.5 * x * (1 + tir.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
  end
  return 0.5 * x * (1 + tir.erf(x * math.sqrt(0.5)))
end, { approximate = operator.one_of("none", "tanh") })
