-- Softmax and its logarithm, over one axis or several together.

local Reduction = require("tvm.topi.reduction")
local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

-- `finish` makes the result from an element less the maximum, its exp, and the sum of those.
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
      local total = reduction:compute(name .. "_sum", te.sum, function(index)
        return shapes.read(exp, index)
      end)
      return shapes.compute(name, x.shape, function(index)
        local value = finish(shifted(index), shapes.read(exp, index), reduction:read(total, index))
        return value:astype(x.dtype)
      end)
    end,
  })
end

define("softmax", function(_, exp, total) return exp / total end)
define("log_softmax", function(shifted, _, total) return shifted - tir.log(total) end)

-- A row that is all -inf gives zeros. The sum of any other row is at least 1.
define("masked_softmax", function(_, exp, total) return exp / tir.max(total, 1) end, function(peak)
  return tir.max(peak, tir.min_value(peak.dtype))
end)
