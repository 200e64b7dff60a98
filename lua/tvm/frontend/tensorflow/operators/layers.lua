-- TensorFlow's convolutions, pools, matrix products and norms.

local einsum = require("tvm.frontend.common.einsum")
local elements = require("tvm.frontend.common.tensorflow.elements")
local errors = require("tvm.runtime.errors")
local family = require("tvm.frontend.tensorflow.family")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")
local shaping = require("tvm.frontend.common.tensorflow.shaping")
local shared = require("tvm.frontend.common.tensorflow.layers")

local operators, define = family()

local function explicit_padding(node, count)
  local ends = { {}, {} }
  for position, amount in ipairs(node:required("explicit_paddings")) do
    table.insert(ends[2 - position % 2], amount)
  end
  return lists.join(node:spatial(ends[1], count, "explicit_paddings", 0),
    node:spatial(ends[2], count, "explicit_paddings", 0))
end

local function window_of(node, x, count)
  if #x.shape ~= count + 2 then
    errors.raise("needs data of rank %d, not %d", count + 2, #x.shape)
  end
  local given = node.attributes
  local dilations = given.dilations or given.rates
  return {
    layout = node:layout(),
    strides = node:spatial(node:required("strides"), count, "strides", 1),
    dilation = dilations and node:spatial(dilations, count, "dilations", 1),
    padding = given.padding == "EXPLICIT" and explicit_padding(node, count)
      or given.padding == "SAME" and "same_upper" or 0,
  }
end

local function cropped(node, x, padding)
  local count, first = #padding // 2, node:layout() == "channels_first" and 2 or 1
  for position = 1, count do
    local axis, before = first + position - 1, padding[position]
    x = node:call("narrow", { x },
      { axis = axis, begin = before, length = x:dim(axis) - before - padding[count + position] })
  end
  return x
end

---@param extra string The attribute that it has beside those of every window.
local function define_window(name, inputs, count, extra, translate)
  define(name, inputs, function(node, ...)
    return translate(node, window_of(node, node.inputs[inputs == 3 and 3 or 1], count), ...)
  end, {
    data_format = count == 2 and { "NHWC", "NCHW" } or { "NDHWC", "NCDHW" },
    explicit_paddings = "ints",
    padding = { "VALID", "SAME", "EXPLICIT" },
    strides = "ints",
    [extra] = "ints",
  })
end

for count, names in pairs({
  [2] = { "Conv2D", "Conv2DBackpropInput", "" },
  [3] = { "Conv3D", "Conv3DBackpropInputV2", "3D" },
}) do
  define_window(names[1], 2, count, "dilations", function(node, attrs, x, kernel)
    return shared.convolution(node, x, kernel, attrs)
  end)
  define_window(names[2], 3, count, "dilations", function(node, attrs, _, kernel, x)
    local sizes = node:sizes(1) or {}
    attrs.output_size = #sizes == count and lists.join(sizes)
      or node:spatial(sizes, count, "input_sizes")
    local padding = type(attrs.padding) == "table" and attrs.padding or {}
    for position = 1, #padding // 2 do
      attrs.output_size[position] =
        attrs.output_size[position] + padding[position] + padding[count + position]
    end
    return cropped(node, shared.transposed(node, x, kernel, attrs), padding)
  end)
  for word, op in pairs({ Max = "nn.max_pool%dd", Avg = "nn.avg_pool%dd" }) do
    define_window(word .. "Pool" .. names[3], 1, count, "ksize", function(node, attrs, x)
      attrs.pool_size = node:spatial(node:required("ksize"), count, "ksize", 1)
      return node:call(op:format(count), { x }, attrs)
    end)
  end
end

define_window("DepthwiseConv2dNative", 2, 2, "dilations", function(node, attrs, x, kernel)
  return shared.depthwise(node, x, kernel, attrs)
end)

define_window("Dilation2D", 2, 2, "rates", function(node, attrs, x, kernel)
  return node:call("image.dilation2d", { x, node:composer():transpose(kernel, { 2, 0, 1 }) }, attrs)
end)

define("BiasAdd", 2, function(node, x, bias)
  return node:add_bias(x, bias, node:channel_axis())
end, { data_format = { "NHWC", "NCHW" } })

local function define_product(name, first, second)
  define(name, 2, function(node, a, b)
    local dtype = node.attributes.Tout or a.dtype
    a, b = node:cast(a, dtype), node:cast(b, dtype)
    return node:call("matmul", { node.attributes[first] and shaping.swapped(node, a) or a,
      node.attributes[second] and shaping.swapped(node, b) or b })
  end, { [first] = false, [second] = false, Tout = "type" }).broadcasts = 2
end

define_product("MatMul", "transpose_a", "transpose_b")
for _, version in ipairs({ "", "V2", "V3" }) do
  define_product("BatchMatMul" .. version, "adj_x", "adj_y")
end

define("Einsum", { 1, math.huge }, function(node)
  return einsum(node, node.inputs, node:required("equation"))
end, { equation = "string" })

define("LRN", 1, function(node, x) return elements.lrn(node, x, node.attributes.depth_radius) end,
  { alpha = 1.0, beta = 0.5, bias = 1.0, depth_radius = 5 })

-- In training the batch's own statistics serve. They are not given as further outputs.
local function batch_norm(node, data, gamma, beta, mean, variance)
  local axis, x = node:channel_axis(), node:cast(data, gamma.dtype)
  local epsilon, ops = node.attributes.epsilon, node:composer()
  if node.attributes.is_training and axis == 1 and x:dim(0) == 1 then
    -- Keras 2 writes a layer norm so.
    local plain = ops:call("nn.layer_norm",
      { x, ops:full({}, 1, x.dtype), ops:full({}, 0, x.dtype) },
      { axis = shapes.axes_from(2, #x.shape), epsilon = epsilon })
    local scaled = ops:multiply(plain, ops:along(gamma, axis, #x.shape))
    return ops:cast(ops:add(scaled, ops:along(beta, axis, #x.shape)), data.dtype)
  elseif node.attributes.is_training then
    local others = shapes.without(shapes.axes_from(0, #x.shape), shapes.position(axis, #x.shape))
    mean, variance = node:call("mean_variance", { x }, { axis = others })
  end
  return node:cast(node:call("nn.batch_norm", { x, gamma, beta, mean, variance },
    { axis = axis, epsilon = epsilon }), data.dtype)
end

for _, version in ipairs({ "", "V2", "V3" }) do
  local operator = define("FusedBatchNorm" .. version, 5, batch_norm, {
    data_format = { "NHWC", "NCHW", "NDHWC", "NCDHW" },
    epsilon = 1e-4,
    exponential_avg_factor = 1.0,
    is_training = true,
  })
  operator.results = "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"
  operator.outputs = 1
end

define("BatchNormWithGlobalNormalization", 5, function(node, x, mean, variance, beta, gamma)
  if not node.attributes.scale_after_normalization then
    gamma = node:composer():full(gamma.shape, 1, gamma.dtype)
  end
  return node:call("nn.batch_norm", { x, gamma, beta, mean, variance },
    { axis = -1, epsilon = node:required("variance_epsilon") })
end, { scale_after_normalization = false, variance_epsilon = "float" })

-- The gates are input, candidate, forget and output.
define("LSTMBlockCell", 8, function(node, x, cell, state, kernel, ...)
  local to_input, to_forget, to_output, bias = ...
  local ops, given, units = node:composer(), node.attributes, cell:dim(-1)
  local sums = ops:add(shared.dense(node, ops:join({ x, state }, 1), kernel), bias)
  local gates = node:split(sums, 1, { units, units, units, units })
  local function gate(sum, seen, peephole)
    return ops:call("sigmoid",
      { given.use_peephole and ops:add(sum, ops:multiply(seen, peephole)) or sum })
  end
  local admit, candidate = gate(gates[1], cell, to_input), ops:call("tanh", { gates[2] })
  local keep = gate(ops:add(gates[3], given.forget_bias), cell, to_forget)
  cell = ops:add(ops:multiply(admit, candidate), ops:multiply(keep, cell))
  if given.cell_clip > 0 then
    cell = ops:call("clip", { cell }, { a_min = -given.cell_clip, a_max = given.cell_clip })
  end
  local show, squashed = gate(gates[4], cell, to_output), ops:call("tanh", { cell })
  return admit, cell, keep, show, candidate, squashed, ops:multiply(squashed, show)
end, { cell_clip = 3.0, forget_bias = 1.0, use_peephole = false }).results = "i cs f o ci co h"

return operators
