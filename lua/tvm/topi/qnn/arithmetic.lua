-- Sums, products and concatenations of quantised tensors that each have their own scale.

local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local parts = require("tvm.topi.qnn.parts")
local shapes = require("tvm.topi.shapes")

---@alias tvm.Quantized any[] A tensor, its scale and its zero point.

local function wide_scale(ops, scale) return ops:cast(ops:reshape(scale, {}), "float64") end

---Both operands move to one finer scale, twice the larger of theirs over 2 ^ headroom.
local function fixed_sum(ops, op, a, b, result, rounding)
  local headroom = dtypes.bits(a[1].dtype) == 8 and 20 or 15
  local larger = ops:call("maximum", { wide_scale(ops, a[2]), wide_scale(ops, b[2]) })
  local common, terms = ops:multiply(larger, 2), {}
  for position, operand in ipairs({ a, b }) do
    local steps = ops:call("left_shift", { parts.centered(ops, operand[1], operand[3]), headroom })
    local factor = ops:divide(wide_scale(ops, operand[2]), common)
    terms[position] = parts.fixed_product(ops, steps, factor, rounding)
  end
  local factor = ops:divide(common, ops:multiply(wide_scale(ops, result[1]), 1 << headroom))
  return parts.rescaled(ops, ops:call(op, terms), factor, ops:reshape(result[2], {}), rounding)
end

---The factor is computed in the dtype of the scales.
local function fixed_product(ops, op, a, b, result, rounding)
  local steps = ops:call(op, { parts.centered(ops, a[1], a[3]), parts.centered(ops, b[1], b[3]) })
  local factor = ops:reshape(ops:divide(ops:multiply(a[2], b[2]), result[1]), {})
  return parts.rescaled(ops, steps, factor, ops:reshape(result[2], {}), rounding)
end

local function define(name, op, in_fixed_point)
  composite.define(name, {
    attrs = { rounding = parts.ROUNDING },
    number_dtypes = { [3] = "float32", [5] = "float32", [7] = "float32" },
    expand = function(ops, a, b, a_scale, a_zero_point, b_scale, b_zero_point, scale, zero_point,
      attrs)
      local left, right = { a, a_scale, a_zero_point }, { b, b_scale, b_zero_point }
      if parts.IS_FIXED_POINT[attrs.rounding] then
        return in_fixed_point(ops, op, left, right, { scale, zero_point }, attrs.rounding)
      end
      local real =
        ops:call(op, { ops:call("qnn.dequantize", left), ops:call("qnn.dequantize", right) })
      return ops:call("qnn.quantize", { real, scale, zero_point }, attrs)
    end,
  })
end

define("qnn.add", "add", fixed_sum)
define("qnn.subtract", "subtract", fixed_sum)
define("qnn.mul", "multiply", fixed_product)

---TFLite's way: x * factor - zero_point * factor, with each product rounded. Going through float64
---keeps them from being fused with the difference.
local function converted_by_terms(ops, operand, scale, zero_point)
  local reciprocal = ops:call("reciprocal", { scale })
  local factor = wide_scale(ops, ops:multiply(operand[2], reciprocal))
  local function term(x) return ops:cast(ops:multiply(ops:cast(x, "float64"), factor),
    "float32") end
  local steps = ops:subtract(term(operand[1]), term(ops:reshape(operand[3], {})))
  return ops:call("qnn.round", { steps, ops:reshape(zero_point, {}) }, { rounding = "away" })
end

local function converted(ops, operand, scale, zero_point)
  return ops:call("qnn.quantize", { ops:call("qnn.dequantize", operand), scale, zero_point })
end

-- The list holds the result's scale and zero point, then each tensor with its own two.
composite.define("qnn.concatenate", {
  attrs = { axis = 0, rounding = operator.one_of("even", "away") },
  variadic = true,
  expand = function(ops, inputs, attrs)
    if #inputs < 5 or #inputs % 3 ~= 2 then
      errors.raise("needs a scale and a zero point, then each tensor with its scale and zero point")
    end
    local convert, pieces = attrs.rounding == "away" and converted_by_terms or converted, {}
    for first = 3, #inputs, 3 do
      local operand = shapes.slice(inputs, first, first + 2)
      pieces[#pieces + 1] = convert(ops, operand, inputs[1], inputs[2])
    end
    return ops:join(pieces, attrs.axis)
  end,
})
