-- The products of a Winograd convolution whose weights are transformed as it runs.
--
--   for each tile of output channels, block of input channels and row of points:
--     transform those weights; add the products of each point of the row, for all tiles
--
-- Only the plain weights come from memory. Those of the next block are fetched meanwhile.

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local packing = require("tvm.schedule.packing")
local te = require("tvm.te")

---Rows a multiple of this many elements apart would compete for one set of the first cache level.
local CACHE_WAY_ELEMENTS = 1024

local live = {}

local function schedule_weights(weights, width)
  local _, point, block, input, channel = weights:axes()
  local vector, lane = weights:split(channel, width)
  weights:reorder(block, input, vector, point, lane):unroll(point):vectorize(lane)
end

---Spread the fetch of the next block's weights over the steps of this block's sums.
local function prefetch_next(stage, packed, loops, blocks)
  local a, b, terms = loops.a, loops.b, Formula.constant_extent(loops.term)
  local step, taps = a * b.extent + b, packed:dim(1) // Formula.constant_extent(loops.input)
  local per_step = math.ceil(taps / math.max(Formula.count({ a, b }) // blocks, 1))
  local block = loops.output // packing.BLOCK + step % blocks
  for extra = 0, per_step - 1 do
    local line = te.min((step // blocks * terms + loops.term) * per_step + extra, taps * terms - 1)
    stage:prefetch(packed(block, (loops.block + 1) * taps * terms + line, 0), loops.term)
  end
end

---The rows of all images, unless the batch is open, in even tiles that fit the registers.
local function split_rows(formula, vectors)
  local stage = formula.stage
  local image, rows = stage:axes()
  if Formula.constant_extent(image) then rows = stage:fuse(image, rows) end
  local most, count = (formula.target.vector_registers - 2) // vectors - 1, Formula.count({ rows })
  return stage:split(rows, math.ceil(count / math.ceil(count / most)), { tail = "peel" })
end

---As many input channels as keep their plain and transformed weights in the first cache level.
local function inputs_per_block(formula, weights_per_input)
  local inputs = 4
  while 2 * inputs * weights_per_input * formula.element_bytes <= formula.target.l1_bytes * 3 / 4 do
    inputs = 2 * inputs
  end
  return inputs
end

---Order the products' own loops, for one task's output channels.
---@param formula tvm.Formula Of the products.
---@param stages table<string, tvm.Stage> The method's, by their roles.
---@return integer channels Those of one task.
function live.schedule(formula, stages)
  local stage, weights, width = formula.stage, stages.weights, formula.lanes
  local packed, input = ir.collect(weights:state().body, "TeTensor")[1], stage:reduce_axes()
  local _, place, a, b, output = stage:axes()
  local vectors = knobs.choose("vectors", math.min(math.max(2, packing.BLOCK // width), 4), { 4 })
  local channels = vectors * width
  local taps = packed:dim(1) / Formula.count({ input })
  local inputs = inputs_per_block(formula, channels * (taps + Formula.count({ b })))

  local row_tile, row = split_rows(formula, vectors)
  local columns, column = stage:split(output, channels, { tail = "peel" })
  local vector, lane = stage:split(column, width, { tail = "mask" })
  inputs = knobs.choose("inputs", inputs, { 2 * inputs, inputs // 2 })
  local block, term = stage:split(input, inputs)
  formula:order({ columns, block, a, b, row_tile, term, row, vector, lane })
  stage:unroll(row):unroll(vector):vectorize(lane):accumulate_at(row_tile)
  local loops = { output = output, input = input, block = block, term = term, a = a, b = b }
  prefetch_next(stage, packed, loops, math.max(channels // packing.BLOCK, 1))

  schedule_weights(weights, width)
  weights:compute_at(stage, a)
  stages.factors:storage_align((select(2, stages.factors:axes())), CACHE_WAY_ELEMENTS, 6 * width)
  stage:storage_align(place, CACHE_WAY_ELEMENTS, 5 * width)
  return channels
end

return live
