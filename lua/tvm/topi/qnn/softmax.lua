-- Softmax over the last axis, in TFLite's integer arithmetic. Its results span their dtype for 8
-- bits of data, and the positive half of it for 16.

local combine = require("tvm.topi.broadcast").combine
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local fixed_maths = require("tvm.topi.qnn.fixed_maths")
local fixed_point = require("tvm.topi.qnn.fixed_point")
local operator = require("tvm.topi.operator")
local parts = require("tvm.topi.qnn.parts")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")
local unary = require("tvm.topi.unary")

local LAST_AXIS = { axis = -1, keepdims = true }
-- The whole bits of an exponent, and of a sum of exponentials.
local EXPONENT_BITS, SUM_BITS = 5, 12
local EXPONENT_FRACTION = 31 - EXPONENT_BITS

---@param gap tvm.Expr
---@param scale number
---@return tvm.Expr exponent -scale * gap
---@return tvm.Expr counts Whether its exponential does.
local function exponent_of(gap, scale)
  local real = math.min(scale * 2 ^ EXPONENT_FRACTION, 0x7FFFFFFF)
  local multiplier, shift = fixed_point.factor(tir.const(real, "float64"))
  local farthest =
    tir.const((1 << EXPONENT_BITS) - 1 << EXPONENT_FRACTION, "int32") >> tir.max(shift, 0)
  return fixed_point.multiply(-gap, multiplier, shift, "twice"), gap:le(farthest)
end

-- exp(-scale * n) for n up to 255, with 31 bits of fraction.
operator.define("qnn.exponentials", {
  attrs = { scale = 1.0 },
  compute = function(attrs)
    return te.compute({ 256 }, function(n)
      local exponent, counts = exponent_of(n:astype("int32"), attrs.scale)
      return tir.if_then_else(counts, fixed_maths.LONG:exp(exponent, EXPONENT_BITS), 0)
    end, { name = "exponentials" })
  end,
})

unary.define("qnn.bit_length", "integer", function(x)
  return fixed_maths.length(x:astype("int32"))
end)

local function check_table(x, exponentials)
  if x.dtype ~= "int8" and x.dtype ~= "uint8" then errors.raise("needs 8 bits, not %s", x.dtype) end
  shapes.expect(exponentials, { 256 }, "the table")
end

---@return tvm.TeTensor gaps From each code up to the largest of its row.
---@return tvm.TeTensor terms Their exponentials.
---@return tvm.TeTensor total For each row.
local function sum_exponentials(x, exponentials)
  local ops = composite.tensors
  local gaps = combine("gaps", { x, ops:call("max", { x }, LAST_AXIS) }, function(code, peak)
    return peak:astype("int32") - code:astype("int32")
  end)
  local terms = combine("terms", { gaps }, function(gap)
    return exponentials((gap & 255):astype("int64"))
  end)
  local short = combine("short", { terms }, function(term)
    return (term >> SUM_BITS - 1) + 1 >> 1
  end)
  return gaps, terms, (ops:call("sum", { short }, LAST_AXIS))
end

-- The last stages are one operator, so that a row's reciprocal is computed once.
operator.define("qnn.table_softmax", {
  attrs = { out_dtype = operator.required },
  check = function(x, exponentials, attrs)
    check_table(x, exponentials)
    if dtypes.bits(attrs.out_dtype) > 16 then errors.raise("cannot give %s", attrs.out_dtype) end
  end,
  compute = function(x, exponentials, attrs)
    local dtype, _, terms, total = attrs.out_dtype, sum_exponentials(x, exponentials)
    local reciprocal = combine("reciprocal", { total }, fixed_maths.leading_reciprocal)
    return combine("softmax", { terms, reciprocal, total }, function(term, factor, sum)
      local count = fixed_maths.length(sum) + SUM_BITS - 1 - dtypes.bits(dtype)
      local share = (fixed_point.high_product(term, factor) >> tir.min(count - 1, 31)) + 1 >> 1
      local code = share + tir.min_value(dtype):astype("int32")
      return tir.min(code, tir.max_value(dtype):astype("int32")):astype(dtype)
    end)
  end,
})

composite.define("qnn.softmax", {
  attrs = { scale = 1.0, out_dtype = operator.optional },
  expand = function(ops, x, attrs)
    local exponentials = ops:call("qnn.exponentials", {}, { scale = attrs.scale })
    return ops:call("qnn.table_softmax", { x, exponentials },
      { out_dtype = attrs.out_dtype or x.dtype })
  end,
})

local LOG_FRACTION, LEAST_EXPONENT = 4, -16

-- Its steps are sixteenths, and the highest code stands for 0.
operator.define("qnn.table_log_softmax", {
  attrs = { scale = 1.0 },
  check = check_table,
  compute = function(x, exponentials, attrs)
    local gaps, _, total = sum_exponentials(x, exponentials)
    local logs = combine("log", { total }, function(sum)
      return fixed_maths.log(sum, SUM_BITS, EXPONENT_BITS)
    end)
    return combine("log_softmax", { gaps, logs }, function(gap, log)
      local exponent, counts = exponent_of(gap, attrs.scale)
      local real = tir.max(exponent, LEAST_EXPONENT << EXPONENT_FRACTION) - log
      local steps = fixed_point.shift_rounding(real, EXPONENT_FRACTION - LOG_FRACTION)
      local bounded = tir.if_then_else(counts, tir.min(tir.max(steps, -255), 0), -255)
      return (bounded + tir.max_value(x.dtype):astype("int32")):astype(x.dtype)
    end)
  end,
})

composite.define("qnn.log_softmax", {
  attrs = { scale = 1.0 },
  expand = function(ops, x, attrs)
    local exponentials = ops:call("qnn.exponentials", {}, attrs)
    return ops:call("qnn.table_log_softmax", { x, exponentials }, attrs)
  end,
})

-- The tables are those of `qnn.lookup`, for exp on [-10, 0] and 1 / (1 + x) on [0, 1]. `factor`
-- takes a step of the data to one of the first table.
composite.define("qnn.interpolated_softmax", {
  attrs = { factor = 1.0 },
  expand = function(ops, x, exponentials, reciprocals, attrs)
    local function look_up(steps, origin, entries)
      local code = ops:call("qnn.saturate", { ops:add(steps, origin), ops:full({}, 0, "int16") })
      return ops:cast(ops:call("qnn.lookup", { code, entries }), "int64")
    end
    local function shift_rounding(value, count)
      local halves = ops:call("right_shift", { value, ops:subtract(count, 1) })
      return ops:cast(ops:call("right_shift", { ops:add(halves, 1), 1 }), "int32")
    end
    local gaps = ops:call("qnn.center", { x, ops:call("max", { x }, LAST_AXIS) })
    local factor = ops:full({}, attrs.factor, "float64")
    local terms = look_up(parts.fixed_product(ops, gaps, factor, "twice"), 32767, exponentials)
    local total = ops:call("sum", { terms }, LAST_AXIS)
    local length = ops:cast(ops:call("qnn.bit_length", { total }), "int64")
    local leading = shift_rounding(ops:call("left_shift", { total, 17 }), length)
    local shares = ops:multiply(terms, look_up(leading, -3 << 15, reciprocals))
    local codes = shift_rounding(shares, ops:subtract(length, 1))
    return ops:cast(ops:call("clip", { codes }, { a_min = 0, a_max = 32767 }), "int16")
  end,
})
