-- TensorFlow Lite's operators that change the size of an image, or trade it for other axes.

local ascii = require("tvm.runtime.ascii")
local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local FRACTION_BITS = 10
local ONE = 1 << FRACTION_BITS

local function new_size(node, x)
  shapes.expect(x, { false, false, false, false }, "the data")
  local size = node:sizes(2) or {}
  if #size ~= 2 then errors.raise("the new size must have 2 entries, not %d", #size) end
  return size
end

---The places along an axis of the result, and the old and new lengths whose ratio is their step.
local function places_of(node, length, count, dtype)
  local ops = node:composer()
  local function scalar(size) return ops:cast(relay.dims({ size }, {}), dtype) end
  local old, new = scalar(length), scalar(count)
  if node.attributes.align_corners then
    local ends = ops:cast(ops:call("greater", { new, 1 }), dtype)
    old, new = ops:subtract(old, ends), ops:subtract(new, ends)
  end
  return ops:call("arange", {}, { stop = count, dtype = dtype }), old, new
end

local function take_clamped(node, x, axis, places)
  local ops = node:composer()
  local last = relay.dims({ x:dim(axis) - 1 }, {})
  places = ops:call("maximum", { ops:call("minimum", { ops:cast(places, "int64"), last }), 0 })
  return ops:call("take", { x, places }, { axis = axis })
end

-- The source is found in float32, whose rounding can choose another pixel than fractions would.
operators.RESIZE_NEAREST_NEIGHBOR = {
  inputs = { 2, 2 },
  quantized = true,
  translate = function(node, x)
    local ops, given = node:composer(), node.attributes
    for axis, count in ipairs(new_size(node, x)) do
      local places, old, new = places_of(node, x:dim(axis), count, "float32")
      local centres = given.half_pixel_centers and ops:add(places, 0.5) or places
      local sources = ops:multiply(centres, ops:divide(old, new))
      x = take_clamped(node, x, axis,
        ops:call(given.align_corners and "round" or "floor", { sources }))
    end
    return x
  end,
}

local function bilinear(node, x)
  local given = node.attributes
  return node:call("image.resize", { x }, {
    size = new_size(node, x),
    layout = "channels_last",
    coordinate_transformation_mode = given.align_corners and "align_corners"
      or given.half_pixel_centers and "half_pixel" or "asymmetric",
  })
end

---One axis, with weights of 10 bits, by which the result is left larger.
local function blend_integers(node, x, axis, count, dtype)
  local ops = node:composer()
  local places, old, new = places_of(node, x:dim(axis), count, "int32")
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
    return ops:multiply(ops:cast(take_clamped(node, x, axis, at), dtype), weight)
  end
  return ops:add(term(low, ops:subtract(ONE, share)), term(high, share))
end

operators.RESIZE_BILINEAR = {
  inputs = { 2, 2 },
  translate = bilinear,
  quantized = function(node, x)
    local ops, sums = node:composer(), x
    if x.dtype == "uint8" then
      return ops:cast(ops:add(bilinear(node, ops:cast(x, "float32")), 0.5), x.dtype)
    end
    for axis, count in ipairs(new_size(node, x)) do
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

---The block's extents, and the amounts before and after each axis of the data.
local function blocks_of(node, x, sign)
  local block, amounts, before, after =
    node:integers(2), shapes.slice(node:sizes(3) or {}, 1), {}, {}
  if #block >= #x.shape or #amounts ~= 2 * #block then
    errors.raise("a block of %s does not fit data of %s and %d amounts", shapes.text(block),
      shapes.text(x.shape), #amounts)
  end
  for position in ipairs(x.shape) do
    before[position] = sign * (amounts[2 * position - 3] or 0)
    after[position] = sign * (amounts[2 * position - 2] or 0)
  end
  return block, { pad_before = before, pad_after = after }, shapes.slice(x.shape, #block + 2)
end

operators.SPACE_TO_BATCH_ND = {
  inputs = { 3, 3 },
  quantized = true,
  translate = function(node, x)
    local ops, block, padding, rest = node:composer(), blocks_of(node, x, 1)
    padding.pad_value = node.source.operands[1].zero_point
    x = ops:call("nn.pad", { x }, padding)
    local apart, counts, within, across = { x:dim(0) }, {}, {}, { 0 }
    for axis, extent in ipairs(block) do
      counts[axis] = x:dim(axis) // math.max(extent, 1)
      apart[2 * axis], apart[2 * axis + 1] = counts[axis], extent
      within[axis], across[axis + 1] = 2 * axis, 2 * axis - 1
    end
    local moved = ops:transpose(ops:reshape(x, shapes.join(apart, { shapes.product(rest) })),
      shapes.join(within, across, { #apart }))
    return ops:reshape(moved, shapes.join({ x:dim(0) * shapes.product(block) }, counts, rest))
  end,
}

operators.BATCH_TO_SPACE_ND = {
  inputs = { 3, 3 },
  quantized = true,
  translate = function(node, x)
    local ops, block, cropping, rest = node:composer(), blocks_of(node, x, -1)
    local batch = x:dim(0) // math.max(shapes.product(block) --[[@as integer]], 1)
    local counts, order, sizes = shapes.slice(x.shape, 2, #block + 1), { #block }, {}
    for axis, extent in ipairs(block) do
      order[2 * axis], order[2 * axis + 1] = #block + axis, axis - 1
      sizes[axis] = counts[axis] * extent
    end
    local apart = ops:reshape(x, shapes.join(block, { batch }, counts, { shapes.product(rest) }))
    local moved = ops:transpose(apart, shapes.join(order, { #order }))
    return ops:call("nn.pad", { ops:reshape(moved, shapes.join({ batch }, sizes, rest)) }, cropping)
  end,
}

return operators
