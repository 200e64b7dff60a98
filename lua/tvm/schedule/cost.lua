-- What a float32 convolution costs directly and with each of Winograd's tiles, and which is least.
--
-- Costs are in multiply-adds. They ignore the vector width, so that all the variants of a model
-- choose alike and share their weights.

local Window = require("tvm.topi.nn.window")
local packing = require("tvm.schedule.packing")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

---Fetching one weight from memory; making a row of transformed weights from the plain ones.
local WEIGHT_FETCH, WEIGHT_TRANSFORM = 24, 22
---Transforming one element of a tile; sorting one element of a strided image into phases.
local INPUT_TRANSFORM, OUTPUT_TRANSFORM, SORTING = 10, 6, 16
---With vectors along the sum: each term, and adding up the lanes of one result.
local SUMMED_TERM, COMBINING_LANES = 2.5, 200
---A tile of one block of channels loads a scalar for each multiply-add.
local NARROW_TILE = 1.15
---Weights this few stay in cache from one run to the next, and then cost this to fetch.
local CACHED_WEIGHTS, CACHED_WEIGHT_FETCH = 1 << 18, 4
---Up to so many tiles, their products stay in cache while the weights are transformed in blocks.
local MOST_TILES_LIVE = 32
local MOST_POINTS = 36
local TYPICAL_OPEN_SIDE = 64

---@class tvm.ConvolutionAxis
---@field taps integer
---@field stride integer
---@field extent integer Of the result, with a guess if it is open.

---@class tvm.ConvolutionLayer
---@field batch integer
---@field inputs integer
---@field outputs integer
---@field rows tvm.ConvolutionAxis A convolution of one axis has a single row.
---@field columns tvm.ConvolutionAxis

---@class tvm.WinogradPlan
---@field size integer[] The rows and columns of results in a tile.
---@field is_live boolean The weights are transformed in each run.
---@field multiply_adds number For each output channel of each result.

local cost = {
  ---Rounding grows with the points, and so does the code, so a form must be clearly faster.
  REQUIRED_GAIN = 1.15,
  ---What one more step costs however small it is, its compile included.
  STEP = 10000,
}

local divide_up = shapes.divide_up

---Arithmetic and fetching overlap, but not fully.
local function with_fetching(work, weights)
  if weights <= CACHED_WEIGHTS then return math.max(work, weights * CACHED_WEIGHT_FETCH) end
  local fetching = weights * WEIGHT_FETCH
  return math.max(work, fetching) + math.min(work, fetching) / 2
end

---@param weight integer[] Its shape.
---@param result tvm.Dim[] Its shape, with channels last.
---@param attrs table
---@return tvm.ConvolutionLayer? layer Nil with groups, dilation or three axes.
function cost.describe(weight, result, attrs)
  local count, axes = #weight - 2, {}
  if attrs.groups ~= 1 or count > 2 then return nil end
  local strides = Window.per_axis(attrs.strides, count, "strides")
  for number, dilation in ipairs(Window.per_axis(attrs.dilation, count, "dilation")) do
    if dilation ~= 1 or math.type(strides[number]) ~= "integer" then return nil end
    local extent = te.constant_value(result[number + 1]) or TYPICAL_OPEN_SIDE
    axes[number] = { taps = weight[number + 2], stride = strides[number], extent = extent }
  end
  return {
    batch = te.constant_value(result[1]) or 1,
    inputs = weight[2],
    outputs = weight[1],
    rows = axes[count - 1] or { taps = 1, stride = 1, extent = 1 },
    columns = axes[count],
  }
end

---@param layer tvm.ConvolutionLayer
---@return integer
function cost.count_weights(layer)
  return layer.rows.taps * layer.columns.taps * layer.inputs * packing.round_up(layer.outputs)
end

local function direct_cost(layer)
  local rows, columns, weights = layer.rows, layer.columns, cost.count_weights(layer)
  local each = weights * (layer.outputs <= packing.BLOCK and NARROW_TILE or 1)
  if packing.block_for({ layer.outputs, layer.inputs, rows.taps, columns.taps }) == 1 then
    local terms = rows.taps * columns.taps * packing.round_up(layer.inputs)
    each = layer.outputs * (terms * SUMMED_TERM + COMBINING_LANES)
  end
  return with_fetching(1.0 * layer.batch * rows.extent * columns.extent * each, weights)
end

---Each way to tile one axis, the fewest points first.
local function ways_along(axis)
  local taps, ways = divide_up(axis.taps, axis.stride), {}
  for _, points in ipairs(taps == 1 and { 1 } or { 4, 6, 8 }) do
    local size = points + 1 - taps
    if size > 1 or taps == 1 then
      ways[#ways + 1] = { size = size, points = points, tiles = divide_up(axis.extent, size) }
    end
  end
  return ways
end

---@return tvm.ConvolutionForm better
---@return tvm.ConvolutionForm? other If the weights may be stored, or transformed in each run.
local function evaluate(layer, rows, columns)
  local phases = layer.rows.stride * layer.columns.stride
  local inputs, outputs = layer.inputs * phases, packing.round_up(layer.outputs)
  local points, area = rows.points * columns.points, rows.size * columns.size
  local tiles, weights = 1.0 * layer.batch * rows.tiles * columns.tiles, points * inputs * outputs
  local stored = with_fetching(tiles * weights, weights)
  local live = with_fetching((tiles + WEIGHT_TRANSFORM / columns.points) * weights,
    cost.count_weights(layer))
  local each_point = packing.round_up(inputs) * INPUT_TRANSFORM + outputs * OUTPUT_TRANSFORM
  local transforms = points * each_point + (phases > 1 and area * inputs * SORTING or 0)
  local function form(is_live)
    local size = { rows.size, columns.size }
    return {
      name = ("winograd %dx%d%s"):format(rows.size, columns.size, is_live and " live" or ""),
      cost = (is_live and live or stored) + tiles * transforms + 2 * cost.STEP,
      plan = { size = size, is_live = is_live, multiply_adds = points * inputs / area },
    }
  end
  if phases > 1 or tiles > MOST_TILES_LIVE then return form(false) end
  return form(live < stored), form(live >= stored)
end

local function is_square_or_line(rows, columns)
  local points = rows.points * columns.points
  return points > 1 and points <= MOST_POINTS
    and (rows.points == columns.points or math.min(rows.points, columns.points) == 1)
end

---@class tvm.ConvolutionForm: tvm.Costed
---@field plan? tvm.WinogradPlan Nil for the direct method.
---@field count? integer How many results it takes together, as in grouping.lua.

---@param layer tvm.ConvolutionLayer
---@return tvm.ConvolutionForm best
---@return tvm.ConvolutionForm[] forms
function cost.choose(layer)
  local forms = { { name = "direct", cost = direct_cost(layer) } }
  local best = forms[1]
  for _, rows in ipairs(ways_along(layer.rows)) do
    for _, columns in ipairs(ways_along(layer.columns)) do
      if is_square_or_line(rows, columns) then
        local better, other = evaluate(layer, rows, columns)
        forms[#forms + 1] = better
        forms[#forms + 1] = other
        if better.cost * cost.REQUIRED_GAIN < best.cost then best = better end
      end
    end
  end
  return best, forms
end

return cost
