-- Lower one fused group to loops: its operators' computes in a row, scheduled automatically.

local graph = require("tvm.relay.graph")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local te = require("tvm.te")

local MOST_OPERATORS_NAMED = 6

local kernel = {}

---The group as tensor expressions.
---@param group tvm.Function
---@return tvm.TeTensor[] inputs
---@return tvm.TeTensor output
---@return string name Made of its operators' names.
function kernel.formula(group)
  local tensors, words = {}, { "fused" }
  for _, param in ipairs(group.params) do
    tensors[param] = te.placeholder(param.shape, { name = param.name, dtype = param.dtype })
  end
  local order, args = graph.order({ group.body })
  for _, value in ipairs(order) do
    local known = signature.of(value)
    if known then
      tensors[value] = operator.apply(known.op, graph.look_up(args[value], tensors), known.attrs)
      if #words <= MOST_OPERATORS_NAMED and known.op ~= "full" then
        words[#words + 1] = known.op:match("[%w_]*$")
      end
    end
  end
  return graph.look_up(group.params, tensors), tensors[group.body], table.concat(words, "_")
end

---@param group tvm.Function
---@param target tvm.Target
---@return tvm.Node func A PrimFunc of the group's parameters, and then its result.
function kernel.lower(group, target)
  local inputs, output, name = kernel.formula(group)
  local schedule = require("tvm.schedule").automatic({ output }, target)
  return te.lower(schedule, shapes.join(inputs, { output }), { name = name })
end

return kernel
