-- What the quantised operators share as they expand into steps.

local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")

local parts = {
  ---  even   a float32 factor, and halves go to even (ONNX)
  ---  twice  a fixed-point factor: the product is rounded, and then its shift (TFLite)
  ---  once   a fixed-point factor, and halves go up
  ---  away   a float64 factor, and halves go away from zero
  ROUNDING = operator.one_of("even", "twice", "once", "away"),
  IS_FIXED_POINT = { twice = true, once = true },
}

---A scale or zero point, shaped to broadcast against `x`.
---@param ops tvm.Composer
---@param parameter any
---@param x any
---@param axis integer
---@param block_size? integer
---@return any
function parts.spread(ops, parameter, x, axis, block_size)
  if shapes.is(shapes.product(parameter.shape), 1) then return ops:reshape(parameter, {}) end
  if not block_size or block_size == 0 then return ops:along(parameter, axis, #x.shape) end
  local position = shapes.position(axis, #x.shape)
  local length = x.shape[position]
  shapes.expect(parameter, shapes.with(x.shape, position, shapes.divide_up(length, block_size)),
    ("a scale or zero point for blocks of %d"):format(block_size))
  local places = ops:call("arange", {}, { stop = length, dtype = "int64" })
  local blocks = ops:call("floor_divide", { places, block_size })
  return ops:call("take", { parameter, blocks }, { axis = axis })
end

---`x` less its zero point.
---@param ops tvm.Composer
---@param x any
---@param zero_point any
---@param axis? integer 1 by default.
---@param block_size? integer
---@return any
function parts.centered(ops, x, zero_point, axis, block_size)
  return ops:call("qnn.center", { x, parts.spread(ops, zero_point, x, axis or 1, block_size) })
end

---Whole `steps` times a real factor, in fixed point.
---@param ops tvm.Composer
---@param steps any
---@param factor any
---@param rounding "twice"|"once"
---@return any
function parts.fixed_product(ops, steps, factor, rounding)
  local multiplier = ops:call("qnn.fixed_point_multiplier", { factor })
  local shift = ops:call("qnn.fixed_point_shift", { factor })
  return ops:call("qnn.fixed_point_multiply", { steps, multiplier, shift }, { rounding = rounding })
end

---Whole `steps` times a real factor, rounded and offset into the dtype of the zero point.
---@param ops tvm.Composer
---@param steps any
---@param factor any
---@param zero_point any
---@param rounding string
---@return any
function parts.rescaled(ops, steps, factor, zero_point, rounding)
  if parts.IS_FIXED_POINT[rounding] then
    local product = parts.fixed_product(ops, steps, factor, rounding)
    return ops:call("qnn.saturate", { product, zero_point })
  end
  local product = ops:multiply(ops:cast(steps, factor.dtype), factor)
  return ops:call("qnn.round", { product, zero_point }, { rounding = rounding })
end

return parts
