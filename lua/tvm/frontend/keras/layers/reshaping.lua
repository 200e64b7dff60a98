-- Keras's layers that reshape, pad, crop and resize.

local images = require("tvm.frontend.common.tensorflow.images")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.KerasOperator>
local layers = {}

local LAYOUTS = { "channels_last", "channels_first" }

local function define(name, attributes, translate)
  layers[name] = { attributes = attributes, translate = translate }
  return layers[name]
end

define("Flatten", { data_format = LAYOUTS }, function(node, x)
  if node:layout() == "channels_first" and #x.shape > 2 then
    x = node:composer():transpose(x, shapes.join({ 0 }, shapes.axes_from(2, #x.shape), { 1 }))
  end
  return node:reshape(x, { x:dim(0), shapes.product(shapes.slice(x.shape, 2)) })
end)

define("Reshape", { target_shape = "ints" }, function(node, x)
  return node:reshape(x, shapes.join({ x:dim(0) }, node:required("target_shape")))
end)

define("Permute", { dims = "ints" }, function(node, x)
  return node:composer():transpose(x, shapes.join({ 0 }, node:required("dims")))
end)

define("RepeatVector", { n = "int" }, function(node, x)
  node.expect_rank(x, 2)
  return node:call("broadcast_to", { node:expanded(x, 1) },
    { shape = { x:dim(0), node:required("n"), x:dim(1) } })
end)

---The amounts before and after each spatial axis. One number may serve both ends, or all.
local function margins(node, x, count, name)
  node.expect_rank(x, count + 2)
  local given, before, after = node:required(name), {}, {}
  local is_paired = #given == 2 * count
  given = is_paired and given or node:per_axis(name, count)
  for axis = 1, count do
    before[axis], after[axis] =
      given[is_paired and 2 * axis - 1 or axis], given[is_paired and 2 * axis or axis]
  end
  return before, after
end

local function pad(node, x, before, after)
  local function on_all_axes(amounts)
    return node:layout() == "channels_first" and shapes.join({ 0, 0 }, amounts)
      or shapes.join({ 0 }, amounts, { 0 })
  end
  return node:call("nn.pad", { x },
    { pad_before = on_all_axes(before), pad_after = on_all_axes(after) })
end

local function crop(node, x, before, after)
  for position, begin in ipairs(before) do
    local axis = node:first_spatial_axis() + position - 1
    x = node:call("narrow", { x },
      { axis = axis, begin = begin, length = x:dim(axis) - begin - after[position] })
  end
  return x
end

local METHODS = { "nearest", "bilinear", "bicubic" }

local function resize(node, x, size)
  local method = node.attributes.interpolation
  if method == "nearest" then
    return images.nearest_along(node, x, node:first_spatial_axis(), size,
      { half_pixel_centers = true })
  end
  if method == "bicubic" then
    return images.bicubic_along(node, x, node:first_spatial_axis(), size, true)
  end
  return node:call("image.resize", { node:real(x) }, { size = size, layout = node:layout() })
end

local function up_sample(node, x, count)
  node.expect_rank(x, count + 2)
  local first, factors, size = node:first_spatial_axis(), node:per_axis("size", count), {}
  for position, factor in ipairs(factors) do
    size[position] = x:dim(first + position - 1) * factor
  end
  if node.attributes.interpolation ~= "nearest" then return resize(node, x, size) end
  for position, factor in ipairs(factors) do
    x = node:call("repeat", { x }, { axis = first + position - 1, repeats = factor })
  end
  return x
end

for count = 1, 3 do
  define(("ZeroPadding%dD"):format(count), { padding = "ints", data_format = LAYOUTS },
    function(node, x) return pad(node, x, margins(node, x, count, "padding")) end)
  define(("Cropping%dD"):format(count), { cropping = "ints", data_format = LAYOUTS },
    function(node, x) return crop(node, x, margins(node, x, count, "cropping")) end)
  define(("UpSampling%dD"):format(count),
    { size = "ints", data_format = LAYOUTS, interpolation = METHODS },
    function(node, x) return up_sample(node, x, count) end)
end

define("Resizing", {
  height = "int",
  width = "int",
  interpolation = { "bilinear", "nearest", "bicubic" },
  data_format = LAYOUTS,
  antialias = { false },
  crop_to_aspect_ratio = { false },
  pad_to_aspect_ratio = { false },
}, function(node, x)
  node.expect_rank(x, 4)
  return resize(node, node:real(x), { node:required("height"), node:required("width") })
end).unread = "fill_mode fill_value"

return layers
