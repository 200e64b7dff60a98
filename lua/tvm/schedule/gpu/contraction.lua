-- The one schedule of dense layers, matrix products and convolutions.
--
--   for each tile of the result, in blocks:
--     for each step of `depth` terms:
--       the block loads its parts of both matrices into shared memory, a step ahead
--       each thread adds to its sums in registers; or each warp does, on tensor cores
--     each thread applies the epilogue to its sums, and stores them

local Formula = require("tvm.schedule.formula")
local Product = require("tvm.schedule.gpu.product")
local elementwise = require("tvm.schedule.gpu.elementwise")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local te = require("tvm.te")
local threads = require("tvm.schedule.gpu.threads")
local tiles = require("tvm.schedule.gpu.tiles")

---A thread's results come in groups of this many, so that it reads shared memory by vectors.
local GROUP = 4
local FRAGMENT = 16

---@type tvm.GpuTile[]
local THREAD_TILES = {
  { rows = 128, columns = 128, threads = { 16, 16 }, depth = 8, rate = 105 },
  { rows = 128, columns = 64, threads = { 16, 16 }, depth = 16, rate = 88 },
  { rows = 64, columns = 128, threads = { 16, 16 }, depth = 16, rate = 88 },
  { rows = 64, columns = 64, threads = { 16, 16 }, depth = 16, rate = 64 },
  { rows = 64, columns = 32, threads = { 8, 16 }, depth = 16, rate = 58 },
  { rows = 32, columns = 64, threads = { 16, 8 }, depth = 16, rate = 58 },
  { rows = 32, columns = 32, threads = { 8, 16 }, depth = 16, rate = 42 },
  { rows = 64, columns = 16, threads = { 4, 32 }, depth = 16, rate = 38 },
  { rows = 16, columns = 32, threads = { 8, 8 }, depth = 16, rate = 34 },
}

---Warps go along y for the columns, and along z for the rows.
---@type tvm.GpuTile[]
local WARP_TILES = {
  { rows = 128, columns = 128, threads = { 32, 2, 2 }, depth = 32, rate = 2200 },
  { rows = 128, columns = 64, threads = { 32, 2, 2 }, depth = 32, rate = 1600 },
  { rows = 64, columns = 128, threads = { 32, 2, 2 }, depth = 32, rate = 1600 },
  { rows = 64, columns = 64, threads = { 32, 2, 2 }, depth = 32, rate = 1150 },
  { rows = 32, columns = 64, threads = { 32, 2, 2 }, depth = 32, rate = 750 },
  { rows = 32, columns = 32, threads = { 32, 2, 2 }, depth = 32, rate = 550 },
}

local contraction = {}

---@return tvm.Axis[] blocks
---@return tvm.Axis row Within a tile, and likewise the column.
---@return tvm.Axis column
local function cut_into_blocks(matrices, choice)
  local host, blocks = matrices.host, {}
  if #matrices.batch > 0 then
    blocks[1] = threads.fuse(host, matrices.batch, 1)
    host:bind(blocks[1], threads.BLOCK_Z)
  end
  local band, row = host:split(threads.fuse(host, matrices.rows, 1), choice.rows)
  local strip, column = host:split(threads.fuse(host, matrices.columns, 1), choice.columns)
  host:bind(band, threads.BLOCK_Y):bind(strip, threads.BLOCK_X)
  return lists.join(blocks, { band, strip }), row, column
end

---Store neighbouring results as a vector, if they are neighbours in memory.
local function finish_lanes(matrices, lanes)
  local state, last = matrices.host:state(), matrices.columns[#matrices.columns]
  local extent = Formula.constant_extent(last)
  local is_vector = rawequal(last, state.axis[#state.axis]) and extent
    and extent % Formula.constant_extent(lanes) == 0 and not threads.gathers(state.body)
  if is_vector then matrices.host:vectorize(lanes) else matrices.host:unroll(lanes) end
end

local function last_axes(stage)
  local axes = { stage:axes() }
  return axes[#axes - 1], axes[#axes]
end

---Rows are padded by one vector, so that the same column of several lies in different banks.
local function fetch(matrices, step, choice)
  for _, matrix in ipairs({ matrices.left, matrices.right }) do
    local stage = matrix.stage:set_scope("shared"):compute_at(matrices.product, step)
    local padding = 16 // Formula.bytes_of(stage.tensor.dtype)
    stage:storage_align((last_axes(stage)), 2 * padding, padding)
    threads.cooperate(stage, matrix.fetched, matrix.width, choice.threads)
    if choice.is_doubled then stage:double_buffer() end
  end
end

---Virtual threads keep the groups of neighbouring threads side by side.
local function cut_into_groups(host, loop, extent, count, axis)
  local size = math.min(extent // count, GROUP)
  local group, rest = host:split(loop, size * count)
  local thread, element = host:split(rest, size)
  host:bind(group, threads.VIRTUAL):bind(thread, axis)
  return group, thread, element
end

local function on_threads(product, choice)
  local matrices = product:restate(choice)
  local host, sums = matrices.host, matrices.product
  local blocks, row, column = cut_into_blocks(matrices, choice)
  local row_group, y, i = cut_into_groups(host, row, choice.rows, choice.threads[2], threads.Y)
  local column_group, x, j =
    cut_into_groups(host, column, choice.columns, choice.threads[1], threads.X)
  threads.order(host, lists.join(blocks, { row_group, column_group, y, x, i, j }))
  host:unroll(i)
  finish_lanes(matrices, j)

  local step, term = sums:compute_at(host, x):split(sums:reduce_axes(), choice.depth)
  local own_row, own_column = last_axes(sums)
  threads.order(sums, { step, term, own_row, own_column })
  sums:unroll(own_row):vectorize(own_column)
  -- The other drivers have compilers of their own, which unroll as they see fit.
  if threads.is_compiled_whole(product.formula.target) then sums:unroll(term) end
  for _, matrix in ipairs({ matrices.left, matrices.right }) do
    local held = sums.schedule[sums.schedule:cache_read(matrix.stage.tensor, "local", sums.tensor)]
    held:compute_at(sums, term):vectorize(select(2, last_axes(held)))
  end
  fetch(matrices, step, choice)
end

---A lane holds rows 8 apart, and in each of them pairs of columns 8 apart.
local function on_tensor_cores(product, choice)
  local is_transposed = product:direction(product.right)
  choice.has_terms_last = { true, is_transposed }
  local matrices = product:restate(choice)
  local host, sums = matrices.host, matrices.product
  local blocks, row, column = cut_into_blocks(matrices, choice)
  local z, warp_row = host:split(row, choice.rows // choice.threads[3])
  local y, warp_column = host:split(column, choice.columns // choice.threads[2])
  local i, quad = host:split(warp_row, 8)
  local j, octet = host:split(warp_column, 8)
  local pair, element = host:split(octet, 2)
  threads.order(host, lists.join(blocks, { z, y, quad, pair, i, j, element }))
  local x = host:fuse(quad, pair)
  host:bind(z, threads.Z):bind(y, threads.Y):bind(x, threads.X):unroll(i):unroll(j)
  finish_lanes(matrices, element)

  sums:set_scope("warp"):compute_at(host, x)
  local step, terms = sums:split(sums:reduce_axes(), choice.depth)
  local slice, term = sums:split(terms, FRAGMENT)
  local own_row, own_column = last_axes(sums)
  local band, strip, tile_row, tile_column = sums:tile(own_row, own_column, FRAGMENT, FRAGMENT)
  threads.order(sums, { step, slice, band, strip, tile_row, tile_column, term })
  sums:unroll(slice):unroll(band):unroll(strip):tensorize(tile_row,
    te.mma_intrin({ dtype = product.left.value.dtype, transpose_b = is_transposed }))
  fetch(matrices, step, choice)
end

local function suits_tensor_cores(product)
  local a, b = product.left.value, product.right.value
  return product.formula.target.gpu.has_tensor_cores and a.dtype == "float32"
    and ir.kind(a) == "Cast" and ir.kind(b) == "Cast" and a.value.dtype == b.value.dtype
    and a.value.dtype:find("^b?float16") ~= nil
end

---@param formula tvm.Formula
---@return boolean is_scheduled
function contraction.schedule(formula)
  local product = Product.find(formula)
  if not product then return false end
  local choice = suits_tensor_cores(product)
    and tiles.choose(product, WARP_TILES, 2, { 16, 32, 64 })
  if choice then
    product.left.value, product.right.value = product.left.value.value, product.right.value.value
    on_tensor_cores(product, choice)
  else
    local bytes = Formula.bytes_of(formula.reduce.dtype)
    choice = tiles.choose(product, THREAD_TILES, bytes, { 8, 16, 32 })
    if not choice then return false end
    on_threads(product, choice)
  end
  if choice.parts > 1 or product.meanings then
    elementwise.schedule(Formula.new(formula.stage, formula.target))
  end
  return true
end

return contraction
