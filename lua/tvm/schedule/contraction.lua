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
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local stream = require("tvm.schedule.stream")
local tiles = require("tvm.schedule.contraction_tiles")

---Enough tasks to balance a few threads, without making each pay much to start.
local ENOUGH_TASKS = 16
---How many lines of an image, or tiles of rows, share one staged band.
local BAND_LINES, BAND_TILES = 4, 16
---A shorter window is never taken to overlap widely.
local LEAST_WIDE_WINDOW = 8
---A copy of the column operand pays off once this many tiles of rows read it.
local TILES_WORTH_PACKING = 4

local contraction = {}

---The column operands' stages, after packing those that are scattered or `is_worth_packing`.
local function pack_columns(plan, is_worth_packing)
  local stages = {}
  for _, read in ipairs(plan.lanes.vectors) do
    local is_scattered = Formula.stride(read, plan.lanes.axis) ~= 1
    if not tiles.is_blocked(plan.lanes, read)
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
  if #plan.lanes.vectors ~= 1 or not tiles.is_blocked(plan.lanes, weights) then return end
  if plan.wide_block then return end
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
  size = knobs.size("band", size, Formula.count({ rows[position] }))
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
  tiles.unroll_sum(plan)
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
  block, sums[longest] = formula.stage:split(sums[longest], knobs.size("block", size, extent))
  return block, sums
end

---@param plan tvm.Contraction
local function schedule_by_columns(plan)
  local formula, stage, rows = plan.formula, plan.formula.stage, lists.join(plan.rows)
  local tasks = lists.join(plan.columns)
  local parts = math.min(ENOUGH_TASKS // 2 // math.max(Formula.count(tasks), 1),
    plan.row_tiles // (4 * BAND_TILES), Formula.count({ rows[1] }))
  parts = knobs.size("parts", math.max(math.floor(parts), 1), Formula.count({ rows[1] }))
  if parts > 1 then tasks[#tasks + 1], rows[1] = stage:split(rows[1], { nparts = parts }) end
  local block, sums = split_blocks(plan)
  formula:order(lists.join(tasks, { block }, rows, sums, plan.tile))
  if block then stage:accumulate_at(rows[#rows]) end
  local packed = pack_columns(plan, knobs.flag("pack", plan.row_tiles >= TILES_WORTH_PACKING))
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
  local plan = tiles.make(formula, lanes, flow)
  if knobs.flag("by_rows", plan.column_bytes <= formula.target.l2_bytes / 2) then
    schedule_by_rows(plan)
  else
    schedule_by_columns(plan)
  end
  if plan.wide_block then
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
  local plan = tiles.make(formula, lanes, flow)
  formula:order(lists.join(plan.columns, plan.rows, formula.reduce_axes, plan.tile))
  return pack_columns(plan, true)[1]
end

return contraction
