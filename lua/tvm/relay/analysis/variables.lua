-- The variables and type variables of a module, a function, an expression or a type, each once and
-- in the order in which they appear.

local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")
local visitors = require("tvm.relay.language.visitors")

local variables = {}

local function new_findings()
  local found = { all = {}, seen = {}, is_bound = {} }
  function found.note(node, key, is_bound)
    if not found.seen[key] then found.all[#found.all + 1], found.seen[key] = { node, key }, true end
    found.is_bound[key] = found.is_bound[key] or is_bound
  end
  return found
end

local function find_vars(caller, root)
  local found = new_findings()
  local function bind(vars)
    for _, var in ipairs(vars) do found.note(var, var, true) end
  end
  for _, part in ipairs(visitors.bodies(caller, root)) do
    bind(part.params)
    syntax.walk(part.body, {
      before = function(node, position)
        bind(syntax.kind(node) == "GraphLet" and { node.var } or syntax.binders(node, position))
      end,
      atom = function(node)
        if syntax.kind(node) == "GraphVar" then found.note(node, node) end
      end,
    })
  end
  return found
end

local function find_type_vars(caller, root)
  local found = new_findings()
  local function bind(params)
    for _, param in ipairs(params or {}) do found.note(param, param.symbol, true) end
  end
  local function visit_type(node)
    if ir.kind(node) == "TypeVar" then found.note(node, node.symbol) end
    if ir.kind(node) == "FuncType" then bind(node.type_params) end
    for _, part in ipairs(types.parts(node)) do visit_type(part) end
  end
  if types.is_type(root) then
    visit_type(root)
    return found
  end
  for _, part in ipairs(visitors.bodies(caller, root)) do
    if part.func then visit_type(types.of_function(part.func)) end
  end
  visitors.visit(root, { Closure = function(node) visit_type(types.of_function(node.func)) end })
  for _, entry in ipairs(find_vars(caller, root).all) do visit_type(entry[1].type) end
  return found
end

for suffix, find in pairs({ _vars = find_vars, _type_vars = find_type_vars }) do
  for prefix, is_wanted in pairs({
    all = function(_) return true end,
    bound = function(is_bound) return is_bound end,
    free = function(is_bound) return not is_bound end,
  }) do
    ---@param root tvm.Node
    ---@return tvm.Node[]
    variables[prefix .. suffix] = function(root)
      local found, wanted = find(prefix .. suffix, root), {}
      for _, entry in ipairs(found.all) do
        wanted[#wanted + 1] = is_wanted(found.is_bound[entry[2]]) and entry or nil
      end
      return lists.map(wanted, function(entry) return entry[1] end)
    end
  end
end

return variables
