-- TensorFlow Lite's convolutions, matrix products and pools. Its data is channels-last.

local errors = require("tvm.runtime.errors")
local products = require("tvm.frontend.tflite.products")
local shapes = require("tvm.topi.shapes")
local shaping = require("tvm.frontend.common.tensorflow.shaping")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local function window_of(node, x, count)
  shapes.expect(x, shapes.slice({ false, false, false, false, false }, 1, count + 2), "the data")
  local given = node.attributes
  local function per_axis(name)
    local values = { given[name .. "_d"] or 1, given[name .. "_h"] or 1, given[name .. "_w"] or 1 }
    return shapes.slice(values, 4 - count)
  end
  return {
    layout = "channels_last",
    strides = per_axis("stride"),
    dilation = per_axis("dilation"),
    padding = given.padding == "same" and "same_upper" or 0,
  }, per_axis("filter")
end

---@param describe fun(node: tvm.TfliteCall, ...: tvm.Value): tvm.TfliteProduct
local function define(name, inputs, describe)
  local function variant(compute)
    return function(node, ...)
      local product = describe(node, ...)
      local result = node:activate(compute(node, product))
      return product.shape and node:reshape(result, product.shape) or result
    end
  end
  operators[name] = {
    inputs = inputs,
    translate = variant(products.plain),
    quantized = variant(products.quantized),
    hybrid = variant(products.hybrid),
  }
  return operators[name]
end

local function convolution(node, x, weight, order)
  local attrs = window_of(node, x, #order - 2)
  weight = node:composer():transpose(weight, order)
  node.demands:on_extents({ x:dim(-1), weight:dim(1) })
  attrs.groups = math.max(x:dim(-1) // math.max(weight:dim(1), 1), 1)
  return { op = ("conv%dd"):format(#order - 2), x = x, weight = weight, attrs = attrs }
end

local function has_one_scale(tensor)
  for _, scale in ipairs(tensor.scales or {}) do
    if scale ~= tensor.scales[1] then return false end
  end
  return true
end

define("CONV_2D", { 2, 3 }, function(node, x, weight)
  local product = convolution(node, x, weight, { 0, 3, 1, 2 })
  product.is_asymmetric = not has_one_scale(node.source.operands[2]) or product.attrs.groups > 1
  product.scales_in_turn = product.is_asymmetric
  return product
end)

define("DEPTHWISE_CONV_2D", { 2, 3 }, function(node, x, weight)
  local product = convolution(node, x, weight, { 3, 0, 1, 2 })
  product.is_asymmetric, product.output_axis = true, 3
  -- The converter leaves small depthwise layers in float, between those that it quantises.
  product.is_unfused = (node.source.results[1] or {}).is_quantized_by_range
  return product
end)

local function floats_only(operator) operator.quantized, operator.hybrid = nil, nil end

floats_only(define("CONV_3D", { 2, 3 }, function(node, x, weight)
  return convolution(node, x, weight, { 4, 3, 0, 1, 2 })
end))

local function transposed(order)
  return function(node, _, weight, x)
    local count = #order - 2
    local attrs, shape = window_of(node, x, count), node:sizes(1) or {}
    if #shape ~= count + 2 then
      errors.raise("the output's shape must have %d entries", count + 2)
    end
    attrs.output_size, attrs.padding = shapes.slice(shape, 2, count + 1), "same_upper"
    return { op = ("conv%dd_transpose"):format(count), x = x, attrs = attrs, data = 3, bias = 4,
      weight = node:composer():transpose(weight, order), is_asymmetric = true }
  end
end

define("TRANSPOSE_CONV", { 3, 4 }, transposed({ 3, 0, 1, 2 })).data = 3
floats_only(define("CONV_3D_TRANSPOSE", { 3, 4 }, transposed({ 4, 3, 0, 1, 2 })))

define("FULLY_CONNECTED", { 2, 3 }, function(node, x, weight)
  shapes.expect(weight, { false, false }, "the weight")
  local given = node.attributes
  return {
    op = "dense",
    x = node:reshape(x, { -1, weight:dim(1) }),
    weight = weight,
    shape = given.keep_dims and shapes.with(x.shape, #x.shape, weight:dim(0)) or nil,
    rounding = "away",
    is_asymmetric = given.asymmetric_inputs,
  }
end)

define("BATCH_MATMUL", { 2, 2 }, function(node, a, b)
  local given = node.attributes
  return {
    op = "matmul",
    x = given.adj_x and shaping.swapped(node, a) or a,
    weight = given.adj_y and shaping.swapped(node, b) or b,
    output_axis = #b.shape - (given.adj_y and 2 or 1),
    is_asymmetric = given.asymmetric_inputs,
  }
end).broadcasts = 2

local function pool(node, op, x)
  local attrs, size = window_of(node, x, 2)
  attrs.pool_size = size
  return node:call(op, { x }, attrs)
end

local function pooling(op) return function(node, x) return node:activate(pool(node, op, x)) end end

operators.MAX_POOL_2D =
  { inputs = { 1, 1 }, translate = pooling("nn.max_pool2d"), quantized = true }

operators.AVERAGE_POOL_2D = {
  inputs = { 1, 1 },
  translate = pooling("nn.avg_pool2d"),
  quantized = pooling("qnn.avg_pool2d"),
}

operators.L2_POOL_2D = {
  inputs = { 1, 1 },
  translate = function(node, x)
    local mean_square = pool(node, "nn.avg_pool2d", node:call("multiply", { x, x }))
    return node:activate(node:call("sqrt", { mean_square }))
  end,
}

return operators
