-- The table that each family of Core ML's layers adds its translations to.

local declarations = require("tvm.frontend.common.declarations")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local support = require("tvm.frontend.common.support")

local translations, define_any = declarations.new()

local registry = { translations = translations }

---A node's inputs are the layer's own, which are counted here and passed on, and then its weights.
---@param names string
---@param inputs integer|integer[]
---@param declared string
---@param run fun(node: tvm.CoreMlCall, given: table, ...: tvm.Value): ...
---@return any translation
function registry.define(names, inputs, declared, run)
  local range = lists.of(inputs)
  return define_any(names, { 0, support.MANY }, declared, function(node, given)
    local count = node.source.operand_count
    if count < range[1] or count > range[#range] then
      errors.raise("%s cannot take %d inputs", node.source.op, count)
    end
    return run(node, given, table.unpack(node.inputs, 1, count))
  end)
end

return registry
