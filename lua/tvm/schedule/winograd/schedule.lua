-- The schedule of a Winograd convolution.
--
-- A large image goes a band of tiles at a time, so that the transformed tiles never leave the
-- cache. A small one has too few tiles for that, and its three phases each run across the threads.

local Formula = require("tvm.schedule.formula")
local contraction = require("tvm.schedule.contraction")
local ir = require("tvm.ir")
local lanes = require("tvm.schedule.lanes")
local lists = require("tvm.runtime.lists")
local stream = require("tvm.schedule.stream")
local winograd = require("tvm.schedule.winograd")

---Each band reads all the weights, so it has more tiles when those come from beyond its own cache.
local BAND_TILES, STREAMING_BAND_TILES = 12, 24
local LEAST_BANDS = 4

local schedule = {}

local function tagged_input(body)
  for _, tensor in ipairs(ir.collect(body, "TeTensor")) do
    if ir.kind(tensor.op) == "ComputeOp" and tensor.op.tag == winograd.TAG then return tensor end
  end
end

---The stages behind the result, nearest first, if it has their image's four axes.
local function find_stages(formula)
  local stages, tensor = {}, tagged_input(formula.body)
  while tensor do
    local stage = formula.stage.schedule[tensor]
    stages[#stages + 1], tensor = stage, tagged_input(stage:state().body)
  end
  return #stages == 4 and formula.stage.tensor.ndim == 4 and not formula.reduce and stages or nil
end

---Finish one vector of channels of one tile, with the first half of its transform just before.
local function schedule_transform(stage, half, loops, width)
  local vector, lane = stage:split(loops.channel, width, { tail = "peel" })
  stage:reorder(table.unpack(lists.join(loops.outer, { vector, loops.row, loops.column, lane })))
  stage:unroll(loops.column):vectorize(lane)
  local _, _, row, column, channel = half:axes()
  local half_vector, half_lane = half:split(channel, width, { tail = "mask" })
  half:reorder(half_vector, column, row, half_lane):unroll(row):vectorize(half_lane)
  half:compute_at(stage, vector)
end

local function band_size(formula, products)
  local _, tiles, points, _, outputs = products:axes()
  local weight_bytes = Formula.count({ points, points, outputs, (products:reduce_axes()) }) * 4
  local size = stream.stays_cached(weight_bytes, formula.target) and BAND_TILES
    or STREAMING_BAND_TILES
  return Formula.count({ tiles }) >= LEAST_BANDS * size and size or nil
end

local function schedule_products(formula, flow, products, band)
  local _, tile = products:axes()
  local inner = band and { [tile] = select(2, products:split(tile, band, { tail = "shift" })) }
  local dense = Formula.new(products, formula.target, inner)
  contraction.schedule(dense, lanes.along(dense, select(5, products:axes())), flow)
end

---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.Stage[]? scheduled Nil unless the stage ends a Winograd convolution.
function schedule.apply(formula, flow)
  local stages = find_stages(formula)
  if not stages then return nil end
  local stage, output_columns, products, factors, input_columns =
    formula.stage, table.unpack(stages)
  flow.is_movable[factors.tensor] = false
  local size, band = output_columns.tensor:dim(2), band_size(formula, products)

  local n, y, x, k = stage:axes()
  local down, across, row, column = stage:tile(y, x, size, size)
  local tiles = { stage:fuse(down, across) }
  if band then tiles = { stage:split(tiles[1], band, { tail = "shift" }) } end
  local task = formula:parallelize({ n, table.remove(tiles, 1) })
  schedule_transform(stage, output_columns,
    { outer = tiles, row = row, column = column, channel = k },
    formula:width_for(Formula.constant_extent(k)))

  local image, tile, a, b, c = factors:axes()
  schedule_transform(factors, input_columns, { outer = {}, row = a, column = b, channel = c },
    formula:width_for(Formula.constant_extent(c)))
  if band then
    factors:compute_at(stage, task)
    products:compute_at(stage, task)
  else
    factors:parallel(factors:fuse(image, tile))
  end
  schedule_products(formula, flow, products, band)
  return stages
end

return schedule
