-- The schedule of a reduction in a custom dtype: one vector of results at a time.
--
-- Each term is tens or hundreds of instructions, so a tile would gain nothing but time to compile.

local Formula = require("tvm.schedule.formula")
local dtypes = require("tvm.ir.dtypes")
local lanes = require("tvm.schedule.lanes")
local lists = require("tvm.runtime.lists")

local emulated = {}

---@param formula tvm.Formula
---@return boolean
function emulated.applies(formula)
  return #formula.reduce_axes > 0 and dtypes.is_custom(formula.reduce.dtype)
end

---@param formula tvm.Formula
function emulated.schedule(formula)
  local choice = lanes.choose(formula)
  if not choice or choice.is_reduced then return end
  local vector, lane = formula.stage:split(choice.axis, choice.width, { tail = "peel" })
  local outer = Formula.without(formula.axes, { choice.axis })
  formula:order(lists.join(outer, { vector }, formula.reduce_axes, { lane }))
  formula.stage:vectorize(lane)
  formula:parallelize(Formula.count(outer) >= Formula.count({ vector }) and outer
    or lists.join(outer, { vector }))
end

return emulated
