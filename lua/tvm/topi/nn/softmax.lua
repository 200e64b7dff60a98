-- Softmax and its logarithm, over one axis or several together.

local Reduction = require("tvm.topi.reduction")
local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

-- `finish` takes the reduction, and each element less the maximum and the exp of that. It gives the
-- function that makes an element of the result.
local function define(name, finish, bound_peak)
  operator.define("nn." .. name, {
    attrs = { axis = -1 },
    check = function(x) dtypes.expect("float", x) end,
    compute = function(x, attrs)
      local reduction = Reduction.new(x.shape, attrs.axis)
      local function element(index) return dtypes.widen(shapes.read(x, index)) end
      local peak = reduction:compute(name .. "_max", te.max, element, bound_peak)
      local function shifted(index) return element(index) - reduction:read(peak, index) end
      local exp = shapes.compute(name .. "_exp", x.shape, function(index)
        return tir.exp(shifted(index))
      end)
      local result = finish(reduction, shifted, function(index) return shapes.read(exp, index) end)
      return shapes.compute(name, x.shape, function(index) return result(index):astype(x.dtype) end)
    end,
  })
end

local function normalizing(least_total)
  return function(reduction, _, exp)
    local totals = reduction:compute("softmax_sum", te.sum, exp)
    return function(index)
      local total = reduction:read(totals, index)
      return exp(index) / (least_total and tir.max(total, least_total) or total)
    end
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
