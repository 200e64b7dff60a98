-- Chooses a contraction's tile, and how many blocks share its terms, by a rough count of cycles.
--
-- A large tile loads least for each product, but a small problem then has too few blocks.

local Formula = require("tvm.schedule.formula")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local threads = require("tvm.schedule.gpu.threads")

local PARTS = { 1, 2, 4, 8, 16, 32 }
---A multiprocessor needs about this many threads to stay busy while some wait.
local BUSY_THREADS = 256
local LAUNCH_CYCLES, STEP_CYCLES, BYTES_PER_CYCLE = 4000, 300, 2000
local PADDING_BYTES = 16
local LEAST_IMAGE_ROWS, LIKELY_BATCH, LIKELY_SEQUENCE = 32, 4, 256
---Partial results take memory in proportion to a size that may turn out large.
local MOST_PARTS_IF_OPEN = 4

local tiles = {}

---@class tvm.GpuTile
---@field rows integer
---@field columns integer
---@field threads integer[] Along x, y and z.
---@field depth integer The terms that shared memory holds at a time.
---@field rate number The products that a multiprocessor makes in a cycle.

local function thread_count(tile)
  return tile.threads[1] * tile.threads[2] * (tile.threads[3] or 1)
end

local function shared_bytes(tile, depth, bytes)
  local lines = tile.rows + tile.columns
  return lines * depth * bytes + math.max(lines, 2 * depth) * PADDING_BYTES
end

---An open size beside many fixed rows is a batch, which is often small.
local function likely_count(axes, if_alone)
  local fixed, open = Formula.separate(axes, Formula.constant_extent)
  local count = Formula.count(fixed)
  if #open == 0 then return count end
  return count * (count >= LEAST_IMAGE_ROWS and LIKELY_BATCH or if_alone)
end

local function cycles(product, tile, parts)
  local rows = likely_count(product.left.lines, LIKELY_SEQUENCE)
  local columns = likely_count(product.right.lines, LIKELY_SEQUENCE)
  local copies = likely_count(product.batch, LIKELY_BATCH) * parts
  local blocks = math.ceil(rows / tile.rows) * math.ceil(columns / tile.columns) * copies
  local steps = math.ceil(Formula.count(product.formula.reduce_axes) / parts / tile.depth)
  local each = math.ceil(blocks / threads.MULTIPROCESSORS)
  local rate = tile.rate * math.min(each * thread_count(tile) / BUSY_THREADS, 1)
  local step = math.max(each * tile.rows * tile.columns * tile.depth / rate, STEP_CYCLES)
  local joining = parts > 1 and LAUNCH_CYCLES + rows * columns * copies * 8 / BYTES_PER_CYCLE or 0
  return (steps + 1) * step + joining
end

local function possible_parts(product, tile)
  for _, axis in ipairs(product.formula.reduce_axes) do
    if not Formula.constant_extent(axis) then return { 1 } end
  end
  local terms = Formula.count(product.formula.reduce_axes)
  local _, open = Formula.separate(product.formula.axes, Formula.constant_extent)
  return (Formula.separate(PARTS, function(parts)
    if #open > 0 and parts > MOST_PARTS_IF_OPEN then return false end
    return parts == 1 or terms >= 2 * parts * tile.depth
  end))
end

local function best_parts(product, tile)
  local best = 1
  for _, parts in ipairs(possible_parts(product, tile)) do
    if cycles(product, tile, parts) < cycles(product, tile, best) then best = parts end
  end
  return best
end

local function name_of(tile) return ("%dx%d"):format(tile.rows, tile.columns) end

---@class tvm.GpuChoice: tvm.GpuTiling
---@field threads integer[]
---@field is_doubled boolean

---@param product tvm.GpuProduct
---@param candidates tvm.GpuTile[]
---@param bytes integer Of an element in shared memory.
---@param depths integer[] That the schedule can use.
---@return tvm.GpuChoice? choice Nil if no tile fits the target.
function tiles.choose(product, candidates, bytes, depths)
  local gpu, by_name, costs = assert(product.formula.target.gpu), {}, {}
  local fitting = Formula.separate(candidates, function(tile)
    return thread_count(tile) <= gpu.max_threads
      and shared_bytes(tile, tile.depth, bytes) <= gpu.shared_bytes
  end)
  if #fitting == 0 then return nil end
  for position, tile in ipairs(fitting) do
    by_name[name_of(tile)] = tile
    costs[tile] = cycles(product, tile, best_parts(product, tile)) + position
  end
  table.sort(fitting, function(a, b) return costs[a] < costs[b] end)
  local tile = by_name[knobs.choose("tile", name_of(fitting[1]), lists.map(fitting, name_of))]
  local depth = knobs.choose("depth", tile.depth, (Formula.separate(depths, function(other)
    return shared_bytes(tile, other, bytes) <= gpu.shared_bytes
  end)))
  local has_room = 2 * shared_bytes(tile, depth, bytes) <= gpu.shared_bytes
  return {
    rows = tile.rows, columns = tile.columns, depth = depth, threads = tile.threads,
    parts = knobs.choose("term_parts", best_parts(product, tile), possible_parts(product, tile)),
    is_doubled = has_room and knobs.flag("double_buffer", true),
  }
end

return tiles
