-- Keras's activation functions, by name.

local lists = require("tvm.runtime.lists")

local activation = {}

local function plain(op, attrs) return function(ops, x) return ops:call(op, { x }, attrs) end end

local function clip(ops, x, low, high)
  return ops:call("clip", { x }, { a_min = low, a_max = high })
end

---The slope of `hard_sigmoid`, which Keras 3 changed.
---@param is_modern boolean
---@return number
function activation.hard_slope(is_modern) return is_modern and 1 / 6 or 0.2 end

---@type table<string, fun(ops: tvm.Composer, x: tvm.Value, is_modern: boolean): tvm.Value>
activation.functions = {
  celu = plain("nn.celu"),
  elu = plain("nn.elu"),
  exponential = plain("exp"),
  gelu = plain("nn.gelu"),
  hard_shrink = plain("nn.shrink", { lambd = 0.5 }),
  hard_silu = plain("nn.hard_swish"),
  hard_swish = plain("nn.hard_swish"),
  leaky_relu = plain("nn.leaky_relu", { alpha = 0.2 }),
  log_softmax = plain("nn.log_softmax"),
  mish = plain("nn.mish"),
  relu = plain("nn.relu"),
  selu = plain("nn.selu"),
  sigmoid = plain("sigmoid"),
  silu = plain("nn.swish"),
  soft_shrink = plain("nn.shrink", { lambd = 0.5, bias = 0.5 }),
  softmax = plain("nn.softmax"),
  softplus = plain("nn.softplus"),
  softsign = plain("nn.softsign"),
  swish = plain("nn.swish"),
  tanh = plain("tanh"),
  linear = function(_, x) return x end,
  relu6 = function(ops, x) return clip(ops, x, 0, 6) end,
  hard_tanh = function(ops, x) return clip(ops, x, -1, 1) end,
  tanh_shrink = function(ops, x) return ops:subtract(x, ops:call("tanh", { x })) end,
  hard_sigmoid = function(ops, x, is_modern)
    return ops:call("nn.hard_sigmoid", { x }, { alpha = activation.hard_slope(is_modern) })
  end,
  log_sigmoid = function(ops, x)
    return ops:call("negative", { ops:call("nn.softplus", { ops:call("negative", { x }) }) })
  end,
}

---The values that the setting may have, the default first.
activation.NAMES = lists.join({ "linear" }, lists.sorted_keys(activation.functions))

---@param node tvm.KerasCall
---@param x tvm.Value
---@param name? string The layer's setting by default.
---@return tvm.Value
function activation.apply(node, x, name)
  local apply = activation.functions[name or node.attributes.activation]
  return apply(node:composer(), x, node:is_modern())
end

return activation
