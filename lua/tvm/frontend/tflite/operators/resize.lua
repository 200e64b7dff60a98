-- TensorFlow Lite's operators that change the size of an image, or trade it for other axes.

local ascii = require("tvm.runtime.ascii")
local images = require("tvm.frontend.common.tensorflow.images")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local FRACTION_BITS = 10
local ONE = 1 << FRACTION_BITS

operators.RESIZE_NEAREST_NEIGHBOR = {
  inputs = { 2, 2 },
  quantized = true,
  translate = images.nearest,
}

---One axis, with weights of 10 bits, by which the result is left larger.
local function blend_integers(node, x, axis, count, dtype)
  local ops = node:composer()
  local places, old, new = images.places_of(node, x:dim(axis), count, "int32")
  local function half(value) return ops:call("right_shift", { value, 1 }) end
  local step = ops:divide(ops:add(ops:multiply(old, ONE), half(new)), new)
  local sources = ops:multiply(places, step)
  if node.attributes.half_pixel_centers then
    sources = ops:add(sources, ops:subtract(half(step), ONE // 2))
  end
  local low = ops:call("maximum", { ops:divide(sources, ONE), 0 })
  local high = ops:divide(ops:add(sources, ONE - 1), ONE)
  local share = ops:along(ops:cast(ops:subtract(sources, ops:multiply(low, ONE)), dtype), axis, 4)
  local function term(at, weight)
    return ops:multiply(ops:cast(images.take_clamped(node, x, axis, at), dtype), weight)
  end
  return ops:add(term(low, ops:subtract(ONE, share)), term(high, share))
end

operators.RESIZE_BILINEAR = {
  inputs = { 2, 2 },
  translate = images.bilinear,
  quantized = function(node, x)
    local ops, sums = node:composer(), x
    if x.dtype == "uint8" then
      return ops:cast(ops:add(images.bilinear(node, ops:cast(x, "float32")), 0.5), x.dtype)
    end
    for axis, count in ipairs(images.new_size(node, x)) do
      sums = blend_integers(node, sums, axis, count, x.dtype == "int8" and "int32" or "int64")
    end
    local half = ops:multiply(ops:call("sign", { sums }), ONE * ONE // 2)
    return ops:cast(ops:divide(ops:add(sums, half), ONE * ONE), x.dtype)
  end,
}

for _, name in ipairs({ "DEPTH_TO_SPACE", "SPACE_TO_DEPTH" }) do
  operators[name] = {
    inputs = { 1, 1 },
    quantized = true,
    translate = function(node, x)
      return node:call("nn." .. ascii.lower(name), { x },
        { block_size = node.attributes.block_size, layout = "channels_last" })
    end,
  }
end

operators.SPACE_TO_BATCH_ND = {
  inputs = { 3, 3 },
  quantized = true,
  translate = function(node, x)
    return images.space_to_batch(node, x, node.source.operands[1].zero_point)
  end,
}

operators.BATCH_TO_SPACE_ND =
  { inputs = { 3, 3 }, quantized = true, translate = images.batch_to_space }

return operators
