-- The schedule of a stage with no reduction: vectors along its rows, and threads across them.

local Formula = require("tvm.schedule.formula")
local arith = require("tvm.arith")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local rows = require("tvm.schedule.rows")
local stencil = require("tvm.schedule.stencil")
local te = require("tvm.te")

---Rows this short are unrolled, and the vectors run down their columns instead.
local MOST_UNROLLED = 4
local MOST_UNROLLED_VECTORS, MOST_SHUFFLED_VECTORS = 7, 48
---A long row is cut into tasks of this many vectors.
local VECTORS_PER_TASK = 256

local elementwise = {}

---Within a band, a pipeline starts each row of its own stages on a vector's boundary.
local function has_compact_rows(formula, row)
  for _, read in ipairs(formula.reads) do
    local is_staged = not formula.is_root and ir.kind(read.tensor.op) == "ComputeOp"
    if ir.mentions(read, row) and (is_staged or rows.may_have_gaps[read.tensor]) then
      return false
    end
  end
  return not formula.stage:state().host and not rows.may_have_gaps[formula.stage.tensor]
end

---The axes that make one run of vectors, and those to unroll inside it.
local function choose_run(formula, axes)
  local run = { axes[#axes] }
  local is_short = Formula.count(run) < 4 * formula.lanes
  -- Fusing makes full vectors out of short rows, and aligned ones out of odd rows.
  if is_short and (formula.is_root or Formula.count(run) < formula.lanes)
    or Formula.count(run) % formula.lanes > 0 and has_compact_rows(formula, run[1]) then
    run = formula:seamless_tail(axes)
  end
  -- The few channels of a padded image's line are one run too, with tests only at its ends.
  local line = axes[#axes - 1]
  if #run == 1 and line and Formula.count(run) < formula.lanes and not formula:tests(run[1])
    and Formula.is_seamless(formula.reads, line, run[1]) then
    run = { line, run[1] }
  end
  local rest = table.move(axes, 1, #axes - #run, 1, {})
  if Formula.count(run) > MOST_UNROLLED or #rest == 0
    or Formula.count({ rest[#rest] }) < formula.lanes then
    return rest, run, {}
  end
  return table.move(rest, 1, #rest - 1, 1, {}), { rest[#rest] }, run
end

local function is_gathered(formula, axis, is_scattered)
  for _, read in ipairs(formula.reads) do
    local stride = Formula.stride(read, axis)
    is_scattered = is_scattered or stride ~= 0 and stride ~= 1
  end
  return is_scattered
end

---The constants by which indices divide a multiple of the axis, each with that multiple.
---@return { divisor: integer, step: integer, is_plain: boolean }[]
local function divisions_of(formula, axis)
  local found = {}
  for _, kind in ipairs({ "FloorDiv", "FloorMod" }) do
    for _, division in ipairs(ir.collect(formula.body, kind)) do
      local divisor = ir.mentions(division.a, axis) and te.constant_value(division.b)
      local step = divisor and division.dtype == axis.dtype
        and select(2, arith.split_linear(division.a, axis))
      if math.type(step) == "integer" and divisor > 0 then
        local is_plain = rawequal(division.a, axis)
        found[#found + 1] = { divisor = divisor, step = step, is_plain = is_plain }
      end
    end
  end
  return found
end

---How many vectors it takes for an index that divides the axis to repeat its pattern of lanes.
---Unrolled by that, each has loads and shuffles that are known now, in place of a gather.
local function period_of(formula, axis, width)
  local period = 1
  for _, division in ipairs(divisions_of(formula, axis)) do
    for multiple = 1, division.divisor < width and MOST_UNROLLED_VECTORS // period or 0 do
      if period * multiple * width * division.step % division.divisor == 0 then
        period = period * multiple
        break
      end
    end
  end
  return period
end

---Whether every row is the same short shuffle of another, which is known now if it is unrolled.
local function is_fixed_shuffle(formula, row, vector)
  local vectors, read = Formula.constant_extent(vector), formula.body
  if not vectors or vectors > MOST_SHUFFLED_VECTORS or ir.kind(read) ~= "Read"
    or #formula.reads > 1 or Formula.lane_stride(read, row, formula.lanes) then
    return false
  end
  for _, index in ipairs(read.indices) do
    if ir.mentions(index, row) and #ir.collect(index, "Var") > 1 then return false end
  end
  return true
end

---A row that is made of equal parts, as by a tile or a reshape, is contiguous within each.
---@return integer? length Of a part.
local function part_of(formula, axis)
  local divisions = divisions_of(formula, axis)
  for _, division in ipairs(divisions) do
    if not division.is_plain or division.divisor % divisions[1].divisor ~= 0 then return nil end
  end
  local length = divisions[1] and divisions[1].divisor
  local is_whole_vectors = length and length % formula.lanes == 0
  return length and length >= formula.lanes // 2 and not is_whole_vectors and length or nil
end

---@param formula tvm.Formula
function elementwise.schedule(formula)
  local stage, axes = formula.stage, formula.stored_axes
  if #axes == 0 then return end
  local outer, run, unrolled = choose_run(formula, axes)
  formula:order(axes)
  local is_padded = formula:tests(run[1])
  local row = stage:fuse(table.unpack(run))
  local part = #run == 1 and not is_padded and part_of(formula, row)
  if part then outer[#outer + 1], row = stage:split(row, part) end
  local width = formula:width_for(Formula.constant_extent(row))
  if width > Formula.MOST_GATHERED_LANES and is_gathered(formula, run[#run], #unrolled > 0) then
    width = Formula.MOST_GATHERED_LANES
  end
  if formula.is_root then width = knobs.choose("width", width, { math.max(width // 2, 1) }) end
  local vector, lane = stage:split(row, width, { tail = "peel" })
  local period = #run == 1 and period_of(formula, row, width) or 1
  if period == 1 and #run == 1 and #outer > 0 and is_fixed_shuffle(formula, row, vector) then
    period = Formula.constant_extent(vector) --[[@as integer]]
  end
  if period > 1 then
    local member
    vector, member = stage:split(vector, period)
    table.insert(unrolled, 1, member)
  end
  if #run == 1 and #unrolled == 0 and #outer > 0 and not part
    and stencil.shares_lines(formula.body, outer[#outer]) then
    local tail = formula.is_root and "shift" or "peel"
    outer[#outer], unrolled[1] = stage:split(outer[#outer], stencil.LINES_TOGETHER, { tail = tail })
  end
  local inner = { vector }
  if formula.is_root and (#outer == 0 or Formula.count({ vector }) > 2 * VECTORS_PER_TASK) then
    outer[#outer + 1], inner[1] = stage:split(vector, knobs.size("task", VECTORS_PER_TASK))
  end
  formula:order(lists.join(outer, inner, unrolled, { lane }))
  for _, axis in ipairs(unrolled) do stage:unroll(axis) end
  stage:vectorize(lane)
  if is_padded then stage:partition(inner[1]) end
  if not formula.is_root then return end
  -- A task pays for a division to find its place, so short rows stay in a plain loop.
  local is_short = #outer > 1 and Formula.count({ outer[1] }) >= 8 and Formula.count(inner) < 16
  formula:parallelize(is_short and table.move(outer, 1, #outer - 1, 1, {}) or outer)
end

return elementwise
