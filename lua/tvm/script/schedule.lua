-- Decides how each loop of an outline runs, and refuses a parallel loop whose trips conflict.
--
--   loop.lanes         its trips run as the lanes of vectors
--   loop.may_be_short  it has lanes, runs many times, and its trips are not known
--   loop.is_unrolled   it is short
--   loop.is_threaded   it is the outermost parallel loop
--   loop.is_on_gpu     and its threads are a GPU's
--   loop.reductions    the variables of which each lane and each block of trips gets a copy
--
-- The innermost loop that can be vectorized is. A sum of floats in a serial loop cannot, since it
-- keeps its order; the loop around it then may, with one such sum in each lane.

local arith = require("tvm.arith")
local dependence = require("tvm.script.dependence")
local grammar = require("tvm.script.grammar")
local ir = require("tvm.ir")
local outline = require("tvm.script.outline")
local tir = require("tvm.tir")

local schedule = {}

---The same for every target, so that a reduction gives the same result on every machine.
local VECTOR_BYTES = 64
local MOST_UNROLLED_TRIPS, MOST_UNROLLED_STEPS = 4, 256
local MOST_ELEMENTS_PER_LANE = 32
---An access whose lanes are not adjacent must be paid for by this many operations.
local SCATTERED_COST = 2
local TYPICAL_TRIPS = 16

local VERBS = { read = "reads", write = "writes", atomic_add = "adds to" }

local function refuse_conflict(source_name, loop, conflict)
  local write, other = conflict[1], conflict[2]
  local advice = #write.buffer.shape > 0
      and "write to another tensor, add with atomic_add, or use range"
    or "declare it inside the loop, only accumulate it (with +, *, math.min or math.max), "
      .. "or use range"
  grammar.refuse(source_name, write.line, "trips of the parallel loop of line %d may conflict over "
    .. "'%s': line %d %s what line %d %s in another trip; %s", loop.line, write.buffer.name,
    write.line, VERBS[write.kind], other.line, VERBS[other.kind], advice)
end

local function is_small_array(buffer)
  local elements = 1
  for _, extent in ipairs(buffer.shape) do
    if not math.type(extent) or extent > MOST_ELEMENTS_PER_LANE then return false end
    elements = elements * extent
  end
  return elements <= MOST_ELEMENTS_PER_LANE
end

---Whether every step has a vector form. `varying` are the variables that may differ between lanes.
local function has_vector_form(loop, varying)
  local is_possible = true
  outline.walk(loop.body, {}, function(step)
    if step.kind == "while" or step.kind == "atomic_add" or step.lanes or step.is_parallel
      or step.kind == "allocate" and not is_small_array(step.buffer)
      or step.kind == "loop" and outline.mentions_any(step.trips, varying) then
      is_possible = false
    end
  end)
  return is_possible
end

local function varying_in(loop)
  local varying = { [loop.var] = true }
  outline.walk(loop.body, {}, function(step)
    if step.var and step.kind ~= "loop" then varying[step.var] = true end
  end)
  return varying
end

local function is_scattered(access, loop, varying)
  for axis, index in ipairs(access.indices) do
    if outline.mentions_any(index, varying) then
      local base, stride = arith.split_linear(index, loop.var)
      if axis < #access.indices or stride ~= 1 and stride ~= -1 then return true end
      if base and outline.mentions_any(base, varying) then return true end
    end
  end
  return false
end

local COSTS = { Add = 1, Sub = 1, Mul = 1, Select = 1, Div = 4, Call = 4 }

local function count_operations(expression)
  local count = 0
  for kind, cost in pairs(COSTS) do count = count + cost * #ir.collect(expression, kind) end
  return count
end

---What vectors would save in one trip, less what they would add.
local function gain(steps, loop, varying)
  local total = 0
  for _, step in ipairs(steps) do
    if step.value then total = total + count_operations(step.value) end
    if step.indices and is_scattered(step, loop, varying) then total = total - SCATTERED_COST end
    local trips = step.trips and (tir.constant_value(step.trips) or TYPICAL_TRIPS) or 1
    for field in pairs(outline.facts_inside(step)) do
      total = total + gain(step[field], loop, varying) * math.min(trips, TYPICAL_TRIPS)
    end
  end
  return total
end

local function count_lanes(loop)
  local bytes
  outline.walk(loop.body, {}, function(step)
    local dtype = step.indices and step.buffer.dtype
    if dtype == "float64" or dtype and #step.indices > 0 and dtype:find("int64") then
      bytes = bytes or 8
    elseif dtype and dtype:find("float") then
      bytes = 4
    end
  end)
  local lanes, trips = VECTOR_BYTES // (bytes or 4), tir.constant_value(loop.trips)
  while trips and lanes // 2 >= math.max(trips, 1) do lanes = lanes // 2 end
  return lanes
end

---Lanes may not all write one element, even where a condition lets only one of them do it.
local function writes_move(loop, found)
  local is_private, moves = {}, true
  for _, reduction in ipairs(found.reductions) do is_private[reduction.buffer] = true end
  outline.walk(loop.body, {}, function(step)
    if step.kind == "allocate" then is_private[step.buffer] = true end
    if step.kind ~= "write" or is_private[step.buffer] then return end
    local has_stride = false
    for _, index in ipairs(step.indices) do
      has_stride = has_stride or (select(2, arith.split_linear(index, loop.var)) or 0) ~= 0
    end
    moves = moves and has_stride
  end)
  return moves
end

local function may_reorder(loop, found)
  for _, reduction in ipairs(found.reductions) do
    if not loop.is_parallel and reduction.buffer.dtype ~= "int64" then return false end
  end
  return not found.conflict
end

local function is_short(loop)
  local trips = tir.constant_value(loop.trips)
  return not loop.is_parallel and trips ~= nil and trips <= MOST_UNROLLED_TRIPS
end

local function count_steps(steps)
  local count = #steps
  for _, step in ipairs(steps) do
    local copies = step.is_unrolled and tir.constant_value(step.trips) or 1
    for field in pairs(outline.facts_inside(step)) do
      count = count + count_steps(step[field]) * copies
    end
  end
  return count
end

local function decide(loop, facts, found, is_inner)
  if is_short(loop) then
    loop.is_unrolled = count_steps(loop.body) <= MOST_UNROLLED_STEPS // MOST_UNROLLED_TRIPS
    return
  end
  local varying = varying_in(loop)
  if not has_vector_form(loop, varying) or gain(loop.body, loop, varying) < 0 then return end
  found = found or dependence.analyze(loop, facts)
  local lanes = count_lanes(loop)
  if lanes > 1 and may_reorder(loop, found) and writes_move(loop, found) then
    loop.lanes, loop.varying, loop.reductions = lanes, varying, found.reductions
    loop.may_be_short = is_inner and not loop.is_threaded and not tir.constant_value(loop.trips)
  end
end

---@param steps tvm.ScriptStep[]
---@param source_name string For messages.
---@param is_for_gpu? boolean Its threads are its lanes, so no loop is vectorized.
function schedule.loops(steps, source_name, is_for_gpu)
  local loops, is_inner, is_in_parallel = {}, {}, {}
  outline.walk(steps, {}, function(step, facts)
    if step.kind ~= "loop" then return end
    local found = step.is_parallel and dependence.analyze(step, facts) or nil
    if found and found.conflict then refuse_conflict(source_name, step, found.conflict) end
    if found and not is_in_parallel[step] then
      step.is_threaded, step.is_on_gpu, step.reductions = true, is_for_gpu, found.reductions
    end
    outline.walk(step.body, {}, function(inner)
      is_inner[inner], is_in_parallel[inner] = true, is_in_parallel[inner] or step.is_parallel
    end)
    loops[#loops + 1] = { step, outline.joined(facts, {}), found, is_inner[step] }
  end)
  for i = #loops, 1, -1 do
    if is_short(loops[i][1]) or not is_for_gpu then decide(table.unpack(loops[i], 1, 4)) end
  end
end

return schedule
