-- ONNX's elementwise operators: maths, activations, comparisons and casts.

local ascii = require("tvm.runtime.ascii")
local model_file = require("tvm.frontend.onnx.model_file")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

-- Each is our operator, and the attributes that the two have under the same names and defaults.
for name, row in pairs({
  Abs = { "abs" },
  Acos = { "acos" },
  Acosh = { "acosh" },
  Asin = { "asin" },
  Asinh = { "asinh" },
  Atan = { "atan" },
  Atanh = { "atanh" },
  BitwiseNot = { "bitwise_not" },
  Ceil = { "ceil" },
  Celu = { "nn.celu", { alpha = "float" } },
  Cos = { "cos" },
  Cosh = { "cosh" },
  Elu = { "nn.elu", { alpha = "float" } },
  Erf = { "erf" },
  Exp = { "exp" },
  Expm1 = { "expm1" },
  Floor = { "floor" },
  Gelu = { "nn.gelu", { approximate = { "none", "tanh" } } },
  HardSigmoid = { "nn.hard_sigmoid", { alpha = "float", beta = "float" } },
  HardSwish = { "nn.hard_swish" },
  IsNaN = { "isnan" },
  LeakyRelu = { "nn.leaky_relu", { alpha = "float" } },
  Log = { "log" },
  Log1p = { "log1p" },
  Mish = { "nn.mish" },
  Neg = { "negative" },
  Not = { "logical_not" },
  Reciprocal = { "reciprocal" },
  Relu = { "nn.relu" },
  Round = { "nearbyint" },
  Selu = { "nn.selu", { alpha = "float", gamma = "float" } },
  Shrink = { "nn.shrink", { bias = "float", lambd = "float" } },
  Sigmoid = { "sigmoid" },
  Sign = { "sign" },
  Sin = { "sin" },
  Sinh = { "sinh" },
  Softplus = { "nn.softplus" },
  Softsign = { "nn.softsign" },
  Sqrt = { "sqrt" },
  Swish = { "nn.swish", { alpha = "float" } },
  Tan = { "tan" },
  Tanh = { "tanh" },
  ThresholdedRelu = { "nn.thresholded_relu", { alpha = "float" } },
}) do
  operators[name] = {
    inputs = { 1, 1 },
    attributes = row[2],
    translate = function(node, x) return node:call(row[1], { x }, node.attributes) end,
  }
end

operators.Not.has_one_version = true

local function times(node, x, factor)
  return node:call("multiply", { x, relay.const(factor or 1, x.dtype) })
end

-- ONNX withdrew these four as experiments, but older files have them and ONNX Runtime runs them.
operators.Scale = {
  inputs = { 1, 1 },
  attributes = { scale = "float" },
  translate = function(node, x) return times(node, x, node.attributes.scale) end,
}

operators.Affine = {
  inputs = { 1, 1 },
  attributes = { alpha = "float", beta = "float" },
  translate = function(node, x)
    local shift = relay.const(node.attributes.beta or 0, x.dtype)
    return node:call("add", { times(node, x, node.attributes.alpha), shift })
  end,
}

for name, op in pairs({ ParametricSoftplus = "nn.softplus", ScaledTanh = "tanh" }) do
  operators[name] = {
    inputs = { 1, 1 },
    attributes = { alpha = "float", beta = "float" },
    translate = function(node, x)
      local activated = node:call(op, { times(node, x, node.attributes.beta) })
      return times(node, activated, node.attributes.alpha)
    end,
  }
end

-- Opset 6 lines `b` up with the axes of `a` from `axis` on, rather than with its last ones.
local function aligned(node, b, a, axis)
  local shape = shapes.slice(b.shape, 1)
  for _ = shapes.position(axis, #a.shape) + #shape, #a.shape do shape[#shape + 1] = 1 end
  return node:reshape(b, shape)
end

local function binary(combine)
  return {
    inputs = { 2, 2 },
    attributes = { broadcast = "int", axis = "int" },
    translate = function(node, a, b)
      local axis = node:flag("broadcast") and node.attributes.axis
      return combine(node, a, axis and aligned(node, b, a, axis) or b)
    end,
  }
end

for name, op in pairs({
  Add = "add",
  And = "logical_and",
  BitwiseAnd = "bitwise_and",
  BitwiseOr = "bitwise_or",
  BitwiseXor = "bitwise_xor",
  Div = "divide",
  Equal = "equal",
  Greater = "greater",
  GreaterOrEqual = "greater_equal",
  Less = "less",
  LessOrEqual = "less_equal",
  Mul = "multiply",
  Or = "logical_or",
  Sub = "subtract",
  Xor = "logical_xor",
}) do
  operators[name] = binary(function(node, a, b) return node:call(op, { a, b }) end)
end

operators.Pow = binary(function(node, base, exponent)
  local known = #exponent.shape == 0 and relay.known_values(exponent)
  if known and known[1] == 2 then return node:call("multiply", { base, base }) end
  local are_integers = base.dtype:find("int") and exponent.dtype:find("int")
  local common = base.dtype == exponent.dtype and base.dtype
    or are_integers and "int64" or "float64"
  local power = node:call("power", { node:cast(base, common), node:cast(exponent, common) })
  return node:cast(power, base.dtype)
end)

operators.Mod = {
  inputs = { 2, 2 },
  attributes = { fmod = "int" },
  translate = function(node, a, b)
    return node:call(node:flag("fmod") and "mod" or "floor_mod", { a, b })
  end,
}

operators.BitShift = {
  inputs = { 2, 2 },
  attributes = { direction = { "LEFT", "RIGHT" } },
  translate = function(node)
    return node:call(ascii.lower(node:required("direction")) .. "_shift", node.inputs)
  end,
}

operators.IsInf = {
  inputs = { 1, 1 },
  attributes = { detect_negative = "int", detect_positive = "int" },
  translate = function(node, x)
    local below, above = node:flag("detect_negative", true), node:flag("detect_positive", true)
    if below and above then return node:call("isinf", { x }) end
    if not (below or above) then return node:cast(node:call("zeros_like", { x }), "bool") end
    return node:call("equal", { x, relay.const(above and math.huge or -math.huge, x.dtype) })
  end,
}

operators.PRelu = {
  inputs = { 2, 2 },
  translate = function(node, x, slope)
    local per_channel = node.opset < 7 and #slope.shape == 1 and #x.shape > 1
    return node:call("nn.prelu", { x, per_channel and aligned(node, slope, x, 1) or slope })
  end,
}

local function folded(node, op)
  local total = node.inputs[1]
  for position = 2, #node.inputs do total = node:call(op, { total, node.inputs[position] }) end
  return total
end

for name, op in pairs({ Max = "maximum", Min = "minimum", Sum = "add" }) do
  operators[name] = {
    inputs = { 1, math.huge },
    translate = function(node) return folded(node, op) end,
  }
end

operators.Mean = {
  inputs = { 1, math.huge },
  translate = function(node, first)
    return node:call("divide", { folded(node, "add"), relay.const(#node.inputs, first.dtype) })
  end,
}

operators.Where = {
  inputs = { 3, 3 },
  translate = function(node) return node:call("where", node.inputs) end,
}

operators.Clip = {
  inputs = { 1, 3 },
  attributes = { min = "float", max = "float" },
  translate = function(node, x, low, high)
    if node.attributes.min or node.attributes.max then
      return node:call("clip", { x }, { a_min = node.attributes.min, a_max = node.attributes.max })
    end
    if low then x = node:call("maximum", { x, low }) end
    return high and node:call("minimum", { x, high }) or x
  end,
}

-- `saturate` and `round_mode` apply only to 8-bit floats, which are refused as such.
operators.Cast = {
  inputs = { 1, 1 },
  attributes = { to = "int", saturate = "int", round_mode = "string" },
  refuse = function(attributes)
    local dtype, supported = model_file.element_type(attributes.to or 0)
    return not supported and "attribute 'to' = " .. dtype or nil
  end,
  translate = function(node, x) return node:cast(x, node:dtype("to") --[[@as string]]) end,
}

operators.BitCast = {
  inputs = { 1, 1 },
  attributes = { to = "int" },
  refuse = operators.Cast.refuse,
  translate = function(node, x)
    return node:call("reinterpret", { x }, { dtype = node:dtype("to") })
  end,
}

operators.CastLike = {
  inputs = { 2, 2 },
  attributes = { saturate = "int", round_mode = "string" },
  translate = function(node, x, like) return node:cast(x, like.dtype) end,
}

operators.Identity =
  { inputs = { 1, 1 }, takes_containers = true, translate = function(_, x) return x end }

return operators
