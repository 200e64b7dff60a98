-- The schedule of a reduction whose lanes each have their own operands: depthwise convolutions,
-- pools, and sums down columns. Several neighbouring results are in flight at once, which hides
-- the latency of each step, and lets overlapping windows share their loads.

local Formula = require("tvm.schedule.formula")

local MOST_TAPS_UNROLLED = 7

local window = {}

---@param formula tvm.Formula
---@param lanes tvm.Lanes
function window.schedule(formula, lanes)
  local stage, sums = formula.stage, formula.reduce_axes
  local outer = Formula.separate(formula.axes, function(axis) return axis ~= lanes.axis end)
  local vector, lane = stage:split(lanes.axis, lanes.width, { tail = "peel" })
  local in_flight = formula.target.vector_registers // 4
  local is_along_row = #outer > 0 and Formula.count({ outer[#outer] }) >= 4
    and (Formula.count({ vector }) < in_flight or #sums > 1)
  local tiled = is_along_row and table.remove(outer) or vector
  local extent = Formula.constant_extent(tiled)
  local size = in_flight
  if extent then size = math.max(math.ceil(extent / math.max(math.ceil(extent / size), 1)), 1) end
  local tile, member = stage:split(tiled, size, { tail = is_along_row and "shift" or "peel" })
  local inner = { tile, is_along_row and vector or nil }
  formula:order(Formula.join(outer, inner, sums, { member, lane }))
  stage:unroll(member):vectorize(lane)
  if Formula.count({ sums[#sums] }) <= MOST_TAPS_UNROLLED then stage:unroll(sums[#sums]) end
  local task = formula:parallelize(#outer > 0 and outer or { tile })
  stage:partition(#outer > 0 and tile or task)
end

return window
