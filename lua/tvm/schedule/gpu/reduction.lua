-- Reductions that are long enough for several threads to share each result.
--
--   along rows     neighbouring threads take neighbouring terms, and then combine them
--   down columns   neighbouring threads take neighbouring results, and threadIdx.y shares the terms
--   few results    a first kernel leaves partial results, so that there are blocks enough

local Formula = require("tvm.schedule.formula")
local elementwise = require("tvm.schedule.gpu.elementwise")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local threads = require("tvm.schedule.gpu.threads")

local MOST_SERIAL_TERMS, BLOCK = 32, 256
---A block with less to read than this takes about as long as another launch would.
local LEAST_BLOCK_TERMS = 1 << 13

local reduction = {}

local function size_of(read, formula)
  local axes = lists.join(formula.axes, formula.reduce_axes)
  return Formula.count((Formula.separate(axes, function(axis) return ir.mentions(read, axis) end)))
end

---Whether the read that moves the most data is contiguous along the last reduce axis.
local function runs_along_rows(formula)
  local largest, last = formula.reads[1], formula.reduce_axes[#formula.reduce_axes]
  for _, read in ipairs(formula.reads) do
    if size_of(read, formula) > size_of(largest, formula) then largest = read end
  end
  return #formula.axes == 0 or largest ~= nil and Formula.lane_stride(largest, last, 2) == 1
end

---The most threads that may combine their values in one block.
---@param formula tvm.Formula
---@return integer
function reduction.most_threads(formula)
  local gpu, bytes = assert(formula.target.gpu), 0
  for _, value in ipairs(formula.reduce.reducer.lhs) do
    bytes = bytes + Formula.bytes_of(value.dtype)
  end
  return threads.power_for(math.huge, math.min(gpu.max_threads, gpu.shared_bytes / bytes / 2))
end

---The width of vectors along a reduction's terms.
---@param formula tvm.Formula
---@return integer
function reduction.width(formula)
  local last = formula.reduce_axes[#formula.reduce_axes]
  if #formula.reduce.reducer.lhs > 1 then return 1 end
  return threads.width(formula.target, formula.reduce, last, Formula.constant_extent(last) or 1)
end

---How many threads should share a row, and how many rows a block should have.
---@param rows number
---@param vectors number In each row.
---@param most integer Threads in a block.
---@return integer sharers
---@return integer rows
function reduction.row_shape(rows, vectors, most)
  local turns = rows >= 4 * threads.MULTIPROCESSORS and 4 or 1
  local wanted = math.max(vectors / turns, math.min(vectors, threads.WARP))
  local sharers = threads.choose_power("row_threads",
    threads.power_for(wanted, math.min(most, vectors >= 16 * BLOCK and 2 * BLOCK or BLOCK)), most)
  local together = threads.power_for(rows, math.min(most, BLOCK // 2) / sharers)
  return sharers, threads.choose_power("block_rows", together, most // sharers)
end

---Share a stage's terms among `count` threads.
---@param formula tvm.Formula
---@param count integer
---@param axis tvm.Axis A thread axis.
---@param width integer
---@return tvm.Axis[] loops
function reduction.share_terms(formula, count, axis, width)
  local terms, lanes = threads.fuse(formula.stage, formula.reduce_axes, width)
  local loops = lists.join(threads.take_turns(formula.stage, terms, count, axis), lanes)
  threads.order(formula.stage, loops)
  return loops
end

local function share_results(formula, count, axis)
  if #formula.axes == 0 then return {} end
  local results = threads.fuse(formula.stage, formula.axes, 1)
  return { threads.spread(formula.stage, results, count, axis) }
end

local function along_rows(formula)
  local width = reduction.width(formula)
  local sharers, rows = reduction.row_shape(Formula.count(formula.axes),
    Formula.count(formula.reduce_axes) / width, reduction.most_threads(formula))
  local results = share_results(formula, rows, threads.Y)
  threads.order(formula.stage,
    lists.join(results, reduction.share_terms(formula, sharers, threads.X, width)))
end

local function down_columns(formula)
  local most, count = reduction.most_threads(formula), Formula.count(formula.axes)
  local wanted = math.min(count, math.max(count / threads.MULTIPROCESSORS, 8))
  local columns = threads.choose_power("block_columns",
    threads.power_for(wanted, math.min(most, threads.WARP)), most)
  local sharers = threads.choose_power("column_threads",
    threads.power_for(Formula.count(formula.reduce_axes) / 8, math.min(most, BLOCK) // columns),
    most // columns)
  local results = share_results(formula, columns, threads.X)
  threads.order(formula.stage,
    lists.join(results, reduction.share_terms(formula, sharers, threads.Y, 1)))
end

local function in_one_kernel(formula)
  local is_short = Formula.count(formula.reduce_axes) <= MOST_SERIAL_TERMS
  if is_short or not formula:may_reorder() then return elementwise.schedule(formula) end
  if runs_along_rows(formula) then return along_rows(formula) end
  local is_plenty = Formula.count(formula.axes) >= 1024 * threads.MULTIPROCESSORS
  return (is_plenty and elementwise.schedule or down_columns)(formula)
end

---How many terms each partial result should have, or nil if one kernel is better.
local function terms_per_part(formula)
  local results, terms = Formula.count(formula.axes), Formula.count(formula.reduce_axes)
  local columns = runs_along_rows(formula) and 1 or math.min(results, threads.WARP)
  local blocks, is_open = results / columns, false
  for _, axis in ipairs(formula.reduce_axes) do
    is_open = is_open or not Formula.constant_extent(axis)
  end
  if not formula:may_reorder() or blocks >= threads.MULTIPROCESSORS / 2 then return nil end
  local least = LEAST_BLOCK_TERMS // threads.power_for(columns, threads.WARP)
  if not (is_open and blocks <= 4 or terms >= 8 * least) then return nil end
  local wanted = math.max(terms * blocks / (8 * threads.MULTIPROCESSORS), least)
  return knobs.size("part_terms", threads.power_for(wanted, 1 << 30))
end

---@param formula tvm.Formula
---@return true
function reduction.schedule(formula)
  local size = terms_per_part(formula)
  if size then
    local stage = formula.stage
    local part = stage:split(threads.fuse(stage, formula.reduce_axes, 1), size)
    local partial = stage.schedule:rfactor(stage.tensor, part)
    in_one_kernel(Formula.new(stage.schedule[partial], formula.target))
    formula = Formula.new(stage, formula.target)
  end
  in_one_kernel(formula)
  return true
end

return reduction
