-- Resizing. The nearest method is one gather; linear and cubic filter one axis at a time, each
-- through a small table of weights.
--
-- `axes` (the spatial ones by default) are numbered as in the channels-first layout, whatever the
-- layout is. `size`, `scales` and `roi` have entries for just those axes.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local sampling = require("tvm.topi.image.sampling")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local LONGEST_UNROLLED_FILTER = 4

local function floor_ratio(numerator, denominator)
  if not dtypes.is_float(numerator.dtype) then return numerator // denominator end
  return tir.floor(numerator / denominator):astype("int64")
end

local function ceil_ratio(numerator, denominator)
  if not dtypes.is_float(numerator.dtype) then
    return shapes.divide_up(numerator, denominator)
  end
  return tir.ceil(numerator / denominator):astype("int64")
end

local ROUNDINGS = {
  floor = floor_ratio,
  ceil = ceil_ratio,
  round_prefer_floor = function(top, bottom) return ceil_ratio(2 * top - bottom, 2 * bottom) end,
  round_prefer_ceil = function(top, bottom) return floor_ratio(2 * top + bottom, 2 * bottom) end,
}

-- Each filter's weight at a distance, which is zero from `radius` on.
local FILTERS = {
  linear = { radius = 1, weight = function(distance) return tir.max(1 - distance, 0) end },
  cubic = {
    radius = 2,
    weight = function(distance, alpha)
      local near = ((alpha + 2) * distance - (alpha + 3)) * distance * distance + 1
      local far = tir.min(distance, 2)
      return tir.if_then_else(distance:le(1), near, alpha * (far - 1) * (far - 2) * (far - 2))
    end,
  },
}

local function coordinate(axis, place, attrs)
  return sampling.coordinates[attrs.coordinate_transformation_mode](axis, place)
end

local function clamped(axis, place)
  return arith.simplify(tir.max(tir.min(place, axis.size - 1), 0))
end

local function ratio(numerator, denominator, dtype)
  local function real(value) return tir.convert(value):astype(dtype) end
  return real(numerator) / real(denominator)
end

local function nearest_source(axes, index, attrs)
  local source = shapes.slice(index, 1)
  for _, axis in ipairs(axes) do
    local place = ROUNDINGS[attrs.rounding_method](coordinate(axis, index[axis.position], attrs))
    source[axis.position] = clamped(axis, place)
  end
  return source
end

local function sum_over_taps(taps, term)
  if tir.is_expr(taps) or taps > LONGEST_UNROLLED_FILTER then
    local tap = te.reduce_axis({ 0, taps }, { name = "tap" })
    return te.sum(term(tap), { axis = tap })
  end
  local total = term(0)
  for tap = 1, taps - 1 do total = total + term(tap) end
  return total
end

local function normalized(weights)
  local totals = te.compute({ weights:dim(0) }, function(place)
    return sum_over_taps(weights:dim(1), function(tap) return weights(place, tap) end)
  end, { name = "resize_totals" })
  return te.compute(weights.shape, function(place, tap)
    return weights(place, tap) / totals(place)
  end, { name = "resize_shares" })
end

local function filter_axis(x, axis, dtype, attrs)
  local filter = FILTERS[attrs.method]
  -- Antialiasing stretches the filter by `wide / up`, where the axis shrinks.
  local wide = attrs.antialias and arith.simplify(tir.max(axis.down, axis.up)) or axis.up
  local radius = filter.radius
  if attrs.antialias then
    radius = arith.simplify(tir.floordiv(radius * wide + axis.up - 1, axis.up))
  end
  local taps = arith.simplify(2 * radius)
  local function source(place, tap)
    return floor_ratio(coordinate(axis, place, attrs)) + (tap + 1 - radius)
  end
  local weights = te.compute({ axis.count, taps }, function(place, tap)
    local numerator, denominator = coordinate(axis, place, attrs)
    local pixel = source(place, tap)
    local gap = pixel:astype(numerator.dtype) * denominator - numerator
    local distance = tir.abs(ratio(gap, denominator, dtype))
    if attrs.antialias then distance = distance * ratio(axis.up, wide, dtype) end
    local weight = filter.weight(distance, attrs.cubic_alpha)
    if not attrs.exclude_outside then return weight end
    return tir.if_then_else(tir.all(pixel:ge(0), pixel:lt(axis.size)), weight, 0)
  end, { name = "resize_weights" })
  if attrs.antialias or attrs.exclude_outside then weights = normalized(weights) end
  local shape = shapes.with(x.shape, axis.position, axis.count)
  return shapes.compute("resize_axis", shape, function(index)
    local place = index[axis.position]
    return sum_over_taps(taps, function(tap)
      local pixel = shapes.with(index, axis.position, clamped(axis, source(place, tap)))
      return shapes.read(x, pixel):astype(dtype) * weights(place, tap)
    end)
  end)
end

local function extrapolated(value, axes, index, attrs)
  if attrs.coordinate_transformation_mode ~= "tf_crop_and_resize" then return value end
  local outside = tir.const(attrs.extrapolation_value, "float64"):astype(value.dtype)
  for _, axis in ipairs(axes) do
    if math.min(table.unpack(axis.roi)) < 0 or math.max(table.unpack(axis.roi)) > 1 then
      local place = coordinate(axis, index[axis.position], attrs)
      local last = tir.convert(axis.size - 1):astype(place.dtype)
      value = tir.if_then_else(tir.all(place:ge(0), place:le(last)), value, outside)
    end
  end
  return value
end

operator.define("image.resize", {
  attrs = {
    size = operator.optional,
    scales = operator.optional,
    axes = operator.optional,
    layout = layout.attribute,
    method = operator.one_of("linear", "nearest", "cubic"),
    coordinate_transformation_mode = operator.one_of("half_pixel", "half_pixel_symmetric",
      "pytorch_half_pixel", "tf_half_pixel_for_nn", "asymmetric", "align_corners",
      "tf_crop_and_resize"),
    rounding_method = operator.one_of("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    keep_aspect_ratio_policy = operator.one_of("stretch", "not_larger", "not_smaller"),
    cubic_alpha = -0.75,
    exclude_outside = false,
    antialias = false,
    roi = operator.optional,
    extrapolation_value = 0.0,
  },
  check = function(x, attrs) dtypes.expect(FILTERS[attrs.method] and "numeric" or "any", x) end,
  compute = function(x, attrs)
    local shape, filters = shapes.slice(x.shape, 1), FILTERS[attrs.method] ~= nil
    local axes = sampling.axes(shape, attrs)
    local working = dtypes.is_float(x.dtype) and dtypes.counting(x.dtype) or "float64"
    local filtered = x
    for _, axis in ipairs(axes) do
      shape[axis.position] = axis.count
      if filters then filtered = filter_axis(filtered, axis, working, attrs) end
    end
    local rounds = filtered.dtype ~= x.dtype and dtypes.is_integer(x.dtype)
    return shapes.compute("resize", shape, function(index)
      local value = shapes.read(filtered, filters and index or nearest_source(axes, index, attrs))
      if rounds then value = tir.nearbyint(value) end
      return extrapolated(value:astype(x.dtype), axes, index, attrs)
    end)
  end,
})
