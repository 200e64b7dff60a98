-- A convolution and its bias, as a formula and a schedule for VTA. Channels are in blocks of 16:
--
--   data    int8   { batch, inputs, height, width, 16 }
--   weight  int8   { outputs, inputs, taps, taps, 16, 16 }
--   bias    int32  { outputs, 16 }
--   result  int32  { batch, outputs, rows, columns, 16 }

local hardware = require("vta.hardware")
local primitives = require("vta.primitives")
local tiling = require("vta.tiling")
local tvm = require("tvm")

local te = tvm.te
local LANES = hardware.LANES

local function pad(data, layer)
  local rows, columns = layer.rows, layer.columns
  local shape = { data:dim(0), layer.inputs, tiling.reach(rows, rows.count),
    tiling.reach(columns, columns.count), LANES }
  return te.compute(shape, function(image, block, row, column, lane)
    local y, x = row - rows.before, column - columns.before
    local is_inside = te.all(y:ge(0), y:lt(rows.size), x:ge(0), x:lt(columns.size))
    return te.if_then_else(is_inside, data(image, block, y, x, lane), layer.padding)
  end, { name = "padded" })
end

local function convolve(padded, weight, bias, layer)
  local rows, columns = layer.rows, layer.columns
  local block = te.reduce_axis({ 0, layer.inputs }, { name = "input" })
  local dy = te.reduce_axis({ 0, rows.taps }, { name = "dy" })
  local dx = te.reduce_axis({ 0, columns.taps }, { name = "dx" })
  local k = te.reduce_axis({ 0, LANES }, { name = "k" })
  local shape = { padded:dim(0), layer.outputs, rows.count, columns.count, LANES }
  return te.compute(shape, function(image, output, row, column, lane)
    local value = padded(image, block, row * rows.stride + dy * rows.dilation,
      column * columns.stride + dx * columns.dilation, k)
    local term = value:astype("int32") * weight(output, block, dy, dx, lane, k):astype("int32")
    return te.sum(term, { axis = { block, dy, dx, k } }) + bias(output, lane)
  end, { name = "result" })
end

---@return tvm.Axis tile_loop In each trip of this, one tile is summed and stored.
---@return tvm.Axis part_loop In each trip of this, one part of its inputs is added.
local function order_loops(stage, tile)
  local image, output, row, column, lane = stage:axes()
  local block, dy, dx, k = stage:reduce_axes()
  local tiles = {}
  tiles.outputs, output = stage:split(output, tile.outputs)
  tiles.rows, row = stage:split(row, tile.rows)
  tiles.columns, column = stage:split(column, tile.columns)
  local parts, part_block = stage:split(block, tile.inputs)
  stage:reorder(image, tiles.outputs, tiles.rows, tiles.columns, parts, output, row, column,
    part_block, dy, dx, lane, k)
  stage:tensorize(lane, primitives.gemm)
  -- The threaded axis goes last, so that all that a tile needs is inside its thread.
  if tile.threaded == "outputs" then stage:reorder(tiles.rows, tiles.columns, tiles.outputs) end
  if tile.threaded == "rows" then stage:reorder(tiles.columns, tiles.rows) end
  return primitives.virtual_threads(stage, tiles[tile.threaded], tile.threads), parts
end

---@param layer vta.Layer
---@param tile vta.Tile
---@return tvm.Schedule
---@return tvm.TeTensor[] args The data, the weight, the bias and the result.
return function(layer, tile)
  local rows, columns = layer.rows, layer.columns
  local data = te.placeholder({ te.var("batch"), layer.inputs, rows.size, columns.size, LANES },
    { name = "data", dtype = "int8" })
  local weight =
    te.placeholder({ layer.outputs, layer.inputs, rows.taps, columns.taps, LANES, LANES },
      { name = "weight", dtype = "int8" })
  local bias = te.placeholder({ layer.outputs, LANES }, { name = "bias", dtype = "int32" })
  local padded = pad(data, layer)
  local result = convolve(padded, weight, bias, layer)

  local s = te.create_schedule(result)
  local weights, biases = s:cache_read(weight, "local", result), s:cache_read(bias, "local", result)
  local tile_loop, part_loop = order_loops(s[result], tile)
  s[result]:accumulate_at(tile_loop)
  primitives.set_scope(s[padded], "input"):compute_at(s[result], part_loop)
  primitives.set_scope(s[weights], "weight"):compute_at(s[result], part_loop)
  primitives.set_scope(s[biases], "accumulator"):compute_at(s[result], tile_loop)
  return s, { data, weight, bias, result }
end
