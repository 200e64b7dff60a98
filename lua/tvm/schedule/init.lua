-- Automatic schedules: fast loops for any te graph, from its index expressions and the target.

local Formula = require("tvm.schedule.formula")
local contraction = require("tvm.schedule.contraction")
local dot = require("tvm.schedule.dot")
local elementwise = require("tvm.schedule.elementwise")
local inline = require("tvm.schedule.inline")
local lanes = require("tvm.schedule.lanes")
local te = require("tvm.te")
local window = require("tvm.schedule.window")

local schedule = {}

---@param formula tvm.Formula
local function schedule_stage(formula)
  if #formula.reduce_axes == 0 then return elementwise.schedule(formula) end
  local choice = lanes.choose(formula)
  if choice.is_reduced then return dot.schedule(formula, choice) end
  if choice.is_shared then return contraction.schedule(formula, choice) end
  return window.schedule(formula, choice)
end

---@param outputs tvm.TeTensor[]
---@param target tvm.Target
---@return tvm.Schedule
function schedule.automatic(outputs, target)
  local result = te.create_schedule(outputs)
  inline.all(result)
  -- Consumers go first, since they may place their producers, or add some.
  local done = {}
  local position = #result.stages
  local stages = result.stages
  while position > 0 do
    local state = stages[position]
    position = position - 1
    if state.body and not state.is_inlined and not done[state.tensor] then
      done[state.tensor] = true
      schedule_stage(Formula.new(result[state.tensor], target))
      if #state.reduce_axis > 0 then
        local count = #stages
        stages = result.stages
        position = position + #stages - count
      end
    end
  end
  return result
end

return schedule
