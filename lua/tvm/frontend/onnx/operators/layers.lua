-- ONNX's neural network layers: convolutions, pools, matrix products, norms and softmax.

local broadcasting = require("tvm.frontend.common.broadcasting")
local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local windows = require("tvm.frontend.onnx.windows")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

operators.Conv = {
  inputs = { 2, 3 },
  attributes = windows.attributes({ group = "int" }),
  translate = function(node, x, weight, bias)
    return windows.convolve(node, "nn.conv%dd", { x, weight }, bias)
  end,
}

operators.ConvTranspose = {
  inputs = { 2, 3 },
  attributes =
    windows.attributes({ group = "int", output_padding = "ints", output_shape = "ints" }),
  translate = function(node, x, weight, bias)
    local size = node.attributes.output_shape
    return windows.convolve(node, "nn.conv%dd_transpose", { x, weight }, bias, {
      output_padding = node.attributes.output_padding,
      output_size = size and shapes.slice(size, #size == #x.shape and 3 or 1),
    })
  end,
}

operators.MaxPool = {
  inputs = { 1, 1 },
  outputs = 2,
  attributes = windows.attributes({ ceil_mode = "int", storage_order = { 0, 1 } }),
  translate = function(node, x)
    local peaks = windows.pool(node, "nn.max_pool%dd", x, {})
    if not node:wants_output(2) then return peaks end
    local order = node:flag("storage_order") and "column_major" or "row_major"
    return peaks, windows.pool(node, "nn.max_pool%dd_indices", x, { storage_order = order })
  end,
}

operators.AveragePool = {
  inputs = { 1, 1 },
  attributes = windows.attributes({ ceil_mode = "int", count_include_pad = "int" }),
  translate = function(node, x)
    return windows.pool(node, "nn.avg_pool%dd", x,
      { count_include_pad = node:flag("count_include_pad") })
  end,
}

for name, pattern in pairs({
  GlobalAveragePool = "nn.global_avg_pool%dd",
  GlobalMaxPool = "nn.global_max_pool%dd",
}) do
  operators[name] = {
    inputs = { 1, 1 },
    translate = function(node, x) return node:call(windows.op(pattern, x), { x }) end,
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
    local rank = #a.shape
    if rank == 0 or #b.shape ~= 2 or rank ~= 2 and node.opset < 29 then
      errors.raise("Gemm needs matrices, not %s and %s", shapes.text(a.shape), shapes.text(b.shape))
    end
    if node:flag("transA") and rank > 1 then
      local axes = shapes.axes_from(0, rank)
      axes[rank - 1], axes[rank] = axes[rank], axes[rank - 1]
      a = node:call("transpose", { a }, { axes = axes })
    end
    local is_dense = node:flag("transB") and rank == 2
    if node:flag("transB") and not is_dense then b = node:call("transpose", { b }) end
    local product = node:call(is_dense and "nn.dense" or "matmul", { a, b })
    product = scaled(node, product, node.attributes.alpha)
    if not c or node.attributes.beta == 0 then return product end
    c = broadcasting.against(node, c, product.shape)
    return node:call("add", { product, scaled(node, c, node.attributes.beta) })
  end,
}

---The result by the batch's own statistics, and the running ones moved towards those.
local function train_batch_norm(node, x, gamma, beta, ...)
  local ops, momentum = node:composer(), node.attributes.momentum or 0.9
  local axes = shapes.axes_from(0, #x.shape)
  table.remove(axes, 2)
  local moments, running = { ops:call("mean_variance", { x }, { axis = axes }) }, { ... }
  for position, old in ipairs(running) do
    local new = ops:cast(moments[position], old.dtype)
    running[position] = ops:add(ops:multiply(old, momentum), ops:multiply(new, 1 - momentum))
  end
  local args = shapes.join({ x, gamma, beta }, moments)
  local result = ops:call("nn.batch_norm", args, { epsilon = node.attributes.epsilon })
  return result, table.unpack(running)
end

-- Before opset 14, further outputs ask for training. With `spatial` = 0 each place has statistics
-- of its own.
operators.BatchNormalization = {
  inputs = { 5, 5 },
  outputs = 3,
  attributes = {
    epsilon = "float",
    momentum = "float",
    spatial = "int",
    is_test = { 1 },
    training_mode = "int",
  },
  translate = function(node, x, ...)
    if node:flag("training_mode", node:wants_output(2)) then
      return train_batch_norm(node, x, ...)
    end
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

local function mean_and_inverse_deviation(node, x, axes, epsilon)
  local mean, variance = node:call("mean_variance", { x }, { axis = axes, keepdims = true })
  return mean, node:call("rsqrt", { node:call("add", { variance, relay.const(epsilon) }) })
end

operators.LayerNormalization = {
  inputs = { 2, 3 },
  outputs = 3,
  attributes = { axis = "int", epsilon = "float", stash_type = { 1 } },
  translate = function(node, x, gamma, beta)
    local axes = shapes.axes_from(node.attributes.axis or -1, #x.shape)
    local epsilon = node.attributes.epsilon or 1e-5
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
      local axes = shapes.axes_from(node.attributes.axis or math.min(1, #x.shape - 1), #x.shape)
      return node:call(op, { x }, { axis = #axes == 1 and axes[1] or axes })
    end,
  }
end

return operators
