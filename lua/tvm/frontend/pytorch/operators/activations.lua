-- PyTorch's activations, softmax and dropout.

local define = require("tvm.frontend.pytorch.program.signatures").define
local computed = require("tvm.frontend.common.computed")

local SAME_SCALE = { quantized = "same" }
local UNIT_RANGE = { quantized = { scale = 1 / 256, zero_point = 0 } }

for name, row in pairs({
  sigmoid = { "sigmoid", traits = UNIT_RANGE },
  tanh = { "tanh", traits = { quantized = { scale = 1 / 128, zero_point = 128 } } },
  hardsigmoid = { "nn.hard_sigmoid", { alpha = 1 / 6, beta = 0.5 }, traits = UNIT_RANGE },
  hardswish = { "nn.hard_swish" },
  mish = { "nn.mish" },
  selu = { "nn.selu" },
  silu = { "nn.swish" },
}) do
  define(name, "self", function(node, x)
    return node:call(row[1], { node:real(x) }, row[2])
  end, row.traits)
end

local function hardtanh(node, x, low, high)
  return node:apply("minimum", node:apply("maximum", x, low), high)
end

define("relu", "self", function(node, x) return node:apply("nn.relu", x) end, SAME_SCALE)
define("relu6", "self", function(node, x) return hardtanh(node, x, 0, 6) end, SAME_SCALE)
define("hardtanh", "self, Scalar min_val=-1, Scalar max_val=1", hardtanh, SAME_SCALE)

define("leaky_relu", "self, negative_slope=0.01", function(node, x, slope)
  return node:apply("nn.leaky_relu", x, { alpha = slope })
end, SAME_SCALE)

define("gelu", "self, *, approximate='none'", function(node, x, approximate)
  return node:apply("nn.gelu", x, { approximate = approximate })
end)

define("celu", "self, alpha=1.0", function(node, x, alpha)
  return node:apply("nn.celu", x, { alpha = alpha })
end)

define("elu", "self, alpha=1.0, scale=1.0, input_scale=1.0", function(node, x, alpha, scale, inner)
  local stretched = inner == 1 and x
    or node:apply("where", node:apply("greater", x, 0), x, node:apply("multiply", x, inner))
  local result = node:apply("nn.elu", stretched, { alpha = alpha })
  return scale == 1 and result or node:apply("multiply", result, scale)
end)

define("prelu", "self, weight", function(node, x, weight)
  local is_shared = #x.shape < 2 or #weight.shape == 0
  return node:apply("nn.prelu", x,
    is_shared and node:reshape(weight, {}) or node:composer():along(weight, 1, #x.shape))
end)

define("threshold", "self, Scalar threshold, Scalar value", function(node, x, threshold, fill)
  return node:apply("where", node:apply("less_equal", x, threshold), fill, x)
end)

define("softplus", "self, beta=1.0, threshold=20.0", function(node, x, beta, threshold)
  local inner = beta == 1 and x or node:apply("multiply", x, beta)
  local soft = node:apply("nn.softplus", inner)
  if beta ~= 1 then soft = node:apply("divide", soft, beta) end
  return node:apply("where", node:apply("greater", inner, threshold), x, soft)
end)

define("log_sigmoid", "self", function(node, x)
  return node:apply("negative", node:apply("nn.softplus", node:apply("negative", x)))
end)

for name, is_soft in pairs({ hardshrink = false, softshrink = true }) do
  define(name, "self, lambd=0.5", function(node, x, limit)
    return node:apply("nn.shrink", x, { lambd = limit, bias = is_soft and limit or 0 })
  end)
end

define("glu", "self, dim=-1", function(node, x, axis)
  local half = x:dim(axis) // 2
  local parts = node:split(x, axis, { half, half })
  return node:apply("multiply", parts[1], node:apply("sigmoid", parts[2]))
end)

for name, op in pairs({ softmax = "nn.softmax", log_softmax = "nn.log_softmax",
  _safe_softmax = "nn.masked_softmax" }) do
  local function translate(node, x, axis, dtype)
    return node:apply(op, node:cast(x, dtype or x.dtype), { axis = axis })
  end
  define(name, "self, int dim, dtype=None", translate)
  if not name:find("^_") then
    define("_" .. name, "self, int dim, bool half_to_float", function(node, x, axis, is_widened)
      return translate(node, x, axis, is_widened and "float32" or nil)
    end)
  end
end

local UNCHANGED = { view = "same" }

define("dropout", "input, float p, bool train", function(node, x, rate, is_training)
  if not is_training or rate == 0 then return x end
  return (node:apply("random.dropout", computed.random_key(node), x, { rate = rate }))
end, UNCHANGED)

local function in_inference(node, x, rate, is_training)
  if not is_training or rate == 0 then return x end
  node.refuse_training()
end

define("feature_dropout alpha_dropout feature_alpha_dropout", "input, float p, bool train",
  in_inference, UNCHANGED)

define("native_dropout", "input, float p, bool? train", function(node, x, rate, is_training)
  return in_inference(node, x, rate, is_training ~= false), node:full(x.shape, true, "bool")
end)
