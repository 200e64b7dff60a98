-- The schedule of an elementwise stage that reads across the rows that it writes.
--
-- A square of the input is loaded as whole vectors into registers, and its columns are read from
-- there by shuffles, so every cache line on either side is touched once.

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")

local LEAST_SIDE, MOST_SIDE = 4, 16
---Squares along each side of a block, which bounds the pages in use at a time.
local SQUARES_PER_BLOCK = 4

local transpose = {}

---The read that is scattered along the rows, and the axis along which it is contiguous.
local function find_crossing(formula, row)
  for _, read in ipairs(formula.reads) do
    local stride = Formula.stride(read, row)
    if stride and stride ~= 0 and stride ~= 1 and formula:is_only_read(read) then
      for _, axis in ipairs(formula.axes) do
        if axis ~= row and read.indices[#read.indices] == axis then return read, axis end
      end
    end
  end
end

---Straight-line code lets the copy live in registers.
local function load_square(stage, read, square, row, column, side)
  local copy = stage.schedule[stage.schedule:cache_read(read.tensor, "local", stage.tensor)]
  copy:compute_at(stage, square)
  for position, axis in ipairs({ copy:axes() }) do
    local index = read.indices[position]
    if ir.mentions(index, column) then
      copy:vectorize((select(2, copy:split(axis, side))))
    elseif ir.mentions(index, row) then
      copy:unroll((select(2, copy:split(axis, side))))
    end
  end
end

---@param formula tvm.Formula
---@return boolean scheduled False if the stage is no transpose, or too thin for squares.
function transpose.schedule(formula)
  local stage, axes = formula.stage, formula.stored_axes
  local row = axes[#axes]
  if not row then return false end
  local read, column = find_crossing(formula, row)
  if not read or formula:tests(row) or formula:tests(column) then return false end
  local side = math.min(formula.lanes, MOST_SIDE)
  while side > math.min(Formula.count({ row }), Formula.count({ column })) do side = side // 2 end
  if side < LEAST_SIDE then return false end

  local outer = Formula.without(axes, { row, column })
  local down, across, line, lane = stage:tile(column, row, side, side, { tail = "shift" })
  local block, square = stage:split(down, knobs.size("squares", SQUARES_PER_BLOCK))
  formula:order(lists.join(outer, { block, across, square, line, lane }))
  stage:unroll(line):vectorize(lane)
  formula:parallelize(lists.join(outer, { block }))
  load_square(stage, read, square, row, column, side)
  return true
end

return transpose
