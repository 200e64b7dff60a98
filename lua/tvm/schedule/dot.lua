-- The schedule of a reduction whose vectors run along the sum: dot products, and sums of rows.

local Formula = require("tvm.schedule.formula")
local Operands = require("tvm.schedule.operands")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")

---Independent accumulators, to hide the latency of each step.
local IN_FLIGHT = 4

---A lone sum is cut into parts of about this many terms, for threads. The parts are the same for
---any number of threads, and so is the result.
local TERMS_PER_PART, PART_GRAIN = 1 << 15, 256

local dot = {}

---@param formula tvm.Formula Of a stage with one element, whose sum is one loop.
local function schedule_in_parts(formula, terms)
  local stage = formula.stage
  local count, size = Formula.constant_extent(terms), TERMS_PER_PART
  -- The last part takes as long as any other, so they are made nearly equal.
  if count then size = (count // math.ceil(count / size) // PART_GRAIN + 1) * PART_GRAIN end
  local part = stage:split(terms, size)
  local partial = stage.schedule[stage.schedule:rfactor(stage.tensor, part)]
  local task = partial:axes()
  local member = Formula.separate({ partial:reduce_axes() }, Formula.is_long)[1]
  local _, lane = partial:split(member, IN_FLIGHT * formula.lanes)
  partial:vectorize(lane):partition(task):parallel(task)
end

local function pack_reused(formula, lanes, flow)
  local operands = Operands.new(formula, flow)
  for _, read in ipairs(lanes.scattered) do
    local _, reusing = Formula.separate(formula.axes, function(axis)
      return Formula.any_moves({ read }, axis)
    end)
    if Formula.count(reusing) > 1 then operands:pack(read, lanes.axis) end
  end
  return operands:formulas()
end

---Cut `outer` down to the loops over tiles of results, and give the loops within a tile. Where
---results share operands the tile has two sides, and the longer axis goes outside, so that the
---operand which is read again is the smaller.
local function split_results(formula, lanes, outer)
  local members, last = {}, #outer
  local sizes = { lanes.is_gathered and 1 or knobs.size("in_flight", IN_FLIGHT, 2 * IN_FLIGHT) }
  if lanes.is_shared and last > 1 and not lanes.is_gathered then
    local registers = formula.target.vector_registers
    sizes[2] = knobs.size("rows", registers // (2 * IN_FLIGHT), registers // IN_FLIGHT)
    if Formula.count({ outer[last] }) > Formula.count({ outer[last - 1] }) then
      outer[last], outer[last - 1] = outer[last - 1], outer[last]
    end
  end
  for side = math.min(#sizes, last), 1, -1 do
    local position = last + 1 - side
    local size = math.min(sizes[side], math.max(Formula.count({ outer[position] }), 1))
    local tail = side == 1 and "peel" or "shift"
    outer[position], members[#members + 1] =
      formula.stage:split(outer[position], size, { tail = tail })
    formula.stage:unroll(members[#members])
  end
  return members
end

---@param formula tvm.Formula
---@param lanes tvm.Lanes
---@param flow? tvm.StageFlow Without it, no operand is packed.
---@return tvm.Formula[] operands Those whose own loops are still to be scheduled.
function dot.schedule(formula, lanes, flow)
  local stage, outer = formula.stage, lists.join(formula.axes)
  local packed = flow and pack_reused(formula, lanes, flow) or {}
  local sums = lists.join(Formula.without(formula.reduce_axes, { lanes.axis }), { lanes.axis })
  local run = #lanes.scattered == 0 and formula:seamless_tail(sums) or { lanes.axis }
  formula:order(lists.join(outer, sums))
  sums = Formula.without(sums, run)
  local terms = stage:fuse(run[1], table.unpack(run, 2))
  if formula.is_root and #outer + #sums == 0 and Formula.count({ terms }) >= 4 * TERMS_PER_PART then
    schedule_in_parts(formula, terms)
    return packed
  end
  local width = #run > 1 and formula:width_for(Formula.constant_extent(terms)) or lanes.width
  local members = split_results(formula, lanes, outer)
  if #members == 0 and Formula.count({ terms }) >= 2 * IN_FLIGHT * width then
    width = IN_FLIGHT * width
  end
  local step, lane = stage:split(terms, width, { tail = "peel" })
  formula:order(lists.join(outer, sums, { step }, members, { lane }))
  stage:vectorize(lane)
  formula:parallelize(outer)
  return packed
end

return dot
