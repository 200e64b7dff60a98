-- Choose a contraction's register tile: so many rows by so many vectors of accumulators.
--
-- Each step of the sum loads one scalar a row and one vector a column, and multiplies every pair.
-- The model counts the cycles of that step, over the full tiles and the partial ones.

local family_of = require("tvm.target").family
local knobs = require("tvm.schedule.knobs")

---Multiply-adds, and loads, that a core starts in a cycle; and the cycles that one takes.
local OPERATIONS_PER_CYCLE, LATENCY = 2, 4
---What the second cache level delivers steadily.
local STREAMED_BYTES_PER_CYCLE = 32
---Rows this far apart compete for the ways of one set of the first cache level.
local CACHE_WAY_BYTES, USABLE_WAYS = 4096, 8
---With an open stride, each row needs a general register for its address.
local MOST_ROW_ADDRESSES = 8
---A partial tile is a second copy of the code, so an even fit is worth a little.
local TAIL_PENALTY = 1.02
local MOST_ROWS, MOST_VECTORS = 16, 8
local MOST_TILES_TRIED = 16
---Many AArch64 cores start one load a cycle, and run in order: they need registers in which to load
---scalars ahead of their use, and they wait for each cache line of which a tile uses only part.
local NEON_SPARE_REGISTERS, NEON_VECTORS_PER_LINE, NEON_PARTIAL_LINE_PENALTY = 3, 4, 1.05

---@class tvm.TileProblem
---@field rows? integer Nil if open.
---@field vectors? integer Nil if open.
---@field row_stride_bytes? integer Nil if open or uneven.
---@field most_rows? integer
---@field operand_registers? integer How many each operand takes; 1 by default.

local tile = {}

local function step_cycles(rows, vectors, target, is_neon)
  local loads = rows + vectors
  local bound = math.max(rows * vectors / OPERATIONS_PER_CYCLE, loads / OPERATIONS_PER_CYCLE,
    LATENCY, vectors * target.vector_bytes / STREAMED_BYTES_PER_CYCLE)
  if is_neon then
    local is_partial = vectors % NEON_VECTORS_PER_LINE ~= 0
    bound = math.max(bound, loads) * (is_partial and NEON_PARTIAL_LINE_PENALTY or 1)
  end
  -- Even loads that fit beside the arithmetic cost something, and so does the loop.
  return bound + 0.1 * (loads + 2 * vectors) + 0.25
end

---The sizes of the tiles that cover an extent, each with its share of one unit of that extent.
local function pieces(extent, size)
  if not extent then return { { size = size, share = 1 / size } } end
  local found = { { size = size, share = extent // size / extent } }
  if extent % size > 0 then found[2] = { size = extent % size, share = TAIL_PENALTY / extent } end
  return found
end

local function cost_of(problem, rows, vectors, target, is_neon)
  local cost = 0
  local row_pieces, column_pieces = pieces(problem.rows, rows), pieces(problem.vectors, vectors)
  for _, row in ipairs(row_pieces) do
    for _, column in ipairs(column_pieces) do
      cost = cost + row.share * column.share * step_cycles(row.size, column.size, target, is_neon)
    end
  end
  return cost * TAIL_PENALTY ^ (#row_pieces + #column_pieces - 2)
end

local function most_rows(problem)
  local stride = problem.row_stride_bytes
  local limit = MOST_ROW_ADDRESSES
  if stride then
    local period = math.min(stride & -stride, CACHE_WAY_BYTES)
    limit = period > 0 and USABLE_WAYS * CACHE_WAY_BYTES // period or MOST_ROWS
  end
  return math.min(limit, MOST_ROWS, problem.rows or MOST_ROWS, problem.most_rows or MOST_ROWS)
end

---Each tile that fits the registers, under a name like "6x4", with its cost.
local function fitting_tiles(problem, target)
  local found = {}
  local registers = target.vector_registers - (target.has_fma and 0 or 1)
  local is_neon = family_of(target) == "aarch64"
  if is_neon then registers = registers - NEON_SPARE_REGISTERS end
  for vectors = 1, math.min(problem.vectors or MOST_VECTORS, MOST_VECTORS) do
    for rows = 1, most_rows(problem) do
      local operands = (vectors + 1) * (problem.operand_registers or 1)
      if rows * vectors + operands > registers then break end
      local cost = cost_of(problem, rows, vectors, target, is_neon)
      found[#found + 1] = { name = rows .. "x" .. vectors, cost = cost }
    end
  end
  return found
end

---@param problem tvm.TileProblem
---@param target tvm.Target
---@return integer rows
---@return integer vectors
function tile.choose(problem, target)
  local chosen = knobs.cheapest("tile", fitting_tiles(problem, target), MOST_TILES_TRIED)
  local rows, vectors = (chosen and chosen.name or "1x1"):match("(%d+)x(%d+)")
  return tonumber(rows) --[[@as integer]], tonumber(vectors) --[[@as integer]]
end

return tile
