-- PyTorch's quantised tensors and layers. Products are sums of integers; the rest is computed on
-- real numbers and rounded, which the graph passes turn into tables and integer arithmetic.

local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local packed = require("tvm.frontend.pytorch.packed")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local spatial = require("tvm.frontend.pytorch.spatial")

local RANGES = { uint8 = { 0, 255 }, int8 = { -128, 127 }, int32 = { -(1 << 31), (1 << 31) - 1 } }
local RESULT = "float scale, int zero_point"

local function like(node, x, real, scale, zero_point)
  return node:quantize(real, { scale = scale, zero_point = zero_point }, x.value.dtype)
end

local function quantize(node, x, scale, zero_point, dtype)
  return node:quantize(x, { scale = scale, zero_point = zero_point }, dtype)
end

define("quantize_per_tensor", "self, " .. RESULT .. ", dtype", quantize)
define("quantize_per_tensor", "self, scale, zero_point, dtype", quantize)
define("dequantize", "Quantized self", function(node, x) return node:dequantize(x) end)
define("int_repr", "Quantized self", function(_, x) return x.value end)
define("q_scale", "Quantized self", function(_, x) return x.quantization.scale end)
define("q_zero_point", "Quantized self", function(_, x) return x.quantization.zero_point end)

-- torch.export spells a quantised tensor out, as plain integers and their scales.
for kind, params in pairs({
  tensor = "input, Operand scale, Operand zero_point",
  channel = "input, scales, Tensor? zero_points",
}) do
  local function parameters(scale, zero_point, ...)
    local axis = kind == "channel" and ... or nil
    return { scale = scale, zero_point = zero_point or 0, axis = axis },
      select(axis and 2 or 1, ...)
  end
  params =
    params .. (kind == "channel" and ", int axis" or "") .. ", int quant_min, int quant_max, dtype"
  define("quantized_decomposed::quantize_per_" .. kind, params, function(node, x, ...)
    local quantization, low, high, dtype = parameters(...) ---@type any, any, any, any
    local steps, range =
      node:quantize(node:cast(x, "float32"), quantization, dtype).value, RANGES[dtype] or {}
    local is_whole = low == range[1] and high == range[2]
    return is_whole and steps or node:apply("clip", steps, { a_min = low, a_max = high })
  end)
  define("quantized_decomposed::dequantize_per_" .. kind, params .. ", *, dtype out_dtype=None",
    function(node, x, ...)
      local quantization, _, _, _, dtype = parameters(...)
      return node:cast(node:dequantize({ value = x, quantization = quantization }),
        dtype or "float32")
    end)
end

local function fake_quantize(node, x, scale, zero_point, low, high)
  scale, zero_point = node:value(scale, x.dtype), node:value(zero_point, x.dtype)
  local steps = node:apply("nearbyint", node:apply("multiply", x, node:apply("reciprocal", scale)))
  steps = node:apply("clip", node:apply("add", steps, zero_point), { a_min = low, a_max = high })
  return node:apply("multiply", node:apply("subtract", steps, zero_point), scale)
end

local LIMITS = ", int quant_min, int quant_max"

define("fake_quantize_per_tensor_affine", "self, Operand scale, Operand zero_point" .. LIMITS,
  fake_quantize)

define("fake_quantize_per_channel_affine", "self, scale, zero_point, int axis" .. LIMITS,
  function(node, x, scale, zero_point, axis, ...)
    local ops = node:composer()
    return fake_quantize(node, x, ops:along(scale, axis, #x.shape),
      ops:along(zero_point, axis, #x.shape), ...)
  end)

define("quantized::linear_prepack", "Quantized W, B=None", function(_, weight, bias)
  return { kind = "packed", weight = weight, bias = bias }
end)

local function pack(_, weight, bias, strides, padding, dilation, groups, extra)
  local window = {
    strides = strides,
    padding = padding,
    dilation = dilation,
    groups = groups,
    output_padding = extra,
  }
  return { kind = "packed", weight = weight, bias = bias, window = window }
end

local PACKED_WINDOW = "Quantized weight, Tensor? bias, int[] stride, int[] padding, "

define("quantized::conv1d_prepack quantized::conv2d_prepack quantized::conv3d_prepack",
  PACKED_WINDOW .. "int[] dilation, int groups", pack)

define("quantized::conv_transpose2d_prepack",
  PACKED_WINDOW .. "int[] output_padding, int[] dilation, int groups",
  function(node, weight, bias, strides, padding, extra, dilation, groups)
    return pack(node, weight, bias, strides, padding, dilation, groups, extra)
  end)

---Sums of integers as real numbers, with the layer's bias.
local function real_sums(node, sums, data_scale, layer, axis)
  local function along(vector)
    return #vector.shape == 0 and vector or node:composer():along(vector, axis, #sums.shape)
  end
  local scale = node:apply("multiply", data_scale, (node:scales(layer.weight)))
  local real = node:apply("multiply", node:cast(sums, "float32"), along(scale))
  return layer.bias and node:apply("add", real, along(layer.bias)) or real
end

local function multiply(node, data, scale, zero_point, layer)
  local rows = node:reshape(data,
    { shapes.product(shapes.slice(data.shape, 1, #data.shape - 1)), data:dim(-1) })
  local _, weight_zero = node:scales(layer.weight)
  local sums = node:apply("qnn.dense", rows, layer.weight.value, zero_point, weight_zero)
  return node:reshape(real_sums(node, sums, scale, layer, -1),
    shapes.with(data.shape, #data.shape, sums:dim(1)))
end

local function linear(node, x, object)
  local scale, zero_point = node:scales(x)
  return multiply(node, x.value, scale, zero_point, packed.layer(object))
end

---A convolution over one axis is pickled as one over two, of which the first has one place.
local function convolve(node, x, object)
  local layer = packed.layer(object)
  local data, weight = x.value, layer.weight.value
  local is_lifted = #data.shape < #weight.shape
  if not layer.window then errors.raise("it is no convolution") end
  local op, attrs = spatial.convolution(layer.window, #weight.shape - 2)
  if is_lifted then data = node:apply("expand_dims", data, { axis = 2 }) end
  local scale, zero_point = node:scales(x)
  local sums =
    node:apply("qnn." .. op, data, weight, zero_point, select(2, node:scales(layer.weight)), attrs)
  local real = real_sums(node, sums, scale, layer, 1)
  return is_lifted and node:apply("squeeze", real, { axis = 2 }) or real
end

local function on_reals(op)
  return function(node, a, b) return node:apply(op, node:dequantize(a), node:dequantize(b)) end
end

for name, row in pairs({
  linear = { "any W_prepack", linear },
  conv1d = { "any packed_weight", convolve },
  conv2d = { "any packed_weight", convolve },
  conv3d = { "any packed_weight", convolve },
  conv_transpose2d = { "any packed_weight", convolve, has_no_relu = true },
  add = { "Quantized qb", on_reals("add") },
  mul = { "Quantized qb", on_reals("multiply") },
  matmul = { "Quantized qb", on_reals("matmul"), has_no_relu = true },
}) do
  for _, suffix in ipairs(row.has_no_relu and { "" } or { "", "_relu" }) do
    define("quantized::" .. name .. suffix, ("Quantized qx, %s, %s"):format(row[1], RESULT),
      function(node, x, other, ...)
        local real = row[2](node, x, other)
        return like(node, x, suffix == "" and real or node:apply("nn.relu", real), ...)
      end)
  end
end

---The data is rounded to 8 bits by its own range, or to 7 so that x86's products cannot saturate.
local function dynamic_linear(node, x, object, is_reduced)
  local low, high =
    node:apply("minimum", node:apply("min", x), 0), node:apply("maximum", node:apply("max", x), 0)
  local scale = node:apply("divide", node:apply("subtract", high, low), is_reduced and 127 or 255)
  scale = node:apply("where", node:apply("greater", scale, 0), scale, 0.1)
  local zero_point = node:cast(node:apply("nearbyint",
    node:apply("divide", node:apply("negative", low), scale)), "uint8")
  return multiply(node, node:apply("qnn.quantize", x, scale, zero_point), scale, zero_point,
    packed.layer(object))
end

define("quantized::linear_dynamic", "X, any W_prepack, reduce_range=False", dynamic_linear)
define("quantized::linear_relu_dynamic", "X, any W_prepack, reduce_range=False", function(node, ...)
  return node:apply("nn.relu", dynamic_linear(node, ...))
end)

define("quantized::cat", "Quantized[] qx, int dim, float? scale, int? zero_point",
  function(node, parts, axis, scale, zero_point)
    if #parts == 0 then errors.raise("there are no tensors") end
    local first, reals = parts[1], {}
    for position, part in ipairs(parts) do reals[position] = node:dequantize(part) end
    return like(node, first, node:composer():join(reals, axis), scale or first.quantization.scale,
      zero_point or first.quantization.zero_point)
  end)

local function fixed_parameters(x)
  local scale, zero_point = x.quantization.scale, x.quantization.zero_point
  if type(scale) ~= "number" or not RANGES[x.value.dtype] then
    errors.raise("it needs a tensor of 8 or 32 bits, with one scale")
  end
  return scale, zero_point, table.unpack(RANGES[x.value.dtype])
end

local function relabelled(value, scale, zero_point)
  return {
    kind = "quantized",
    value = value,
    quantization = { scale = scale, zero_point = zero_point },
  }
end

-- The zero point moves. If it would leave the dtype's range, the scale grows to take it in.
define("quantized::add_scalar quantized::add", "Quantized qa, float b", function(node, x, addend)
  local scale, zero_point, low, high = fixed_parameters(x)
  local steps =
    relay.known_values(node:apply("nearbyint", node:value(addend / scale, "float64")))[1]
  local moved = zero_point - (math.tointeger(steps) or errors.raise("%s cannot be added", addend))
  if moved >= low and moved <= high then return relabelled(x.value, scale, moved) end
  local span = moved < low and high - moved or moved - low
  local real = node:apply("add", node:dequantize(x), steps * scale)
  return like(node, x, real, span / (high - low) * scale, moved < low and low or high)
end)

define("quantized::mul_scalar quantized::mul", "Quantized qa, float b", function(node, x, factor)
  local scale, zero_point, low, high = fixed_parameters(x)
  if factor > 0 then return relabelled(x.value, scale * factor, zero_point) end
  if factor == 0 then return relabelled(node:full(x.value.shape, 0, x.value.dtype), 1.0, 0) end
  return relabelled(node:apply("subtract", low + high, x.value), -scale * factor,
    low + high - zero_point)
end)

define("quantized::relu6", "Quantized qx, inplace=False", function(node, x, is_in_place)
  local result = node:quantize(node:apply("clip", node:dequantize(x), { a_min = 0, a_max = 6 }),
    x.quantization, x.value.dtype)
  return is_in_place and node:store(result) or result
end)

---A function of real numbers, whose last two arguments give the result's scale and zero point.
local function define_through_reals(name, params, apply)
  define("quantized::" .. name,
    "Quantized qx, " .. params .. "float output_scale, int output_zero_point",
    function(node, x, ...)
      return like(node, x, apply(node, node:dequantize(x), ...), select(-2, ...))
    end)
end

define_through_reals("hardswish", "", function(node, x) return node:apply("nn.hard_swish", x) end)
define_through_reals("sigmoid", "", function(node, x) return node:apply("sigmoid", x) end)

define_through_reals("softmax", "int dim, ", function(node, x, axis)
  return node:apply("nn.softmax", x, { axis = axis })
end)

define_through_reals("leaky_relu", "float negative_slope, bool inplace, ", function(node, x, slope)
  return node:apply("nn.leaky_relu", x, { alpha = slope })
end)

local AFFINE = "Tensor? weight, Tensor? bias, "

define_through_reals("layer_norm", "int[] normalized_shape, " .. AFFINE .. "float eps, ",
  function(node, x, shape, weight, bias, epsilon)
    return node:apply("nn.layer_norm", x, weight or 1, bias or 0,
      { axis = shapes.axes_from(-#shape, #x.shape), epsilon = epsilon })
  end)

define_through_reals("batch_norm2d", "weight, bias, mean, var, float eps, ",
  function(node, x, weight, bias, mean, variance, epsilon)
    return node:apply("nn.batch_norm", x, weight, bias, mean, variance, { epsilon = epsilon })
  end)
