-- The inside of a contraction's schedule: a tile of rows by vectors that stays in registers, and
-- what of its sum is unrolled. tile.lua chooses the size, and contraction.lua the loops around it.

local Formula = require("tvm.schedule.formula")
local Operands = require("tvm.schedule.operands")
local knobs = require("tvm.schedule.knobs")
local hvx = require("tvm.schedule.hvx")
local lists = require("tvm.runtime.lists")
local packing = require("tvm.schedule.packing")
local shapes = require("tvm.topi.shapes")
local tile = require("tvm.schedule.tile")
local words = require("tvm.schedule.integer.words")

---An open batch is often smaller than a tile, and `peel` has exact code for tails up to this.
local OPEN_BATCH_ROWS = 4
---A sum over this few terms is unrolled.
local MOST_TERMS_UNROLLED, MOST_TERMS_TRIED = 4, 16
local MOST_TAPS_SLIDING = 9

---@class tvm.Contraction
---@field formula tvm.Formula
---@field lanes tvm.Lanes
---@field operands tvm.Operands
---@field rows tvm.Axis[] The loops along which the vectors do not change, the tiles' own last.
---@field columns tvm.Axis[] The other spatial loops, the tiles' own last.
---@field tile tvm.Axis[] The loops inside the sum.
---@field tile_columns integer
---@field wide_block? integer The columns in each block of weights that are packed as one stream.
---@field row_tiles number
---@field sliding? tvm.Axis A reduce axis along which a tile's rows read each other's scalars.
---@field column_bytes number The size of the vector operands for one value of the batch axes.

local tiles = {}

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
---@param lanes tvm.Lanes
---@param read tvm.Expr
---@return boolean
function tiles.is_blocked(lanes, read) return not Formula.stride(read, lanes.axis) end

---The columns in each block of the weights, if they are packed as one stream for a thin layer.
---@param lanes tvm.Lanes
---@param target tvm.Target
---@return integer?
local function wide_block_of(lanes, target)
  local weights = #lanes.vectors == 1 and lanes.vectors[1]
  local block = weights and tiles.is_blocked(lanes, weights) and weights.tensor:dim(-1)
  return math.type(block) == "integer" and block > hvx.block_for(target, packing.BLOCK)
    and block % lanes.width == 0 and #lanes.scattered == 0 and block or nil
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

---Split a stage's loops into tiles. The loops around them are left to order.
---@param formula tvm.Formula
---@param lanes tvm.Lanes
---@param flow tvm.StageFlow
---@return tvm.Contraction
function tiles.make(formula, lanes, flow)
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
  local wide_block = wide_block_of(lanes, formula.target)
  local column_count = wide_block or Formula.constant_extent(lanes.axis)
  local is_open_batch = not row_count and #rows == 1 and #run == 1
  local tile_rows, tile_vectors = tile.choose({
    rows = row_count,
    vectors = lanes.is_gathered and 1
      or column_count and shapes.divide_up(column_count, lanes.width),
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
    wide_block = wide_block,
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
local function is_too_short(plan, last)
  local sums, terms, scalar =
    plan.formula.reduce_axes, Formula.count({ last }), plan.lanes.scalars[1]
  local is_under_window = #sums > 1 and Formula.count(sums) > terms * Formula.count({ sums[1] })
  local is_narrow = plan.tile_columns == plan.lanes.width
  return terms <= MOST_TERMS_UNROLLED and has_room(plan, terms) and is_under_window
    and scalar ~= nil and (is_narrow or Formula.stride(scalar, last) == 1)
end

local function unroll_short_sum(plan)
  local sums = plan.formula.reduce_axes
  local last = sums[#sums]
  if Formula.count({ last }) <= MOST_TERMS_TRIED
    and knobs.flag("unroll", is_too_short(plan, last)) then
    plan.formula.stage:unroll(last)
  end
end

---Call it when the loops are in their order, with the whole sum just outside the tile.
---@param plan tvm.Contraction
function tiles.unroll_sum(plan)
  if plan.sliding and knobs.flag("slide", true) then return slide_along_rows(plan) end
  unroll_short_sum(plan)
end

return tiles
