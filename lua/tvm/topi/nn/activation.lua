-- Activation functions. Each keeps NaN.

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
unary.define_real("nn.softplus", function(x)
  local small = tir.exp(-tir.abs(x))
  local rounded = 1 + small
  -- The last term gives back what rounding the sum lost, which is everything when x is very low.
  return tir.max(x, 0) + (tir.log(rounded) + (small - (rounded - 1)) / rounded)
end)

unary.define_real("nn.gelu", function(x, attrs)
  if attrs.approximate == "tanh" then
    return 0.5 * x * (1 + tir.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
  end
  return 0.5 * x * (1 + tir.erf(x * math.sqrt(0.5)))
end, { approximate = operator.one_of("none", "tanh") })
