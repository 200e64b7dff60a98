-- A convolution by Winograd's method: its weights, and its compute.
--
-- The image is cut into tiles of m by m results. With a window of r by r, each tile's
-- (m + r - 1)^2 inputs are transformed, multiplied by transformed weights in as many small dense
-- layers, and transformed back. With m = 4 and r = 3 that is a quarter of the multiplications, for
-- four times the weights. Few tiles do not repay fetching those, so the kernel then makes them.
--
-- A stride of s is a stride of 1 over s *phases* of the image and of the window, as more channels.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local doubt = require("tvm.schedule.winograd.doubt")
local fallback = require("tvm.schedule.fallback")
local inline = require("tvm.schedule.inline")
local matrices = require("tvm.schedule.winograd.matrices")
local operator = require("tvm.topi.operator")
local packing = require("tvm.schedule.packing")
local pad = require("tvm.topi.nn.pad")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local BLOCK = packing.BLOCK

local winograd = { WEIGHTS = "winograd.weights", CONVOLVE = "winograd.conv", PREFIX = "winograd_" }

packing.is_preparation[winograd.WEIGHTS] = true

local function list_of(count, element)
  local list = {}
  for position = 1, count do list[position] = element(position - 1) end
  return list
end

local function stage(role, shape, formula)
  return te.compute(shape, formula, { name = winograd.PREFIX .. role, tag = inline.STORED })
end

---The rows and the columns. A convolution of one axis has a single row.
local function axes_of(taps, attrs)
  local strides = Window.per_axis(attrs.strides, #taps, "strides")
  local axes = { { window = 1, taps = 1, stride = 1, size = 1, points = 1 } }
  for number, window in ipairs(taps) do
    local position, stride = number + 2 - #taps, strides[number]
    local size, short = attrs.size[position], shapes.divide_up(window, stride)
    axes[position] =
      { window = window, taps = short, stride = stride, size = size, points = size + short - 1 }
  end
  return axes[1], axes[2]
end

---The place and the channel that a step and a channel of the phases stand for.
local function unsort(rows, columns, channels, y, x, sorted)
  local phase_y, phase_x, channel =
    table.unpack(shapes.unravel(sorted, { rows.stride, columns.stride, channels }))
  return y * rows.stride + phase_y, x * columns.stride + phase_x, channel
end

---What a tap is multiplied by at a point. A row of points is made at a time, by one piece of code.
local function coefficient(axis, point, tap)
  local unit = list_of(axis.taps, function(other) return other == tap and 1.0 or 0.0 end)
  local values = matrices.transform_filter(axis.points, unit)
  for position, value in ipairs(values) do values[position] = te.const(value, "float32") end
  return matrices.pick(point, values)
end

---From packed weights { blocks, inputs * taps, 16 } to { points, points, blocks, inputs, 16 }.
local function transform_weights(packed, attrs)
  local rows, columns = axes_of(attrs.taps, attrs)
  local channels = packed:dim(1) // (rows.window * columns.window)
  local inputs = channels * rows.stride * columns.stride
  local shape = { rows.points, columns.points, packed:dim(0), inputs, BLOCK }
  return stage("weights", shape, function(a, b, block, input, lane)
    local function weight(short_y, short_x)
      local y, x, channel = unsort(rows, columns, channels, short_y, short_x, input)
      local exists = te.all(te.lt(y, rows.window), te.lt(x, columns.window))
      local value = packed(block, (channel * rows.window + y) * columns.window + x, lane)
      return arith.prove(exists) and value or te.if_then_else(exists, value, 0)
    end
    local line = list_of(columns.taps, function(x)
      local sum = weight(0, x) * coefficient(rows, a, 0)
      for y = 1, rows.taps - 1 do sum = sum + weight(y, x) * coefficient(rows, a, y) end
      return sum
    end)
    return matrices.pick(b, matrices.transform_filter(columns.points, line))
  end)
end

operator.define(winograd.WEIGHTS, {
  attrs = { size = operator.required, taps = operator.required, strides = 1 },
  compute = transform_weights,
})

local function span_of(axis) return arith.simplify(axis.tiles * axis.size + axis.taps - 1) end

---Pad as the layer does, and then on to whole tiles.
local function pad_to_tiles(data, window, axes)
  local before = window:map(function(axis) return axis.before end)
  local after = window:map(function(axis, number)
    local tiled = axes[number + 2 - #window.axes]
    return arith.simplify(te.max(span_of(tiled) * tiled.stride - axis.size - axis.before, 0))
  end)
  return pad.constant(data, shapes.join({ 0 }, before, { 0 }), shapes.join({ 0 }, after, { 0 }),
    te.const(0, data.dtype))
end

---@return fun(n, y, x, channel): tvm.Expr image
---@return integer channels
local function unstrided_image(data, window, rows, columns)
  local padded, channels = pad_to_tiles(data, window, { rows, columns }), data:dim(-1)
  local function image(n, y, x, channel)
    return #window.axes == 1 and padded(n, x, channel) or padded(n, y, x, channel)
  end
  local inputs = channels * rows.stride * columns.stride
  if inputs == channels then return image, inputs end
  local shape = { data:dim(0), span_of(rows), span_of(columns), inputs }
  return stage("phases", shape, function(n, y, x, sorted)
    return image(n, unsort(rows, columns, channels, y, x, sorted))
  end) --[[@as function]], inputs
end

local function transform_inputs(image, shape, rows, columns)
  local across = columns.tiles
  local halfway = stage("input_columns", shape, function(n, tile, a, b, channel)
    local top, x = tile // across * rows.size, tile % across * columns.size + b
    local line = list_of(rows.points, function(y) return image(n, top + y, x, channel) end)
    return matrices.pick(a, matrices.transform_data(line))
  end)
  return stage("factors", shape, function(n, tile, a, b, channel)
    local line = list_of(columns.points, function(x) return halfway(n, tile, a, x, channel) end)
    return matrices.pick(b, matrices.transform_data(line))
  end)
end

---@return tvm.DirectLayer
local function direct_layer(data, packed, window, attrs)
  local sizes = shapes.join({ data:dim(-1) }, attrs.taps)
  return {
    data = data,
    window = window,
    weight = function(k, ...)
      return packed(k // BLOCK, shapes.ravel({ ... }, sizes), k % BLOCK)
    end,
    channels = attrs.channels,
    together = attrs.together,
  }
end

---@return function mend Of an index { image, tile, y, x, channel }; see fallback.lua.
local function mend_tiles(layer, factors, rows, columns)
  local function own_axes(pair) return shapes.slice(pair, 3 - #layer.window.axes) end
  local function place(tile, y, x)
    local across = columns.tiles
    return own_axes({ tile // across * rows.size + y, tile % across * columns.size + x })
  end
  local tiling = {
    size = own_axes({ rows.size, columns.size }),
    first = function(tile) return place(tile, 0, 0) end,
  }
  local doubts = doubt.of_tiles(winograd.PREFIX, layer, tiling, factors)
  local shape = shapes.join(doubts.shape, { rows.size, columns.size, layer.channels })
  return fallback.mender(layer, shape, function(index) return doubts(index[1], index[2]) end,
    function(index) return place(table.unpack(index, 2, 4)) end)
end

local function transform_outputs(products, shape, rows, columns, dtype, mend)
  local half_shape = shapes.with(products.shape, 3, rows.size)
  local halfway = stage("output_columns", half_shape, function(n, tile, y, b, k)
    local line = list_of(rows.points, function(a) return products(n, tile, a, b, k) end)
    return matrices.pick(y, matrices.transform_products(rows.size, line))
  end)
  return shapes.compute("conv", shape, function(index)
    local n, x, k = index[1], index[#index - 1], index[#index]
    local y = #index == 4 and index[2] or 0
    local tile = y // rows.size * columns.tiles + x // columns.size
    local line = list_of(columns.points, function(b)
      return halfway(n, tile, y % rows.size, b, k)
    end)
    local result = matrices.pick(x % columns.size, matrices.transform_products(columns.size, line))
    return mend({ n, tile, y % rows.size, x % columns.size, k }, result):astype(dtype)
  end)
end

local function convolve(data, packed, transformed, attrs)
  local window = Window.new(data, attrs.taps,
    { strides = attrs.strides, dilation = 1, padding = attrs.padding, layout = "channels_last" })
  local rows, columns = axes_of(attrs.taps, attrs)
  rows.tiles = 1
  for number, axis in ipairs(window.axes) do
    local tiled = number == #window.axes and columns or rows
    tiled.tiles = arith.simplify(shapes.divide_up(axis.count, tiled.size))
  end
  local weights = transformed or transform_weights(packed, attrs)

  local batch, count = data:dim(0), arith.simplify(rows.tiles * columns.tiles)
  local image, inputs = unstrided_image(data, window, rows, columns)
  local shape = { batch, count, rows.points, columns.points, inputs }
  local factors = transform_inputs(image, shape, rows, columns)
  local input = te.reduce_axis({ 0, inputs }, { name = "rc" })
  shape = shapes.with(shape, 5, attrs.channels)
  local products = stage("products", shape, function(n, tile, a, b, k)
    local weight = weights(a, b, k // BLOCK, input, k % BLOCK)
    return te.sum(factors(n, tile, a, b, input) * weight, { axis = input })
  end)
  shape = window:shape(batch, attrs.channels)
  local layer = direct_layer(data, packed, window, attrs)
  local mend = mend_tiles(layer, factors, rows, columns)
  return transform_outputs(products, shape, rows, columns, attrs.dtype, mend)
end

-- Without transformed weights, each run makes them. `together` is as in grouping.lua.
operator.define(winograd.CONVOLVE, {
  optional_inputs = 1,
  attrs = {
    size = operator.required,
    taps = operator.required,
    strides = 1,
    channels = operator.required,
    padding = operator.required,
    dtype = operator.required,
    together = 1,
  },
  compute = convolve,
})

return winograd
