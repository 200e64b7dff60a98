-- Keras's convolutions and pools, in one to three dimensions.

local activation = require("tvm.frontend.keras.activation")
local shapes = require("tvm.topi.shapes")
local shared = require("tvm.frontend.common.tensorflow.layers")

---@type table<string, tvm.KerasOperator>
local layers = {}

local LAYOUTS = { "channels_last", "channels_first" }

local function span_of(kernel, dilation, position)
  return (kernel.shape[position] - 1) * dilation[position] + 1
end

local function window_of(node, count, kernel)
  node.expect_rank(kernel, count + 2)
  local attrs = {
    layout = node:layout(),
    strides = node:per_axis("strides", count, { 1 }),
    dilation = node:per_axis("dilation_rate", count, { 1 }),
    padding = node.attributes.padding == "same" and "same_upper" or 0,
  }
  if node.attributes.padding == "causal" then
    attrs.padding = { span_of(kernel, attrs.dilation, 1) - 1, 0 }
  end
  return attrs
end

local function define(name, count, weights, convolve)
  layers[name] = {
    attributes = {
      activation = activation.NAMES,
      data_format = LAYOUTS,
      dilation_rate = "ints",
      groups = "int",
      padding = { "valid", "same", count == 1 and not name:find("Transpose") and "causal" or nil },
      strides = "ints",
      use_bias = true,
    },
    unread = "filters kernel_size depth_multiplier",
    weights = weights .. " bias:use_bias",
    translate = function(node, x)
      node.expect_rank(x, count + 2)
      local kernel = node:weight(weights:match("%S+"))
      local result = convolve(node, node:real(x), kernel, window_of(node, count, kernel))
      return activation.apply(node,
        node:add_bias(result, node:weight("bias"), node:channel_axis()))
    end,
  }
  return layers[name]
end

local function grouped(node, x, kernel, attrs)
  attrs.groups = node.attributes.groups or 1
  return shared.convolution(node, x, kernel, attrs)
end

local function separable(node, x, kernel, attrs)
  return shared.convolution(node, shared.depthwise(node, x, kernel, attrs),
    node:weight("pointwise_kernel"), { layout = attrs.layout, groups = 1 })
end

local function transposed(node, x, kernel, attrs)
  local count, is_same = #x.shape - 2, node.attributes.padding == "same"
  local extra = node.attributes.output_padding and node:per_axis("output_padding", count)
  attrs.output_size = {}
  for position, stride in ipairs(attrs.strides) do
    local length = x:dim(node:first_spatial_axis() + position - 1) * stride
    local span = span_of(kernel, attrs.dilation, position)
    attrs.output_size[position] = length + (extra
      and span - stride - (is_same and span // 2 * 2 or 0) + extra[position]
      or is_same and 0 or math.max(span - stride, 0))
  end
  return shared.transposed(node, x, kernel, attrs)
end

local function define_pool(name, count, op)
  layers[name] = {
    attributes =
      { data_format = LAYOUTS, padding = { "valid", "same" }, pool_size = "ints",
        strides = "ints" },
    translate = function(node, x)
      local size = node:per_axis("pool_size", count)
      return node:call(op, { node:real(x) }, {
        layout = node:layout(),
        pool_size = size,
        strides = node:per_axis("strides", count, size),
        padding = node.attributes.padding == "same" and "same_upper" or 0,
      })
    end,
  }
end

local function mean_of_real_steps(node, x, mask, attrs)
  local ops = node:composer()
  local weights = ops:cast(node:expanded(mask, node:channel_axis()), x.dtype)
  return ops:divide(ops:call("sum", { ops:multiply(x, weights) }, attrs),
    ops:call("sum", { weights }, attrs))
end

local function define_global_pool(name, count, op)
  layers[name] = {
    attributes = { data_format = LAYOUTS, keepdims = false },
    translate = function(node, x)
      node.expect_rank(x, count + 2)
      local first, mask = node:first_spatial_axis(), node.masks[x]
      local axes, keepdims = shapes.axes_from(first, first + count), node.attributes.keepdims
      if mask and name == "GlobalAveragePooling1D" then
        return mean_of_real_steps(node, node:real(x), mask, { axis = axes, keepdims = keepdims })
      end
      local pooled = node:call(op, { node:real(x) }, { layout = node:layout() })
      return keepdims and pooled or node:call("squeeze", { pooled }, { axis = axes })
    end,
  }
end

for count = 1, 3 do
  define(("Conv%dD"):format(count), count, "kernel", grouped)
  local layer = define(("Conv%dDTranspose"):format(count), count, "kernel", transposed)
  layer.attributes.output_padding, layer.attributes.groups = "ints", { 1 }
  if count < 3 then
    define(("DepthwiseConv%dD"):format(count), count, "kernel", shared.depthwise)
    define(("SeparableConv%dD"):format(count), count, "depthwise_kernel pointwise_kernel",
      separable)
  end
  for word, op in pairs({ Max = "max", Average = "avg" }) do
    define_pool(("%sPooling%dD"):format(word, count), count, ("nn.%s_pool%dd"):format(op, count))
    define_global_pool(("Global%sPooling%dD"):format(word, count), count,
      ("nn.global_%s_pool%dd"):format(op, count))
  end
end

return layers
