-- Which stages read which, once inlining is done.

local ir = require("tvm.ir")

---@class tvm.StageFlow
---@field readers table<tvm.TeTensor, tvm.TeTensor[]>
---@field is_movable table<tvm.TeTensor, boolean> It is computed, and need not be stored whole.
local Flow = {
  ---Longer formulas and pipelines cost more to compile than their stores and loads cost to run.
  MOST_STAGES_MERGED = 64,
}
Flow.__index = Flow

---Whether a stage is a compute with one result, and no part of a scan.
---@param state tvm.Node
---@return boolean
function Flow.is_plain(state)
  return state.body ~= nil and #state.outputs == 1 and not state.host and not state.alias
end

---@param schedule tvm.Schedule
---@return tvm.StageFlow
function Flow.new(schedule)
  local readers, is_movable = {}, {}
  for _, state in ipairs(schedule.stages) do
    local tensor = state.tensor
    for _, output in ipairs(state.outputs) do readers[output] = {} end
    is_movable[tensor] = Flow.is_plain(state)
    if state.body and not state.is_inlined then
      for _, input in ipairs(ir.collect(state.body, "TeTensor")) do
        table.insert(readers[input], tensor)
      end
    elseif ir.kind(tensor.op) == "ExternOp" then
      for _, input in ipairs(tensor.op.inputs) do is_movable[input] = false end
    end
  end
  for _, output in ipairs(schedule.outputs) do is_movable[output] = false end
  return setmetatable({ readers = readers, is_movable = is_movable }, Flow)
end

---The values of a movable tensor's readers in `group`, or nil unless they are all there.
---@generic T
---@param tensor tvm.TeTensor
---@param group table<tvm.TeTensor, T>
---@return T[]?
function Flow:readers_among(tensor, group)
  if not self.is_movable[tensor] then return nil end
  local found = {}
  for position, reader in ipairs(self.readers[tensor]) do
    found[position] = group[reader]
    if not found[position] then return nil end
  end
  return found
end

return Flow
