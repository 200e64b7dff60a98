-- ONNX's neural network layers: convolutions, pools, matrix products, norms and softmax.

local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

-- Fills the number of x's spatial axes into the name of an operator.
local function spatial_op(pattern, x)
  local count = #x.shape - 2
  if count < 1 or count > 3 then
    errors.raise("needs data with 1 to 3 spatial axes, not of shape %s", shapes.text(x.shape))
  end
  return pattern:format(count)
end

local function window_attributes(attributes)
  attributes.auto_pad = { "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "" }
  attributes.kernel_shape, attributes.strides = "ints", "ints"
  attributes.dilations, attributes.pads = "ints", "ints"
  return attributes
end

local AUTOMATIC_PADDING = { VALID = 0, SAME_UPPER = "same_upper", SAME_LOWER = "same_lower" }

local function window(node, attrs)
  local given = node.attributes
  attrs.strides, attrs.dilation = given.strides, given.dilations
  attrs.padding = AUTOMATIC_PADDING[given.auto_pad] or given.pads
  return attrs
end

operators.Conv = {
  inputs = { 2, 3 },
  attributes = window_attributes({ group = "int" }),
  translate = function(node, x, weight, bias)
    local attrs = window(node, { groups = node.attributes.group })
    local result = node:call(spatial_op("nn.conv%dd", x), { x, weight }, attrs)
    local taps, declared = shapes.slice(weight.shape, 3), node.attributes.kernel_shape
    local bias_shape = { weight.shape[1] }
    for position, extent in ipairs(taps) do
      if declared and type(extent) == "number" and declared[position] ~= extent then
        errors.raise("kernel_shape is %s, but the weight has %s",
          shapes.text(declared), shapes.text(taps))
      end
      bias_shape[position + 1] = 1
    end
    return bias and node:call("add", { result, node:reshape(bias, bias_shape) }) or result
  end,
}

local function pool(node, pattern, x, attrs)
  attrs.pool_size, attrs.ceil_mode = node:required("kernel_shape"), node:flag("ceil_mode")
  return node:call(spatial_op(pattern, x), { x }, window(node, attrs))
end

operators.MaxPool = {
  inputs = { 1, 1 },
  outputs = 2,
  attributes = window_attributes({ ceil_mode = "int", storage_order = { 0, 1 } }),
  translate = function(node, x)
    local peaks = pool(node, "nn.max_pool%dd", x, {})
    if not node:wants_output(2) then return peaks end
    local order = node:flag("storage_order") and "column_major" or "row_major"
    return peaks, pool(node, "nn.max_pool%dd_indices", x, { storage_order = order })
  end,
}

operators.AveragePool = {
  inputs = { 1, 1 },
  attributes = window_attributes({ ceil_mode = "int", count_include_pad = "int" }),
  translate = function(node, x)
    return pool(node, "nn.avg_pool%dd", x, { count_include_pad = node:flag("count_include_pad") })
  end,
}

for name, pattern in pairs({
  GlobalAveragePool = "nn.global_avg_pool%dd",
  GlobalMaxPool = "nn.global_max_pool%dd",
}) do
  operators[name] = {
    inputs = { 1, 1 },
    translate = function(node, x) return node:call(spatial_op(pattern, x), { x }) end,
  }
end

operators.MatMul = {
  inputs = { 2, 2 },
  translate = function(node, a, b) return node:call("matmul", { a, b }) end,
}

local function scaled(node, value, factor)
  if factor == nil or factor == 1 then return value end
  return node:call("multiply", { value, relay.const(factor, value.dtype) })
end

operators.Gemm = {
  inputs = { 2, 3 },
  attributes = {
    alpha = "float",
    beta = "float",
    transA = "int",
    transB = "int",
    broadcast = "int",
  },
  translate = function(node, a, b, c)
    if #a.shape ~= 2 or #b.shape ~= 2 then
      errors.raise("Gemm needs matrices, not %s and %s", shapes.text(a.shape), shapes.text(b.shape))
    end
    if node:flag("transA") then a = node:call("transpose", { a }) end
    local product = node:call(node:flag("transB") and "nn.dense" or "matmul", { a, b })
    product = scaled(node, product, node.attributes.alpha)
    if not c or node.attributes.beta == 0 then return product end
    return node:call("add", { product, scaled(node, c, node.attributes.beta) })
  end,
}

-- `momentum` matters only in training. With `spatial` = 0 each place has statistics of its own.
operators.BatchNormalization = {
  inputs = { 5, 5 },
  attributes = {
    epsilon = "float",
    momentum = "float",
    spatial = "int",
    is_test = { 1 },
    training_mode = { 0 },
  },
  translate = function(node, x, ...)
    local attrs = { epsilon = node.attributes.epsilon }
    if node:flag("spatial", true) and #x.shape > 1 then
      return node:call("nn.batch_norm", node.inputs, attrs)
    end
    local args = { node:call("nn.batch_flatten", { x }) }
    for position, statistic in ipairs({ ... }) do
      args[position + 1] = node:reshape(statistic, { -1 })
    end
    return node:reshape(node:call("nn.batch_norm", args, attrs), x.shape)
  end,
}

operators.InstanceNormalization = {
  inputs = { 3, 3 },
  attributes = { epsilon = "float" },
  translate = function(node) return node:call("nn.instance_norm", node.inputs, node.attributes) end,
}

local function axes_from(axis, x)
  local axes = {}
  for position = shapes.position(axis, #x.shape), #x.shape do axes[#axes + 1] = position - 1 end
  return axes
end

local function mean_and_inverse_deviation(node, x, axes, epsilon)
  local mean, variance = node:call("mean_variance", { x }, { axis = axes, keepdims = true })
  return mean, node:call("rsqrt", { node:call("add", { variance, relay.const(epsilon) }) })
end

operators.LayerNormalization = {
  inputs = { 2, 3 },
  outputs = 3,
  attributes = { axis = "int", epsilon = "float", stash_type = { 1 } },
  translate = function(node, x, gamma, beta)
    local axes, epsilon = axes_from(node.attributes.axis or -1, x), node.attributes.epsilon or 1e-5
    local result = node:call("nn.layer_norm", { x, gamma, beta or relay.const(0, x.dtype) },
      { axis = axes, epsilon = epsilon })
    if not (node:wants_output(2) or node:wants_output(3)) then return result end
    return result, mean_and_inverse_deviation(node, node:cast(x, "float32"), axes, epsilon)
  end,
}

-- Before opset 13 these work on all the axes from `axis` on, together.
for name, op in pairs({ Softmax = "nn.softmax", LogSoftmax = "nn.log_softmax" }) do
  operators[name] = {
    inputs = { 1, 1 },
    attributes = { axis = "int" },
    translate = function(node, x)
      if node.opset >= 13 then return node:call(op, { x }, node.attributes) end
      local axes = axes_from(node.attributes.axis or math.min(1, #x.shape - 1), x)
      return node:call(op, { x }, { axis = #axes == 1 and axes[1] or axes })
    end,
  }
end

return operators
