-- Cases for TensorFlow Lite's elementwise operators, reductions and normalisations.

local define = require("spec.support.tflite.cases").define

local WIDE = { 30, 400 }
local BOOL = { dtype = "bool", shape = {} }

local function unary(size, options)
  return function(c, op) return c:op(op, { c:input(WIDE) }, c:type(size), options) end
end

local function positive(c)
  local declared = c:type()
  declared.range = c.dtype == "float32" and { 0.1, 3 } or c.dtype == "int32" and { 1, 5 }
    or { declared.zero_point + 1, ({ int8 = 127, uint8 = 255, int16 = 32767 })[c.dtype] }
  return declared
end

local function fixed(c, scale, int8_zero_point)
  local zero_points = { int8 = int8_zero_point, uint8 = int8_zero_point + 128, int16 = 0 }
  if c.dtype == "float32" then return c:type() end
  return { dtype = c.dtype, shape = {}, scale = c.dtype == "int16" and 2 ^ -15 or scale,
    zero_point = zero_points[c.dtype] }
end

define("CEIL FLOOR ROUND SIGN SQUARE COS SIN NEG", "f", unary())
define("NEG SIGN ABS", "i", unary())
define("LOGICAL_NOT", "b", unary())
define("ABS EXP", "fqw", unary(4))
define("ELU GELU", "fq", unary())
define("GELU", "u", unary())
define("GELU", "fq", unary(3, { approximate = true }), "approximated")
define("HARD_SWISH RELU_N1_TO_1 RELU_0_TO_1", "fqu", unary())
define("RELU RELU6", "fquw", unary(8))
define("LEAKY_RELU", "fquw", unary(3, { alpha = 0.2 }))
define("LOG RSQRT SQRT", "fqw", function(c, op)
  return c:op(op, { c:input(WIDE, positive(c)) }, c:type())
end)
define("FAKE_QUANT", "f", unary(3, { min = -1.1, max = 1.5, bits = 8 }))

define("LOGISTIC", "fquw", function(c, op)
  return c:op(op, { c:input(WIDE, c:type(12)) }, fixed(c, 1 / 256, -128))
end)
define("TANH", "fquw", function(c, op)
  return c:op(op, { c:input(WIDE, c:type(6)) }, fixed(c, 1 / 128, 0))
end)

for _, depth in ipairs({ 4, 100 }) do
  define("SOFTMAX", "fquw", function(c, op)
    return c:op(op, { c:input({ 30, depth }, c:type(8)) }, fixed(c, 1 / 256, -128), { beta = 0.8 })
  end, ("of %d"):format(depth))
end
define("SOFTMAX", "w", function(c, op)
  return c:op(op, { c:input({ 10000, 2 }, c:type(3)) }, fixed(c, 1 / 256, -128), { beta = 1 })
end, "through every entry of its tables")
define("SOFTMAX", "q", function(c, op)
  local result = { dtype = "int16", shape = {}, scale = 2 ^ -16, zero_point = -32768 }
  return c:op(op, { c:input({ 30, 10 }, c:type(30)) }, result, { beta = 1 })
end, "to int16")
for _, size in ipairs({ 0.5, 9, 40 }) do
  define("LOG_SOFTMAX", "fqu", function(c, op)
    return c:op(op, { c:input({ 2000, 10 }, c:type(size)) }, fixed(c, 1 / 16, 127))
  end, ("up to %g"):format(size))
end
define("L2_NORMALIZATION", "fqu", function(c, op)
  return c:op(op, { c:input({ 90, 7 }) }, fixed(c, 1 / 128, 0))
end)
define("LOCAL_RESPONSE_NORMALIZATION", "f", function(c, op)
  return c:op(op, { c:input({ 1, 2, 3, 9 }) }, c:type(),
    { radius = 2, bias = 1, alpha = 0.3, beta = 0.6 })
end)

define("DEQUANTIZE", "quw", function(c, op) return c:op(op, { c:input(WIDE) }, { shape = {} }) end)
define("DEQUANTIZE", "q", function(c, op)
  return c:op("ADD", { c:input({ 4, 3 }, {}),
    c:op(op, { c:weights({ 4, 3 }, 1) }, { shape = {} }) }, { shape = {} })
end, "by channel")
define("QUANTIZE", "quw", function(c, op) return c:op(op, { c:input(WIDE, {}) }, c:type(1.5)) end,
  "from floats")
for _, dtype in ipairs({ "int8", "uint8", "int16" }) do
  define("QUANTIZE", dtype == "int16" and "qw" or dtype == "uint8" and "qu" or "quw",
    function(c, op)
    local x = c:input(WIDE)
    c.dtype = dtype
    return c:op(op, { x }, c:type())
  end, "to " .. dtype)
end
for _, dtype in ipairs({ "float32", "int32", "int64", "bool" }) do
  define("CAST", "fib", function(c, op)
    return c:op(op, { c:input({ 40 }) }, { dtype = dtype, shape = {} })
  end,
    "to " .. dtype)
end
define("BITCAST", "f", function(c, op)
  return c:op(op, { c:input({ 9 }) }, { dtype = "int32", shape = {} })
end)

local function binary(size, options, second)
  return function(c, op)
    local a, b = c:input({ 3, 20, 160 }), c:input({ 20, 1 }, second and second(c))
    return c:op(op, { a, b }, size and c:type(size) or BOOL, options)
  end
end

define("ADD SUB MUL", "filquw", binary(5))
define("ADD SUB MUL", "fiqu", binary(5, { activation = "relu6" }), "with ReLU6")
define("DIV", "fi", binary(6, nil, positive))
-- LiteRT shifts by more than 31 bits where the dividend is a step or two from zero.
define("DIV", "quw", function(c, op)
  local dividend = positive(c)
  dividend.range[1] = dividend.range[2] // 2 + 40
  return c:op(op, { c:input(WIDE, dividend), c:input(WIDE, positive(c)) }, c:type(6))
end)
define("FLOOR_DIV FLOOR_MOD", "fi", binary(6, nil, positive))
define("POW", "fi", function(c, op)
  return c:op(op, { c:input(WIDE, positive(c)), c:input({ 400 }, positive(c)) }, c:type())
end)
define("RIGHT_SHIFT BITWISE_XOR", "i", binary(3, nil, positive))
define("SQUARED_DIFFERENCE", "fiq", binary(12))
define("LOGICAL_AND LOGICAL_OR", "b", binary())
define("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", "fiqu", binary())
define("PRELU", "fqu", function(c, op)
  return c:op(op, { c:input({ 1, 9, 9, 5 }), c:constant({ 1, 1, 5 }, c:type(1)) }, c:type())
end)
define("ATAN2 ADD_N", "f", function(c, op)
  return c:op(op, { c:input(WIDE), c:input(WIDE) }, c:type())
end)
define("MAXIMUM MINIMUM", "fiquw", function(c, op)
  local a = c:input({ 4, 9 })
  return c:op(op, { a, c:input({ 9 }, c:like(a)) }, c:like(a))
end)
for op, shape in pairs({ SELECT = { 4 }, SELECT_V2 = { 9 } }) do
  define(op, "fiq", function(c)
    local a = c:input({ 4, 9 })
    return c:op(op, { c:input(shape, BOOL), a, c:input({ 4, 9 }, c:like(a)) }, c:like(a))
  end)
end

local function reduction(axes, keep_dims, size)
  return function(c, op)
    local x = c:input({ 3, 5, 3, 40 })
    return c:op(op, { x, c:ints(axes) }, size and c:type(size) or c:like(x),
      { keep_dims = keep_dims })
  end
end

define("MEAN", "fiquw", reduction({ 1, 2 }, true, 1), "of images")
define("MEAN", "fquw", reduction({ -1, 3 }), "of one scale")
define("SUM", "fiquw", reduction({ 0, 2 }, false, 12))
define("SUM", "fq", reduction({ 2 }), "of one scale")
define("REDUCE_PROD", "fi", reduction({ 2 }))
define("REDUCE_MAX REDUCE_MIN", "fiquw", reduction({ 1 }, true))
define("REDUCE_ANY REDUCE_ALL", "b", reduction({ 0 }))
define("ARG_MAX ARG_MIN", "fiqu", function(c, op)
  return c:op(op, { c:input({ 5, 30, 2 }), c:ints(1) }, { dtype = "int32", shape = {} },
    { output_type = 2 })
end)
define("CUMSUM", "fi", function(c, op)
  return c:op(op, { c:input({ 3, 7 }), c:ints(1) }, c:type(), { exclusive = true, reverse = true })
end)
define("BUCKETIZE", "fi", function(c, op)
  return c:op(op, { c:input({ 40 }) }, { dtype = "int32", shape = {} },
    { boundaries = { -1, 0, 0.5, 3 } })
end)

for label, lengths in pairs({ ["of rows"] = { 1, 16 }, ["of planes"] = { 4, 8 } }) do
  define("RFFT2D REAL IMAG COMPLEX_ABS", "f", function(c, op)
    local complex = { dtype = "complex64", shape = {} }
    local spectrum = c:op("RFFT2D", { c:input({ 2, 3, 11 }), c:ints(lengths) }, complex)
    spectrum = c:op("RESHAPE", { spectrum, c:ints({ 2, -1 }) }, complex)
    return c:op(op == "RFFT2D" and "IMAG" or op, { spectrum }, c:type())
  end, label)
end

local function power(bits) return { dtype = "int16", shape = {}, scale = 1 / (2 ^ bits - 1) } end

for _, is_shifted in ipairs({ true, false }) do
  define("ADD SUB", "w", function(c, op)
    return c:op(op, { c:input({ 900 }, power(15)), c:input({ 900 }, power(13)) }, power(13),
      { pot_scale_int16 = is_shifted })
  end, is_shifted and "by shifts" or "not by shifts")
end
