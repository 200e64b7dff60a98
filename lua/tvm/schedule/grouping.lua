-- A convolution whose neighbouring results along a row are taken together, as more channels.
--
--   before:  a window of t taps by s, with c output channels
--   after:   a window of t + (g - 1) * s taps by g * s, with g * c output channels
--
-- Each result's filter is moved along by its place in the group, between zeros. Few channels then
-- fill a vector, and a long window has few enough taps in each phase for Winograd's method.

local Window = require("tvm.topi.nn.window")
local convolution = require("tvm.topi.nn.conv")
local cost = require("tvm.schedule.cost")
local fallback = require("tvm.schedule.fallback")
local knobs = require("tvm.schedule.knobs")
local operator = require("tvm.topi.operator")
local packing = require("tvm.schedule.packing")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local LARGEST_GROUP = 32
---Cropping the results, and any work that follows, is a pass of its own: multiply-adds for each.
local UNGROUPING = 6
---The weights grow with the square of the group.
local MOST_WEIGHTS = 1 << 20
local MOST_FORMS_TRIED = 6

local grouping =
  { WEIGHTS = "grouping.weights", CONVOLVE = "grouping.conv", CROP = "grouping.crop" }

packing.is_preparation[grouping.WEIGHTS] = true

operator.define(grouping.WEIGHTS, {
  attrs = { count = operator.required, stride = 1 },
  compute = function(weight, attrs)
    local channels, taps, rank = weight:dim(0), weight:dim(-1), weight.ndim
    local shape = shapes.with(weight.shape, 1, attrs.count * channels)
    shape[rank] = taps + (attrs.count - 1) * attrs.stride
    return shapes.compute("grouped", shape, function(index)
      local tap = index[rank] - index[1] // channels * attrs.stride
      local source = shapes.with(shapes.with(index, 1, index[1] % channels), rank, tap)
      return tir.if_then_else(tir.all(tap:ge(0), tap:lt(taps)), shapes.read(weight, source), 0)
    end)
  end,
})

local function total_of(data)
  local axes = {}
  for position, extent in ipairs(data.shape) do axes[position] = te.reduce_axis({ 0, extent }) end
  return fallback.stage("total", {}, function()
    return te.sum(shapes.read(data, axes), { axis = axes })
  end)
end

-- The zeros beside a filter would turn an infinity or a NaN into a NaN for its whole group.
local function convolve(data, weight, attrs)
  local geometry = { strides = attrs.strides, padding = attrs.padding, dilation = 1, groups = 1,
    layout = "channels_last" }
  local wide = convolution.convolve("conv", data, weight, geometry)
  local window = Window.new(data, shapes.slice(weight.shape, 3), geometry)
  local layer = { data = data, window = window, weight = weight, channels = weight:dim(0),
    together = attrs.together }
  local is_spoiled = te.logical_not(te.abs(total_of(data)()):lt(math.huge))
  local mend = fallback.mender(layer, wide.shape, function() return is_spoiled end,
    function(index) return shapes.slice(index, 2, #index - 1) end)
  return shapes.compute("mended", wide.shape, function(index)
    return mend(index, shapes.read(wide, index)):astype(attrs.dtype)
  end)
end

operator.define(grouping.CONVOLVE, {
  attrs = {
    together = operator.required,
    strides = 1,
    padding = operator.required,
    dtype = operator.required,
  },
  compute = convolve,
})

-- A slice would clamp an open size to the row's, and so give a size that others cannot match.
operator.define(grouping.CROP, {
  attrs = { size = operator.required },
  compute = function(data, attrs)
    local shape = shapes.with(data.shape, data.ndim - 1, attrs.size)
    return shapes.compute("crop", shape, function(index) return shapes.read(data, index) end)
  end,
})

---@param layer tvm.ConvolutionLayer
local function grouped(layer, count)
  local columns = layer.columns
  return {
    batch = layer.batch,
    inputs = layer.inputs,
    outputs = layer.outputs * count,
    rows = layer.rows,
    columns = {
      taps = columns.taps + (count - 1) * columns.stride,
      stride = columns.stride * count,
      extent = shapes.divide_up(columns.extent, count),
    },
  }
end

---@param layer tvm.ConvolutionLayer
---@return integer count How many results to take together; 1 if that is no faster.
---@return tvm.WinogradPlan? plan For the layer that this gives.
function grouping.choose(layer)
  local best, forms = cost.choose(layer)
  local least = best.cost / cost.REQUIRED_GAIN
  local results = layer.batch * layer.rows.extent * layer.columns.extent * layer.outputs
  for count = 2, layer.columns.taps > 1 and math.min(LARGEST_GROUP, layer.columns.extent) or 0 do
    local wide = grouped(layer, count)
    if cost.count_weights(wide) > MOST_WEIGHTS then break end
    local form = cost.choose(wide)
    form.name, form.count = ("%s, %d together"):format(form.name, count), count
    form.cost, forms[#forms + 1] = form.cost + results * UNGROUPING + cost.STEP, form
    if form.cost < least then best, least = form, form.cost end
  end
  best = knobs.cheapest("implementation", forms, MOST_FORMS_TRIED, best) --[[@as table]]
  return best.count or 1, best.plan
end

return grouping
