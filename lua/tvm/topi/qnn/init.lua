-- Quantised operators. An integer q stands for (q - zero_point) * scale.
--
-- A scale or a zero point is one number, or a vector along `axis`. With `block_size` it has the
-- rank of the data, and one entry for each block along `axis`. Results saturate, and have the
-- dtype of their zero point. This file converts between reals and integers.

require("tvm.topi.qnn.arithmetic")
require("tvm.topi.qnn.functions")
require("tvm.topi.qnn.lstm")
require("tvm.topi.qnn.products")
require("tvm.topi.qnn.ranges")
require("tvm.topi.qnn.softmax")
require("tvm.topi.qnn.steps")
require("tvm.topi.qnn.unfused")
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local parts = require("tvm.topi.qnn.parts")

local spread = parts.spread

composite.define("qnn.quantize", {
  attrs = { axis = 1, block_size = 0, rounding = operator.one_of("even", "away") },
  check = function(x, scale, zero_point)
    dtypes.expect("float", x, scale)
    if not dtypes.is_integer(zero_point.dtype) then
      errors.raise("the zero point gives the result its dtype, so it must be a tensor of integers, "
        .. 'such as relay.const(0, "int8")')
    end
  end,
  expand = function(ops, x, scale, zero_point, attrs)
    local steps = ops:divide(x, spread(ops, scale, x, attrs.axis, attrs.block_size))
    local zero = spread(ops, zero_point, x, attrs.axis, attrs.block_size)
    return ops:call("qnn.round", { steps, zero }, { rounding = attrs.rounding })
  end,
})

composite.define("qnn.dequantize", {
  attrs = { axis = 1, block_size = 0, out_dtype = operator.optional },
  number_dtypes = { [2] = "float32" },
  check = function(_, scale) dtypes.expect("float", scale) end,
  expand = function(ops, x, scale, zero_point, attrs)
    local working = dtypes.working(scale.dtype)
    local steps = parts.centered(ops, x, zero_point, attrs.axis, attrs.block_size)
    local factor = spread(ops, ops:cast(scale, working), x, attrs.axis, attrs.block_size)
    return ops:cast(ops:multiply(ops:cast(steps, working), factor), attrs.out_dtype or scale.dtype)
  end,
})

composite.define("qnn.requantize", {
  attrs = { axis = 1, rounding = parts.ROUNDING },
  number_dtypes = { [2] = "float64", [4] = "float64" },
  expand = function(ops, x, scale, zero_point, out_scale, out_zero_point, attrs)
    local working = attrs.rounding == "even" and "float32" or "float64"
    local function real(value) return spread(ops, ops:cast(value, working), x, attrs.axis) end
    local steps = parts.centered(ops, x, zero_point, attrs.axis)
    local factor = ops:divide(real(scale), real(out_scale))
    local zero = spread(ops, out_zero_point, x, attrs.axis)
    return parts.rescaled(ops, steps, factor, zero, attrs.rounding)
  end,
})

-- Gives uint8 data, and the scale and zero point that span its values and 0.
composite.define("qnn.dynamic_quantize", {
  expand = function(ops, x)
    local low, high = ops:call("qnn.range", { ops:call("reshape", { x }, { newshape = { -1 } }) })
    local span = ops:subtract(high, low)
    local scale = ops:call("where", { ops:call("equal", { span, 0 }), 1, ops:divide(span, 255) })
    local steps = ops:divide(ops:call("negative", { low }), scale)
    local zero_point = ops:call("qnn.round", { steps, ops:full({}, 0, "uint8") })
    return ops:call("qnn.quantize", { x, scale, zero_point }), scale, zero_point
  end,
})
