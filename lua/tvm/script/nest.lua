-- One scheduled loop of an outline, as the loops that share its trips among threads and lanes.
--
-- With a reduction, the trips form blocks whose size depends only on their number. Partial results
-- are joined in order, so the total is the same for any number of threads:
--
--   for block in parallel(blocks) do
--     for group in range(...) do for lane in vectorized(16) do
--       copies[lane] = copies[lane] + x[i]
--     end end
--     partial[block] = copies[0] + copies[1] + ...
--   end
--   total = total + partial[0] + partial[1] + ...

local ir = require("tvm.ir")
local library = require("tvm.script.library")
local lists = require("tvm.runtime.lists")
local outline = require("tvm.script.outline")
local tir = require("tvm.tir")

local nest = {}

local MOST_BLOCKS = 64
---How many partial results a GPU's threads leave, at each level.
local GPU_PARTS = { 1 << 15, 1 << 10, 1 << 5 }
---Masked vectors over rows as short as a point's coordinates overlap, and stall each other.
local MOST_SCALAR_TRIPS = 4

---One element of a buffer.
---@alias tvm.ScriptPlace { buffer: tvm.Node, indices: tvm.Operand[] }

local function identity(reduction)
  local dtype, operator = reduction.buffer.dtype, reduction.operator
  local identities = dtype == "int64"
      and { ["+"] = 0, ["*"] = 1, min = math.maxinteger, max = math.mininteger }
    or { ["+"] = -0.0, ["*"] = 1, min = math.huge, max = -math.huge }
  return tir.const(identities[operator], dtype)
end

local function store(place, value)
  return ir.make("Store", { buffer = place.buffer, indices = place.indices, value = value })
end

local function for_each(name, extent, kind, make_body)
  local var = outline.var(name)
  return ir.make("For", { var = var, min = 0, extent = extent, kind = kind, body = make_body(var) })
end

local function join(operator, a, b)
  if operator == "+" then return a + b end
  return operator == "*" and a * b or library.extreme(operator, a, b)
end

---Runs what `make_body` makes of `count` copies of each reduction's variable, and then joins the
---copies into the `totals`.
local function with_copies(loop, totals, capacity, count, make_body)
  local copies, before, after = {}, {}, {}
  local function places_at(position)
    local places = {}
    for i, buffer in ipairs(copies) do places[i] = { buffer = buffer, indices = { position } } end
    return places
  end
  for i, reduction in ipairs(loop.reductions or {}) do
    copies[i] = outline.local_buffer(reduction.buffer.name, reduction.buffer.dtype, { capacity })
    local is_lanes = count == capacity
    before[i] = for_each("copy", count, is_lanes and "vectorized" or "serial", function(copy)
      return store(places_at(copy)[i], identity(reduction))
    end)
    after[i] = for_each("copy", count, is_lanes and "unrolled" or "serial", function(copy)
      local total, part = ir.make("Load", totals[i]), ir.make("Load", places_at(copy)[i])
      return store(totals[i], join(reduction.operator, total, part))
    end)
  end
  before[#before + 1] = make_body(places_at)
  local result = ir.make("Seq", { statements = outline.joined(before, after) })
  for _, buffer in ipairs(copies) do
    result = ir.make("Allocate", { buffer = buffer, body = result })
  end
  return result
end

local function rounded_up(count, unit) return (count + (unit - 1)) // unit end

---The trips from `first` on, `count` of them.
local function span(loop, first, count, kind, totals, make_body)
  local function trip(number, places)
    return ir.make("Let", { var = loop.var, value = number, body = make_body(places) })
  end
  local lanes = loop.lanes
  if not lanes then
    return for_each(loop.var.name, count, kind, function(i) return trip(first + i, totals) end)
  end
  return with_copies(loop, totals, lanes, lanes, function(places_at)
    return for_each(loop.var.name .. ".outer", rounded_up(count, lanes), kind, function(group)
      return for_each(loop.var.name .. ".inner", lanes, "vectorized", function(lane)
        local offset = group * lanes + lane
        local body = trip(first + offset, places_at(lane))
        return ir.make("If", { condition = offset:lt(count), if_true = body })
      end)
    end)
  end)
end

---A block adds up its trips in memory of its own, which no other thread's cache line shares.
local function block_of(loop, first, count, partials, make_body)
  if loop.lanes then return span(loop, first, count, "serial", partials, make_body) end
  return with_copies(loop, partials, 1, 1, function(places_at)
    return span(loop, first, count, "serial", places_at(0), make_body)
  end)
end

local function join_all(loop, totals, parts)
  local stores = {}
  for i, reduction in ipairs(loop.reductions) do
    local total, part = ir.make("Load", totals[i]), ir.make("Load", parts[i])
    stores[i] = store(totals[i], join(reduction.operator, total, part))
  end
  return ir.make("Seq", { statements = stores })
end

---Each of a GPU's threads takes every so-manyth term, so that neighbours read neighbours. What they
---leave are the terms of the next level, until one thread can join the rest.
local function reduce_in_levels(loop, level, count, totals, add_term)
  local capacity = GPU_PARTS[level]
  if not capacity then
    return for_each("part", count, "serial", function(part) return add_term(part, totals) end)
  end
  local buffers, parts = {}, tir.min(count, capacity)
  for i, reduction in ipairs(loop.reductions) do
    buffers[i] = outline.local_buffer(reduction.buffer.name, reduction.buffer.dtype, { capacity })
  end
  local function places_at(part)
    return lists.map(buffers, function(buffer) return { buffer = buffer, indices = { part } } end)
  end
  local fill = for_each("part", parts, "parallel", function(part)
    local steps = {}
    for i, place in ipairs(places_at(part)) do
      steps[i] = store(place, identity(loop.reductions[i]))
    end
    steps[#steps + 1] = with_copies(loop, places_at(part), 1, 1, function(own_at)
      return for_each("round", rounded_up(count - part, capacity), "serial", function(round)
        return add_term(round * capacity + part, own_at(0))
      end)
    end)
    return ir.make("Seq", { statements = steps })
  end)
  local rest = reduce_in_levels(loop, level + 1, parts, totals, function(part, places)
    return join_all(loop, places, places_at(part))
  end)
  local result = ir.make("Seq", { statements = { fill, rest } })
  for _, buffer in ipairs(buffers) do
    result = ir.make("Allocate", { buffer = buffer, body = result })
  end
  return result
end

---@param loop tvm.ScriptStep
---@param totals tvm.ScriptPlace[] Where the variable of each of its reductions is.
---@param make_body fun(places: tvm.ScriptPlace[]): tvm.Node Given where they are in one trip.
---@return tvm.Node
function nest.build(loop, totals, make_body)
  local trips = tir.max(loop.trips, 0)
  if not loop.is_threaded or #totals == 0 then
    local kind = loop.is_threaded and "parallel" or loop.is_unrolled and "unrolled" or "serial"
    local statement = span(loop, 0, trips, kind, totals, make_body)
    if not loop.may_be_short then return statement end
    local scalar = span({ var = loop.var }, 0, trips, kind, totals, make_body)
    return ir.make("If",
      { condition = trips:le(MOST_SCALAR_TRIPS), if_true = scalar, if_false = statement })
  end
  if loop.is_on_gpu then
    return reduce_in_levels(loop, 1, trips, totals, function(trip, places)
      return ir.make("Let", { var = loop.var, value = trip, body = make_body(places) })
    end)
  end
  local unit = loop.lanes or 1
  local size = tir.max(rounded_up(trips, MOST_BLOCKS * unit), 1) * unit
  local blocks = (trips + size - 1) // size
  return with_copies(loop, totals, MOST_BLOCKS, blocks, function(places_at)
    return for_each("block", blocks, "parallel", function(block)
      local first = block * size
      return block_of(loop, first, tir.min(size, trips - first), places_at(block), make_body)
    end)
  end)
end

return nest
