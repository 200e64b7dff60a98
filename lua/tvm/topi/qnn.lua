-- Quantised operators. An integer q stands for (q - zero_point) * scale.
--
-- A scale or a zero point is one number, or a vector along `axis`. With `block_size` it has the
-- rank of the data, and one entry for each block along `axis`. Results round halves to even and
-- saturate, and have the dtype of their zero point.

local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local function is_single(parameter) return shapes.is(shapes.product(parameter.shape), 1) end

---A scale or zero point, shaped to broadcast against `x`.
local function spread(ops, parameter, x, axis, block_size)
  if is_single(parameter) then return ops:reshape(parameter, {}) end
  if (block_size or 0) == 0 then return ops:along(parameter, axis, #x.shape) end
  local position = shapes.position(axis, #x.shape)
  local length = x.shape[position]
  shapes.expect(parameter, shapes.with(x.shape, position, (length + block_size - 1) // block_size),
    ("a scale or zero point for blocks of %d"):format(block_size))
  local places = ops:call("arange", {}, { stop = length, dtype = "int64" })
  local blocks = ops:call("floor_divide", { places, block_size })
  return ops:call("take", { parameter, blocks }, { axis = axis })
end

---The integer nearest to `steps` + `zero_point`.
local function rounded(ops, steps, zero_point)
  dtypes.expect("integer", zero_point)
  local dtype, working = zero_point.dtype, dtypes.working(steps.dtype)
  local whole = ops:call("nearbyint", { ops:cast(steps, working) })
  return ops:cast(ops:call("clip", { ops:add(whole, ops:cast(zero_point, working)) }, {
    a_min = tir.constant_value(tir.min_value(dtype)),
    a_max = tir.constant_value(tir.max_value(dtype)),
  }), dtype)
end

---`x` less its zero point, in integers wide enough to hold that.
local function centered(ops, x, zero_point)
  dtypes.expect("integer", x, zero_point)
  local dtype = x.dtype:find("int8") and "int16" or "int32"
  return ops:subtract(ops:cast(x, dtype), ops:cast(zero_point, dtype))
end

composite.define("qnn.quantize", {
  attrs = { axis = 1, block_size = 0 },
  check = function(x, scale) dtypes.expect("float", x, scale) end,
  expand = function(ops, x, scale, zero_point, attrs)
    local steps = ops:divide(x, spread(ops, scale, x, attrs.axis, attrs.block_size))
    return rounded(ops, steps, spread(ops, zero_point, x, attrs.axis, attrs.block_size))
  end,
})

composite.define("qnn.dequantize", {
  attrs = { axis = 1, block_size = 0, out_dtype = operator.optional },
  check = function(_, scale) dtypes.expect("float", scale) end,
  expand = function(ops, x, scale, zero_point, attrs)
    local working = dtypes.working(scale.dtype)
    local steps = centered(ops, x, spread(ops, zero_point, x, attrs.axis, attrs.block_size))
    local factor = spread(ops, ops:cast(scale, working), x, attrs.axis, attrs.block_size)
    return ops:cast(ops:multiply(ops:cast(steps, working), factor), attrs.out_dtype or scale.dtype)
  end,
})

composite.define("qnn.requantize", {
  attrs = { axis = 1 },
  expand = function(ops, x, scale, zero_point, out_scale, out_zero_point, attrs)
    local function real(value) return spread(ops, ops:cast(value, "float32"), x, attrs.axis) end
    local steps = centered(ops, x, spread(ops, zero_point, x, attrs.axis))
    local ratio = ops:divide(real(scale), real(out_scale))
    local scaled = ops:multiply(ops:cast(steps, "float32"), ratio)
    return rounded(ops, scaled, spread(ops, out_zero_point, x, attrs.axis))
  end,
})

-- Gives uint8 data, and the scale and zero point that span its values and 0.
composite.define("qnn.dynamic_quantize", {
  expand = function(ops, x)
    local low = ops:call("minimum", { ops:call("min", { x }), 0 })
    local span = ops:subtract(ops:call("maximum", { ops:call("max", { x }), 0 }), low)
    local scale = ops:call("where", { ops:call("equal", { span, 0 }), 1, ops:divide(span, 255) })
    local zero = ops:full({}, 0, "uint8")
    local zero_point = rounded(ops, ops:divide(ops:call("negative", { low }), scale), zero)
    return ops:call("qnn.quantize", { x, scale, zero_point }), scale, zero_point
  end,
})

-- The products give int32 sums, whose scale is the product of the two scales.

for count = 1, 3 do
  local name = ("conv%dd"):format(count)
  local attrs = {}
  for key, declared in pairs(operator.get("nn." .. name).attrs) do attrs[key] = declared end
  attrs.out_dtype = "int32"
  composite.define("qnn." .. name, {
    attrs = attrs,
    expand = function(ops, data, weight, data_zero_point, weight_zero_point, given)
      return ops:call("nn." .. name, {
        centered(ops, data, ops:reshape(data_zero_point, {})),
        centered(ops, weight, spread(ops, weight_zero_point, weight, 0)),
      }, given)
    end,
  })
end

-- A vector of zero points has one for each row of `a`, or each output of `b`.
local function define_product(name, op, output_axis)
  local function factor(ops, x, zero_point, axis)
    if #zero_point.shape <= 1 then zero_point = spread(ops, zero_point, x, axis) end
    return centered(ops, x, zero_point)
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

for name, op in pairs({ add = "add", subtract = "subtract", mul = "multiply" }) do
  composite.define("qnn." .. name, {
    expand = function(ops, a, b, a_scale, a_zero_point, b_scale, b_zero_point, scale, zero_point)
      local real = ops:call(op, {
        ops:call("qnn.dequantize", { a, a_scale, a_zero_point }),
        ops:call("qnn.dequantize", { b, b_scale, b_zero_point }),
      })
      return ops:call("qnn.quantize", { real, scale, zero_point })
    end,
  })
end

-- The list holds the result's scale and zero point, then each tensor with its own two.
composite.define("qnn.concatenate", {
  attrs = { axis = 0 },
  variadic = true,
  expand = function(ops, inputs, attrs)
    if #inputs < 5 or #inputs % 3 ~= 2 then
      errors.raise("needs a scale and a zero point, then each tensor with its scale and zero point")
    end
    local parts = {}
    for first = 3, #inputs, 3 do
      local real = ops:call("qnn.dequantize", shapes.slice(inputs, first, first + 2))
      parts[#parts + 1] = ops:call("qnn.quantize", { real, inputs[1], inputs[2] })
    end
    return ops:join(parts, attrs.axis)
  end,
})
