-- The elementwise steps that quantised operators are made of. Graph passes look for these.

local combine = require("tvm.topi.broadcast").combine
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local fixed_point = require("tvm.topi.qnn.fixed_point")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")
local unary = require("tvm.topi.unary")

---Adding this to a smaller float32 rounds it, and leaves the integer in the lowest bits.
local ROUNDER = 1.5 * 2 ^ 23
---A table for int16 may hold only every 128th value, and the one past the end.
local SPARSE_ENTRIES, SPARSE_BITS = 513, 7

-- x less its zero point, as an int32 unless x is wider.
operator.define("qnn.center", {
  check = function(x, zero_point) dtypes.expect("integer", x, zero_point) end,
  compute = function(x, zero_point)
    local dtype = dtypes.bits(x.dtype) == 64 and "int64" or "int32"
    return combine("center", { x, zero_point }, function(value, zero)
      return value:astype(dtype) - zero:astype(dtype)
    end)
  end,
})

---`steps` within what a dtype holds beyond a zero point. A NaN becomes the lowest.
local function clamped(steps, zero)
  local low = tir.min_value(zero.dtype):astype(steps.dtype) - zero:astype(steps.dtype)
  local high = tir.max_value(zero.dtype):astype(steps.dtype) - zero:astype(steps.dtype)
  return tir.min(tir.if_then_else(steps:gt(low), steps, low), high)
end

local function nearest(steps, zero, rounding)
  if rounding == "away" then steps = tir.round(steps) end
  if steps.dtype == "float32" and dtypes.bits(zero.dtype) <= 16 then
    local whole = tir.reinterpret("int32", clamped(steps, zero) + ROUNDER)
    return (whole + zero:astype("int32")):astype(zero.dtype)
  end
  return (tir.nearbyint(steps):astype("float64") + zero:astype("float64")):astype(zero.dtype)
end

-- The integer nearest to a real number of steps, plus the zero point, within that one's dtype.
operator.define("qnn.round", {
  attrs = { rounding = operator.one_of("even", "away") },
  check = function(steps, zero_point)
    dtypes.expect("float", steps)
    dtypes.expect("integer", zero_point)
  end,
  compute = function(steps, zero_point, attrs)
    return combine("round", { steps, zero_point }, function(value, zero)
      return nearest(dtypes.widen(value), zero, attrs.rounding)
    end)
  end,
})

-- What `qnn.round` gives, less the zero point again, as a float.
operator.define("qnn.whole_steps", {
  check = function(steps, zero_point)
    dtypes.expect("integer", zero_point)
    if steps.dtype ~= "float32" or dtypes.bits(zero_point.dtype) > 16 then
      errors.raise("needs float32 steps, and a zero point of 8 or 16 bits")
    end
  end,
  compute = function(steps, zero_point)
    return combine("whole_steps", { steps, zero_point }, function(value, zero)
      return clamped(value, zero) + ROUNDER - ROUNDER
    end)
  end,
})

-- A whole number of steps plus the zero point, within that one's dtype.
operator.define("qnn.saturate", {
  check = function(steps, zero_point)
    if steps.dtype ~= "int32" then errors.raise("the steps must be int32, not %s", steps.dtype) end
    dtypes.expect("integer", zero_point)
  end,
  compute = function(steps, zero_point)
    local dtype = zero_point.dtype
    local working = dtypes.bits(dtype) < 32 and "int32" or "int64"
    local high = dtype == "uint64" and tir.max_value(working) or tir.max_value(dtype)
    return combine("saturate", { steps, zero_point }, function(value, zero)
      local sum = value:astype(working) + zero:astype(working)
      local raised = tir.max(sum, tir.min_value(dtype):astype(working))
      return tir.min(raised, high:astype(working)):astype(dtype)
    end)
  end,
})

-- x as a float32. A layer whose weight this is keeps x in memory, and converts it in its kernel.
operator.define("qnn.widen", {
  compute = function(x)
    return combine("widen", { x }, function(value) return value:astype("float32") end)
  end,
})

unary.define("qnn.fixed_point_multiplier", "float", function(x) return (fixed_point.factor(x)) end)
unary.define("qnn.fixed_point_shift", "float", function(x)
  return (select(2, fixed_point.factor(x)))
end)

operator.define("qnn.fixed_point_multiply", {
  attrs = { rounding = operator.one_of("twice", "once") },
  check = function(x, multiplier, shift)
    if x.dtype ~= "int32" and x.dtype ~= "int64" or multiplier.dtype ~= "int32"
      or shift.dtype ~= "int32" then
      errors.raise("needs int32 or int64 data, and an int32 multiplier and shift, not %s, %s, %s",
        x.dtype, multiplier.dtype, shift.dtype)
    end
  end,
  compute = function(x, multiplier, shift, attrs)
    return combine("fixed_point_multiply", { x, multiplier, shift }, function(value, factor, count)
      return fixed_point.multiply(value, factor, count, attrs.rounding)
    end)
  end,
})

local function interpolated(entries, place)
  local left = (place >> SPARSE_BITS):astype("int64")
  local base, offset = entries(left):astype("int32"), place & (1 << SPARSE_BITS) - 1
  local slope = (entries(left + 1):astype("int32") - base):astype("int16"):astype("int32")
  return (base + (slope * offset + (1 << SPARSE_BITS - 1) >> SPARSE_BITS)):astype(entries.dtype)
end

-- `entries` has one for each value of x's dtype, from the lowest up.
operator.define("qnn.lookup", {
  check = function(x, entries)
    dtypes.expect("integer", x)
    local bits = dtypes.bits(x.dtype)
    if bits > 16 then errors.raise("needs data of 8 or 16 bits, not %s", x.dtype) end
    local is_sparse = bits == 16 and entries.dtype == "int16"
      and shapes.is(entries.shape[1], SPARSE_ENTRIES)
    shapes.expect(entries, { is_sparse and SPARSE_ENTRIES or 1 << bits }, "the table")
  end,
  compute = function(x, entries)
    local lowest = tir.constant_value(tir.min_value(x.dtype))
    return shapes.compute("lookup", x.shape, function(index)
      local value = shapes.read(x, index)
      if shapes.is(entries.shape[1], SPARSE_ENTRIES) then
        return interpolated(entries, value:astype("int32") - lowest)
      end
      return entries(value:astype("int64") - lowest)
    end)
  end,
})
