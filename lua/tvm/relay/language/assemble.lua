-- From blocks back to expressions, and passes that go there and back.
--
-- A statement stays a let if its order matters, or if a closure uses it: a graph's node would be
-- computed at each call. The others may become nodes of the graph.

local blocks = require("tvm.relay.language.blocks")
local effects = require("tvm.relay.language.effects")
local infer_module = require("tvm.relay.language.infer_module")
local lists = require("tvm.runtime.lists")
local syntax = require("tvm.relay.language.syntax")
local transform = require("tvm.transform")

local assemble = {}

---@alias tvm.KeepsLet fun(statement: tvm.Statement): any

local function was_let(statement) return statement.is_let end

local function passes_on(block)
  local call = #block.statements == 1 and blocks.tail(block)
  if not (call and call.kind == "Sealed" and #call.args == #block.params) then return nil end
  for position, param in ipairs(block.params) do
    if not rawequal(call.args[position], param) then return nil end
  end
  return call.func
end

local function function_from(func, block, body, changes)
  if syntax.is_sealed(func) then
    if rawequal(passes_on(block), func) then return func end
    changes = changes or { result_type = block.result.type }
  end
  return syntax.function_like(func, block.params, body, changes)
end

---The closure of a plain graph is one node, however many statements call it.
local function sealed_closure(func, made)
  made[func] = made[func] or syntax.make("Closure", { func = func })
  return made[func]
end

---Copies of a statement may have the same operands. As one node they would be evaluated only once.
local function distinct(node, made)
  if made[node] then return node:with({ name = node.name }) end
  made[node] = true
  return node
end

local function node_of(statement, args, bodies, made)
  local kind, node = statement.kind, statement.node
  local name = node and kind ~= "Item" and kind ~= "Tuple" and node.name or nil
  if kind == "Alias" then return args[1] end
  if kind == "Closure" then
    local func = function_from(statement.func, statement.blocks[1], bodies[1])
    return syntax.make(kind, { func = func, name = name })
  elseif kind == "Sealed" or kind == "Apply" then
    local callee = kind == "Sealed" and sealed_closure(statement.func, made)
    return syntax.make("Apply",
      { callee = callee or table.remove(args, 1), args = args, name = name })
  elseif kind == "Match" then
    for position, block in ipairs(statement.blocks) do
      bodies[position] = syntax.clause(block.pattern, bodies[position])
    end
    return syntax.make(kind,
      { value = args[1], clauses = bodies, is_partial = node.is_partial, name = name })
  end
  return distinct(syntax.rebuild(node, lists.join(args, bodies)), made)
end

---@param root tvm.Statements
---@param keeps_let? tvm.KeepsLet Of those that need not be lets; by default those that were.
---@return tvm.Value
function assemble.expression(root, keeps_let)
  keeps_let = keeps_let or was_let
  local values, made, effect_of = {}, {}, effects.new()
  local _, is_captured = blocks.uses(root)
  local function value_of(atom) return values[atom] or atom end
  local function expression_of(block)
    local lets, tail = {}, blocks.tail(block)
    for _, statement in ipairs(block.statements) do
      local value = node_of(statement, lists.map(statement.args, value_of),
        lists.map(statement.blocks, expression_of), made)
      if is_captured[statement.var] or keeps_let(statement)
        or (statement ~= tail and effect_of(statement) > effects.NONE) then
        lets[#lets + 1] = { var = statement.var, value = value }
      else
        values[statement.var] = value
      end
    end
    local body = value_of(block.result)
    for position = #lets, 1, -1 do
      lets[position].body = body
      body = syntax.make("GraphLet", lets[position])
    end
    return body
  end
  return expression_of(root)
end

---A function like `func`, with the block's parameters and body.
---@param func tvm.Function
---@param block tvm.Statements
---@param keeps_let? tvm.KeepsLet
---@param changes? table To its attributes.
---@return tvm.Function
function assemble.func(func, block, keeps_let, changes)
  return function_from(func, block, assemble.expression(block, keeps_let), changes)
end

---A pass on all of a module's functions, whose result is inferred again.
---@param name string
---@param change fun(functions: table<string, tvm.Function>, module: tvm.Module) It edits the table.
---@param opt_level? integer 1 by default.
---@return tvm.Pass
function assemble.module_pass(name, change, opt_level)
  return transform.module_pass(function(module)
    local functions = module.functions
    change(functions, module)
    return infer_module(module:with({ functions = functions }))
  end, { name = name, opt_level = opt_level or 1 })
end

---A pass that changes each function by itself.
---@param name string
---@param change fun(block: tvm.Statements, module: tvm.Module): tvm.Statements, tvm.KeepsLet?
---@return tvm.Pass
function assemble.pass(name, change)
  return assemble.module_pass(name, function(functions, module)
    for symbol, func in pairs(functions) do
      functions[symbol] = assemble.func(func, change(blocks.of(func), module))
    end
  end)
end

return assemble
