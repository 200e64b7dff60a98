-- One operator on tensors, now.

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local evaluate = require("tvm.relay.evaluate")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local operator = require("tvm.topi.operator")
local scope = require("tvm.relay.scope")

local eager = {}

---Whether a statement is an operator whose result follows from its operands alone.
---@param statement tvm.Statement
---@return boolean
function eager.can_compute(statement)
  local node = statement.node --[[@as tvm.Value]]
  local op = (statement.kind == "GraphCall" or statement.kind == "OpenCall") and node.op
  local definition = type(op) == "string" and operator.get(op)
  if not definition or definition.impure or definition.trim or definition.expand then
    return false
  end
  return #scope.sizes_in_attribute(node.attrs) == 0
end

---@param op string
---@param tensors tvm.NDArray[]
---@param attrs table
---@param most? number Nothing is computed if the results have more elements.
---@return tvm.NDArray[]? results
function eager.compute(op, tensors, attrs, most)
  local args = lists.map(tensors, make.const)
  local call, size = make.call(op, args, attrs), 0
  for _, item in ipairs(make.items(call)) do
    if dtypes.is_custom(item.dtype) then errors.raise("%s: no tensor holds %s", op, item.dtype) end
    size = size + extents.count(item.shape)
  end
  if size > (most or math.huge) then return nil end
  return lists.of(evaluate(call, lists.map(args, function(arg) return arg.data end)))
end

return eager
