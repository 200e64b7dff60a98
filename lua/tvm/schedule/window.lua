-- The schedule of a reduction whose lanes each have their own operands: depthwise convolutions,
-- pools, and sums down columns. Several neighbouring results are in flight at once, which hides
-- the latency of each step, and lets overlapping windows share their loads.

local Formula = require("tvm.schedule.formula")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")

local MOST_TAPS_UNROLLED, MOST_WINDOW_UNROLLED = 7, 9
---What a pair of lines needs, for each tap along them, not to spill.
local REGISTERS_PER_TAP = 6

---So many vectors of one row hide an addition's latency, and read memory in order.
local LEAST_CHAINS = 4

---Down the columns of a wide table, this many rows are added at a time, across this many tiles,
---since memory is fetched ahead only along rows, and only along a few.
local ROWS_PER_BLOCK, TILES_PER_TASK = 8, 8
---Rows a multiple of this apart compete for a few sets of the cache, so they go one at a time.
local CONFLICTING_BYTES = 1024

local window = { LINES_TOGETHER = 4 }

---@return integer? rows How many to add at a time, unless it is all of them.
local function rows_per_block(formula, lanes, axis)
  local stride = lanes.vectors[1] and Formula.stride(lanes.vectors[1], axis)
  local is_known = math.type(stride) == "integer"
  if not formula:may_block() or Formula.count({ axis }) <= 4 * ROWS_PER_BLOCK
    or is_known and stride <= 16 * lanes.width then
    return nil
  end
  local bytes = Formula.count({ axis, lanes.axis }) * formula.element_bytes
  if bytes > formula.target.l2_bytes / 2 then return ROWS_PER_BLOCK end
  local shares_sets = is_known and stride * formula.element_bytes % CONFLICTING_BYTES == 0
  return shares_sets and bytes > formula.target.l1_bytes and #formula.reads == 1 and 1 or nil
end

local function schedule_in_blocks(formula, outer, tile, inner, rows)
  local stage, sums = formula.stage, lists.join(formula.reduce_axes)
  local half = math.max(math.ceil(Formula.count({ tile }) / 2), 1)
  local task, member = stage:split(tile, math.min(TILES_PER_TASK, half))
  local block, row = stage:split(table.remove(sums), rows)
  formula:order(lists.join(outer, { task }, sums, { block, member, row }, inner))
  stage:accumulate_at(member)
  formula:parallelize(lists.join(outer, { task }))
end

---Within a band, a partial turn would make the band's producers compute lines that nothing reads.
local function lines_in_turn(formula, line)
  local count = Formula.count({ line })
  local lines = knobs.size("lines", math.floor(math.min(window.LINES_TOGETHER, count)), count)
  while not formula.is_root and count % lines > 0 do lines = lines - 1 end
  return lines
end

---Windows on neighbouring lines overlap. A large window's pair of lines shares its weights in
---registers. With a small one, lines too long for the first cache level go a tile of each in turn.
local function take_lines_together(formula, outer, inner, members)
  local stage, sums, line = formula.stage, formula.reduce_axes, outer[#outer]
  if #sums ~= 2 or not line or Formula.count({ line }) < 2 then return end
  local line_bytes = Formula.count({ table.unpack(formula.axes, #formula.axes - 1) })
    * formula.element_bytes
  local has_room = Formula.count({ sums[2] }) * REGISTERS_PER_TAP <= formula.target.vector_registers
  local are_long = line_bytes * (Formula.count({ sums[1] }) + 1) > formula.target.l1_bytes
  if has_room and knobs.flag("pair_lines", Formula.count(sums) > MOST_WINDOW_UNROLLED) then
    outer[#outer], line = stage:split(line, 2, { tail = "shift" })
    table.insert(members, 1, line)
    stage:unroll(line)
  elseif knobs.flag("lines_in_turn", are_long) then
    outer[#outer], line = stage:split(line, lines_in_turn(formula, line))
    table.insert(inner, 2, line)
    if Formula.count(sums) <= MOST_WINDOW_UNROLLED then stage:unroll(sums[1]) end
  end
end

---A small window that slides along the vectors. Unrolled, its masks at the ends of a line are known
---now, and neighbouring lines share their loads.
local function schedule_sliding(formula, outer, vector, lane)
  local stage, members = formula.stage, {}
  if #outer > 0 and Formula.count({ outer[#outer] }) >= 2 then
    outer[#outer], members[1] = stage:split(outer[#outer], 2, { tail = "shift" })
  end
  local unrolled = lists.join(formula.reduce_axes, members)
  formula:order(lists.join(outer, { vector }, unrolled, { lane }))
  for _, axis in ipairs(unrolled) do stage:unroll(axis) end
  stage:vectorize(lane):partition(vector)
  local planes = { table.unpack(outer, 1, #outer - 1) }
  formula:parallelize(Formula.count(planes) >= 8 and planes or #outer > 0 and outer or { vector })
end

---@param formula tvm.Formula
---@param lanes tvm.Lanes
function window.schedule(formula, lanes)
  local stage, sums = formula.stage, formula.reduce_axes
  local outer = Formula.without(formula.axes, { lanes.axis })
  local vector, lane = stage:split(lanes.axis, lanes.width, { tail = "peel" })
  local has_edges = formula:tests(lanes.axis)
  if has_edges and not lanes.is_gathered and Formula.count(sums) <= MOST_WINDOW_UNROLLED then
    return schedule_sliding(formula, outer, vector, lane)
  end
  local is_long_code = lanes.is_gathered or has_edges
  local in_flight = is_long_code and 2 or formula.target.vector_registers // 4
  local is_along_row = #outer > 0 and not has_edges and Formula.count({ outer[#outer] }) >= 4
    and knobs.flag("along_row",
      Formula.count({ vector }) < math.min(in_flight, LEAST_CHAINS) or #sums > 1)
  local tiled = is_along_row and table.remove(outer) or vector
  local extent = Formula.constant_extent(tiled)
  local size = knobs.size("in_flight", in_flight, formula.target.vector_registers // 2)
  if extent then size = math.max(math.ceil(extent / math.max(math.ceil(extent / size), 1)), 1) end
  local tile, member = stage:split(tiled, size, { tail = is_along_row and "shift" or "peel" })
  stage:unroll(member):vectorize(lane)
  local rows = formula.is_root and not is_along_row and rows_per_block(formula, lanes, sums[#sums])
  if rows then return schedule_in_blocks(formula, outer, tile, { member, lane }, rows) end
  local inner = { tile, is_along_row and vector or nil }
  local members = { member }
  if is_along_row and not is_long_code then take_lines_together(formula, outer, inner, members) end
  local around = lists.join(sums)
  -- With the taps of a row inside the results, only one window's elements are live at a time.
  if #members > 1 then members[#members + 1] = table.remove(around) end
  formula:order(lists.join(outer, inner, around, members, { lane }))
  if Formula.count({ sums[#sums] }) <= MOST_TAPS_UNROLLED and not is_long_code then
    stage:unroll(sums[#sums])
  end
  stage:partition(tile)
  formula:parallelize(#outer > 0 and outer or { tile })
end

return window
