-- Calls of operators whose operands may have unknown extents.
--
--   add(Tensor[(?, 3)], Tensor[(3,)])  is inferred on  (k, 3)  for a fresh k,  and gives  (?, 3)

local forms = require("tvm.relay.forms")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local operators = require("tvm.relay.operators")
local scope = require("tvm.relay.scope")
local syntax = require("tvm.relay.language.syntax")
local te = require("tvm.te")
local types = require("tvm.relay.language.types")

local calls = {}

---The Lua number that an operand stands for, if it takes the dtype of the others.
---@param node tvm.Value
---@return number?
function calls.number_of(node)
  return syntax.kind(node) == "OpenCall" and node.op == operators.NUMBER and node.attrs.value or nil
end

---A variable with a fresh size for each unknown extent, and for each that `is_named` refuses.
---@param name string
---@param node tvm.Node
---@param fresh table<tvm.Expr, boolean> Gets those sizes.
---@param is_named? fun(extent: tvm.Dim): boolean
---@return tvm.Value
function calls.named_var(name, node, fresh, is_named)
  local extents = types.extents(node)
  if not extents or (syntax.kind(node) == "TensorType" and not is_named) then
    return make.var_of_type(name, node)
  end
  for axis, extent in ipairs(extents) do
    if not extent or (is_named and not is_named(extent)) then
      extents[axis] = te.var(("%s_dim%d"):format(name, axis - 1))
      fresh[extents[axis]] = true
    end
  end
  return make.var_of_type(name, forms.type({ dtype = node.dtype, extents = extents }))
end

---The operator of a call, on tensors whose extents are all named. Several results are a tuple.
---@param call tvm.Value An OpenCall or a GraphCall.
---@param operands (tvm.Value|number)[]
---@return tvm.Value
function calls.apply(call, operands)
  local op = call.op --[[@as string]]
  local args = operators.as_values(op, operands)
  if syntax.kind(call) == "GraphCall" then return make.call(op, args, call.attrs, call.name) end
  local results = { operators.call(op, args, call.attrs, call.name) }
  if #results == 1 then return results[1] end
  local whole = syntax.kind(results[1]) == "Item" and results[1].tuple
  local is_whole = whole and #whole.type.fields == #results
  for position, result in ipairs(results) do
    is_whole = is_whole and syntax.kind(result) == "Item" and rawequal(result.tuple, whole)
      and result.index == position - 1
  end
  return is_whole and whole or make.tuple(results)
end

---Whether a type has a size that is read from data.
---@param node tvm.Node
---@param is_old? fun(size: tvm.Node): boolean Those do not count.
---@return boolean
function calls.depends_on_data(node, is_old)
  for _, size in ipairs(ir.collect(node, "Var")) do
    if size.origin and not (is_old and is_old(size)) then return true end
  end
  return false
end

---Raises the operator's error if it refuses them.
---@param call tvm.Value
---@param operands (tvm.Node|number)[] Types of tensors.
---@return tvm.Node type
function calls.result_type(call, operands)
  local fresh, args = {}, {}
  for position, operand in ipairs(operands) do
    args[position] = type(operand) == "number" and operand
      or calls.named_var("input" .. position, operand --[[@as tvm.Node]], fresh)
  end
  return types.without_sizes(calls.apply(call, args).type,
    function(size) return fresh[size] or size.origin end)
end

local function with_numbers_typed(op, operands)
  local args = operators.as_values(op, lists.map(operands, function(operand)
    return type(operand) == "number" and operand or calls.named_var("input", operand.type, {})
  end))
  for position, operand in ipairs(operands) do
    if type(operand) ~= "number" then args[position] = operand end
  end
  return args
end

---The call as an ordinary graph value if its shapes are all named, and otherwise an OpenCall.
---@param call tvm.Value
---@param operands (tvm.Value|number)[]
---@param result_type? tvm.Node
---@return tvm.Value
function calls.typed(call, operands, result_type)
  local is_named = true
  for _, operand in ipairs(operands) do
    is_named = is_named and (type(operand) == "number" or make.is_tensor(operand))
  end
  local start = scope.serial(call)
  local function is_old(size) return scope.serial(size) < start end
  local value = is_named and calls.apply(call, operands)
  if value and not calls.depends_on_data(value.type, is_old) then return value end
  local op = call.op --[[@as string]]
  local args = (result_type or value) and with_numbers_typed(op, operands)
    or operators.as_open_values(operands)
  return syntax.make("OpenCall", { op = op, args = args, attrs = call.attrs, name = call.name },
    result_type)
end

return calls
