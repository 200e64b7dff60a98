-- The quantised operators of ONNX, and those that ONNX Runtime's quantiser adds.

local model_file = require("tvm.frontend.onnx.model_file")
local operator = require("tvm.topi").operator
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local windows = require("tvm.frontend.onnx.windows")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local function or_zero(zero_point, like) return zero_point or relay.const(0, like.dtype) end

local function dtype_attribute(node, name)
  return node:flag(name) and node:dtype(name) or nil
end

local function refuse_output_dtype(attributes)
  if (attributes.output_dtype or 0) == 0 then return nil end
  local dtype, supported = model_file.element_type(attributes.output_dtype)
  return not supported and "attribute 'output_dtype' = " .. dtype or nil
end

local function blocks(node)
  return { axis = node.attributes.axis, block_size = node.attributes.block_size }
end

-- `saturate` applies only to 8-bit floats, which are refused as such.
operators.QuantizeLinear = {
  inputs = { 2, 3 },
  attributes =
    { axis = "int", block_size = "int", output_dtype = "int", precision = "int", saturate = "int" },
  refuse = refuse_output_dtype,
  translate = function(node, x, scale, zero_point)
    local precision = dtype_attribute(node, "precision") or scale.dtype
    if precision == "int32" then precision = "float64" end
    zero_point = zero_point or relay.const(0, dtype_attribute(node, "output_dtype") or "uint8")
    local args = { node:cast(x, precision), node:cast(scale, precision), zero_point }
    return node:call("qnn.quantize", args, blocks(node))
  end,
}

operators.DequantizeLinear = {
  inputs = { 2, 3 },
  attributes = { axis = "int", block_size = "int", output_dtype = "int" },
  refuse = refuse_output_dtype,
  translate = function(node, x, scale, zero_point)
    local attrs = blocks(node)
    attrs.out_dtype = dtype_attribute(node, "output_dtype")
    return node:call("qnn.dequantize", { x, scale, or_zero(zero_point, x) }, attrs)
  end,
}

operators["com.microsoft::QuantizeLinear"] = operators.QuantizeLinear
operators["com.microsoft::DequantizeLinear"] = operators.DequantizeLinear

local PACKED_FORMATS = {}
for position, name in ipairs(operator.get("qnn.dequantize_gguf").attrs.format.words) do
  PACKED_FORMATS[position] = "gguf:" .. name
end

operators.DequantizePacked = {
  inputs = { 1, 1 },
  attributes = { format = PACKED_FORMATS, output_dtype = "int", shape = "ints" },
  translate = function(node)
    return node:call("qnn.dequantize_gguf", node.inputs, {
      format = node:required("format"):match(":(.*)"),
      shape = node:required("shape"),
      out_dtype = dtype_attribute(node, "output_dtype"),
    })
  end,
}

operators.DynamicQuantizeLinear = {
  inputs = { 1, 1 },
  outputs = 3,
  translate = function(node, x) return node:call("qnn.dynamic_quantize", { x }) end,
}

local function factors(a, b, a_zero, b_zero)
  return { a, b, or_zero(a_zero, a), or_zero(b_zero, b) }
end

operators.ConvInteger = {
  inputs = { 2, 4 },
  attributes = windows.attributes({ group = "int" }),
  translate = function(node, ...) return windows.convolve(node, "qnn.conv%dd", factors(...)) end,
}

operators.MatMulInteger = {
  inputs = { 2, 4 },
  translate = function(node, ...) return node:call("qnn.matmul", factors(...)) end,
}

local function product_scale(node, a, b)
  return node:call("multiply", { node:cast(a, "float32"), node:cast(b, "float32") })
end

operators.QLinearConv = {
  inputs = { 8, 9 },
  attributes = windows.attributes({ group = "int" }),
  translate = function(node, x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, bias)
    local sums = windows.convolve(node, "qnn.conv%dd", { x, w, x_zero, w_zero }, bias)
    local sum_scale = product_scale(node, x_scale, w_scale)
    return node:call("qnn.requantize", { sums, sum_scale, or_zero(nil, sums), scale, zero })
  end,
}

---A matrix product's sums times their scale, in which a vector for `a` has an entry for each row.
local function real_product(node, sums, a_scale, b_scale)
  if #a_scale.shape == 1 and #sums.shape > 1 and not shapes.is(a_scale.shape[1], 1) then
    a_scale = node:reshape(a_scale, { -1, 1 })
  end
  local scale = product_scale(node, a_scale, b_scale)
  return node:call("multiply", { node:cast(sums, "float32"), scale })
end

local function quantized(node, real, scale, zero)
  return node:call("qnn.quantize", { real, node:cast(scale, "float32"), zero })
end

operators.QLinearMatMul = {
  inputs = { 8, 8 },
  translate = function(node, a, a_scale, a_zero, b, b_scale, b_zero, scale, zero)
    local sums = node:call("qnn.matmul", { a, b, a_zero, b_zero })
    return quantized(node, real_product(node, sums, a_scale, b_scale), scale, zero)
  end,
}

local function matmul_to_float(node, a, b, a_scale, b_scale, a_zero, b_zero, bias)
  local sums = node:call("qnn.matmul", factors(a, b, a_zero, b_zero))
  local real = node:cast(real_product(node, sums, a_scale, b_scale), b_scale.dtype)
  return bias and node:call("add", { real, bias }) or real
end

operators["com.microsoft::MatMulIntegerToFloat"] =
  { inputs = { 4, 7 }, translate = matmul_to_float }

operators["com.microsoft::DynamicQuantizeMatMul"] = {
  inputs = { 3, 5 },
  translate = function(node, real, b, b_scale, b_zero, bias)
    local a, a_scale, a_zero = node:call("qnn.dynamic_quantize", { real })
    return matmul_to_float(node, a, b, a_scale, b_scale, a_zero, b_zero, bias)
  end,
}

-- Without a scale for it, the result is float32.
operators["com.microsoft::QGemm"] = {
  inputs = { 6, 9 },
  attributes = { alpha = "float", transA = "int", transB = "int" },
  translate = function(node, a, a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero)
    if node:flag("transA") then a = node:call("transpose", { a }) end
    local op = node:flag("transB") and "qnn.dense" or "qnn.matmul"
    local sums = node:call(op, { a, b, a_zero, b_zero })
    if bias then sums = node:call("add", { sums, bias }) end
    a_scale = node:composer():multiply(a_scale, node.attributes.alpha or 1)
    local real = real_product(node, sums, a_scale, b_scale)
    return scale and quantized(node, real, scale, or_zero(zero, a)) or real
  end,
}

for name, op in pairs({ QLinearAdd = "qnn.add", QLinearMul = "qnn.mul" }) do
  operators["com.microsoft::" .. name] = {
    inputs = { 2, 8 },
    translate = function(node, a, a_scale, a_zero)
      local b, b_zero = node:input(4), node.inputs[6]
      return node:call(op, {
        a, b, a_scale, or_zero(a_zero, a), node:input(5), or_zero(b_zero, b),
        node:input(7), or_zero(node.inputs[8], a),
      })
    end,
  }
end

operators["com.microsoft::QLinearConcat"] = {
  inputs = { 5, math.huge },
  attributes = { axis = "int" },
  translate = function(node)
    return node:call("qnn.concatenate", node.inputs, { axis = node:required("axis") })
  end,
}

operators["com.microsoft::QLinearWhere"] = {
  inputs = { 9, 9 },
  translate = function(node, condition)
    local function real(first)
      return (node:call("qnn.dequantize", shapes.slice(node.inputs, first, first + 2)))
    end
    local chosen = node:call("where", { condition, real(2), real(5) })
    return quantized(node, chosen, node:input(8), node:input(9))
  end,
}

---An operator that applies a function of real numbers to one quantised tensor.
local function define_through_floats(name, attributes, apply)
  operators["com.microsoft::QLinear" .. name] = {
    inputs = { 2, 5 },
    attributes = attributes,
    translate = function(node, x, x_scale, x_zero)
      local real = node:call("qnn.dequantize", { x, x_scale, or_zero(x_zero, x) })
      return quantized(node, apply(node, real), node:input(4), or_zero(node.inputs[5], x))
    end,
  }
end

local function layout_of(node) return node:flag("channels_last") and "channels_last" or nil end

define_through_floats("Sigmoid", {}, function(node, x) return node:call("sigmoid", { x }) end)

define_through_floats("LeakyRelu", { alpha = "float" }, function(node, x)
  return node:call("nn.leaky_relu", { x }, node.attributes)
end)

define_through_floats("Softmax", { axis = "int", opset = "int" }, function(node, x)
  local axis = node.attributes.axis or -1
  return node:call("nn.softmax", { x },
    { axis = node:required("opset") < 13 and shapes.axes_from(axis, #x.shape) or axis })
end)

define_through_floats("GlobalAveragePool", { channels_last = "int" }, function(node, x)
  return node:call(windows.op("nn.global_avg_pool%dd", x), { x }, { layout = layout_of(node) })
end)

define_through_floats("AveragePool",
  windows.attributes({ ceil_mode = "int", count_include_pad = "int", channels_last = "int" }),
  function(node, x)
    return windows.pool(node, "nn.avg_pool%dd", x,
      { count_include_pad = node:flag("count_include_pad"), layout = layout_of(node) })
  end)

return operators
