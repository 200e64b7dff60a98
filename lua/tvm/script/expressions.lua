-- From a script's expressions to values, adding to the outline the steps that they need.

local library = require("tvm.script.library")
local lists = require("tvm.script.lists")
local operators = require("tvm.script.operators")
local tensors = require("tvm.script.tensors")
local tir = require("tvm.tir")
local values = require("tvm.script.values")
local variables = require("tvm.script.variables")

local expressions = {}

---Each returns all the values of its kind of syntax.
---@type table<string, fun(unit: tvm.Outline, syntax: tvm.Syntax): ...>
local evaluators = {}

local function evaluate(unit, syntax)
  local outer_line = unit.line
  unit.line = syntax.line
  local results = { evaluators[syntax.tag](unit, syntax) }
  unit.line = outer_line
  return results
end

---@param unit tvm.Outline
---@param syntax tvm.Syntax
---@return tvm.ScriptValue
function expressions.value(unit, syntax) return evaluate(unit, syntax)[1] or values.NIL end

---As in Lua, only the last expression may give several values, or none.
---@param unit tvm.Outline
---@param list tvm.Syntax[]
---@return tvm.ScriptValue[]
function expressions.list(unit, list)
  local results = {}
  for i = 1, #list - 1 do results[i] = expressions.value(unit, list[i]) end
  local last = #list > 0 and evaluate(unit, list[#list]) or {}
  return table.move(last, 1, #last, #results + 1, results)
end

function evaluators.Nil() return values.NIL end

function evaluators.True() return values.of_constant(true) end

function evaluators.False() return values.of_constant(false) end

function evaluators.Number(_, syntax) return values.of_constant(tonumber(syntax.text)) end

function evaluators.String(_, syntax) return values.of_constant(syntax.value) end

function evaluators.Parenthesized(unit, syntax) return expressions.value(unit, syntax.inner) end

function evaluators.Function(unit, syntax)
  return { type = "function", syntax = syntax, scope = unit.call.scope }
end

function evaluators.Table(unit, syntax)
  local content, listed = {}, {}
  for _, item in ipairs(syntax.items) do
    if item.tag == "Named" then
      content[item.name] = expressions.value(unit, item.value)
    else
      listed[#listed + 1] = item
    end
  end
  listed = expressions.list(unit, listed)
  table.move(listed, 1, #listed, 1, content)
  return { type = "table", content = content, holds_values = true }
end

function evaluators.Name(unit, syntax)
  local name = syntax.name
  if syntax.declaration then
    local variable = unit.call.scope[syntax.declaration]
    return variable.value or variables.read(unit, variable.cell, unit.reductions[syntax])
  end
  local constant = unit.env[name]
  local is_the_library = name == "math" and constant == math
  if constant ~= nil and not is_the_library then
    return values.of_environment(unit, name, constant)
  end
  if not library.globals.content[name] then
    library.refuse_unknown(unit, ("'%s' is neither a local nor in env"):format(name), name,
      library.globals.content, unit.env, unit.local_names())
  end
  return library.globals.content[name]
end

function evaluators.Field(unit, syntax)
  local target = expressions.value(unit, syntax.target)
  if target.type == "table" then return library.field(unit, target, syntax.name) end
  if target.type == "tensor" and syntax.name == "dtype" then
    return values.of_constant(target.buffer.dtype)
  end
  if target.type == "tensor" and syntax.name == "ndim" then
    return values.of_constant(tensors.rank(target))
  end
  unit:refuse("%s has no field '%s'%s", values.describe(target), syntax.name,
    target.type == "tensor" and "; its extents are #x and x:dim(axis)" or "")
end

function evaluators.Index(unit, syntax)
  local target = expressions.value(unit, syntax.target)
  local key = expressions.value(unit, syntax.keys[1])
  if target.type == "table" then
    if key.type == "string" then return library.field(unit, target, key.content) end
    local index = values.integer(unit, key, "an index")
    local constant = tir.constant_value(index)
    return constant and library.field(unit, target, constant) or lists.item(unit, target, index)
  end
  local part = tensors.select(unit, target, { key })
  return tensors.rank(part) > 0 and part or tensors.read(unit, part)
end

function evaluators.Unary(unit, syntax)
  local operand = expressions.value(unit, syntax.operand)
  if syntax.op ~= "#" then return operators.unary(unit, syntax.op, operand) end
  if operand.content then return values.of_constant(#operand.content) end
  if operand.type ~= "tensor" then unit:refuse("%s has no length", values.describe(operand)) end
  return tensors.extent(unit, operand, 0)
end

function evaluators.Binary(unit, syntax)
  local a = expressions.value(unit, syntax.a)
  local function evaluate_b() return expressions.value(unit, syntax.b) end
  if syntax.op == "and" or syntax.op == "or" then
    return operators.logical(unit, syntax.op, a, evaluate_b)
  end
  return operators.binary(unit, syntax.op, a, evaluate_b())
end

function evaluators.Call(unit, syntax)
  local callee = expressions.value(unit, syntax.target)
  if callee.type ~= "function" then unit:refuse("cannot call %s", values.describe(callee)) end
  local arguments = expressions.list(unit, syntax.arguments)
  if callee.call then return callee.call(unit, table.unpack(arguments)) end
  return table.unpack(unit.inline(callee, arguments, syntax))
end

function evaluators.Method(unit, syntax)
  local target = expressions.value(unit, syntax.target)
  if target.type ~= "tensor" then unit:refuse("%s has no methods", values.describe(target)) end
  local method = library.field(unit, library.methods, syntax.name)
  return method.call(unit, target, table.unpack(expressions.list(unit, syntax.arguments)))
end

return expressions
