-- TensorFlow Lite's reductions and normalisations.

local elements = require("tvm.frontend.common.tensorflow.elements")
local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local tables = require("tvm.frontend.tflite.tables")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local function define(name, op, quantized)
  local function translate(node, x)
    return node:call(op, { x }, (elements.reduction_of(node, x)))
  end
  operators[name] = { inputs = { 2, 2 }, translate = translate, quantized = quantized }
end

define("REDUCE_ALL", "all")
define("REDUCE_ANY", "any")
define("REDUCE_PROD", "prod")
define("REDUCE_MAX", "max", true)
define("REDUCE_MIN", "min", true)

define("SUM", "sum", function(node, x)
  local total = node:call("sum", { node:steps(1) }, (elements.reduction_of(node, x)))
  return node:saturate(node:scale_steps(total, node:ratio()))
end)

define("MEAN", "mean", function(node, x)
  local attrs, count = elements.reduction_of(node, x)
  local total = node:call("sum", { node:steps(1) }, attrs)
  local args = { total, relay.dims({ count }, {}), relay.const(node:ratio(), "float64") }
  return node:saturate(node:call("qnn.average_steps", args))
end)

operators.CUMSUM = {
  inputs = { 2, 2 },
  translate = function(node, x) return elements.cumulative(node, x, "cumsum") end,
}

local EXP_SPAN = 10

---Of a function on `span` reals, one of whose ends is 0, with results between -1 and 1.
local function softmax_table(func, span, zero_point)
  return tables.of(func, { scale = span / 65535, zero_point = zero_point, dtype = "int16" },
    { scale = 2 / 65535, zero_point = 0, dtype = "int16" }, true)
end

operators.SOFTMAX = {
  inputs = { 1, 1 },
  translate = function(node, x)
    local beta = node.attributes.beta
    return node:call("nn.softmax", { beta == 1 and x or node:composer():multiply(x, beta) })
  end,
  quantized = function(node, x)
    local scale = node:operand(1).scale * node.attributes.beta
    if scale <= 0 or scale ~= scale then errors.raise("beta must be above zero") end
    if x.dtype ~= "int16" then
      return node:call("qnn.softmax", { x }, { scale = scale, out_dtype = node:result_dtype() })
    end
    local exponentials = softmax_table(math.exp, EXP_SPAN, 32767)
    local reciprocals = softmax_table(function(value) return 1 / (1 + value) end, 1, -32768)
    return node:call("qnn.interpolated_softmax", { x, exponentials, reciprocals },
      { factor = tables.single(scale) / (EXP_SPAN / 65535) })
  end,
}

operators.LOG_SOFTMAX = {
  inputs = { 1, 1 },
  translate = function(node, x) return node:call("nn.log_softmax", { x }) end,
  quantized = function(node, x)
    local result, highest = node:result(), select(2, tables.limits(x.dtype))
    if x.dtype == "int16" or result.scale ~= 1 / 16 or result.zero_point ~= highest then
      return node:through_floats("nn.log_softmax")
    end
    return node:call("qnn.log_softmax", { x }, { scale = node:operand(1).scale })
  end,
}

operators.L2_NORMALIZATION = {
  inputs = { 1, 1 },
  translate = function(node, x) return node:call("nn.l2_normalize", { x }, { axis = -1 }) end,
  quantized = function(node)
    local ops, steps = node:composer(), node:steps(1)
    local total = ops:call("sum", { ops:multiply(steps, steps) }, { axis = -1, keepdims = true })
    local is_signed = node:result_dtype() == "int8"
    return node:saturate(ops:call("qnn.divide_by_root",
      { is_signed and steps or ops:multiply(steps, 128), total }, { shift = is_signed and 7 or 0 }))
  end,
}

operators.LOCAL_RESPONSE_NORMALIZATION = {
  inputs = { 1, 1 },
  translate = function(node, x) return elements.lrn(node, x, node.attributes.radius) end,
}

return operators
