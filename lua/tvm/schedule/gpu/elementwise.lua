-- A thread for each vector of a stage's results, so that a warp's loads and stores are contiguous.
--
-- A short reduction, such as a depthwise convolution or a pooling, runs inside that thread. A
-- transpose goes through a tile of shared memory.

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local threads = require("tvm.schedule.gpu.threads")

local MOST_UNROLLED_TERMS, TILE, TILE_ROWS, LEAST_TRANSPOSED = 32, 32, 8, 16
---With fewer threads than this, a thread's second result costs more in waiting than it saves.
local FULL_DEVICE = 512 * threads.MULTIPROCESSORS

local elementwise = {}

local function is_permutation(formula, read)
  local count = 0
  for _, index in ipairs(read.indices) do
    if ir.kind(index) ~= "Var" and ir.kind(index) ~= "IntImm" then return false end
  end
  for _, axis in ipairs(formula.axes) do
    local uses = Formula.separate(read.indices, function(index) return rawequal(index, axis) end)
    if #uses > 1 then return false end
    count = count + #uses
  end
  return count == #formula.axes and formula:is_only_read(read)
end

---@return tvm.Expr? read One that runs across the rows of the result.
---@return tvm.Axis? axis Along which it is contiguous.
local function find_transposed(formula)
  local last = formula.axes[#formula.axes]
  for _, read in ipairs(formula.reads) do
    local along = #read.indices > 1 and read.indices[#read.indices] or nil
    if along and ir.kind(along) == "Var" and along.role == "spatial"
      and not rawequal(along, last) and is_permutation(formula, read)
      and math.min(Formula.count({ along }), Formula.count({ last })) >= LEAST_TRANSPOSED then
      return read, along
    end
  end
end

local function transpose(formula, read, along)
  local stage, last = formula.stage, formula.axes[#formula.axes]
  local others = Formula.without(formula.axes, { along, last })
  local band, row = stage:split(along, TILE)
  local strip, column = stage:split(last, TILE)
  local block = threads.fuse(stage, lists.join(others, { band, strip }), 1)
  local rows = threads.take_turns(stage, row, TILE_ROWS, threads.Y)
  threads.order(stage, { block, rows[1], column, rows[2] })
  stage:bind(block, threads.BLOCK_X):bind(column, threads.X)
  local tile = stage.schedule[stage.schedule:cache_read(read.tensor, "shared", stage.tensor)]
  local axes = { tile:axes() }
  -- An odd pitch puts a column's elements in different banks.
  tile:compute_at(stage, block):storage_align(axes[#axes - 1], 2, 1)
  threads.cooperate(tile, axes, 1, { TILE, TILE_ROWS })
end

---The axes, with those that are as good as one fused, and the width of vectors along the last.
local function flat_axes(formula)
  local tail = formula:seamless_tail(formula.axes)
  local axes = Formula.without(formula.axes, tail)
  threads.order(formula.stage, tail)
  axes[#axes + 1] = formula.stage:fuse(table.unpack(tail))
  local extent = Formula.constant_extent(axes[#axes])
  if #axes == 1 and not formula.reduce then
    extent = nil
  else
    extent = extent or Formula.constant_extent(tail[#tail]) or 1
  end
  local widest = threads.width(formula.target, formula.body, tail[#tail], extent)
  local bytes = Formula.bytes_of(formula.stage.tensor.dtype)
  widest = threads.power_for(widest, math.min(16 // bytes, Formula.count(tail)))
  local is_plenty = not formula.reduce or Formula.count(formula.axes) >= FULL_DEVICE * widest / 2
  return axes, threads.choose_power("vector", is_plenty and widest or 1, widest)
end

---Neighbouring windows overlap, so a thread that computes a few loads less for each.
local function cut_neighbours(formula, axes, width)
  local position = #axes - 1
  local extent = formula.reduce and position > 0 and Formula.constant_extent(axes[position])
  if not extent or Formula.count(formula.reduce_axes) > MOST_UNROLLED_TERMS then return {} end
  local is_plenty = Formula.count(formula.axes) / width >= 2 * FULL_DEVICE and extent % 2 == 0
  local count = knobs.choose("neighbours", is_plenty and 2 or 1, { 1, 2, 4 })
  if count == 1 then return {} end
  local neighbour
  axes[position], neighbour = formula.stage:split(axes[position], count)
  formula.stage:unroll(neighbour)
  return { neighbour }
end

local function unroll_terms(formula)
  local copies = 1
  for position = #formula.reduce_axes, 1, -1 do
    local axis = formula.reduce_axes[position]
    copies = copies * (Formula.constant_extent(axis) or math.huge)
    if copies > MOST_UNROLLED_TERMS then return end
    formula.stage:unroll(axis)
  end
end

---@param formula tvm.Formula
---@return true
function elementwise.schedule(formula)
  local stage, gpu = formula.stage, assert(formula.target.gpu)
  if #formula.axes == 0 then
    stage:env_threads(threads.ONE_BLOCK)
    return true
  end
  local read, along = find_transposed(formula)
  if read and not formula.reduce and gpu.max_threads >= TILE * TILE_ROWS
    and gpu.shared_bytes >= 2 * TILE * TILE * Formula.bytes_of(read.dtype) then
    transpose(formula, read, along)
    return true
  end
  local axes, width = flat_axes(formula)
  local neighbours = cut_neighbours(formula, axes, width)
  local fused, lanes = threads.fuse(stage, axes, width)
  local count = threads.in_block(formula.target, Formula.count(formula.axes) / width)
  local block, thread = threads.spread(stage, fused, count, threads.X)
  threads.order(stage, lists.join({ block, thread }, formula.reduce_axes, neighbours, lanes))
  unroll_terms(formula)
  return true
end

return elementwise
