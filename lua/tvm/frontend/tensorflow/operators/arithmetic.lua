-- TensorFlow's operators that work element by element, and its reductions.

local ascii = require("tvm.runtime.ascii")
local dtypes = require("tvm.topi.dtypes")
local elements = require("tvm.frontend.common.tensorflow.elements")
local family = require("tvm.frontend.tensorflow.family")

local operators, define = family()

local function define_plain(name, inputs, op)
  return define(name, inputs, function(node) return node:call(op, node.inputs) end)
end

for name in ([[
  Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor IsFinite IsInf IsNan Log
  Log1p Reciprocal Rsqrt Sigmoid Sign Sin Sinh Sqrt Tan Tanh
]]):gmatch("%S+") do
  define_plain(name, 1, ascii.lower(name))
end

for name, op in pairs({ Elu = "nn.elu", Inv = "reciprocal", Invert = "bitwise_not",
  LogSoftmax = "nn.log_softmax", LogicalNot = "logical_not", Neg = "negative", Relu = "nn.relu",
  Rint = "nearbyint", Selu = "nn.selu", Softmax = "nn.softmax", Softplus = "nn.softplus",
  Softsign = "nn.softsign", StopGradient = "stop_gradient" }) do
  define_plain(name, 1, op)
end

for name, op in pairs({ Add = "add", AddV2 = "add", BitwiseAnd = "bitwise_and",
  BitwiseOr = "bitwise_or", BitwiseXor = "bitwise_xor", Div = "divide", Equal = "equal",
  FloorDiv = "floor_divide", FloorMod = "floor_mod", Greater = "greater",
  GreaterEqual = "greater_equal", Less = "less", LessEqual = "less_equal",
  LogicalAnd = "logical_and", LogicalOr = "logical_or", Maximum = "maximum", Minimum = "minimum",
  Mod = "mod", Mul = "multiply", NotEqual = "not_equal", Pow = "power", RealDiv = "divide",
  Sub = "subtract", TruncateMod = "mod" }) do
  define_plain(name, 2, op).broadcasts = 0
end

-- Without the error, shapes that do not broadcast would give one boolean. Here they still fail.
operators.Equal.attributes = { incompatible_shape_error = true }
operators.NotEqual.attributes = operators.Equal.attributes

-- TensorFlow clamps the count to the width.
for name, op in pairs({ LeftShift = "left_shift", RightShift = "right_shift" }) do
  define(name, 2, function(node, x, count)
    local clamped = node:call("clip", { count }, { a_min = 0, a_max = dtypes.bits(x.dtype) - 1 })
    return node:call(op, { x, clamped })
  end).broadcasts = 0
end

local function square(node, x) return node:call("multiply", { x, x }) end

define("Square", 1, square)
define("Round", 1, function(node, x)
  return dtypes.is_float(x.dtype) and node:call("nearbyint", { x }) or x
end)
define("Erfc", 1, function(node, x) return node:composer():subtract(1, node:call("erf", { x })) end)
define("Relu6", 1, function(node, x) return node:call("clip", { x }, { a_min = 0, a_max = 6 }) end)
define("LeakyRelu", 1, function(node, x)
  return node:call("nn.leaky_relu", { x }, { alpha = node.attributes.alpha })
end, { alpha = 0.2 })
define("Cast", 1, function(node, x) return node:cast(x, node:required("DstT")) end,
  { DstT = "type", Truncate = { false } })

define("SquaredDifference", 2, function(node)
  return square(node, node:call("subtract", node.inputs))
end).broadcasts = 0
define("DivNoNan", 2, function(node, a, b)
  local ops = node:composer()
  return ops:call("where", { ops:call("equal", { b, 0 }), 0, ops:divide(a, b) })
end).broadcasts = 0
define("Atan2", 2, elements.atan2).broadcasts = 0
define_plain("AddN", { 1, math.huge }, "elemwise_sum")
define_plain("SelectV2", 3, "where").broadcasts = 0
define("Select", 3, elements.select)
define("ClipByValue", 3, function(node, x, low, high)
  return node:call("maximum", { node:call("minimum", { x, high }), low })
end)

local function reduce(node, op, x) return node:call(op, { x }, (elements.reduction_of(node, x))) end

for name in ("All Any Max Min Prod Sum"):gmatch("%S+") do
  define(name, 2, function(node, x) return reduce(node, ascii.lower(name), x) end,
    { keep_dims = false })
end

define("Mean", 2, function(node, x)
  if dtypes.is_float(x.dtype) then return reduce(node, "mean", x) end
  local ops, attrs, count = node:composer(), elements.reduction_of(node, x)
  return ops:divide(ops:call("sum", { x }, attrs), ops:full({}, count, x.dtype))
end, { keep_dims = false })

define("EuclideanNorm", 2, function(node, x)
  return node:call("sqrt", { reduce(node, "sum", square(node, x)) })
end, { keep_dims = false })

for _, name in ipairs({ "ArgMax", "ArgMin" }) do
  define(name, 2, function(node, x)
    return node:cast(elements.place_of_extreme(node, x, ascii.lower(name)),
      node.attributes.output_type)
  end, { output_type = { "int64", "int32", "int16", "uint16" } })
end

for _, name in ipairs({ "Cumsum", "Cumprod" }) do
  define(name, 2, function(node, x) return elements.cumulative(node, x, ascii.lower(name)) end,
    { exclusive = false, reverse = false })
end

return operators
