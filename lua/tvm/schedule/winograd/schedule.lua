-- The schedule of a Winograd convolution.
--
-- A large image goes a band of tiles at a time, so that the transformed tiles never leave the
-- cache. A small one has too few tiles for that: its phases each run across the threads, or if its
-- weights are transformed as it runs, each task takes some output channels of all tiles.

local Formula = require("tvm.schedule.formula")
local contraction = require("tvm.schedule.contraction")
local doubt = require("tvm.schedule.winograd.doubt")
local fallback = require("tvm.schedule.fallback")
local inline = require("tvm.schedule.inline")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lanes = require("tvm.schedule.lanes")
local lists = require("tvm.runtime.lists")
local live = require("tvm.schedule.winograd.live")
local shapes = require("tvm.topi.shapes")
local stream = require("tvm.schedule.stream")
local window = require("tvm.schedule.window")
local winograd = require("tvm.schedule.winograd")

---Each band reads all the weights, so it has more tiles when those come from beyond its own cache.
local BAND_TILES, STREAMING_BAND_TILES = 12, 24
---The first band alone waits for such weights, so few bands are slower than none.
local LEAST_STREAMING_BANDS = 4

local schedule = {}

local function role_of(tensor)
  local tag = ir.kind(tensor.op) == "ComputeOp" and tensor.op.tag
  if tag ~= inline.STORED and tag ~= inline.ASIDE then return nil end
  if fallback.is_direct(tensor) then return "direct" end
  return tensor.name:match("^" .. winograd.PREFIX .. "(.*)")
end

---The method's stages behind a formula, by their roles.
---@return table<string, tvm.Stage>
local function find_stages(formula, body, stages)
  for _, tensor in ipairs(ir.collect(body, "TeTensor")) do
    local role = role_of(tensor)
    if role and not stages[role] then
      stages[role] = formula.stage.schedule[tensor]
      if role ~= "phases" then find_stages(formula, stages[role]:state().body, stages) end
    end
  end
  return stages
end

---Finish one vector of channels of one tile, with the first half of its transform just before.
local function schedule_transform(formula, stage, half, loops)
  local width = formula:width_for(Formula.constant_extent(loops.channel))
  local vector, lane = stage:split(loops.channel, width, { tail = "peel" })
  local order = lists.join(loops.outer, { vector, loops.row }, { loops.column, lane })
  stage:reorder(table.unpack(order))
  stage:unroll(loops.column):vectorize(lane)
  local _, _, row, column, channel = half:axes()
  local half_vector, half_lane = half:split(channel, width, { tail = "mask" })
  half:reorder(half_vector, column, row, half_lane):unroll(row):vectorize(half_lane)
  half:compute_at(stage, vector)
end

---Of the sizes near a given one, that whose bands compute the fewest tiles twice.
local function evenest_size(tiles, near)
  local best, least = near, math.huge
  for size = near + near // 6, near - near // 6, -1 do
    local computed = shapes.divide_up(tiles, size) * (size + 0.5)
    if computed < least then best, least = size, computed end
  end
  return best
end

local function band_size(formula, products)
  local image, tiles, a, b, outputs = products:axes()
  local weight_bytes = Formula.count({ a, b, outputs, (products:reduce_axes()) }) * 4
  local is_near = stream.stays_cached(weight_bytes, formula.target)
  local size, count = is_near and BAND_TILES or STREAMING_BAND_TILES, Formula.constant_extent(tiles)
  if not count then return knobs.size("tiles", size) end
  local least = is_near and 2 or LEAST_STREAMING_BANDS
  if knobs.flag("bands", count >= least * size) and count > 0 then
    return knobs.size("tiles", math.min(evenest_size(count, size), count), count)
  end
  -- Small images are a band each. An open batch is often 1, so it must lose nothing by that.
  local images = Formula.constant_extent(image)
  local are_many = images and images * count >= least * size and count >= size // 2
  return (are_many or is_near and not images) and count > 0 and count or nil
end

local function schedule_products(formula, flow, products, band)
  local image, tile, _, _, output = products:axes()
  local inner = band and {
    [image] = select(2, products:split(image, 1)),
    [tile] = select(2, products:split(tile, band, { tail = "shift" })),
  }
  local dense = Formula.new(products, formula.target, inner)
  local choice = lanes.along(dense, output)
  local method = choice.is_shared and contraction or window
  method.schedule(dense, choice, flow)
end

---How many results a tile has along its rows: the last transform picks one of as many.
local function tile_width(formula, column)
  for _, remainder in ipairs(ir.collect(formula.body, "FloorMod")) do
    if rawequal(remainder.a, column) then return remainder.b.value end
  end
  return 1
end

---@return tvm.Axis tile The loop over one image's tiles.
---@return table loops Those within a tile.
local function split_tiles(formula, height)
  local stage, axes = formula.stage, { formula.stage:axes() }
  local x, channel = axes[#axes - 1], axes[#axes]
  if #axes == 3 then
    local tile, column = stage:split(x, tile_width(formula, x))
    return tile, { column = column, channel = channel }
  end
  local down, across, row, column = stage:tile(axes[2], x, height, tile_width(formula, x))
  return stage:fuse(down, across), { row = row, column = column, channel = channel }
end

---@param band? integer The tiles of one task.
---@param channels? integer Or else, its output channels.
---@return tvm.Axis task
local function schedule_results(formula, stages, band, channels)
  local stage, image = formula.stage, formula.stage:axes()
  local tile, loops = split_tiles(formula, stages.output_columns.tensor:dim(2))
  local tasks = { image, tile }
  loops.outer = {}
  if band then tasks[2], loops.outer[1] = stage:split(tile, band, { tail = "shift" }) end
  if channels then
    tasks[2], loops.channel = stage:split(loops.channel, channels)
    loops.outer[1] = tile
    if Formula.constant_extent(image) then table.insert(loops.outer, 1, table.remove(tasks, 1)) end
    formula:order(lists.join(tasks, loops.outer, { loops.row }, { loops.column, loops.channel }))
  end
  local task = formula:parallelize(tasks)
  schedule_transform(formula, stage, stages.output_columns, loops)
  local each_tile = loops.outer[#loops.outer] or task --[[@as tvm.Axis]]
  fallback.schedule(Formula.new(stages.direct, formula.target))
  stages.direct:compute_at(stage, each_tile)
  doubt.schedule(stages, formula, each_tile)
  return task --[[@as tvm.Axis]]
end

---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.Stage[]? scheduled Nil unless the stage ends a Winograd convolution.
function schedule.apply(formula, flow)
  local stages = find_stages(formula, formula.body, {})
  local rank = formula.stage.tensor.ndim
  if not stages.output_columns or formula.reduce or rank < 3 or rank > 4 then return nil end
  local factors, products = stages.factors, stages.products
  flow.is_movable[factors.tensor] = false
  local band, channels
  if stages.weights then
    channels = live.schedule(Formula.new(products, formula.target), stages)
  else
    band = band_size(formula, products)
    schedule_products(formula, flow, products, band)
  end
  local task = schedule_results(formula, stages, band, channels)
  local image, tile, a, b, channel = factors:axes()
  schedule_transform(formula, factors, stages.input_columns,
    { outer = {}, row = a, column = b, channel = channel })
  if band or channels then products:compute_at(formula.stage, task) end
  if band then
    factors:compute_at(formula.stage, task)
    local is_whole_image = band == Formula.constant_extent(tile)
    if stages.phases and is_whole_image then stages.phases:compute_at(formula.stage, task) end
  else
    factors:parallel(factors:fuse(image, tile))
  end
  return { stages.output_columns, products, factors, stages.input_columns, stages.peak,
    stages.levels, stages.doubts, stages.direct, stages.weights }
end

return schedule
