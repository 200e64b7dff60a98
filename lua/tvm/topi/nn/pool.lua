-- Pools of one to three dimensions: a padding stage, and one reduction over the window.

local Window = require("tvm.topi.nn.window")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

-- Storing a stage and loading it again, in taps.
local STAGE_COST = 2

-- `reduce` makes one output from a tap's value, the tap's axes, and the output's index.
local function slide(name, data, window, padding_value, reduce)
  local padded = window:pad(data, padding_value)
  local taps = window:reduce_axes()
  return shapes.compute(name, window:shape(layout.split(window.layout, data.shape)), function(index)
    local batch, channel, output = layout.split(window.layout, index)
    local source = layout.join(window.layout, batch, channel, window:place(output, taps))
    return reduce(shapes.read(padded, source), taps, index)
  end)
end

local function lowest(dtype)
  return dtypes.is_float(dtype) and -tir.infinity(dtype) or tir.min_value(dtype)
end

local function peaks_of(data, window)
  return slide("max_pool", data, window, lowest(data.dtype), function(value, taps)
    return te.max(dtypes.widen(value), { axis = taps }):astype(data.dtype)
  end)
end

-- Large windows that overlap share their lines' maxima, so they go one axis at a time.
local function max_pool(data, window)
  local whole, apart = 1, 0
  for _, axis in ipairs(window.axes) do
    if math.type(axis.taps) ~= "integer" or math.type(axis.stride) ~= "integer" then
      return peaks_of(data, window)
    end
    whole, apart = whole * axis.taps, apart * axis.stride + axis.taps + STAGE_COST
  end
  if whole <= apart then return peaks_of(data, window) end
  for number = 1, #window.axes do data = peaks_of(data, window:along(number)) end
  return data
end

local function avg_pool(data, window, attrs)
  dtypes.expect("float", data)
  return slide("avg_pool", data, window, tir.const(0, data.dtype), function(value, taps, index)
    local _, _, output = layout.split(window.layout, index)
    local count = window:counted_taps(output, attrs.count_include_pad)
    local total = te.sum(dtypes.widen(value), { axis = taps })
    return dtypes.average(total, count):astype(data.dtype)
  end)
end

-- Halves round away from zero. The result has the scale and zero point of the data.
local function integer_avg_pool(data, window)
  dtypes.expect("integer", data)
  local working = dtypes.bits(data.dtype) == 8 and "int32" or "int64"
  return slide("avg_pool", data, window, tir.const(0, data.dtype), function(value, taps, index)
    local _, _, output = layout.split(window.layout, index)
    local count = window:counted_taps(output, false):astype(working)
    local total = te.sum(value:astype(working), { axis = taps })
    local half = tir.if_then_else(total:lt(0), -(count // 2), count // 2)
    return tir.truncdiv(total + half, count):astype(data.dtype)
  end)
end

local function lp_pool(data, window, attrs)
  dtypes.expect("float", data)
  return slide("lp_pool", data, window, tir.const(0, data.dtype), function(value, taps)
    local size, p = tir.abs(dtypes.widen(value)), attrs.p
    local total = te.sum(p == 2 and size * size or tir.power(size, p), { axis = taps })
    return (p == 2 and tir.sqrt(total) or tir.power(total, 1 / p)):astype(data.dtype)
  end)
end

-- Where each maximum first occurs, as an offset into the data in channels-first order.
local function max_pool_indices(data, window, attrs)
  local peaks = max_pool(data, window)
  local _, channels, sizes = layout.split(window.layout, data.shape)
  local area = shapes.product(sizes)
  local first = slide("first_max", data, window, lowest(data.dtype), function(value, taps, index)
    local _, _, output = layout.split(window.layout, index)
    local place = window:place(output, taps)
    local found = dtypes.attains(value, shapes.read(peaks, index))
    for number, axis in ipairs(window.axes) do
      place[number] = place[number] - axis.before
      found = tir.all(found, tir.ge(place[number], 0), tir.lt(place[number], axis.size))
    end
    return te.min(tir.if_then_else(found, shapes.ravel(place, sizes), area), { axis = taps })
  end)
  return shapes.compute("max_pool_indices", peaks.shape, function(index)
    local batch, channel = layout.split(window.layout, index)
    local plane, offset = (batch * channels + channel) * area, shapes.read(first, index)
    if attrs.storage_order == "row_major" then return plane + offset end
    local place = shapes.unravel(offset, sizes)
    return plane + shapes.ravel(shapes.reversed(place), shapes.reversed(sizes))
  end)
end

local function define_pool(name, count, compute, attrs)
  attrs.pool_size, attrs.layout = operator.required, layout.attribute
  attrs.strides, attrs.padding, attrs.dilation, attrs.ceil_mode = 1, 0, 1, false
  operator.define(name:format(count), {
    attrs = attrs,
    check = function(data) dtypes.expect("numeric", data) end,
    compute = function(data, given)
      local taps = Window.per_axis(given.pool_size, count, "pool_size")
      return compute(data, Window.new(data, taps, given), given)
    end,
  })
end

local function define_global_pool(name, count, reduction)
  operator.define(name:format(count), {
    attrs = { layout = layout.attribute },
    check = function(data) layout.expect_spatial(data, count) end,
    compute = function(data, attrs)
      local axis = layout.spatial_axes(attrs.layout, count + 2)
      return (operator.apply(reduction, { data }, { axis = axis, keepdims = true }))
    end,
  })
end

for count = 1, 3 do
  define_pool("nn.max_pool%dd", count, max_pool, {})
  define_pool("nn.avg_pool%dd", count, avg_pool, { count_include_pad = false })
  define_pool("qnn.avg_pool%dd", count, integer_avg_pool, {})
  define_pool("nn.lp_pool%dd", count, lp_pool, { p = 2.0 })
  define_pool("nn.max_pool%dd_indices", count, max_pool_indices, {
    storage_order = operator.one_of("row_major", "column_major"),
  })
  define_global_pool("nn.global_max_pool%dd", count, "max")
  define_global_pool("nn.global_avg_pool%dd", count, "mean")
end
