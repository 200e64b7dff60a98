-- Pools of one to three dimensions: a padding stage, and one reduction over the window.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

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

local function max_pool(data, window)
  return slide("max_pool", data, window, lowest(data.dtype), function(value, taps)
    return te.max(dtypes.widen(value), { axis = taps }):astype(data.dtype)
  end)
end

-- How many taps of an output's window count towards its average, along one axis.
local function counted_taps(axis, output, count_include_pad)
  local low, high = axis.before, axis.before + axis.size
  if count_include_pad then low, high = 0, high + axis.after end
  local function taps_before(place)
    return (place - output * axis.stride + axis.dilation - 1) // axis.dilation
  end
  return tir.min(taps_before(high), axis.taps) - tir.max(taps_before(low), 0)
end

local function avg_pool(data, window, attrs)
  dtypes.expect("float", data)
  return slide("avg_pool", data, window, tir.const(0, data.dtype), function(value, taps, index)
    local _, _, output = layout.split(window.layout, index)
    local count = shapes.product(window:map(function(axis, number)
      local uncounted = axis.overhang + (attrs.count_include_pad and 0 or axis.before + axis.after)
      if arith.equal(uncounted, 0) then return axis.taps end
      return counted_taps(axis, output[number], attrs.count_include_pad)
    end))
    local total = te.sum(dtypes.widen(value), { axis = taps })
    return (total / tir.convert(count, "int64"):astype(total.dtype)):astype(data.dtype)
  end)
end

local function reversed(list)
  local result = {}
  for position, value in ipairs(list) do result[#list + 1 - position] = value end
  return result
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
    return plane + shapes.ravel(reversed(shapes.unravel(offset, sizes)), reversed(sizes))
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
  define_pool("nn.max_pool%dd_indices", count, max_pool_indices, {
    storage_order = operator.one_of("row_major", "column_major"),
  })
  define_global_pool("nn.global_max_pool%dd", count, "max")
  define_global_pool("nn.global_avg_pool%dd", count, "mean")
end
