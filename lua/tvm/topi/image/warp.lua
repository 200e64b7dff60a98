-- Reading images at computed places: grids and crops. Channels are first.

local Window = require("tvm.topi.nn.window")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local pad = require("tvm.topi.nn.pad")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local CUBIC_ALPHA = -0.75
-- Places are kept this near, so that no sum of them overflows.
local FARTHEST = 2 ^ 40

local function real(size, like) return tir.convert(size, "int64"):astype(like.dtype) end

local function as_coordinate(value) return value:astype(dtypes.counting(value.dtype)) end

local function cubic_weights(fraction)
  local function near(x) return ((CUBIC_ALPHA + 2) * x - (CUBIC_ALPHA + 3)) * x * x + 1 end
  local function far(x) return (((x - 5) * x + 8) * x - 4) * CUBIC_ALPHA end
  return { far(fraction + 1), near(fraction), near(1 - fraction), far(2 - fraction) }
end

---The first pixel that a coordinate reads, and the weights from there on.
local function taps_of(coordinate, method)
  local place = tir.max(tir.min(coordinate, FARTHEST), -FARTHEST)
  if method == "nearest" then return tir.nearbyint(place):astype("int64"), { 1 } end
  local first, fraction = tir.floor(place):astype("int64"), place - tir.floor(place)
  if method == "linear" then return first, { 1 - fraction, fraction } end
  return first - 1, cubic_weights(fraction)
end

---The value of one channel at coordinates in pixels. `outside` is a mode of `nn.pad`.
local function interpolate(data, index, coordinates, method, outside)
  local number = #index - 1
  if number > #coordinates then
    local value = shapes.read(data, index)
    return method == "nearest" and value or value:astype(coordinates[1].dtype)
  end
  local size, total = data.shape[number + 2], nil
  local first, weights = taps_of(coordinates[number], method)
  for tap, weight in ipairs(weights) do
    local place = first + (tap - 1)
    local source = (pad.sources[outside] or pad.sources.edge)(place, size)
    local value = interpolate(data, shapes.join(index, { source }), coordinates, method, outside)
    if outside == "constant" then value = tir.if_then_else(place:eq(source), value, 0) end
    total = total and total + value * weight or method == "nearest" and value or value * weight
  end
  return total
end

local function outside_mode(attrs)
  if attrs.padding_mode == "zeros" then return "constant" end
  if attrs.padding_mode == "border" then return "edge" end
  return attrs.align_corners and "reflect" or "symmetric"
end

-- The grid is { batch, ..., spatial axes }, with x first, and gives { batch, channels, ... }. The
-- image spans -1 to 1, unless the coordinates are `in_pixels`.
operator.define("image.grid_sample", {
  attrs = {
    method = operator.one_of("linear", "nearest", "cubic"),
    padding_mode = operator.one_of("zeros", "border", "reflection"),
    align_corners = false,
    in_pixels = false,
  },
  check = function(data, grid)
    dtypes.expect("float", grid)
    if #data.shape < 3 or #grid.shape < 2 then errors.raise("needs data with a spatial axis") end
    local context = ("grid %s does not fit data %s"):format(
      shapes.text(grid.shape), shapes.text(data.shape))
    shapes.unify(grid.shape[1], data.shape[1], context)
    shapes.unify(grid.shape[#grid.shape], #data.shape - 2, context)
  end,
  compute = function(data, grid, attrs)
    local batch, channels, sizes = layout.split("channels_first", data.shape)
    local shape = shapes.join({ batch, channels }, shapes.slice(grid.shape, 2, #grid.shape - 1))
    local dtype = data.dtype == "float64" and data.dtype or dtypes.counting(grid.dtype)
    return shapes.compute("grid_sample", shape, function(index)
      local coordinates = {}
      for number, size in ipairs(sizes) do
        local source = shapes.join({ index[1] }, shapes.slice(index, 3), { #sizes - number })
        local given = shapes.read(grid, source):astype(dtype)
        coordinates[number] = attrs.in_pixels and given
          or attrs.align_corners and (given + 1) / 2 * real(size - 1, given)
          or ((given + 1) * real(size, given) - 1) / 2
      end
      local plane, outside = shapes.slice(index, 1, 2), outside_mode(attrs)
      return interpolate(data, plane, coordinates, attrs.method, outside):astype(data.dtype)
    end)
  end,
})

-- Matrices { batch, n, n + 1 } give a grid for `image.grid_sample`.
operator.define("image.affine_grid", {
  attrs = { target_shape = operator.required, align_corners = false },
  check = function(theta) dtypes.expect("float", theta) end,
  compute = function(theta, attrs)
    local sizes = shapes.dims(attrs.target_shape, "target_shape")
    local count = #sizes
    shapes.expect(theta, { false, count, count + 1 }, "the matrix")
    local shape = shapes.join({ theta.shape[1] }, sizes, { count })
    return shapes.compute("affine_grid", shape, function(index)
      local function entry(column) return as_coordinate(theta(index[1], index[#index], column)) end
      local total = entry(count)
      for number, size in ipairs(sizes) do
        local twice = 2 * index[number + 1]
        local place = attrs.align_corners and real(twice, total) / real(tir.max(size - 1, 1), total)
          or real(twice + 1, total) / real(size, total)
        total = total + entry(count - number) * (place - 1)
      end
      return total:astype(theta.dtype)
    end)
  end,
})

-- A box is { y1, x1, y2, x2 }, in which 0 and 1 are the centres of the first and last pixels.
operator.define("image.crop_and_resize", {
  attrs = {
    crop_size = operator.required,
    method = operator.one_of("linear", "nearest"),
    extrapolation_value = 0.0,
  },
  check = function(data, boxes, items)
    layout.expect_spatial(data, 2)
    dtypes.expect("float", boxes)
    dtypes.expect("integer", items)
    shapes.expect(boxes, { false, 4 }, "the boxes")
    shapes.expect(items, { boxes.shape[1] }, "the box indices")
  end,
  compute = function(data, boxes, items, attrs)
    local counts = Window.per_axis(attrs.crop_size, 2, "crop_size")
    local shape = shapes.join({ boxes.shape[1], data.shape[2] }, counts)
    return shapes.compute("crop_and_resize", shape, function(index)
      local box, coordinates, inside = index[1], {}, tir.const(true)
      for number, count in ipairs(counts) do
        local first = as_coordinate(boxes(box, number - 1))
        local last = as_coordinate(boxes(box, number + 1))
        local along = tir.if_then_else(tir.gt(count, 1),
          real(index[number + 2], first) / real(count - 1, first), 0.5)
        local limit = real(data.shape[number + 2] - 1, first)
        local place = (first * (1 - along) + last * along) * limit
        inside = tir.all(inside, place:ge(0), place:le(limit))
        coordinates[number] = attrs.method == "nearest" and tir.round(place) or place
      end
      local value = interpolate(data, { items(box), index[2] }, coordinates, attrs.method, "edge")
      return tir.if_then_else(inside, value:astype(boxes.dtype), attrs.extrapolation_value)
    end)
  end,
})
