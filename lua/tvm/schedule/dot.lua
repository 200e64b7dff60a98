-- The schedule of a reduction whose vectors run along the sum: dot products, and sums of rows.

local Formula = require("tvm.schedule.formula")
local operands = require("tvm.schedule.operands")

---Independent accumulators, to hide the latency of each step.
local IN_FLIGHT = 4

local dot = {}

---@param formula tvm.Formula
---@param lanes tvm.Lanes
function dot.schedule(formula, lanes)
  local stage, outer = formula.stage, Formula.join(formula.axes)
  local sums = Formula.separate(formula.reduce_axes, function(axis) return axis ~= lanes.axis end)
  for _, read in ipairs(lanes.scattered) do
    local _, reusing = Formula.separate(outer, function(axis)
      return Formula.any_moves({ read }, axis)
    end)
    if Formula.count(reusing) > 1 then operands.pack(formula, read, lanes.axis) end
  end
  local width, member = lanes.width, nil
  if #outer > 0 then
    local rows = math.min(IN_FLIGHT, math.max(Formula.count({ outer[#outer] }), 1))
    outer[#outer], member = stage:split(outer[#outer], rows, { tail = "peel" })
    stage:unroll(member)
  elseif Formula.count({ lanes.axis }) >= 2 * IN_FLIGHT * width then
    width = IN_FLIGHT * width
  end
  local step, lane = stage:split(lanes.axis, width, { tail = "peel" })
  formula:order(Formula.join(outer, sums, { step }, { member }, { lane }))
  stage:vectorize(lane)
  formula:parallelize(outer)
end

return dot
