-- PyTorch's elementwise maths, comparisons and logic. Operands are promoted to a common dtype.

local atan2 = require("tvm.frontend.common.tensorflow.elements").atan2
local define = require("tvm.frontend.pytorch.program.signatures").define
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local spellings = require("tvm.frontend.pytorch.spellings")

for name in ([[acos acosh asin asinh atan atanh cos cosh erf exp exp2 expm1 log log10 log1p log2
  reciprocal rsqrt sin sinh sqrt tan]]):gmatch("%S+") do
  define(name, "self", function(node, x) return node:apply(name, node:real(x)) end)
end

for name, op in pairs({ abs = "abs", neg = "negative", sign = "sign" }) do
  define(name, "self", function(node, x) return node:apply(op, x) end)
end

for name, op in pairs({ ceil = "ceil", floor = "floor", round = "nearbyint", trunc = "trunc" }) do
  define(name, "self", function(node, x)
    return dtypes.is_float(x.dtype) and node:apply(op, x) or x
  end)
end

define("round", "self, *, int decimals", function(node, x, decimals)
  local first, second = "multiply", "divide"
  if decimals < 0 then first, second = second, first end
  local power = 10 ^ math.abs(decimals)
  return node:apply(second, node:apply("nearbyint", node:apply(first, x, power)), power)
end)

define("frac", "self", function(node, x)
  return node:apply("subtract", x, node:apply("trunc", x))
end)
define("square", "self", function(node, x) return node:apply("multiply", x, x) end)
define("erfc", "self", function(node, x)
  return node:apply("subtract", 1, node:apply("erf", node:real(x)))
end)

for name, of_integers in pairs({ isnan = false, isinf = false, isfinite = true }) do
  define(name, "self", function(node, x)
    return dtypes.is_float(x.dtype) and node:apply(name, x)
      or node:full(x.shape, of_integers, "bool")
  end)
end

local FOR_BOOLEANS = {
  add = "logical_or",
  multiply = "logical_and",
  maximum = "logical_or",
  minimum = "logical_and",
  bitwise_and = "logical_and",
  bitwise_or = "logical_or",
  bitwise_xor = "logical_xor",
}

local function combine(node, op, a, b)
  local operands = node:promote({ a, b })
  if operands[1].dtype ~= "bool" then return node:call(op, operands) end
  if FOR_BOOLEANS[op] then return node:call(FOR_BOOLEANS[op], operands) end
  return node:apply(op, node:cast(operands[1], "uint8"), node:cast(operands[2], "uint8"))
end

local function scaled(node, x, factor)
  if factor == 1 then return x end
  return combine(node, "multiply", x, factor)
end

local OPERANDS = "Operand self, Operand other"

for names, op in pairs({
  ["mul multiply"] = "multiply",
  ["maximum max"] = "maximum",
  ["minimum min"] = "minimum",
  floor_divide = "floor_divide",
  remainder = "floor_mod",
  fmod = "mod",
  ["bitwise_and __and__"] = "bitwise_and",
  ["bitwise_or __or__"] = "bitwise_or",
  ["bitwise_xor __xor__"] = "bitwise_xor",
  ["bitwise_left_shift __lshift__"] = "left_shift",
  ["bitwise_right_shift __rshift__"] = "right_shift",
  eq = "equal",
  ["ne not_equal"] = "not_equal",
  ["lt less"] = "less",
  ["le less_equal"] = "less_equal",
  ["gt greater"] = "greater",
  ["ge greater_equal"] = "greater_equal",
}) do
  -- With a number, `max` and `min` reduce an axis.
  define(names, op:find("imum$") and "self, other" or OPERANDS, function(node, a, b)
    return combine(node, op, a, b)
  end)
end

local function weighted(op, is_reversed)
  return function(node, a, b, alpha)
    if is_reversed then a, b = b, a end
    if alpha ~= 1 then a, b = table.unpack(node:promote({ a, b })) end
    return combine(node, op, a, scaled(node, b, alpha))
  end
end

define("add", OPERANDS .. ", Scalar alpha=1", weighted("add"))
define("sub subtract", OPERANDS .. ", Scalar alpha=1", weighted("subtract"))
define("rsub", OPERANDS .. ", Scalar alpha=1", weighted("subtract", true))

local FIRST_VERSION_WITH_TRUE_DIVISION = 4

local function divide(node, a, b, mode)
  local is_old = (node.run.version or math.huge) < FIRST_VERSION_WITH_TRUE_DIVISION
  if mode == "floor" then return combine(node, "floor_divide", a, b) end
  if mode and mode ~= "trunc" then errors.raise("there is no rounding mode '%s'", mode) end
  local quotient = node:call("divide", node:promote({ a, b }, not (mode or is_old)))
  return mode and dtypes.is_float(quotient.dtype) and node:apply("trunc", quotient) or quotient
end

define("div divide", OPERANDS .. ", *, str rounding_mode=None", divide)
define("true_divide", OPERANDS, function(node, a, b)
  return node:call("divide", node:promote({ a, b }, true))
end)

local POWERS = { [0.5] = "sqrt", [-0.5] = "rsqrt", [-1] = "reciprocal" }

define("pow", "Operand self, Operand exponent", function(node, base, exponent)
  local operands = node:promote({ base, exponent })
  local x = operands[1]
  if exponent == 2 or exponent == 3 then
    local square = node:apply("multiply", x, x)
    return exponent == 2 and square or node:apply("multiply", square, x)
  end
  local op = dtypes.is_float(x.dtype) and POWERS[exponent]
  return op and node:apply(op, x) or node:call("power", operands)
end)

define("atan2", "self, other", function(node, y, x)
  return atan2(node, table.unpack(node:promote({ y, x }, true)))
end)

define("addcmul", "self, tensor1, tensor2, *, Scalar value=1", function(node, x, a, b, factor)
  return combine(node, "add", x, combine(node, "multiply", scaled(node, a, factor), b))
end)

define("addcdiv", "self, tensor1, tensor2, *, Scalar value=1", function(node, x, a, b, factor)
  return combine(node, "add", x, divide(node, scaled(node, a, factor), b))
end)

define("lerp", "self, end, Operand weight", function(node, first, last, weight)
  return combine(node, "add", first,
    combine(node, "multiply", combine(node, "subtract", last, first), weight))
end)

for _, name in ipairs({ "logical_and", "logical_or", "logical_xor" }) do
  define(name, "self, other", function(node, a, b)
    return node:apply(name, node:cast(a, "bool"), node:cast(b, "bool"))
  end)
end

define("logical_not", "self", function(node, x)
  return node:apply("logical_not", node:cast(x, "bool"))
end)

define("bitwise_not", "self", function(node, x)
  return node:apply(x.dtype == "bool" and "logical_not" or "bitwise_not", x)
end)

define("xlogy", OPERANDS, function(node, a, b)
  a, b = table.unpack(node:promote({ a, b }, true))
  local is_zero = node:apply("logical_and", node:apply("equal", a, 0), node:apply("equal", b, b))
  return node:apply("where", is_zero, 0, node:apply("multiply", a, node:apply("log", b)))
end)

define("logaddexp", "self, other", function(node, a, b)
  a, b = table.unpack(node:promote({ a, b }, true))
  local gap = node:apply("where", node:apply("equal", a, b), 0,
    node:apply("abs", node:apply("subtract", a, b)))
  return node:apply("add", node:apply("maximum", a, b),
    node:apply("nn.softplus", node:apply("negative", gap)))
end)

local function clamp(node, x, low, high)
  if low then x = combine(node, "maximum", x, low) end
  return high and combine(node, "minimum", x, high) or x
end

local SAME_SCALE = { quantized = "same" }

define("clamp clip", "self, Operand min=None, Operand max=None", clamp, SAME_SCALE)
define("clamp_min", "self, Operand min", clamp)
define("clamp_max", "self, Operand max", function(node, x, high)
  return clamp(node, x, nil, high)
end)

define("logit", "self, float eps=None", function(node, x, margin)
  x = clamp(node, node:real(x), margin, margin and 1 - margin)
  return node:apply("log", node:apply("divide", x, node:apply("subtract", 1, x)))
end)

define("where", "condition, " .. OPERANDS, function(node, condition, a, b)
  a, b = table.unpack(node:promote({ a, b }))
  local scores = spellings.masked_softmax(condition, a, b)
  if scores then return node:apply("nn.masked_softmax", scores) end
  return node:apply("where", node:cast(condition, "bool"), a, b)
end)

define("masked_fill", "self, mask, Operand value", function(node, x, mask, fill)
  return node:apply("where", node:cast(mask, "bool"), node:value(fill, x.dtype), x)
end)

local LARGEST = {
  float16 = 65504,
  bfloat16 = 0x1.fep127,
  float32 = 0x1.fffffep127,
  float64 = 0x1.fffffffffffffp1023,
}

define("nan_to_num", "self, float nan=None, float posinf=None, float neginf=None",
  function(node, x, nan, high, low)
    if not dtypes.is_float(x.dtype) then return x end
    local result = node:apply("where", node:apply("isnan", x), nan or 0, x)
    result =
      node:apply("where", node:apply("equal", x, math.huge), high or LARGEST[x.dtype], result)
    return node:apply("where", node:apply("equal", x, -math.huge), low or -LARGEST[x.dtype], result)
  end)
