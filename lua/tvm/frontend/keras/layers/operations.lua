-- The functions of keras.ops that compute, which a functional model saves as layers of their own.

local activation = require("tvm.frontend.keras.activation")
local ascii = require("tvm.runtime.ascii")
local dtypes = require("tvm.topi.dtypes")
local einsum = require("tvm.frontend.common.einsum")
local elements = require("tvm.frontend.common.tensorflow.elements")
local shapes = require("tvm.topi.shapes")
local shaping = require("tvm.frontend.common.tensorflow.shaping")

---@type table<string, tvm.KerasOperator>
local operations = {}

local function define(name, call, attributes, translate)
  operations["ops::" .. name] = { call = call, attributes = attributes, translate = translate }
  return operations["ops::" .. name]
end

local function as_float(node, x)
  return dtypes.is_float(x.dtype) and x or node:cast(x, "float32")
end

local function define_float(name, op)
  define(name, "x", nil, function(node, x) return node:call(op, { as_float(node, x) }) end)
end

for name in ([[
  Ceil Cos Cosh Erf Exp Expm1 Floor Isfinite Isinf Isnan Log Log10 Log1p Log2 Reciprocal Rsqrt Sin
  Sinh Sqrt Tan
]]):gmatch("%S+") do
  define_float(name, ascii.lower(name))
end

for name in ("cos cosh sin sinh tan tanh"):gmatch("%S+") do
  define_float("Arc" .. name, "a" .. name)
end

for name, op in pairs({ Abs = "abs", Absolute = "abs", Negative = "negative", Sign = "sign",
  Copy = "identity", StopGradient = "stop_gradient" }) do
  define(name, "x", nil, function(node, x) return node:call(op, { x }) end)
end

for name, own in pairs({ HardSigmoid = "hard_sigmoid", HardSilu = "hard_silu", Relu = "relu",
  HardTanh = "hard_tanh", LogSigmoid = "log_sigmoid", Relu6 = "relu6", Selu = "selu",
  Sigmoid = "sigmoid", Silu = "silu", Softplus = "softplus", Softsign = "softsign",
  Tanh = "tanh" }) do
  define(name, "x", nil, function(node, x)
    return activation.apply(node, as_float(node, x), own)
  end)
end

for name, row in pairs({ LeakyRelu = { "nn.leaky_relu", "negative_slope", 0.2 },
  Elu = { "nn.elu", "alpha", 1.0 }, Celu = { "nn.celu", "alpha", 1.0 } }) do
  define(name, "x", { [row[2]] = row[3] }, function(node, x)
    return node:call(row[1], { x }, { alpha = node.attributes[row[2]] })
  end)
end

define("Gelu", "x", { approximate = false }, function(node, x)
  return node:call("nn.gelu", { x },
    { approximate = node.attributes.approximate and "tanh" or nil })
end)

-- For keras.ops no axis means all of them, and for TensorFlow the last.
for name, op in pairs({ Softmax = "nn.softmax", LogSoftmax = "nn.log_softmax" }) do
  define(name, "x", { axis = "ints" }, function(node, x)
    local default = node:is_modern() and shapes.axes_from(0, #x.shape) or -1
    return node:call(op, { x }, { axis = node.attributes.axis or default })
  end)
end

define("Square", "x", nil, function(node, x) return node:call("multiply", { x, x }) end)
define("Round", "x", { decimals = { 0 } }, function(node, x)
  return dtypes.is_float(x.dtype) and node:call("nearbyint", { x }) or x
end)
define("LogicalNot", "x", nil, function(node, x)
  return node:call("logical_not", { node:cast(x, "bool") })
end)
define("Cast", "x", { dtype = "string" }, function(node, x)
  return node:cast(x, node:required("dtype"))
end)
define("Clip", "x", { x_min = "float", x_max = "float" }, function(node, x)
  return node:call("clip", { x }, { a_min = node.attributes.x_min, a_max = node.attributes.x_max })
end)

local function define_binary(name, combine)
  define(name, "x1 x2", nil, function(node, a, b)
    return combine(node, table.unpack(node:promoted({ a, b })))
  end).broadcasts = 0
end

for name, op in pairs({ Add = "add", Subtract = "subtract", Multiply = "multiply", Power = "power",
  Maximum = "maximum", Minimum = "minimum", Mod = "floor_mod", FloorDivide = "floor_divide",
  Equal = "equal", NotEqual = "not_equal", Less = "less", LessEqual = "less_equal",
  Greater = "greater", GreaterEqual = "greater_equal" }) do
  define_binary(name, function(node, a, b) return node:call(op, { a, b }) end)
end

for name, op in pairs({ LogicalAnd = "logical_and", LogicalOr = "logical_or",
  LogicalXor = "logical_xor" }) do
  define_binary(name, function(node, a, b)
    return node:call(op, { node:cast(a, "bool"), node:cast(b, "bool") })
  end)
end

for _, name in ipairs({ "Divide", "TrueDivide" }) do
  define_binary(name, function(node, a, b)
    return node:call("divide", { as_float(node, a), as_float(node, b) })
  end)
end

define_binary("Arctan2", elements.atan2)

define("Where", "condition x1 x2", nil, function(node, condition, a, b)
  return node:call("where", { node:cast(condition, "bool"), table.unpack(node:promoted({ a, b })) })
end).broadcasts = 0

define("Matmul", "x1 x2", { transpose_a = false, transpose_b = false }, function(node, a, b)
  a = node.attributes.transpose_a and shaping.swapped(node, a) or a
  b = node.attributes.transpose_b and shaping.swapped(node, b) or b
  return node:call("matmul", node:promoted({ a, b }))
end).broadcasts = 2

define("Einsum", "operands*", { subscripts = "string" }, function(node, operands)
  return einsum(node, node:promoted(operands), node:required("subscripts"))
end).is_variadic = true

local function define_reduction(name, reduce)
  define(name, "x", { axis = "ints", keepdims = false }, function(node, x)
    return reduce(node, x, { axis = node.attributes.axis, keepdims = node.attributes.keepdims })
  end)
end

local function as_number(node, x) return x.dtype == "bool" and node:cast(x, "int32") or x end
local function as_bool(node, x) return node:cast(x, "bool") end

for name, row in pairs({
  All = { "all", as_bool },
  Any = { "any", as_bool },
  Amax = { "max", as_number },
  Amin = { "min", as_number },
  Max = { "max", as_number },
  Min = { "min", as_number },
  Prod = { "prod", as_number },
  Sum = { "sum", as_number },
  Logsumexp = { "logsumexp", as_float },
  Mean = { "mean", as_float },
  Var = { "variance", as_float },
}) do
  define_reduction(name, function(node, x, attrs)
    return node:call(row[1], { row[2](node, x) }, attrs)
  end)
end

define_reduction("Std", function(node, x, attrs)
  return node:call("sqrt", { node:call("variance", { as_float(node, x) }, attrs) })
end)

for _, name in ipairs({ "Argmax", "Argmin" }) do
  define(name, "x", { axis = "int", keepdims = { false } }, function(node, x)
    local axis = node.attributes.axis
    x = axis and x or node:reshape(x, { -1 })
    return node:cast(node:call(ascii.lower(name), { x }, { axis = axis }), "int32")
  end)
end

define("Cumsum", "x", { axis = "int" }, function(node, x)
  local axis = node.attributes.axis
  return node:call("cumsum", { as_number(node, axis and x or node:reshape(x, { -1 })) },
    { axis = axis })
end)

define("Normalize", "x", { axis = "ints", order = { 2 }, epsilon = 1e-7 }, function(node, x)
  local given = node.attributes
  local least = node:is_modern() and given.epsilon ^ 2 or given.epsilon
  return node:call("nn.l2_normalize", { x }, { axis = given.axis, eps = least })
end)

return operations
