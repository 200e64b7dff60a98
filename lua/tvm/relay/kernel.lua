-- Lower one fused group to loops: its operators' computes in a row, scheduled automatically.

local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local operator = require("tvm.topi.operator")
local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local targets = require("tvm.target")
local te = require("tvm.te")

local MOST_OPERATORS_NAMED = 6

local kernel = {}

---The outputs, with a copy in place of each that is an input or an earlier output.
---@param outputs tvm.TeTensor[]
---@param inputs tvm.TeTensor[]
---@return tvm.TeTensor[]
function kernel.distinct(outputs, inputs)
  local distinct, seen = {}, {}
  for _, input in ipairs(inputs) do
    seen[input] = true
  end
  for position, output in ipairs(outputs) do
    distinct[position] = seen[output] and operator.apply("copy", { output }) or output
    seen[output] = true
  end
  return distinct
end

---The group as tensor expressions.
---@param group tvm.Function
---@return tvm.TeTensor[] inputs
---@return tvm.TeTensor[] outputs
---@return string name Made of its operators' names.
function kernel.formula(group)
  local tensors, words = {}, { "fused" }
  for _, param in ipairs(group.params) do
    tensors[param] = te.placeholder(param.shape, { name = param.name, dtype = param.dtype })
  end
  local order, args = graph.order(graph.outputs(group))
  for _, value in ipairs(order) do
    local known = signature.of(value)
    if ir.kind(value) == "Item" then
      tensors[value] = tensors[value.tuple][value.index + 1]
    elseif known then
      tensors[value] = operator.apply(known.op, graph.look_up(args[value], tensors), known.attrs)
      if #words <= MOST_OPERATORS_NAMED and known.op ~= "full" then
        words[#words + 1] = known.op:match("[%w_]*$")
      end
    end
  end
  local inputs, outputs = graph.look_up(group.params, tensors), graph.outputs(group)
  return inputs, kernel.distinct(graph.look_up(outputs, tensors), inputs), table.concat(words, "_")
end

---A note for `kernel.lower`: the tensors may lie in separate runs of larger ones.
---@param _ integer
---@param tensor tvm.TeTensor
function kernel.note_gaps(_, tensor) require("tvm.schedule.rows").may_have_gaps[tensor] = true end

---@param automatic fun(outputs: tvm.TeTensor[], target: tvm.Target): tvm.Schedule?
---@return tvm.Node? func
local function lower_with(automatic, group, target, note)
  local inputs, outputs, name = kernel.formula(group)
  local tensors = shapes.join(inputs, outputs)
  if note then
    for position, tensor in ipairs(tensors) do note(position, tensor) end
  end
  local schedule = automatic(outputs, target)
  return schedule and pipeline.with_builtin_dtypes(te.lower(schedule, tensors, { name = name }))
end

---A group that has no schedule for the target's GPU, or needs what that lacks, is for its host.
---@param group tvm.Function
---@param target tvm.Target
---@param note? fun(position: integer, tensor: tvm.TeTensor) Sees each of those before scheduling.
---@return tvm.Node func A PrimFunc of the group's parameters, and then its results.
function kernel.lower(group, target, note)
  local func = target.gpu and lower_with(require("tvm.schedule.gpu").automatic, group, target, note)
  if func and not plugin["codegen.device_obstacle"](func, target) then return func end
  return assert(lower_with(require("tvm.schedule").automatic, group, targets.host(target), note))
end

---@param func tvm.Node From `kernel.lower`.
---@param target tvm.Target
---@return boolean
function kernel.is_left_to_host(func, target)
  return target.gpu ~= nil and not plugin["tir.uses_gpu"](func)
end

return kernel
