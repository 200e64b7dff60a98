-- Quantised layers of many shapes, each with seeded data and its result from plain loops.

local arrays = require("spec.support.arrays")
local fixed = require("spec.support.fixed_point")
local graphs = require("spec.support.graphs")
local sum = require("spec.support.operators").sum
local tvm = require("tvm")

local relay = tvm.relay

local cases = {}

local function filled(shape, dtype, value)
  return arrays.generate(shape, function() return value or fixed.random(dtype) end, dtype)
end

local function constant(array) return relay.const(arrays.to_tensor(array)) end

local function convolution(case, x, weight, x_zero, zeros)
  local stride, padding, dilation = case.strides or 1, case.padding or 0, case.dilation or 1
  local outputs, members, rows, columns = table.unpack(weight.shape)
  local function count(size, taps)
    return (size + 2 * padding - (taps - 1) * dilation - 1) // stride + 1
  end
  local shape = { x.shape[1], count(x.shape[2], rows), count(x.shape[3], columns), outputs }
  return arrays.generate(shape, function(n, row, column, out)
    local first = out // (outputs // (case.groups or 1)) * members
    return sum({ members, rows, columns }, function(member, i, j)
      local value = x(n, row * stride + i * dilation - padding,
        column * stride + j * dilation - padding, first + member)
      return value and (value - x_zero) * (weight(out, member, i, j) - zeros(out)) or 0
    end)
  end, case.out_dtype or "int32")
end

local function product(case, x, weight, x_zero, zeros)
  local is_batched = #weight.shape == 3
  local shape = { x.shape[1], x.shape[2], weight.shape[#weight.shape - 1] }
  return arrays.generate(shape, function(n, row, out)
    return sum({ x.shape[3] }, function(k)
      local factor = is_batched and weight(n, out, k) or weight(out, k)
      return (x(n, row, k) - x_zero) * (factor - zeros(out))
    end)
  end, case.out_dtype or "int32")
end

-- A bias, a factor for each output that spreads the results over their dtype, and perhaps a ReLU.
local function requantized(case, value, sums)
  local outputs, largest = sums.shape[#sums.shape], 1
  for _, total in ipairs(sums.values) do largest = math.max(largest, math.abs(total)) end
  local bias = arrays.generate({ outputs }, function() return math.random(-999, 999) end, "int32")
  -- Powers of two make halves, where the roundings differ.
  local factors = arrays.generate({ outputs }, function(out)
    return out % 2 == 0 and 2 ^ math.ceil(math.log(200 / largest, 2))
      or math.random() * 500 / largest
  end, "float64")
  local dtype, zero = case.dtypes[1], 3
  value = relay.qnn.requantize(value + constant(bias), constant(factors), relay.const(0, "int32"),
    relay.const(1, "float64"), relay.const(zero, dtype), { axis = -1, rounding = case.rounding })
  if case.has_relu then value = relay.clip(value, { a_min = zero }) end
  return value, arrays.generate(sums.shape, function(...)
    local out = select(-1, ...)
    local steps = fixed[case.rounding](sums(...) + bias(out), factors(out))
    return fixed.saturate((case.has_relu and math.max(steps, 0) or steps) + zero, dtype)
  end, dtype)
end

-- The module, its inputs and the array that it should give.
function cases.make(case)
  math.randomseed(#case.name)
  local x_dtype, weight_dtype = table.unpack(case.dtypes)
  local x = filled(case.x, x_dtype, case.x_value)
  local weight = filled(case.weight, weight_dtype, case.weight_value)
  local outputs = case.weight[#case.weight == 3 and 2 or 1]
  local x_zero = filled({}, x_dtype, case.x_zero)
  local zeros = filled({ outputs }, weight_dtype, not case.is_asymmetric and 0 or nil)
  local params, inputs = {}, {}
  local function operand(array, is_input, shape)
    if not is_input then return constant(array) end
    params[#params + 1] = graphs.var(case.name .. #params, shape or array.shape, array.dtype)
    inputs[#params] = arrays.to_tensor(array)
    return params[#params]
  end
  local shape = { table.unpack(case.x) }
  for _, position in ipairs(case.open or {}) do shape[position] = tvm.te.var("n" .. position) end
  local args = { operand(x, true, shape), operand(weight, case.is_dynamic),
    operand(x_zero, case.is_dynamic or case.has_dynamic_zero), constant(zeros) }
  local op, attrs =
    #case.weight == 2 and "qnn.dense" or "qnn.batch_matmul", { out_dtype = case.out_dtype }
  if #case.weight == 4 then
    op, attrs.layout = "qnn.conv2d", "NHWC"
    for _, key in ipairs({ "strides", "padding", "dilation", "groups" }) do
      attrs[key] = case[key]
    end
  end
  local value = relay.call(op, args, attrs)
  local expected = (#case.weight == 4 and convolution or product)(case, x, weight, x_zero(), zeros)
  if case.rounding then value, expected = requantized(case, value, expected) end
  return graphs.module(params, value), inputs, expected
end

local SIGNED, MIXED, UNSIGNED = { "int8", "int8" }, { "uint8", "int8" }, { "uint8", "uint8" }
local WORDS, WIDENED, DENSE = "[( ]conv", "widened_conv", "dense"

-- `kernel` is what the optimised graph must hold.
cases.ALL = {
  { name = "multiplies 255 by 127 without saturating", dtypes = MIXED, x = { 1, 3, 3, 4 },
    weight = { 16, 4, 1, 1 }, x_value = 255, weight_value = 127, x_zero = 0, kernel = WORDS },
  { name = "multiplies 255 by -128", dtypes = MIXED, x = { 1, 4, 4, 8 }, weight = { 16, 8, 3, 3 },
    x_value = 255, weight_value = -128, x_zero = 0, kernel = WORDS },
  { name = "multiplies 200 by 200", dtypes = UNSIGNED, x = { 1, 3, 3, 4 }, weight = { 1, 4, 1, 1 },
    x_value = 200, weight_value = 200, x_zero = 0, kernel = WORDS },
  { name = "multiplies -100 by 100", dtypes = SIGNED, x = { 1, 1, 1, 4 }, weight = { 1, 4, 1, 1 },
    x_value = -100, weight_value = 100, x_zero = 0, kernel = WORDS },
  { name = "multiplies -128 by -128", dtypes = SIGNED, x = { 1, 3, 3, 4 }, weight = { 9, 4, 1, 1 },
    x_value = -128, weight_value = -128, x_zero = 0, kernel = WORDS },
  { name = "pads rows of words", dtypes = SIGNED, x = { 2, 9, 7, 12 }, weight = { 21, 12, 3, 3 },
    padding = 1, rounding = "twice", has_relu = true, kernel = "scale" },
  { name = "strides and dilates", dtypes = UNSIGNED, x = { 1, 11, 12, 8 }, weight = { 34, 8, 2, 3 },
    padding = 2, strides = 2, dilation = 2, is_asymmetric = true, rounding = "twice", kernel =
    WORDS },
  { name = "skips what one tap does not read", dtypes = MIXED, x = { 1, 9, 10, 20 },
    weight = { 70, 20, 1, 1 }, strides = 3, padding = 1, rounding = "even", kernel = WORDS },
  { name = "takes three channels", dtypes = UNSIGNED, x = { 1, 8, 39, 3 }, weight = { 8, 3, 3, 3 },
    strides = 2, padding = 1, is_asymmetric = true, rounding = "once", kernel = "scale" },
  { name = "takes one channel", dtypes = SIGNED, x = { 1, 12, 21, 1 }, weight = { 8, 1, 4, 5 },
    strides = 2, padding = 2, rounding = "twice", kernel = "right_shift.* scale" },
  { name = "takes one channel and one tap", dtypes = MIXED, x = { 1, 5, 9, 1 },
    weight = { 3, 1, 1, 1 },
    strides = 2, padding = 1, kernel = WORDS },
  { name = "takes channels that leave a word partial", dtypes = SIGNED, x = { 1, 5, 6, 7 },
    weight = { 5, 7, 3, 1 }, padding = 1, has_dynamic_zero = true, kernel = WORDS },
  { name = "takes groups", dtypes = MIXED, x = { 1, 5, 6, 12 }, weight = { 32, 6, 3, 3 },
    groups = 2,
    padding = 1, kernel = WORDS },
  { name = "takes groups of whole words", dtypes = SIGNED, x = { 1, 5, 6, 12 },
    weight = { 12, 4, 3, 3 },
    groups = 3, padding = 1, kernel = WORDS },
  { name = "takes asymmetric groups", dtypes = UNSIGNED, x = { 1, 4, 4, 6 },
    weight = { 4, 3, 2, 2 },
    groups = 2, is_asymmetric = true, kernel = WIDENED },
  { name = "convolves depthwise", dtypes = SIGNED, x = { 1, 7, 19, 24 }, weight = { 24, 1, 3, 3 },
    groups = 24, padding = 1, rounding = "twice", has_relu = true, kernel = WIDENED },
  { name = "convolves few channels depthwise", dtypes = UNSIGNED, x = { 1, 5, 18, 8 },
    weight = { 8, 1, 3, 3 }, groups = 8, padding = 1, is_asymmetric = true, rounding = "twice",
    kernel = WIDENED },
  { name = "multiplies channels depthwise", dtypes = UNSIGNED, x = { 1, 7, 9, 5 },
    weight = { 10, 1, 3, 3 },
    groups = 5, padding = 1, strides = 2, is_asymmetric = true, has_dynamic_zero = true, kernel =
      WIDENED },
  { name = "convolves int16", dtypes = { "int16", "int8" }, x = { 1, 5, 5, 6 },
    weight = { 17, 6, 3, 3 },
    padding = 1, out_dtype = "int64", kernel = WIDENED },
  { name = "convolves an open image", dtypes = SIGNED, x = { 2, 6, 7, 8 }, weight = { 16, 8, 3, 3 },
    padding = 1, strides = 2, open = { 1, 2, 3 }, is_asymmetric = true, kernel = WORDS },
  { name = "convolves by an input", dtypes = UNSIGNED, x = { 1, 6, 5, 9 }, weight = { 18, 9, 2, 2 },
    is_dynamic = true, is_asymmetric = true, kernel = WORDS },
  { name = "multiplies open rows", dtypes = MIXED, x = { 2, 13, 50 }, weight = { 75, 50 },
    open = { 2 },
    has_dynamic_zero = true, kernel = DENSE },
  { name = "gives few outputs of long rows", dtypes = SIGNED, x = { 1, 1, 1001 },
    weight = { 4, 1001 },
    rounding = "away", kernel = DENSE },
  { name = "multiplies int16 rows", dtypes = { "int16", "int8" }, x = { 1, 3, 40 },
    weight = { 20, 40 },
    x_zero = 0, out_dtype = "int64", kernel = DENSE },
  { name = "multiplies two batches of inputs", dtypes = UNSIGNED, x = { 3, 9, 30 },
    weight = { 3, 20, 30 },
    is_dynamic = true, is_asymmetric = true, kernel = DENSE },
}

return cases
