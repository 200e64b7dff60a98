-- TensorFlow Lite's functions of one element.

local ascii = require("tvm.runtime.ascii")
local dtypes = require("tvm.topi.dtypes")
local relay = require("tvm.relay")
local tables = require("tvm.frontend.tflite.tables")

local single = tables.single

---@type table<string, tvm.TfliteOperator>
local operators = {}

local function define(name, op, quantized)
  local function translate(node, x) return node:call(op, { x }) end
  operators[name] = { inputs = { 1, 1 }, translate = translate, quantized = quantized }
end

local function by_table(func)
  return function(node, x)
    return node:call("qnn.lookup", { x, tables.of(func, node:operand(1), node:result()) })
  end
end

---A function of the steps, which for 8 bits is computed once for each code.
local function by_steps(func)
  return function(node, x)
    if x.dtype == "int16" then return func(node, node:steps(1)) end
    local low, high = tables.limits(x.dtype)
    local codes = node:call("arange", {}, { start = low, stop = high + 1, dtype = "int32" })
    return node:call("qnn.lookup", { x, func(node, node:steps(1, node:cast(codes, x.dtype))) })
  end
end

for name, op in pairs({ CEIL = "ceil", FLOOR = "floor", LOGICAL_NOT = "logical_not",
  ROUND = "nearbyint", SIGN = "sign" }) do
  define(name, op)
end

for name, op in pairs({ COS = "cos", NEG = "negative", SIN = "sin" }) do
  define(name, op, function(node) return node:through_floats(op) end)
end

-- This one truncates.
define("SQRT", "sqrt", function(node)
  local steps = node:composer():divide(node:call("sqrt", { node:real(1) }), node:result().scale)
  return node:saturate(node:cast(steps, "int32"))
end)

define("EXP", "exp", by_table(math.exp))
define("ELU", "nn.elu", by_table(function(x) return x < 0 and math.exp(x) - 1 or x end))

define("LOG", "log", function(node, x)
  local result = node:result()
  local least = (tables.limits(result.dtype) - result.zero_point) * result.scale
  return by_table(function(value) return value > 0 and math.log(value) or least end)(node, x)
end)

define("ABS", "abs", function(node)
  return node:saturate(node:scale_steps(node:call("abs", { node:steps(1) }), node:ratio()))
end)

local function sigmoid(x) return 1 / single(1 + single(math.exp(-x))) end
local function tanh(x) return 1 - 2 / (math.exp(2 * x) + 1) end

for name, row in pairs({ LOGISTIC = { "sigmoid", sigmoid }, TANH = { "tanh", tanh } }) do
  define(name, row[1], function(node, x)
    if x.dtype ~= "int16" then return by_table(row[2])(node, x) end
    return node:call("qnn.interpolated_" .. row[1], { x }, { scale = node:operand(1).scale })
  end)
end

local ROOT_BITS = 20

local inverse_root = by_steps(function(node, steps)
  local ops, from, to = node:composer(), node:operand(1), node:result()
  local root = ops:call("qnn.divide_by_root", { 1 << ROOT_BITS, steps })
  local factor = single(1 / single(single(math.sqrt(from.scale)) * to.scale))
  local scaled = node:saturate(node:scale_steps(root, factor / (1 << ROOT_BITS)))
  return ops:call("where", { ops:call("greater", { steps, 0 }), scaled,
    relay.const(select(2, tables.limits(to.dtype)), to.dtype) })
end)

define("RSQRT", "rsqrt", function(node, x)
  if x.dtype ~= "int16" then return inverse_root(node, x) end
  local most = (32767 - node:result().zero_point) * node:result().scale
  return by_table(function(value)
    return value > 0 and 1 / single(math.sqrt(value)) or most
  end)(node, x)
end)

define("HARD_SWISH", "nn.hard_swish", by_steps(function(node, steps)
  local scales = { scale = node:operand(1).scale, out_scale = node:result().scale }
  return node:saturate(node:call("qnn.hard_swish_steps", { steps }, scales))
end))

local function requantize(node)
  return node:saturate(node:scale_steps(node:steps(1), node:ratio()))
end

for _, name in ipairs({ "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1" }) do
  operators[name] = {
    inputs = { 1, 1 },
    translate = function(node, x) return node:activate(x, ascii.lower(name)) end,
    quantized = function(node) return node:activate(requantize(node), ascii.lower(name)) end,
  }
end

---@param slope number The real value of one step of `sloped`, for each step of the input.
local function leak(node, steps, sloped, slope)
  local factor = node:ratio() * slope
  return node:saturate(node:call("where", { node:composer():call("less", { steps, 0 }),
    node:scale_steps(sloped, factor), node:scale_steps(steps, node:ratio()) }))
end

operators.LEAKY_RELU = {
  inputs = { 1, 1 },
  translate = function(node, x) return node:call("nn.leaky_relu", { x }, node.attributes) end,
  quantized = function(node)
    local steps = node:steps(1)
    return leak(node, steps, steps, node.attributes.alpha)
  end,
}

operators.PRELU = {
  inputs = { 2, 2 },
  broadcasts = 0,
  translate = function(node) return node:call("nn.prelu", node.inputs) end,
  quantized = function(node)
    local steps = node:steps(1)
    return leak(node, steps, node:call("multiply", { steps, node:steps(2) }), node:operand(2).scale)
  end,
}

---By its series up to 3, and then by the continued fraction of its complement.
local function normal_share(x)
  local z, total = math.abs(x) / math.sqrt(2), 0
  local weight = math.exp(-z * z) / math.sqrt(math.pi)
  for n = 60, 1, -1 do
    total = z < 3 and (1 + total) * 2 * z * z / (2 * n + 1) or n / 2 / (z + total)
  end
  local tail = z < 3 and 0.5 - weight * z * (1 + total) or weight / (z + total) / 2
  return x < 0 and tail or 1 - tail
end

local function approximate_share(x)
  return (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x ^ 3))) / 2
end

operators.GELU = {
  inputs = { 1, 1 },
  translate = function(node, x)
    return node:call("nn.gelu", { x },
      { approximate = node.attributes.approximate and "tanh" or "none" })
  end,
  quantized = function(node, x)
    local share = node.attributes.approximate and approximate_share or normal_share
    return by_table(function(value) return value * single(share(value)) end)(node, x)
  end,
}

operators.SQUARE = {
  inputs = { 1, 1 },
  translate = function(node, x) return node:call("multiply", { x, x }) end,
}

operators.CAST = {
  inputs = { 1, 1 },
  quantized = true,
  translate = function(node, x) return node:cast(x, node:result_dtype()) end,
}

operators.BITCAST = {
  inputs = { 1, 1 },
  quantized = true,
  translate = function(node, x)
    return node:call("reinterpret", { x }, { dtype = node:result_dtype() })
  end,
}

operators.DEQUANTIZE = {
  inputs = { 1, 1 },
  quantized = true,
  translate = function(node) return node:real(1) end,
}

operators.QUANTIZE = {
  inputs = { 1, 1 },
  quantized = requantize,
  translate = function(node, x)
    if not dtypes.is_float(x.dtype) then return requantize(node) end
    local result = node.source.results[1]
    local scale, zero_point = node.parameters(result)
    return node:call("qnn.quantize", { node:real(1), scale, zero_point },
      { axis = result.axis, rounding = "away" })
  end,
}

-- The range is moved so that zero is one of its steps.
operators.FAKE_QUANT = {
  inputs = { 1, 1 },
  translate = function(node, x)
    local given, ops = node.attributes, node:composer()
    local low, high = given.narrow_range and 1 or 0, (1 << given.bits) - 1
    local scale = single(single(given.max - given.min) / (high - low))
    local zero = math.max(low, math.min((single(low - single(given.min / scale)) + 0.5) // 1, high))
    local least, most = single((low - zero) * scale), single((high - zero) * scale)
    local raised = ops:subtract(ops:call("clip", { x }, { a_min = least, a_max = most }), least)
    local steps = ops:call("round", { ops:multiply(raised, 1 / scale) })
    return ops:add(ops:multiply(steps, scale), least)
  end,
}

return operators
