-- A convolution or a matrix product with its bias, in each of TensorFlow Lite's three arithmetics.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local tables = require("tvm.frontend.tflite.tables")

---@class tvm.TfliteProduct
---@field op string Without "nn." or "qnn.".
---@field x tvm.Value
---@field weight tvm.Value As that operator takes it.
---@field attrs? table
---@field data? integer The position of `x` among the node's inputs; 1 by default.
---@field weights? integer That of the weight; 2 by default.
---@field output_axis? integer The axis of the stored weight that the result has last; 0 by default.
---@field bias? integer That of the bias; 3 by default.
---@field shape? tvm.Dim[] For the result, in place of the operator's.
---@field rounding? string Of the quantised result; "twice" by default.
---@field is_asymmetric? boolean Whether hybrid data gets a zero point.
---@field scales_in_turn? boolean Whether hybrid sums meet each scale, not their product.
---@field is_unfused? boolean Whether a float convolution rounds each product.

local products = {}

local function with_bias(node, product, sums)
  local bias = node.inputs[product.bias or 3]
  if not bias or shapes.is(shapes.product(bias.shape), 0) then return sums end
  return node:call("add", { sums, node:cast(node:reshape(bias, { sums:dim(-1) }), sums.dtype) })
end

---@param node tvm.TfliteCall
---@param product tvm.TfliteProduct
---@return tvm.Value
function products.plain(node, product)
  local op, weight = product.op == "matmul" and "matmul" or "nn." .. product.op, product.weight
  if weight.dtype:find("float") then weight = node:cast(weight, product.x.dtype) end
  if product.is_unfused then
    op, weight = "qnn.unfused_conv2d", node:composer():transpose(weight, { 1, 2, 3, 0 })
  end
  return with_bias(node, product, node:call(op, { product.x, weight }, product.attrs))
end

local function weights_of(node, product)
  local weights = node.source.operands[product.weights or 2]
  if not (weights and weights.scales) then errors.raise("the weight has no scale") end
  if #weights.scales > 1 and weights.axis ~= (product.output_axis or 0) then
    errors.raise("the weight has scales for axis %d, but only axis %d may have several",
      weights.axis, product.output_axis or 0)
  end
  return weights
end

local function integer_sums(node, product, x, zero_point, weight_zero_point, dtype)
  local attrs = product.attrs or {}
  attrs.out_dtype = dtype
  return node:call("qnn." .. product.op, { x, product.weight, zero_point, weight_zero_point },
    attrs)
end

---@param node tvm.TfliteCall
---@param product tvm.TfliteProduct
---@return tvm.Value
function products.quantized(node, product)
  local data, weights, result =
    node:operand(product.data or 1), weights_of(node, product), node:result()
  local bias = node.inputs[product.bias or 3]
  local is_wide = data.dtype == "int16" and not (bias and bias.dtype == "int32")
  local sums = with_bias(node, product, integer_sums(node, product, product.x,
    select(2, node.parameters(data)), select(2, node.parameters(weights)),
    is_wide and "int64" or "int32"))
  local scales = lists.map(weights.scales, function(scale) return data.scale * scale end)
  local args = { sums, tables.constant(scales, "float64"), relay.const(0, sums.dtype) }
  return (node:call("qnn.requantize", shapes.join(args, { node.parameters(result) }),
    { axis = -1, rounding = product.rounding or "twice" }))
end

---Floats times quantised weights. Each image, or each row, is quantised to int8 by its own range.
---@param node tvm.TfliteCall
---@param product tvm.TfliteProduct
---@return tvm.Value
function products.hybrid(node, product)
  local ops, x, weights = node:composer(), product.x, weights_of(node, product)
  local is_window, zero = product.op:find("^conv"), relay.const(0, "int8")
  local axes = is_window and shapes.axes_from(1, #x.shape) or { -1 }
  local codes, scale, zero_point = node:call("qnn.quantize_by_range", { x },
    { axis = axes, symmetric = not product.is_asymmetric })
  if product.weight.dtype == "uint8" then
    product.weight = ops:call("reinterpret", { product.weight }, { dtype = "int8" })
  end
  local sums = integer_sums(node, product, codes, zero, zero, "int32")
  if product.is_asymmetric then
    -- The zero point meets every weight, except those of a window that lie beyond the border.
    local ones = ops:full(shapes.with(x.shape, is_window and 1 or #x.shape - 1, 1), 1, "int8")
    local counted = integer_sums(node, product, ones, zero, zero, "int32")
    sums = ops:subtract(sums, ops:multiply(counted, ops:cast(zero_point, "int32")))
  end
  local real, factor = ops:cast(sums, "float32"), tables.constant(weights.scales, "float32")
  if product.scales_in_turn then
    real, factor = ops:multiply(real, factor), scale
  else
    factor = ops:multiply(scale, factor)
  end
  return with_bias(node, product, ops:call("qnn.unfused_multiply", { real, factor }))
end

---Floats { rows, in } by the weights { out, in } that an input holds, which may be quantised.
---@param node tvm.TfliteCall
---@param x tvm.Value
---@param position integer
---@return tvm.Value
function products.by_matrix(node, x, position)
  local weight = node:input(position)
  return (weight.dtype:find("float") and products.plain or products.hybrid)(node, {
    op = "dense",
    x = x,
    weight = weight,
    weights = position,
    bias = 0,
    is_asymmetric = node.attributes.asymmetric_inputs,
  })
end

return products
