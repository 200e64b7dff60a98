-- Automatic schedules: fast loops for any te graph, from its index expressions and the target.

local Flow = require("tvm.schedule.flow")
local Formula = require("tvm.schedule.formula")
local contraction = require("tvm.schedule.contraction")
local dot = require("tvm.schedule.dot")
local elementwise = require("tvm.schedule.elementwise")
local inline = require("tvm.schedule.inline")
local lanes = require("tvm.schedule.lanes")
local pipeline = require("tvm.schedule.pipeline")
local te = require("tvm.te")
local transpose = require("tvm.schedule.transpose")
local window = require("tvm.schedule.window")
local winograd = require("tvm.schedule.winograd.schedule")

local schedule = {}

---Schedule a stage's own loops, and nothing else.
---@param formula tvm.Formula
local function schedule_loops(formula)
  if #formula.reduce_axes == 0 then return elementwise.schedule(formula) end
  local choice = lanes.choose(formula)
  return (choice.is_reduced and dot or window).schedule(formula, choice)
end

---Schedule a stage that is computed whole, and the producers that it takes into its loops.
---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.Stage[] scheduled
local function schedule_root(formula, flow)
  local choice = #formula.reduce_axes > 0 and lanes.choose(formula)
  local formulas
  if choice and choice.is_shared then
    formulas = (choice.is_reduced and dot or contraction).schedule(formula, choice, flow)
  else
    formulas = pipeline.fuse(formula, flow)
    if #formulas == 1 and not choice and transpose.schedule(formula) then return {} end
  end
  local scheduled = {}
  for position, part in ipairs(formulas) do
    schedule_loops(part)
    scheduled[position] = part.stage
  end
  return scheduled
end

---@param outputs tvm.TeTensor[]
---@param target tvm.Target
---@return tvm.Schedule
function schedule.automatic(outputs, target)
  local result = te.create_schedule(outputs)
  inline.all(result)
  local flow, states, is_done = Flow.new(result), result.stages, {}
  for position = #states, 1, -1 do
    local state = states[position]
    if state.body and not state.is_inlined and not is_done[state.tensor] then
      local formula = Formula.new(result[state.tensor], target)
      for _, stage in ipairs(winograd.apply(formula, flow) or schedule_root(formula, flow)) do
        is_done[stage.tensor] = true
      end
    end
  end
  return result
end

return schedule
