-- The schedule of a reduction whose vectors run along the sum: dot products, and sums of rows.

local Formula = require("tvm.schedule.formula")
local Operands = require("tvm.schedule.operands")

---Independent accumulators, to hide the latency of each step.
local IN_FLIGHT = 4

local dot = {}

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

---@param formula tvm.Formula
---@param lanes tvm.Lanes
---@param flow? tvm.StageFlow Without it, no operand is packed.
---@return tvm.Formula[] operands Those whose own loops are still to be scheduled.
function dot.schedule(formula, lanes, flow)
  local stage, outer = formula.stage, Formula.join(formula.axes)
  local packed = flow and pack_reused(formula, lanes, flow) or {}
  local sums = Formula.join(Formula.without(formula.reduce_axes, { lanes.axis }), { lanes.axis })
  local run = #lanes.scattered == 0 and formula:seamless_tail(sums) or { lanes.axis }
  formula:order(Formula.join(outer, sums))
  sums = Formula.without(sums, run)
  local terms = stage:fuse(table.unpack(run))
  local width = #run > 1 and formula:width_for(Formula.constant_extent(terms)) or lanes.width
  local member
  if #outer > 0 then
    local rows = math.min(IN_FLIGHT, math.max(Formula.count({ outer[#outer] }), 1))
    outer[#outer], member = stage:split(outer[#outer], rows, { tail = "peel" })
    stage:unroll(member)
  elseif Formula.count({ terms }) >= 2 * IN_FLIGHT * width then
    width = IN_FLIGHT * width
  end
  local step, lane = stage:split(terms, width, { tail = "peel" })
  formula:order(Formula.join(outer, sums, { step }, { member }, { lane }))
  stage:vectorize(lane)
  formula:parallelize(outer)
  return packed
end

return dot
