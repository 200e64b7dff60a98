-- Automatic schedules for a GPU, the same for every API but for the target's limits.
--
-- Each stage that is stored becomes a kernel, along with the producers that it takes in.

local Flow = require("tvm.schedule.flow")
local Formula = require("tvm.schedule.formula")
local contraction = require("tvm.schedule.gpu.contraction")
local elementwise = require("tvm.schedule.gpu.elementwise")
local inline = require("tvm.schedule.inline")
local ir = require("tvm.ir")
local normalization = require("tvm.schedule.gpu.normalization")
local reduction = require("tvm.schedule.gpu.reduction")
local te = require("tvm.te")

local gpu = {}

local function is_schedulable(state, takes_externs)
  local op = state.tensor.op
  if ir.kind(op) == "ScanOp" then return false end
  if ir.kind(op) == "ExternOp" then return takes_externs end
  return not state.body or #ir.collect(state.body, "Foreign") == 0
end

---A padding or a conversion is cheaper where a reduction loads it than as a kernel of its own.
local function inline_operands(schedule)
  local flow, states = Flow.new(schedule), schedule.stages
  for position = #states, 1, -1 do
    local state = schedule[states[position].tensor]:state()
    local tensor = state.tensor
    local is_light = flow.is_movable[tensor] and not state.is_inlined and #state.reduce_axis == 0
      and tensor.op.tag ~= inline.STORED and #ir.collect(state.body, "Read") <= 1
      and #ir.collect(state.body, "Call") == 0
    for _, reader in ipairs(is_light and flow.readers[tensor] or {}) do
      is_light = is_light and #schedule[reader]:state().reduce_axis > 0
    end
    if is_light then schedule[tensor]:compute_inline() end
  end
end

---@param formula tvm.Formula
---@param flow tvm.StageFlow
local function schedule_root(formula, flow)
  if #formula.reduce_axes == 0 then
    return normalization.schedule(formula, flow) or elementwise.schedule(formula)
  end
  return contraction.schedule(formula) or reduction.schedule(formula)
end

---The schedule that `tvm.build` chooses for a GPU.
---@param outputs tvm.TeTensor[]
---@param target tvm.Target One with a `gpu`.
---@param takes_externs? boolean Leave a `te.extern` to its function, and a `te.kernel` to its own
---`parallel` loops, however few.
---@return tvm.Schedule? schedule Nil if there is a scan, an extern or a call, which are a CPU's.
function gpu.automatic(outputs, target, takes_externs)
  local schedule = te.create_schedule(outputs)
  for _, state in ipairs(schedule.stages) do
    if not is_schedulable(state, takes_externs) then return nil end
  end
  inline.all(schedule)
  inline_operands(schedule)
  local flow, states = Flow.new(schedule), schedule.stages
  for position = #states, 1, -1 do
    local stage = schedule[states[position].tensor]
    local state = stage:state()
    if state.body and not state.is_inlined and not state.host then
      schedule_root(Formula.new(stage, target), flow)
    end
  end
  return schedule
end

return gpu
