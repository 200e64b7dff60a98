-- The schedule of a stage with no reduction: vectors along its rows, and threads across them.

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local te = require("tvm.te")

---Rows this short are unrolled, and the vectors run down their columns instead.
local MOST_UNROLLED = 4
local MOST_UNROLLED_VECTORS = 7
---A long row is cut into tasks of this many vectors.
local VECTORS_PER_TASK = 256

local elementwise = {}

---The axes that make one run of vectors, and those to unroll inside it.
local function choose_run(formula, axes)
  local run = { axes[#axes] }
  local is_short = Formula.count(run) < 4 * formula.lanes
  -- Fusing makes full vectors out of short rows.
  if is_short and (formula.is_root or Formula.count(run) < formula.lanes) then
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

---How many vectors it takes for an index that divides the axis to repeat its pattern of lanes.
---Unrolled by that, each has loads and shuffles that are known now, in place of a gather.
local function period_of(formula, axis, width)
  local period = 1
  for _, kind in ipairs({ "FloorDiv", "FloorMod" }) do
    for _, division in ipairs(ir.collect(formula.body, kind)) do
      local divisor = rawequal(division.a, axis) and te.constant_value(division.b)
      for multiple = 1, divisor and divisor < width and MOST_UNROLLED_VECTORS // period or 0 do
        if period * multiple * width % divisor == 0 then
          period = period * multiple
          break
        end
      end
    end
  end
  return period
end

---@param formula tvm.Formula
function elementwise.schedule(formula)
  local stage, axes = formula.stage, formula.stored_axes
  if #axes == 0 then return end
  local outer, run, unrolled = choose_run(formula, axes)
  formula:order(axes)
  local is_padded = formula:tests(run[1])
  local row = stage:fuse(table.unpack(run))
  local width = formula:width_for(Formula.constant_extent(row))
  if width > Formula.MOST_GATHERED_LANES and is_gathered(formula, run[#run], #unrolled > 0) then
    width = Formula.MOST_GATHERED_LANES
  end
  local vector, lane = stage:split(row, width, { tail = "peel" })
  local period = #run == 1 and period_of(formula, row, width) or 1
  if period > 1 then
    local member
    vector, member = stage:split(vector, period)
    table.insert(unrolled, 1, member)
  end
  local inner = { vector }
  if formula.is_root and (#outer == 0 or Formula.count({ vector }) > 2 * VECTORS_PER_TASK) then
    outer[#outer + 1], inner[1] = stage:split(vector, VECTORS_PER_TASK)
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
