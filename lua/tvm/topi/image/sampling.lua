-- The geometry of a resize: how long each axis becomes, and where each output samples the input.
--
-- A scale is kept as a fraction, and a coordinate as a numerator and a denominator, so that the
-- choice of a pixel is exact integer arithmetic. Only a region of interest needs floats.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local sampling = {}

---@class tvm.ResizeAxis
---@field position integer
---@field size tvm.Dim Of the input.
---@field count tvm.Dim Of the output.
---@field up tvm.Dim The scale is up / down.
---@field down tvm.Dim
---@field roi number[] The start and end of the region, as fractions of the axis.

local LARGEST_WHOLE_FACTOR = 16

local function to_float32(number) return (string.unpack("f", string.pack("f", number))) end

-- The first convergent of `scale` that is the same float32: a file's 0.6 means 3 / 5.
local function scale_fraction(scale)
  if type(scale) ~= "number" or not (scale > 2 ^ -24 and scale < 2 ^ 24) then
    errors.raise("a scale must be a positive number below 2^24, not %s", tostring(scale))
  end
  local up, down, previous_up, previous_down, rest = 1, 0, 0, 1, scale
  repeat
    local whole = math.floor(rest)
    up, previous_up = whole * up + previous_up, up
    down, previous_down = whole * down + previous_down, down
    rest = 1 / (rest - whole)
  until to_float32(up / down) == to_float32(scale)
  return up, down
end

local function size_fraction(count, size)
  for factor = 1, LARGEST_WHOLE_FACTOR do
    if arith.equal(count, size * factor) then return factor, 1 end
    if arith.equal(count * factor, size) then return 1, factor end
  end
  return count, size
end

-- Gives every axis the smallest or the largest of their scales.
local function keep_aspect_ratio(axes, policy)
  local up, down = axes[1].up, axes[1].down
  local beats = policy == "not_larger" and tir.lt or tir.gt
  for _, axis in ipairs(axes) do
    local better = beats(axis.up * down, up * axis.down)
    up = arith.simplify(tir.if_then_else(better, axis.up, up))
    down = arith.simplify(tir.if_then_else(better, axis.down, down))
  end
  for _, axis in ipairs(axes) do
    axis.up, axis.down = up, down
    axis.count = arith.simplify(tir.floordiv(2 * axis.size * up + down, 2 * down))
  end
end

local function resized_positions(rank, attrs)
  local in_layout = layout.axes(attrs.layout, rank)
  local positions = shapes.positions(attrs.axes, rank)
  if not attrs.axes then positions = shapes.slice(positions, 3) end
  for index, position in ipairs(positions) do positions[index] = in_layout[position] + 1 end
  return positions
end

local function expect_length(list, length, what)
  if list ~= nil and (type(list) ~= "table" or #list ~= length) then
    errors.raise("%s must be a list of %d values", what, length)
  end
end

---The axes that a resize changes.
---@param shape tvm.Dim[]
---@param attrs table
---@return tvm.ResizeAxis[]
function sampling.axes(shape, attrs)
  if (attrs.size == nil) == (attrs.scales == nil) then
    errors.raise("give either size or scales")
  end
  local positions = resized_positions(#shape, attrs)
  expect_length(attrs.size, #positions, "size")
  expect_length(attrs.scales, #positions, "scales")
  expect_length(attrs.roi, 2 * #positions, "roi")
  local crops = attrs.roi and attrs.coordinate_transformation_mode == "tf_crop_and_resize"
  local axes = {}
  for index, position in ipairs(positions) do
    local axis = { position = position, size = shape[position] }
    axis.roi = crops and { attrs.roi[index], attrs.roi[#positions + index] } or { 0, 1 }
    if attrs.size then
      axis.count = shapes.dims(attrs.size, "size")[index]
      axis.up, axis.down = size_fraction(axis.count, axis.size)
    else
      axis.up, axis.down = scale_fraction(attrs.scales[index])
      axis.count = arith.simplify(axis.size * axis.up // axis.down)
    end
    axes[index] = axis
  end
  if attrs.size and #axes > 0 and attrs.keep_aspect_ratio_policy ~= "stretch" then
    keep_aspect_ratio(axes, attrs.keep_aspect_ratio_policy)
  end
  local changed = {}
  for _, axis in ipairs(axes) do
    if not arith.equal(axis.up, axis.down) or axis.roi[1] ~= 0 or axis.roi[2] ~= 1 then
      operator.require(tir.gt(axis.size, 0), ("axis %d is empty"):format(axis.position - 1))
      changed[#changed + 1] = axis
    end
  end
  return changed
end

local function half_pixel(axis, place) return (2 * place + 1) * axis.down - axis.up, 2 * axis.up end

local function real(value) return tir.convert(value, "int64"):astype("float32") end

---For each mode, an output's coordinate in the input, as a numerator and a denominator.
---@type table<string, fun(axis: tvm.ResizeAxis, place: tvm.Expr): tvm.Expr, tvm.Dim>
sampling.coordinates = {
  half_pixel = half_pixel,
  half_pixel_symmetric = function(axis, place)
    local numerator, denominator = half_pixel(axis, place)
    return numerator + (axis.size * axis.up - axis.count * axis.down), denominator
  end,
  pytorch_half_pixel = function(axis, place)
    local numerator, denominator = half_pixel(axis, place)
    return numerator * arith.simplify(tir.min(axis.count - 1, 1)), denominator
  end,
  tf_half_pixel_for_nn = function(axis, place) return (2 * place + 1) * axis.down, 2 * axis.up end,
  asymmetric = function(axis, place) return place * axis.down, axis.up end,
  align_corners = function(axis, place)
    return place * (axis.size - 1), arith.simplify(tir.max(axis.count - 1, 1))
  end,
  tf_crop_and_resize = function(axis, place)
    local last, start, length = real(axis.size - 1), axis.roi[1], axis.roi[2] - axis.roi[1]
    -- A single output samples the middle of the region.
    local alone = arith.simplify(tir.max(2 - axis.count, 0))
    local offset = real(place + alone) * length * last / real(axis.count - 1 + 2 * alone)
    return start * last + offset, 1
  end,
}

return sampling
