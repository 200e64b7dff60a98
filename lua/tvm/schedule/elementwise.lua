-- The schedule of a stage with no reduction: vectors along its rows, and threads across them.

local Formula = require("tvm.schedule.formula")
local lists = require("tvm.runtime.lists")

---Rows this short are unrolled, and the vectors run down their columns instead.
local MOST_UNROLLED = 4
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

---@param formula tvm.Formula
function elementwise.schedule(formula)
  local stage, axes = formula.stage, formula.stored_axes
  if #axes == 0 then return end
  local outer, run, unrolled = choose_run(formula, axes)
  formula:order(axes)
  local is_padded = formula:tests(run[#run])
  local row = stage:fuse(table.unpack(run))
  local width = formula:width_for(Formula.constant_extent(row))
  if width > Formula.MOST_GATHERED_LANES and is_gathered(formula, run[#run], #unrolled > 0) then
    width = Formula.MOST_GATHERED_LANES
  end
  local vector, lane = stage:split(row, width, { tail = "peel" })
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
