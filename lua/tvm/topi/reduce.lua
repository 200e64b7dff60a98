-- Reductions over chosen axes: all of them when `axis` is absent, none when it is empty.

local Reduction = require("tvm.topi.reduction")
local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function define(name, kind, compute)
  operator.define(name, {
    attrs = { axis = operator.optional, keepdims = false },
    check = function(x) dtypes.expect(kind, x) end,
    compute = function(x, attrs)
      return compute(x, Reduction.new(x.shape, attrs.axis, attrs.keepdims))
    end,
  })
end

-- Booleans are ordered as the bytes that hold them.
local function working_element(x)
  local dtype = x.dtype == "bool" and "uint8" or dtypes.working(x.dtype)
  return function(index) return shapes.read(x, index):astype(dtype) end
end

for name, row in pairs({
  all = { "bool", te.min },
  any = { "bool", te.max },
  max = { "any", te.max },
  min = { "any", te.min },
  prod = { "numeric", te.prod },
  sum = { "numeric", te.sum },
}) do
  define(name, row[1], function(x, reduction)
    return reduction:compute(name, row[2], working_element(x), function(total)
      return total:astype(x.dtype)
    end)
  end)
end

-- Integers are added in 64 bits: their mean fits their dtype, but their sum need not.
define("mean", "numeric", function(x, reduction)
  local dtype = dtypes.is_float(x.dtype) and dtypes.working(x.dtype) or x.dtype:gsub("%d+", "64")
  local function element(index) return shapes.read(x, index):astype(dtype) end
  return reduction:compute("mean", te.sum, element, function(total)
    return dtypes.average(total, reduction.count):astype(x.dtype)
  end)
end)

-- The variance divides by the number of elements.
local function mean_variance(x, reduction)
  local element = working_element(x)
  local function average(total) return dtypes.average(total, reduction.count) end
  local mean = reduction:compute("mean", te.sum, element, average)
  local variance = reduction:compute("variance", te.sum, function(index)
    local deviation = element(index) - reduction:read(mean, index)
    return deviation * deviation
  end, function(total) return average(total):astype(x.dtype) end)
  if mean.dtype == x.dtype then return mean, variance end
  return operator.apply("cast", { mean }, { dtype = x.dtype }), variance
end

define("mean_variance", "float", mean_variance)
define("variance", "float", function(x, reduction)
  return select(2, mean_variance(x, reduction))
end)

define("logsumexp", "float", function(x, reduction)
  local element = working_element(x)
  -- The shift is kept finite, so that infinities do not cancel into NaN.
  local shift = reduction:compute("logsumexp_max", te.max, element, function(peak)
    return tir.max(tir.min(peak, tir.max_value(peak.dtype)), tir.min_value(peak.dtype))
  end)
  local total = reduction:compute("logsumexp_sum", te.sum, function(index)
    return tir.exp(element(index) - reduction:read(shift, index))
  end)
  return shapes.compute("logsumexp", reduction.shape, function(index)
    return (tir.log(shapes.read(total, index)) + shapes.read(shift, index)):astype(x.dtype)
  end)
end)

-- The place of the extreme along one axis, as an int64. A NaN counts as the extreme.
for name, extreme in pairs({ argmax = te.max, argmin = te.min }) do
  operator.define(name, {
    attrs = { axis = 0, keepdims = false, select_last_index = false },
    compute = function(x, attrs)
      local position = shapes.position(attrs.axis, #x.shape)
      local length = x.shape[position]
      operator.require(tir.gt(length, 0), ("axis %d is empty"):format(position - 1))
      local reduction = Reduction.new(x.shape, attrs.axis, attrs.keepdims)
      local element = working_element(x)
      local best = reduction:compute(name .. "_value", extreme, element)
      return reduction:compute(name, attrs.select_last_index and te.max or te.min, function(index)
        local found = dtypes.attains(element(index), reduction:read(best, index))
        return tir.if_then_else(found, index[position], attrs.select_last_index and 0 or length)
      end)
    end,
  })
end
