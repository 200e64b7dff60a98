-- Put the bodies of chosen global functions in place of their calls.

local assemble = require("tvm.relay.language.assemble")
local blocks = require("tvm.relay.language.blocks")
local call_graph = require("tvm.relay.language.call_graph")
local copy = require("tvm.relay.language.copy")
local lists = require("tvm.runtime.lists")
local syntax = require("tvm.relay.language.syntax")
local tables = require("tvm.tables")
local types = require("tvm.relay.language.types")

local function append_body(call, callee, statements)
  local atoms, retype = {}, types.without_sizes
  for position, param in ipairs(callee.params) do
    local conversion = copy.conversion(param, call.args[position + 1], retype)
    statements[#statements + 1] = conversion
    atoms[param] = conversion and conversion.var or call.args[position + 1]
  end
  local result = copy.append(callee, atoms, retype, statements)
  local last = statements[#statements]
  -- The last statement takes the call's variable, so that a tail call stays one.
  if blocks.tail(callee) and last.kind ~= "Closure" then
    last.var, last.is_let = call.var, call.is_let
  else
    statements[#statements + 1] =
      blocks.statement("Alias", call.var, { result }, { is_let = call.is_let })
  end
end

local function inlined(block, callees)
  local statements = {}
  for _, statement in ipairs(block.statements) do
    local target = statement.kind == "Apply" and statement.args[1]
    local callee = target and syntax.kind(target) == "GlobalVar" and callees[target.symbol]
    if callee then
      append_body(statement, callee, statements)
    else
      local inner = lists.map(statement.blocks, function(own) return inlined(own, callees) end)
      statements[#statements + 1] = tables.with(statement, { blocks = inner })
    end
  end
  return { params = block.params, pattern = block.pattern, statements = statements,
    result = block.result }
end

---They go before other bodies come in, whose local functions may have parameters of those names.
local function without_type_params(func)
  local block = blocks.of(func)
  return func.attrs.type_params and copy.block(block, copy.retyping(func, copy.same_type)) or block
end

---A function that is recursive stays, and so does one whose operators mention its own sizes.
---@param functions table<string, tvm.Function> It is changed, and left for inference.
---@param module tvm.Module
---@param is_chosen fun(name: string, calls: tvm.CallGraph): any
---@return string[] names Of those that were inlined.
return function(functions, module, is_chosen)
  local calls, callees = call_graph(module), {}
  for _, group in ipairs(calls.groups) do
    for _, name in ipairs(group) do
      local func, has_work = functions[name], false
      for _, callee in ipairs(calls:callees(name)) do has_work = has_work or callees[callee] end
      local is_wanted = not calls:is_recursive(name) and is_chosen(name, calls)
      if has_work then functions[name] = assemble.func(func, inlined(blocks.of(func), callees)) end
      local body = is_wanted and inlined(without_type_params(func), callees)
      callees[name] = body and copy.is_movable(body) and body or nil
    end
  end
  return lists.sorted_keys(callees)
end
