-- Quantised convolutions and matrix products. They give integer sums, whose scale is the product
-- of their operands' scales.

require("tvm.topi.nn.conv")
require("tvm.topi.nn.conv_transpose")
require("tvm.topi.nn.dense")
local composite = require("tvm.topi.composite")
local operator = require("tvm.topi.operator")
local parts = require("tvm.topi.qnn.parts")
local tables = require("tvm.tables")

-- A vector of zero points for the weight has one for each output.
local function define_convolution(name, output_axis)
  composite.define("qnn." .. name, {
    attrs = tables.with(operator.get("nn." .. name).attrs, { out_dtype = "int32" }),
    expand = function(ops, data, weight, data_zero_point, weight_zero_point, given)
      return ops:call("nn." .. name, {
        parts.centered(ops, data, ops:reshape(data_zero_point, {})),
        parts.centered(ops, weight, weight_zero_point, output_axis),
      }, given)
    end,
  })
end

for count = 1, 3 do
  define_convolution(("conv%dd"):format(count), 0)
  define_convolution(("conv%dd_transpose"):format(count), 1)
end

-- A vector of zero points has one for each row of `a`, or each output of `b`.
local function define_product(name, op, output_axis)
  local function factor(ops, x, zero_point, axis)
    if #zero_point.shape > 1 then return ops:call("qnn.center", { x, zero_point }) end
    return parts.centered(ops, x, zero_point, axis)
  end
  composite.define(name, {
    attrs = { out_dtype = "int32" },
    expand = function(ops, a, b, a_zero_point, b_zero_point, attrs)
      local left = factor(ops, a, a_zero_point, -2)
      return ops:call(op, { left, factor(ops, b, b_zero_point, output_axis) }, attrs)
    end,
  })
end

define_product("qnn.dense", "nn.dense", 0)
define_product("qnn.matmul", "matmul", -1)
define_product("qnn.batch_matmul", "nn.batch_matmul", 1)
