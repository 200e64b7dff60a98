-- What each kind of expression is made of, and a walk over all of them that never recurses.
--
-- An expression is a graph: a node that is shared is evaluated once. Its `children` are its
-- operands, in the order of their evaluation, and then the bodies of its scopes.

local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local types = require("tvm.relay.language.types")

local syntax = {}

local NONE = {}

---The kind of what is known to be a node.
---@type fun(node: tvm.Node): string
syntax.kind = native.type_of

local kind_of = syntax.kind

---They need no evaluation, so sharing one means nothing.
syntax.IS_ATOM = { GraphVar = true, Constant = true, GlobalVar = true, Constructor = true }

---They compute tensors from tensors, and have `args`.
syntax.IS_PRIMITIVE =
  { GraphCall = true, OpenCall = true, Branch = true, Repeat = true, Builtin = true }

---The fields that hold one child each, in order.
local FIELDS = {
  Item = { "tuple" },
  GraphLet = { "value", "body" },
  GraphIf = { "condition", "if_true", "if_false" },
  RefCreate = { "value" },
  RefRead = { "ref" },
  RefWrite = { "ref", "value" },
}

---Whether a function reads sizes from data, or carries conditions on sizes. Those are tied to its
---very values, so the language treats it as one operator, as it does one with `is_sealed`. It uses
---no outer variable.
---@param func tvm.Function
---@return boolean
function syntax.is_sealed(func)
  local attrs = func.attrs
  return not attrs.is_program
    and (attrs.is_sealed or attrs.sizes ~= nil or #(attrs.requirements or NONE) > 0)
end

---A plain graph as one operator, so that each call gives its sizes new values.
---@param func tvm.Function
---@param attrs? table In place of its own.
---@return tvm.Function
function syntax.sealed(func, attrs)
  attrs = attrs or func.attrs
  attrs.is_sealed = true
  return func:with({ attrs = attrs })
end

---@param node tvm.Value
---@return tvm.Value[]
function syntax.children(node)
  local kind = kind_of(node)
  if syntax.IS_PRIMITIVE[kind] then return node.args end
  if FIELDS[kind] then return lists.map(FIELDS[kind], function(field) return node[field] end) end
  if kind == "Tuple" then return node.fields end
  if kind == "Apply" then return lists.join({ node.callee }, node.args) end
  if kind == "Closure" then return syntax.is_sealed(node.func) and NONE or { node.func.body } end
  if kind ~= "Match" then return NONE end
  return lists.join({ node.value }, lists.map(node.clauses, function(arm) return arm.body end))
end

---The position of the first child that is evaluated only sometimes.
syntax.FIRST_SCOPE = { Closure = 1, GraphIf = 2, Match = 2 }

---The variables that a node binds from its child at `position` on, or for a match only there.
---@param node tvm.Value
---@param position integer
---@return tvm.Value[]
function syntax.binders(node, position)
  local kind = kind_of(node)
  if kind == "Closure" then return node.func.params end
  if kind == "Match" and position > 1 then return node.clauses[position - 1].params end
  if kind ~= "GraphLet" then return NONE end
  return (position == 1) == (kind_of(node.value) == "Closure") and { node.var } or NONE
end

---@class tvm.WalkHooks
---@field before? fun(node: tvm.Value, position: integer) Ahead of each child, even a shared one.
---@field atom? fun(node: tvm.Value) At each use.
---@field leave? fun(node: tvm.Value, children: tvm.Value[]) Once for each other node.

---@param root tvm.Value
---@param hooks tvm.WalkHooks
function syntax.walk(root, hooks)
  local before, atom, leave = hooks.before, hooks.atom, hooks.leave
  local owners, children, progress, seen, depth = {}, { { root } }, { 0 }, {}, 1
  while depth > 0 do
    local position = progress[depth] + 1
    local owner, child = owners[depth], children[depth][position]
    progress[depth] = position
    if not child then
      if owner and leave then leave(owner, children[depth]) end
      depth = depth - 1
    else
      if owner and before then before(owner, position) end
      if syntax.IS_ATOM[kind_of(child)] then
        if atom then atom(child) end
      elseif not seen[child] then
        seen[child], depth = true, depth + 1
        owners[depth], children[depth], progress[depth] = child, syntax.children(child), 0
      end
    end
  end
end

---The variables of a pattern, from left to right.
---@param pattern tvm.Node
---@param found? tvm.Value[]
---@return tvm.Value[]
function syntax.pattern_vars(pattern, found)
  found = found or {}
  if kind_of(pattern) == "GraphVar" then
    found[#found + 1] = pattern --[[@as tvm.Value]]
  elseif kind_of(pattern) ~= "PatternWildcard" then
    for _, part in ipairs(pattern.patterns) do syntax.pattern_vars(part, found) end
  end
  return found
end

---@param pattern tvm.Node
---@param rename fun(var: tvm.Value): tvm.Value
---@return tvm.Node
function syntax.renamed_pattern(pattern, rename)
  if kind_of(pattern) == "GraphVar" then return rename(pattern --[[@as tvm.Value]]) end
  if kind_of(pattern) == "PatternWildcard" then return pattern end
  local function renamed(part) return syntax.renamed_pattern(part, rename) end
  return pattern:with({ patterns = lists.map(pattern.patterns, renamed) })
end

---@param pattern tvm.Node
---@param body tvm.Value
---@return tvm.Node
function syntax.clause(pattern, body)
  local params = syntax.pattern_vars(pattern)
  return ir.make("Clause", { params = params, pattern = pattern, body = body })
end

---A function like `func`, which inference has yet to see.
---@param func tvm.Function
---@param params tvm.Value[]
---@param body tvm.Value
---@param changes? table To its attributes; false removes one.
---@return tvm.Function
function syntax.function_like(func, params, body, changes)
  local attrs = func.attrs
  attrs.result_type = types.of_function(func).result
  attrs.is_program, attrs.has_control, attrs.requirements = true, nil, nil
  attrs.sizes, attrs.size_sources, attrs.is_sealed = nil, nil, nil
  for name, change in pairs(changes or NONE) do attrs[name] = change or nil end
  return ir.make("Function", { params = params, body = body, attrs = attrs })
end

---@param kind string
---@param fields table
---@param node_type? tvm.Node Left for inference by default.
---@return tvm.Value
function syntax.make(kind, fields, node_type)
  fields.type = node_type or types.INCOMPLETE
  fields.dtype = fields.type.dtype
  return ir.make(kind, fields)
end

local function keep(var) return var end

local function fields_for(node, kind, children, rename)
  local fields = { name = kind ~= "Item" and kind ~= "Tuple" and node.name or nil }
  for position, field in ipairs(FIELDS[kind] or NONE) do fields[field] = children[position] end
  if kind == "Item" then
    fields.index = node.index
  elseif kind == "Tuple" then
    fields.fields = children
  elseif kind == "GraphLet" then
    fields.var = rename(node.var)
  elseif kind == "OpenCall" or kind == "GraphCall" then
    fields.op, fields.args, fields.attrs = node.op, children, node.attrs
  elseif kind == "Apply" then
    fields.callee, fields.args = children[1], table.move(children, 2, #children, 1, {})
  elseif kind == "Closure" then
    local func = node.func
    fields.func = children[1]
      and syntax.function_like(func, lists.map(func.params, rename), children[1]) or func
  elseif kind == "Match" then
    fields.value, fields.is_partial, fields.clauses = children[1], node.is_partial, {}
    for position, clause in ipairs(node.clauses) do
      local pattern = syntax.renamed_pattern(clause.pattern, rename)
      fields.clauses[position] = syntax.clause(pattern, children[position + 1])
    end
  end
  return fields
end

local function have_same_types(args, others)
  for position, arg in ipairs(args) do
    if not ir.structural_equal(arg.type, others[position].type) then return false end
  end
  return true
end

---The node with other children. A call of an operator on other types is left for inference.
---@param node tvm.Value
---@param children tvm.Value[]
---@param rename? fun(var: tvm.Value): tvm.Value For the variables that it binds.
---@param node_type? tvm.Node
---@return tvm.Value
function syntax.rebuild(node, children, rename, node_type)
  local kind = kind_of(node)
  if syntax.IS_PRIMITIVE[kind] and kind ~= "OpenCall" then
    local is_fixed = kind ~= "GraphCall" or type(node.op) ~= "string"
    if is_fixed or have_same_types(node.args, children) then
      return graph.with_args(node, children)
    end
    return syntax.make("OpenCall", fields_for(node, kind, children), node_type)
  end
  return syntax.make(kind, fields_for(node, kind, children, rename or keep), node_type)
end

return syntax
