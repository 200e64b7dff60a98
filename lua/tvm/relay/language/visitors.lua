-- Visitors and mutators for users' passes. They take any depth, and meet a shared node once.

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local syntax = require("tvm.relay.language.syntax")
local terms = require("tvm.relay.language.terms")

local visitors = {}

---A function for each kind of node, or one for all.
---@alias tvm.GraphHandlers table<string, fun(node: tvm.Value): any>|fun(node: tvm.Value): any

local KINDS = lists.join(lists.sorted_keys(syntax.IS_ATOM), lists.sorted_keys(syntax.IS_PRIMITIVE),
  { "Apply", "Closure", "GraphIf", "GraphLet", "Item", "Match", "RefCreate", "RefRead", "RefWrite",
    "Tuple" })

local function handler_of(caller, handlers)
  if type(handlers) == "function" then return handlers end
  if type(handlers) ~= "table" then
    errors.raise("%s: expected a function or a table of them, got %s", caller,
      errors.describe(handlers))
  end
  for kind in pairs(handlers) do
    if errors.nearest(kind, KINDS) ~= kind then
      errors.raise("%s: there is no kind '%s'; choose among: %s", caller, kind,
        table.concat(KINDS, ", "))
    end
  end
  return function(node)
    local handler = handlers[syntax.kind(node)]
    return handler and handler(node)
  end
end

---The expressions of a module, a function or an expression, each with its parameters.
---@param caller string
---@param root any
---@return { body: tvm.Value, params: tvm.Value[], func: tvm.Function? }[]
function visitors.bodies(caller, root)
  local kind, family = native.type_of(root)
  if family == "GraphValue" then return { { body = root, params = {} } } end
  if kind ~= "Function" and kind ~= "Module" then
    errors.raise("%s: expected a module, a function or an expression, got %s", caller,
      errors.describe(root))
  end
  local functions = kind == "Module" and root.functions or { root }
  return lists.map(lists.sorted_keys(functions), function(name)
    return { body = functions[name].body, params = functions[name].params, func = functions[name] }
  end)
end

---Call the handlers for each node, after its children.
---@param root tvm.Node A module, a function or an expression.
---@param handlers tvm.GraphHandlers
function visitors.visit(root, handlers)
  local handle, seen = handler_of("relay.visit", handlers), {}
  local function once(node)
    if not seen[node] then handle(node) end
    seen[node] = true
  end
  for _, part in ipairs(visitors.bodies("relay.visit", root)) do
    syntax.walk(part.body, { atom = once, leave = once })
  end
end

local function mutated_expression(root, handle)
  local results = {}
  local function settle(node, rebuilt)
    local replacement = handle(rebuilt)
    results[node] = replacement and terms.value(replacement) or rebuilt
  end
  syntax.walk(root, {
    atom = function(node)
      if not results[node] then settle(node, node) end
    end,
    leave = function(node, children)
      local own, has_changed = graph.look_up(children, results), false
      for position, child in ipairs(children) do
        has_changed = has_changed or not rawequal(child, own[position])
      end
      settle(node, has_changed and syntax.rebuild(node, own) or node)
    end,
  })
  return results[root]
end

local function mutated_function(func, handle)
  if not syntax.is_sealed(func) then
    local body = mutated_expression(func.body, handle)
    if rawequal(body, func.body) then return func end
    return syntax.function_like(func, func.params, body, { result_type = false })
  end
  return graph.rewrite(func, function(value, args)
    local rebuilt = graph.with_args(value, args)
    local replacement = handle(rebuilt) or rebuilt
    if ir.structural_equal(replacement.type, rebuilt.type) then return replacement end
    errors.raise("relay.mutate: in a function with sizes or conditions of its own, a replacement "
      .. "must have the type of what it replaces")
  end)
end

---Rebuild, children first. A handler gets a node with its new children, and returns a replacement
---or nothing. A module is inferred again; anything else is when it joins a module.
---@param root tvm.Node A module, a function or an expression.
---@param handlers tvm.GraphHandlers
---@return any
function visitors.mutate(root, handlers)
  local handle = handler_of("relay.mutate", handlers)
  visitors.bodies("relay.mutate", root)
  if ir.kind(root) == "Function" then return mutated_function(root, handle) end
  if ir.kind(root) ~= "Module" then return mutated_expression(root, handle) end
  local functions = root.functions
  for _, name in ipairs(lists.sorted_keys(functions)) do
    functions[name] = mutated_function(functions[name], handle)
  end
  return graph.with_functions(root --[[@as tvm.Module]], functions)
end

---Replace free variables, and a function's own parameters, which it then no longer has.
---@param root tvm.Node
---@param values table<tvm.Value, any>
---@return any
function visitors.bind(root, values)
  options.argument("relay.bind", "the values", values, "table")
  visitors.visit(root, function(node)
    for position = 1, #syntax.children(node) do
      for _, var in ipairs(syntax.binders(node, position)) do
        if values[var] then errors.raise("relay.bind: %%%s is not free", var.name) end
      end
    end
  end)
  local result = visitors.mutate(root, { GraphVar = function(var) return values[var] end })
  if ir.kind(result) ~= "Function" then return result end
  local params = {}
  for _, param in ipairs(result.params) do
    if not values[param] then params[#params + 1] = param end
  end
  return result:with({ params = params })
end

return visitors
