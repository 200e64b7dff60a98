-- New sizes and blocks of channels-last images, as in TensorFlow and TensorFlow Lite.

local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

local images = {}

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

images.new_size, images.places_of, images.take_clamped = new_size, places_of, take_clamped

---The source is found in float32, whose rounding can choose another pixel than fractions would.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param first integer The axis of the first of the sizes.
---@param size tvm.Dim[]
---@param given { half_pixel_centers: boolean?, align_corners: boolean? }
---@return tvm.Value
function images.nearest_along(node, x, first, size, given)
  local ops = node:composer()
  for position, count in ipairs(size) do
    local axis = first + position - 1
    local places, old, new = places_of(node, x:dim(axis), count, "float32")
    local centres = given.half_pixel_centers and ops:add(places, 0.5) or places
    local sources = ops:multiply(centres, ops:divide(old, new))
    x = take_clamped(node, x, axis,
      ops:call(given.align_corners and "round" or "floor", { sources }))
  end
  return x
end

---To the size in input 2.
---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value
function images.nearest(node, x)
  return images.nearest_along(node, x, 1, new_size(node, x), node.attributes)
end

local CUBIC_STEPS = 1024

local function cubic_weight(ops, distance, is_near, a)
  local weight = is_near and a + 2 or a
  for _, term in ipairs(is_near and { -a - 3, 0, 1 } or { -5 * a, 8 * a, -4 * a }) do
    weight = ops:add(ops:multiply(distance, weight), term)
  end
  return weight
end

---Half-pixel centres leave out the taps that are beyond the edge. Otherwise the edge repeats.
local function cubic_axis(node, x, axis, count, is_centred)
  local ops, taps, weights, total = node:composer(), {}, {}, nil
  local places, old, new = places_of(node, x:dim(axis), count, "float32")
  local sources = ops:multiply(is_centred and ops:add(places, 0.5) or places, ops:divide(old, new))
  sources = is_centred and ops:subtract(sources, 0.5) or sources
  local low = ops:call("floor", { sources })
  local steps = ops:call("nearbyint", { ops:multiply(ops:subtract(sources, low), CUBIC_STEPS) })
  for offset = -1, 2 do
    local tap = ops:add(low, offset)
    local distance = ops:call("abs", { ops:subtract(ops:divide(steps, CUBIC_STEPS), offset) })
    local weight =
      cubic_weight(ops, distance, offset == 0 or offset == 1, is_centred and -0.5 or -0.75)
    if is_centred then
      local is_inside = ops:call("logical_and",
        { ops:call("greater_equal", { tap, 0 }), ops:call("less", { tap, old }) })
      weight = ops:call("where", { is_inside, weight, 0 })
    end
    taps[offset + 2], weights[offset + 2] = tap, weight
    total = total and ops:add(total, weight) or weight
  end
  for position, tap in ipairs(taps) do
    local share = ops:along(ops:divide(weights[position], total), axis, #x.shape)
    taps[position] = ops:multiply(take_clamped(node, x, axis, tap), share)
  end
  return ops:call("elemwise_sum", taps)
end

---TensorFlow rounds each source to 1/1024 of a pixel, which `image.resize` does not.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param first integer The axis of the first of the sizes.
---@param size tvm.Dim[]
---@param is_centred boolean
---@return tvm.Value
function images.bicubic_along(node, x, first, size, is_centred)
  x = node:cast(x, "float32")
  for position, count in ipairs(size) do
    x = cubic_axis(node, x, first + position - 1, count, is_centred)
  end
  return x
end

---To the size in input 2.
---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value
function images.bilinear(node, x)
  local given = node.attributes
  return node:call("image.resize", { x }, {
    size = new_size(node, x),
    layout = "channels_last",
    coordinate_transformation_mode = given.align_corners and "align_corners"
      or given.half_pixel_centers and "half_pixel" or "asymmetric",
  })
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

---@param node tvm.ImportCall
---@param x tvm.Value
---@param fill? number
---@return tvm.Value
function images.space_to_batch(node, x, fill)
  local ops, block, padding, rest = node:composer(), blocks_of(node, x, 1)
  padding.pad_value = fill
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
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value
function images.batch_to_space(node, x)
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
end

return images
