-- Which tiles of a Winograd convolution must be summed directly.
--
-- A tile's rounding errors are relative to its largest input. So it is in doubt if that is not
-- finite, or is both large and far larger than all that some result's window holds.
--
--   peak     the sum of magnitudes at a few points, which between them see every input
--   levels   those of a few places in the image, of which every window holds one
--
-- The levels are computed only where the peak is large.

local fallback = require("tvm.schedule.fallback")
local matrices = require("tvm.schedule.winograd.matrices")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

---A peak is large above this for each input channel. Where all values are alike, it is some 40
---levels for each phase; at this many it is uneven.
local LARGE, UNEVEN = 2.0 ^ 12, 2.0 ^ 12
---Above this, products may overflow where the direct sums do not.
local VAST = 2.0 ^ 110

local doubt = {}

local function peak_of(name, factors)
  local input = te.reduce_axis({ 0, factors:dim(-1) })
  return fallback.stage(name, shapes.slice(factors.shape, 1, 2), function(index)
    local sum
    for _, a in ipairs(matrices.watching_points(factors:dim(2))) do
      for _, b in ipairs(matrices.watching_points(factors:dim(3))) do
        local magnitude = te.abs(factors(index[1], index[2], a, b, input))
        sum = sum and sum + magnitude or magnitude
      end
    end
    return te.sum(sum, { axis = input })
  end)
end

---Along one axis: the last tap of a window is in the next few windows too. At the image's end,
---its last place serves, unless a window lies wholly in the padding.
---@return integer count
---@return fun(first: tvm.Expr, sample: tvm.Expr): tvm.Expr place From a tile's first result.
local function samples_along(axis, size, together)
  local taps, stride = fallback.own_window(axis, together)
  local sharing = shapes.divide_up(taps, stride)
  local last = te.max(axis.before + axis.size - 1, (axis.count * together - 1) * stride)
  return shapes.divide_up(size * together, sharing), function(first, sample)
    return te.min(first * axis.stride + sample * sharing * stride + taps - 1, last)
  end
end

local function levels_of(name, layer, tiling, shape, is_large)
  local counts, places = {}, {}
  for number, axis in ipairs(layer.window.axes) do
    local together = number == #layer.window.axes and layer.together or 1
    counts[number], places[number] = samples_along(axis, tiling.size[number], together)
  end
  local input = te.reduce_axis({ 0, layer.data:dim(-1) })
  return fallback.stage(name, shapes.join(shape, { shapes.product(counts) }), function(index)
    local first, sample = tiling.first(index[2]), shapes.unravel(index[3], counts)
    local place = layer.window:map(function(_, number)
      return places[number](first[number], sample[number])
    end)
    local value = fallback.read(layer, index[1], place, input)
    return te.if_then_else(is_large(index), te.sum(te.abs(value), { axis = input }), 0)
  end)
end

---@class tvm.Tiling
---@field size integer[] The results of a tile along each of the layer's axes.
---@field first fun(tile: tvm.Expr): tvm.Expr[] The place of its first one.

---@param prefix string For the names of the stages.
---@param layer tvm.DirectLayer
---@param tiling tvm.Tiling
---@param factors tvm.TeTensor The transformed inputs, { batch, tiles, points, points, inputs }.
---@return tvm.TeTensor doubts { batch, tiles } of bool.
function doubt.of_tiles(prefix, layer, tiling, factors)
  local peak, inputs = peak_of(prefix .. "peak", factors), factors:dim(-1)
  local function is_below(index, limit) return peak(index[1], index[2]):lt(limit) end
  local function is_large(index) return te.logical_not(is_below(index, LARGE * inputs)) end
  local levels = levels_of(prefix .. "levels", layer, tiling, peak.shape, is_large)
  local sample, phases = te.reduce_axis({ 0, levels:dim(-1) }), inputs // layer.data:dim(-1)
  return fallback.stage(prefix .. "doubts", peak.shape, function(index)
    local limit = te.min(levels(index[1], index[2], sample) * (UNEVEN * phases), VAST)
    local is_uneven = te.logical_not(is_below(index, limit))
    return te.max(is_uneven, { axis = sample, where = is_large(index) })
  end)
end

---Put the check of one tile inside a loop over tiles.
---@param stages table<string, tvm.Stage> The method's, by their roles.
---@param formula tvm.Formula Of its results.
---@param tile tvm.Axis
function doubt.schedule(stages, formula, tile)
  for _, stage in ipairs({ stages.peak, stages.levels }) do
    local input = stage:reduce_axes()
    local _, lane = stage:split(input, formula:width_for(te.constant_value(input.extent)))
    stage:vectorize(lane)
  end
  stages.levels:skip_else()
  for _, stage in ipairs({ stages.doubts, stages.levels, stages.peak }) do
    stage:compute_at(formula.stage, tile)
  end
end

return doubt
