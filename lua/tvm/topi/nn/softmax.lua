-- Softmax and its logarithm, over one axis or several together.

local Reduction = require("tvm.topi.reduction")
local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

-- A longer row leaves the cache, and its powers are then computed again sooner than fetched.
local MOST_STORED = 1 << 17

-- A NaN reaches every result through the sum, so the maximum need not pay to keep it.
local greatest = te.comm_reducer(function(a, b) return tir.if_then_else(b:lt(a), a, b) end,
  function(dtype) return -tir.infinity(dtype) end, { name = "greatest" })

-- `finish` takes the reduction, and each element less the maximum and the exp of that. It gives the
-- function that makes an element of the result.
local function define(name, finish, bound_peak)
  operator.define("nn." .. name, {
    attrs = { axis = -1 },
    check = function(x) dtypes.expect("float", x) end,
    compute = function(x, attrs)
      local reduction = Reduction.new(x.shape, attrs.axis)
      local function element(index) return dtypes.widen(shapes.read(x, index)) end
      local peak = reduction:compute(name .. "_max", greatest, element, bound_peak)
      local function shifted(index) return element(index) - reduction:read(peak, index) end
      -- The cap changes no value, and gives exp a shorter formula.
      local function power(index) return tir.exp(tir.min(shifted(index), 0)) end
      local powers = (te.constant_value(reduction.count) or 0) <= MOST_STORED
        and shapes.compute(name .. "_exp", x.shape, power)
      local result = finish(reduction, shifted, function(index)
        return powers and shapes.read(powers, index) or power(index)
      end)
      return shapes.compute(name, x.shape, function(index) return result(index):astype(x.dtype) end)
    end,
  })
end

local function normalizing(least_total)
  return function(reduction, _, exp)
    local shares = reduction:compute("softmax_share", te.sum, exp, function(total)
      return 1 / (least_total and tir.max(total, least_total) or total)
    end)
    return function(index) return exp(index) * reduction:read(shares, index) end
  end
end

define("softmax", normalizing())

-- A row that is all -inf gives zeros. The sum of any other row is at least 1.
define("masked_softmax", normalizing(1), function(peak)
  return tir.max(peak, tir.min_value(peak.dtype))
end)

-- The maximum's own 1 stays out of the sum, where it would round away the small terms.
define("log_softmax", function(reduction, shifted, exp)
  local ties = reduction:compute("log_softmax_ties", te.sum, function(index)
    return shifted(index):eq(0):astype(shifted(index).dtype)
  end)
  local rest = reduction:compute("log_softmax_sum", te.sum, function(index)
    return tir.if_then_else(shifted(index):eq(0), 0, exp(index))
  end)
  local log_total = shapes.compute("log_softmax_log", reduction.shape, function(index)
    return tir.log1p(shapes.read(ties, index) - 1 + shapes.read(rest, index))
  end)
  return function(index) return shifted(index) - reduction:read(log_total, index) end
end)
