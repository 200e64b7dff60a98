-- A 3x3 convolution by Winograd's method: when it pays, its weights, and its compute.
--
-- The image is cut into tiles of m by m results. Each tile's (m + 2)^2 inputs are transformed,
-- multiplied by transformed weights in as many small dense layers, and transformed back. With
-- m = 4 that is a quarter of the multiplications, for four times the weights.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local matrices = require("tvm.schedule.winograd.matrices")
local operator = require("tvm.topi.operator")
local packing = require("tvm.schedule.packing")
local pad = require("tvm.topi.nn.pad")
local te = require("tvm.te")

local BLOCK = packing.BLOCK

-- The cost model is in multiply-adds. It ignores the vector width, so that all the variants of a
-- model choose alike and share their weights.
---What fetching one weight from memory costs, and transforming one element of a tile.
local WEIGHT_FETCH, TRANSFORM = 24, 64
---Weights this few stay in cache from one run to the next.
local CACHED_WEIGHTS = 1 << 18
local TYPICAL_OPEN_SIDE = 64
---Rounding grows with the tile, so a larger one must be clearly faster.
local REQUIRED_GAIN = 1.15

local winograd = { WEIGHTS = "winograd.weights", CONVOLVE = "winograd.conv2d", TAG = "winograd" }

packing.is_preparation[winograd.WEIGHTS] = true

local function round_up(count, multiple) return (count + multiple - 1) // multiple * multiple end

local function layer_cost(products, weights)
  local fetching = weights > CACHED_WEIGHTS and weights * WEIGHT_FETCH or 0
  return math.max(products, fetching) + math.min(products, fetching) / 2
end

local function is_one(attribute)
  for _, value in ipairs(type(attribute) == "table" and attribute or { attribute }) do
    if value ~= 1 then return false end
  end
  return true
end

---The best tile for a channels-last `nn.conv2d`.
---@param weight { shape: tvm.Dim[], dtype: string }
---@param result { shape: tvm.Dim[] }
---@param attrs table
---@return integer? size Nil if the method does not apply, or is no faster.
function winograd.choose(weight, result, attrs)
  local outputs, inputs, rows, columns = table.unpack(weight.shape)
  if weight.dtype ~= "float32" or attrs.layout ~= "channels_last" or attrs.groups ~= 1
    or rows ~= 3 or columns ~= 3 or not (is_one(attrs.strides) and is_one(attrs.dilation)) then
    return nil
  end
  local batch = te.constant_value(result.shape[1]) or 1
  local height = te.constant_value(result.shape[2]) or TYPICAL_OPEN_SIDE
  local width = te.constant_value(result.shape[3]) or TYPICAL_OPEN_SIDE
  local pairs_of_channels = inputs * round_up(outputs, BLOCK)
  local taps = 9 * pairs_of_channels
  local best, best_cost = nil, layer_cost(batch * height * width * taps, taps)
  for size = 2, 4, 2 do
    local points = (size + 2) ^ 2
    local elements = batch * round_up(height, size) * round_up(width, size) / size ^ 2 * points
    local cost = layer_cost(elements * pairs_of_channels, points * pairs_of_channels)
      + elements * TRANSFORM * (round_up(inputs, BLOCK) + round_up(outputs, BLOCK)) / 2
    if cost * REQUIRED_GAIN < best_cost then best, best_cost = size, cost end
  end
  return best
end

local function list_of(count, element)
  local list = {}
  for position = 1, count do list[position] = element(position - 1) end
  return list
end

---From packed weights { blocks, 3, 3, inputs, 16 } to { m + 2, m + 2, blocks, inputs, 16 }.
operator.define(winograd.WEIGHTS, {
  attrs = { size = operator.required },
  compute = function(packed, attrs)
    local size = attrs.size
    local function transform(point, tap)
      return matrices.pick(point, matrices.transform_filter(size, list_of(3, tap)))
    end
    local shape = { size + 2, size + 2, packed:dim(0), packed:dim(3), BLOCK }
    return te.compute(shape, function(a, b, block, input, lane)
      return transform(a, function(y)
        return transform(b, function(x) return packed(block, y, x, input, lane) end)
      end)
    end, { name = "weights" })
  end,
})

---Pad as the layer does, and then on to whole tiles.
local function pad_to_tiles(data, window, size, tiles)
  local before, after = { 0, [4] = 0 }, { 0, [4] = 0 }
  for position, axis in ipairs(window.axes) do
    before[position + 1] = axis.before
    after[position + 1] = arith.simplify(tiles[position] * size + 2 - axis.size - axis.before)
  end
  return pad.constant(data, before, after, te.const(0, data.dtype))
end

---One stage of a tile's transform: along its rows, or along its columns.
local function transform_stage(name, shape, transform, size, is_vertical, read)
  return te.compute(shape, function(n, tile, a, b, channel)
    local line = list_of(size + 2, function(step)
      return read(n, tile, is_vertical and step or a, is_vertical and b or step, channel)
    end)
    return matrices.pick(is_vertical and a or b, transform(size, line))
  end, { name = name, tag = winograd.TAG })
end

local function convolve(data, weights, attrs)
  local size, points, outputs = attrs.size, attrs.size + 2, attrs.channels
  local window = Window.new(data, { 3, 3 },
    { strides = 1, dilation = 1, padding = attrs.padding, layout = "channels_last" })
  local tiles = window:map(function(axis)
    return arith.simplify((axis.count + size - 1) // size)
  end)
  local across, padded = tiles[2], pad_to_tiles(data, window, size, tiles)
  local batch, count, inputs = data:dim(0), arith.simplify(tiles[1] * across), data:dim(3)

  local shape = { batch, count, points, points, inputs }
  local columns = transform_stage("input_columns", shape, matrices.transform_data, size, true,
    function(n, tile, y, x, channel)
      return padded(n, tile // across * size + y, tile % across * size + x, channel)
    end)
  local factors =
    transform_stage("input_tiles", shape, matrices.transform_data, size, false, columns)
  local input = te.reduce_axis({ 0, inputs }, { name = "rc" })
  local products = te.compute({ batch, count, points, points, outputs }, function(n, tile, a, b, k)
    local weight = weights(a, b, k // BLOCK, input, k % BLOCK)
    return te.sum(factors(n, tile, a, b, input) * weight, { axis = input })
  end, { name = "products", tag = winograd.TAG })
  local rows = transform_stage("output_columns", { batch, count, size, points, outputs },
    matrices.transform_products, size, true, products)

  return te.compute(window:shape(batch, outputs), function(n, y, x, k)
    local tile = y // size * across + x // size
    local line = list_of(points, function(b) return rows(n, tile, y % size, b, k) end)
    return matrices.pick(x % size, matrices.transform_products(size, line)):astype(attrs.dtype)
  end, { name = "conv2d" })
end

operator.define(winograd.CONVOLVE, {
  attrs = {
    size = operator.required,
    channels = operator.required,
    padding = operator.required,
    dtype = operator.required,
  },
  compute = convolve,
})

return winograd
