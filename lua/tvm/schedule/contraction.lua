-- The schedule of a contraction: dense layers, batched products and convolutions alike.
--
-- One operand is read as vectors, along the columns; the other as scalars, along the rows. A tile
-- of rows by vectors stays in registers through the sum and the epilogue. Around the tiles:
--
--   small column operand   for each band of rows:      (pad the band)   for each tile of columns
--   large column operand   for each tile of columns:   (pack the panel) for each tile of rows
--
-- so that whichever is read again and again stays in the second cache level.

local Formula = require("tvm.schedule.formula")
local Operands = require("tvm.schedule.operands")
local lists = require("tvm.runtime.lists")
local packing = require("tvm.schedule.packing")
local stream = require("tvm.schedule.stream")
local tile = require("tvm.schedule.tile")
local words = require("tvm.schedule.integer.words")

---An open batch is often smaller than a tile, and `peel` has exact code for tails up to this.
local OPEN_BATCH_ROWS = 4
---Enough tasks to balance a few threads, without making each pay much to start.
local ENOUGH_TASKS = 16
---How many lines of an image, or tiles of rows, share one staged band.
local BAND_LINES, BAND_TILES = 4, 16
---A shorter window is never taken to overlap widely.
local LEAST_WIDE_WINDOW = 8
---A copy of the column operand pays off once this many tiles of rows read it.
local TILES_WORTH_PACKING = 4
---A sum over this few terms is unrolled.
local MOST_TERMS_UNROLLED = 4
local MOST_TAPS_SLIDING = 9

---@class tvm.Contraction
---@field formula tvm.Formula
---@field lanes tvm.Lanes
---@field operands tvm.Operands
---@field rows tvm.Axis[] The loops along which the vectors do not change, the tiles' own last.
---@field columns tvm.Axis[] The other spatial loops, the tiles' own last.
---@field tile tvm.Axis[] The loops inside the sum.
---@field tile_columns integer
---@field row_tiles number
---@field sliding? tvm.Axis A reduce axis along which a tile's rows read each other's scalars.
---@field column_bytes number The size of the vector operands for one value of the batch axes.

local contraction = {}

local function row_stride_bytes(lanes, row)
  local bytes = 0
  for _, read in ipairs(lanes.scalars) do
    local stride = Formula.stride(read, row)
    if math.type(stride) ~= "integer" then return nil end
    bytes = math.max(bytes, math.abs(stride --[[@as integer]]) * Formula.bytes_of(read.dtype))
  end
  return bytes
end

---Fuse the rows that make one run in memory. An open batch stays outside constant rows, so that
---the tails are known now.
local function fuse_rows(formula, rows)
  local run = formula:seamless_tail(rows)
  while #run > 1 and not Formula.constant_extent(run[1])
    and Formula.constant_extent(run[#run]) and Formula.count({ table.unpack(run, 2) }) >= 16 do
    table.remove(run, 1)
  end
  local fused = table.move(rows, 1, #rows - #run, 1, {})
  fused[#fused + 1] = formula.stage:fuse(table.unpack(run))
  return fused, run
end

---Weights that are already packed in blocks move evenly only within a vector.
local function is_blocked(lanes, read) return not Formula.stride(read, lanes.axis) end

---The columns in each block of the weights, if they are packed as one stream for a thin layer.
---@param lanes tvm.Lanes
---@return integer?
local function wide_block_of(lanes)
  local weights = #lanes.vectors == 1 and lanes.vectors[1]
  local block = weights and is_blocked(lanes, weights) and weights.tensor:dim(-1)
  return math.type(block) == "integer" and block > packing.BLOCK and block % lanes.width == 0
    and #lanes.scattered == 0 and block or nil
end

---The taps along a row of a convolution, if the registers can hold all their weights and scalars.
local function sliding_tap(formula, lanes, row, tile_rows)
  local read = #lanes.scalars == 1 and #formula.reduce_axes > 1 and lanes.scalars[1]
  local row_stride = read and Formula.stride(read, row)
  if not read or math.type(row_stride) ~= "integer" then return nil end
  for _, tap in ipairs(formula.reduce_axes) do
    local taps, stride = Formula.count({ tap }), Formula.stride(read, tap)
    local rows_spanned = math.type(stride) == "integer" and stride * (taps - 1) / row_stride or 0
    if taps <= MOST_TAPS_SLIDING and rows_spanned >= 1 and rows_spanned < tile_rows
      and tile_rows + taps + rows_spanned < formula.target.vector_registers then
      return tap
    end
  end
end

---@param formula tvm.Formula
---@param lanes tvm.Lanes
---@param flow tvm.StageFlow
---@return tvm.Contraction
local function make_tiles(formula, lanes, flow)
  local stage = formula.stage
  local others = Formula.without(formula.axes, { lanes.axis })
  local columns, rows = Formula.separate(others, function(axis)
    return Formula.any_moves(lanes.vectors, axis)
  end)
  formula:order(lists.join(columns, rows, { lanes.axis }, formula.reduce_axes))
  local run
  rows, run = fuse_rows(formula, rows)
  local row = rows[#rows]
  local row_count = Formula.constant_extent(row)
  local column_count = wide_block_of(lanes) or Formula.constant_extent(lanes.axis)
  local is_open_batch = not row_count and #rows == 1 and #run == 1
  local tile_rows, tile_vectors = tile.choose({
    rows = row_count,
    vectors = lanes.is_gathered and 1
      or column_count and (column_count + lanes.width - 1) // lanes.width,
    row_stride_bytes = row_stride_bytes(lanes, run[#run]),
    operand_registers = words.operand_registers(formula.reduce.source, formula.target),
    most_rows = is_open_batch and OPEN_BATCH_ROWS or nil,
  }, formula.target)

  local tile_row, tile_column
  rows[#rows], tile_row = stage:split(row, tile_rows, { tail = "peel" })
  columns[#columns + 1], tile_column =
    stage:split(lanes.axis, tile_vectors * lanes.width, { tail = "peel" })
  local vector, lane = stage:split(tile_column, lanes.width, { tail = "mask" })
  stage:unroll(tile_row):unroll(vector):vectorize(lane)
  return {
    formula = formula,
    lanes = lanes,
    operands = Operands.new(formula, flow),
    rows = rows,
    columns = columns,
    tile = { tile_row, vector, lane },
    tile_columns = tile_vectors * lanes.width,
    row_tiles = Formula.count(rows),
    sliding = tile_vectors == 1 and sliding_tap(formula, lanes, run[#run], tile_rows) or nil,
    column_bytes = Formula.count(lists.join({ lanes.axis }, formula.reduce_axes))
      * formula.element_bytes,
  }
end

---A narrow tile loads a scalar for each multiply-add. With the taps inside its rows, and unrolled,
---one load serves every row whose window holds it.
local function slide_along_rows(plan)
  local row, vector, lane = table.unpack(plan.tile)
  local sums = Formula.without(plan.formula.reduce_axes, { plan.sliding })
  plan.formula.stage:reorder(table.unpack(lists.join(sums, { row, plan.sliding, vector, lane })))
  plan.formula.stage:unroll(plan.sliding)
end

---Whether the registers hold the tile, and the vectors of so many unrolled steps of its sum.
local function has_room(plan, steps)
  local row, vector = table.unpack(plan.tile)
  return (Formula.count({ row }) + steps) * Formula.count({ vector })
    < plan.formula.target.vector_registers
end

---A first layer's few channels, under a window, are too short a loop.
local function unroll_short_sum(plan)
  local sums = plan.formula.reduce_axes
  local last = sums[#sums]
  if not has_room(plan, Formula.count({ last })) then return end
  local is_narrow = plan.tile_columns == plan.lanes.width
  if Formula.count({ last }) <= MOST_TERMS_UNROLLED and #sums > 1 and #plan.lanes.scalars > 0
    and (is_narrow or Formula.stride(plan.lanes.scalars[1], last) == 1)
    and Formula.count(sums) > Formula.count({ last }) * Formula.count({ sums[1] }) then
    plan.formula.stage:unroll(last)
  end
end

---The column operands' stages, after packing those that are scattered or `is_worth_packing`.
local function pack_columns(plan, is_worth_packing)
  local stages = {}
  for _, read in ipairs(plan.lanes.vectors) do
    local is_scattered = Formula.stride(read, plan.lanes.axis) ~= 1
    if not is_blocked(plan.lanes, read)
      and (is_scattered or is_worth_packing or plan.operands:is_private(read)) then
      stages[#stages + 1] = plan.operands:pack(read, plan.lanes.axis)
    end
  end
  return stages
end

---Whether a window is far longer than the way that it slides, as in the gradient of a weight.
---Every band would then stage nearly all of the operand again.
local function overlaps_widely(formula, read)
  local function trips(axes, index)
    return Formula.count((Formula.separate(axes, function(axis)
      return Formula.any_moves({ index }, axis)
    end)))
  end
  for _, index in ipairs(read.indices) do
    local way, window = trips(formula.axes, index), trips(formula.reduce_axes, index)
    if way > 1 and window >= math.max(2 * way, LEAST_WIDE_WINDOW) then return true end
  end
  return false
end

local function stage_rows(plan)
  local stages = {}
  for _, read in ipairs(plan.lanes.scalars) do
    if not overlaps_widely(plan.formula, read) then
      stages[#stages + 1] = plan.operands:stage_scalars(read)
    end
  end
  return stages
end

---@param inside tvm.Axis[] The weights' axes within one panel.
local function stream_weights(plan, inside, panel_elements, loops)
  local weights = plan.lanes.vectors[1]
  if #plan.lanes.vectors ~= 1 or not is_blocked(plan.lanes, weights) then return end
  if wide_block_of(plan.lanes) then return end
  stream.prefetch_next(plan.formula, stream.at_start(weights, inside), panel_elements, loops)
end

local function place(stages, host, axis)
  for _, stage in ipairs(axis and stages or {}) do stage:compute_at(host, axis) end
end

---Split the rows into bands, each of which stages its own part of the row operand.
local function split_bands(plan, least_bands)
  local rows, stage = plan.rows, plan.formula.stage
  local position = math.max(#rows - 1, 1)
  if Formula.count({ rows[position] }) < 2 * BAND_LINES then position = #rows end
  local size, count = BAND_TILES, Formula.count({ table.unpack(rows, 1, position) })
  if position < #rows then
    -- A few bands share badly between threads if there is an odd one.
    local bands = math.ceil(count / BAND_LINES)
    size = bands % 2 == 1 and bands < ENOUGH_TASKS and BAND_LINES // 2 or BAND_LINES
  else
    size = math.max(math.min(size, math.floor(count / least_bands)), 1)
  end
  local band, member = stage:split(rows[position], size)
  return lists.join({ table.unpack(rows, 1, position - 1) }, { band }),
    lists.join({ member }, { table.unpack(rows, position + 1) })
end

---@param plan tvm.Contraction
local function schedule_by_rows(plan)
  local row_stages = stage_rows(plan)
  local formula, columns = plan.formula, plan.columns
  local batch, column_tile = { table.unpack(columns, 1, #columns - 1) }, columns[#columns]
  local outer, inner = plan.rows, {}
  local weight_bytes = Formula.count(batch) * plan.column_bytes
  -- Groups that share a row of the result share its cache lines, so one task takes them all.
  local has_groups = #batch == 1 and batch[1] == formula.axes[#formula.axes - 1]
    and stream.stays_cached(weight_bytes, formula.target)
  if has_groups or #row_stages > 0 or #plan.rows > 1 then
    outer, inner = split_bands(plan, has_groups and ENOUGH_TASKS // 4 or ENOUGH_TASKS)
  end
  if has_groups then batch, inner = {}, lists.join(batch, inner) end
  formula:order(lists.join(batch, outer, inner, { column_tile }, formula.reduce_axes, plan.tile))
  if plan.sliding then slide_along_rows(plan) else unroll_short_sum(plan) end
  pack_columns(plan, false)
  if #batch > 0 and not stream.stays_cached(weight_bytes, formula.target) then
    stream_weights(plan, lists.join({ plan.lanes.axis }, formula.reduce_axes),
      plan.column_bytes // formula.element_bytes,
      lists.join(outer, inner, { column_tile }, formula.reduce_axes))
  end
  place(row_stages, formula.stage, formula:parallelize(lists.join(batch, outer)))
end

---Cut the longest sum into blocks, if one tile's panel of the column operand overflows the cache.
local function split_blocks(plan)
  local formula = plan.formula
  local sums = lists.join(formula.reduce_axes)
  local longest = 1
  for position, axis in ipairs(sums) do
    if Formula.count({ axis }) > Formula.count({ sums[longest] }) then longest = position end
  end
  local extent = Formula.constant_extent(sums[longest])
  local panel_bytes = Formula.count(sums) * plan.tile_columns * formula.element_bytes
  local most = formula.target.l2_bytes / 3 * Formula.count({ sums[longest] }) // panel_bytes
  local is_useful = most >= 16 and not (extent and extent <= most)
  if not (is_useful and formula:may_block()) then return nil, sums end
  local size = extent and math.ceil(extent / math.ceil(extent / most)) or math.floor(most)
  local block
  block, sums[longest] = formula.stage:split(sums[longest], size)
  return block, sums
end

---@param plan tvm.Contraction
local function schedule_by_columns(plan)
  local formula, stage, rows = plan.formula, plan.formula.stage, lists.join(plan.rows)
  local tasks = lists.join(plan.columns)
  local parts = math.min(ENOUGH_TASKS // 2 // math.max(Formula.count(tasks), 1),
    plan.row_tiles // (4 * BAND_TILES), Formula.count({ rows[1] }))
  if parts > 1 then tasks[#tasks + 1], rows[1] = stage:split(rows[1], { nparts = parts }) end
  local block, sums = split_blocks(plan)
  formula:order(lists.join(tasks, { block }, rows, sums, plan.tile))
  if block then stage:accumulate_at(rows[#rows]) end
  local packed = pack_columns(plan, plan.row_tiles >= TILES_WORTH_PACKING)
  stream_weights(plan, formula.reduce_axes, Formula.count(formula.reduce_axes) * plan.tile_columns,
    lists.join({ block }, rows, sums))
  local task = formula:parallelize(tasks)
  place(packed, stage, block or task)
end

---@param formula tvm.Formula
---@param lanes tvm.Lanes
---@param flow tvm.StageFlow
---@return tvm.Formula[] operands Those whose own loops are still to be scheduled.
function contraction.schedule(formula, lanes, flow)
  local plan = make_tiles(formula, lanes, flow)
  if plan.column_bytes <= formula.target.l2_bytes / 2 then
    schedule_by_rows(plan)
  else
    schedule_by_columns(plan)
  end
  if wide_block_of(lanes) then
    stream.prefetch_ahead(formula, lanes.vectors[1], plan.tile_columns, plan.column_bytes)
  end
  return plan.operands:formulas()
end

---Schedule a product of a few rows, inside another stage's loops, on a packed copy of its columns.
---@param formula tvm.Formula
---@param lanes tvm.Lanes
---@param flow tvm.StageFlow
---@return tvm.Stage packed For the caller to place and schedule.
function contraction.schedule_band(formula, lanes, flow)
  lanes.is_gathered = false
  local plan = make_tiles(formula, lanes, flow)
  formula:order(lists.join(plan.columns, plan.rows, formula.reduce_axes, plan.tile))
  return pack_columns(plan, true)[1]
end

return contraction
