-- Automatic schedules: fast loops for any te graph, from its index expressions and the target.

local Flow = require("tvm.schedule.flow")
local Formula = require("tvm.schedule.formula")
local attention = require("tvm.schedule.attention")
local contraction = require("tvm.schedule.contraction")
local dot = require("tvm.schedule.dot")
local elementwise = require("tvm.schedule.elementwise")
local emulated = require("tvm.schedule.emulated")
local fallback = require("tvm.schedule.fallback")
local inline = require("tvm.schedule.inline")
local lanes = require("tvm.schedule.lanes")
local lists = require("tvm.runtime.lists")
local pipeline = require("tvm.schedule.pipeline")
local plugin = require("tvm.plugin")
local stack = require("tvm.schedule.stack")
local te = require("tvm.te")
local transpose = require("tvm.schedule.transpose")
local window = require("tvm.schedule.window")
local winograd = require("tvm.schedule.winograd.schedule")

local LEAST_PACKED_ROWS = 4

local schedule = {}

---Schedule a stage's own loops, and nothing else.
---@param formula tvm.Formula
local function schedule_loops(formula)
  if emulated.applies(formula) then return emulated.schedule(formula) end
  if #formula.reduce_axes == 0 then
    return transpose.schedule(formula) or elementwise.schedule(formula)
  end
  local choice = lanes.choose(formula)
  if choice then (choice.is_reduced and dot or window).schedule(formula, choice) end
end

---A cell of a scan computes one step at a time. Weights that many rows share are packed before it.
---@param stage tvm.Stage
---@param target tvm.Target
---@param flow tvm.StageFlow
local function schedule_cell(stage, target, flow)
  local time = stage:axes()
  local _, step = stage:split(time, 1)
  local formula = Formula.new(stage, target, { [time] = step })
  local rows = #formula.reduce_axes > 0 and #formula.axes > 1
    and Formula.constant_extent(formula.axes[1]) or 0
  formula.step = rows >= LEAST_PACKED_ROWS and not emulated.applies(formula) and step or nil
  local choice = formula.step and lanes.choose(formula)
  if not (choice and choice.is_shared and not choice.is_reduced and #choice.vectors == 1
    and #choice.scattered == 1 and not choice.is_gathered) then
    formula.step, formula.chosen_lanes = nil, nil
    return schedule_loops(formula)
  end
  local packed = Formula.new(contraction.schedule_band(formula, choice, flow), target)
  pipeline.align_rows(packed)
  schedule_loops(packed)
end

---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.Formula[]? operands Left to schedule; nil unless the stage is a contraction.
local function schedule_contraction(formula, flow)
  local choice = #formula.reduce_axes > 0 and lanes.choose(formula)
  if not (choice and choice.is_shared) then return nil end
  return (choice.is_reduced and dot or contraction).schedule(formula, choice, flow)
end

---@return tvm.Formula[]? formulas Left to schedule; nil unless the stage ends a stack of layers.
---@return tvm.Stage[]? scheduled
local function schedule_stack(formula, flow)
  local bands, left, scheduled = stack.fuse(formula, flow), {}, {}
  if not bands then return nil end
  for position, band in ipairs(bands) do
    scheduled[position] = band.stage
    left = lists.join(left, schedule_contraction(band, flow) or { band })
  end
  return left, scheduled
end

---Schedule a stage that is computed whole, and the producers that it takes into its loops.
---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.Stage[] scheduled
local function schedule_root(formula, flow)
  if fallback.is_direct(formula.stage.tensor) then
    fallback.schedule_in_tasks(formula, flow)
    return { formula.stage }
  elseif emulated.applies(formula) then
    emulated.schedule(formula)
    return { formula.stage }
  end
  local formulas, scheduled = attention.schedule(formula, flow)
  if not formulas then formulas, scheduled = schedule_stack(formula, flow) end
  scheduled = scheduled or {}
  formulas = formulas or schedule_contraction(formula, flow) or pipeline.fuse(formula, flow)
  for _, part in ipairs(formulas) do
    schedule_loops(part)
    scheduled[#scheduled + 1] = part.stage
  end
  return scheduled
end

---The schedule that `tvm.build` chooses for a CPU.
---@param outputs tvm.TeTensor[]
---@param target tvm.Target
---@return tvm.Schedule
function schedule.automatic(outputs, target)
  local result = te.create_schedule(outputs)
  -- What follows may repeat or move any stage, which impure calls and addresses forbid.
  if plugin["te.has_binding_calls"](result) then return result end
  inline.all(result)
  local flow, states, is_done = Flow.new(result), result.stages, {}
  for position = #states, 1, -1 do
    local state = states[position]
    local is_left = state.body and not state.is_inlined and not is_done[state.tensor]
    if is_left and state.host then
      schedule_cell(result[state.tensor], target, flow)
    elseif is_left then
      local formula = Formula.new(result[state.tensor], target)
      for _, stage in ipairs(winograd.apply(formula, flow) or schedule_root(formula, flow)) do
        is_done[stage.tensor] = true
      end
    end
  end
  return result
end

return schedule
