-- A function as lists of statements whose operands are atoms: the form that the language's passes
-- and back ends work on. A chain of any length is a flat list, and only scopes nest.
--
--   if (f(x + 1)) { a } else { -a }
--   t1 = add(x, 1);  t2 = f(t1);  t3 = if t2 [ | a ] [ t4 = negative(a) | t4 ]  | t3

local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local place = require("tvm.relay.language.placement")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")

local blocks = {}

---@class tvm.Statements
---@field params tvm.Value[]
---@field pattern? tvm.Node Of a clause. Its variables are the `params`.
---@field statements tvm.Statement[]
---@field result tvm.Value

---@class tvm.Statement
---@field kind string Its node's; "Alias" for an atom; "Sealed" for a call of `func`.
---@field var tvm.Value
---@field args tvm.Value[] The first of an Apply is its callee.
---@field blocks tvm.Statements[]
---@field node? tvm.Value What it came from, for its other fields. Its children mean nothing.
---@field func? tvm.Function A closure's, for its attributes; or a plain graph to call.
---@field is_needed? boolean Of a region's member: it is computed even if nothing uses it.
---@field has_own_sizes? any Of a region: it has names for extents that are unknown outside.
---@field is_let? boolean The source had it as a let.

local NONE = {}

---@param kind string
---@param var tvm.Value
---@param args tvm.Value[]
---@param fields? table
---@return tvm.Statement
function blocks.statement(kind, var, args, fields)
  fields = fields or {}
  fields.kind, fields.var, fields.args, fields.blocks = kind, var, args, fields.blocks or NONE
  return fields
end

---@param node_type tvm.Node
---@return tvm.Value
function blocks.temporary(node_type) return make.var_of_type("t", node_type) end

---What stands for a new function until it has parameters and a body.
---@param attrs? table
---@return tvm.Function
function blocks.header(attrs)
  attrs = attrs or {}
  attrs.is_program = true
  return ir.make("Function", { body = make.tuple({}), attrs = attrs })
end

---@param var tvm.Value
---@param block tvm.Statements
---@return tvm.Statement
function blocks.closure(var, block)
  return blocks.statement("Closure", var, {}, { blocks = { block }, func = blocks.header() })
end

---For each size, a tensor that has it as an extent.
---@alias tvm.SizeHolders table<tvm.Expr, tvm.Value>

---@param holders tvm.SizeHolders
---@param var tvm.Value
function blocks.note_sizes(holders, var)
  for _, extent in ipairs(types.extents(var.type) or NONE) do
    if extent and ir.kind(extent) == "Var" then holders[extent] = holders[extent] or var end
  end
end

---@param block { params: tvm.Value[] }
---@param outer tvm.SizeHolders
---@return tvm.SizeHolders holders The block's parameters, and for other sizes those.
function blocks.size_holders(block, outer)
  local holders = {}
  for _, param in ipairs(block.params) do blocks.note_sizes(holders, param) end
  for size, holder in pairs(outer) do holders[size] = holders[size] or holder end
  return holders
end

local function sealed_block(func)
  local params = lists.map(func.params, function(param)
    return make.var_of_type(param.name, param.type)
  end)
  local var = blocks.temporary(types.without_sizes(func.body.type,
    function(size) return size.origin end))
  local call = blocks.statement("Sealed", var, params, { func = func })
  return { params = params, statements = { call }, result = var }
end

local function is_sealed_closure(node)
  return syntax.kind(node) == "Closure" and syntax.is_sealed(node.func)
end

local function append(scope, statement)
  scope.statements = scope.statements or {}
  scope.statements[#scope.statements + 1] = statement
end

---@param root tvm.Value
---@param params? tvm.Value[]
---@return tvm.Statements
function blocks.of_expression(root, params)
  local placement, atoms, let_vars, is_only_called = place(root), {}, {}, {}
  local function atom_of(node) return atoms[node] or node end
  local function block_of(node, position, child)
    local statements = placement.inner[node][position].statements or {}
    local pattern = syntax.kind(node) == "Match" and node.clauses[position - 1].pattern or nil
    return { params = syntax.binders(node, position), pattern = pattern, statements = statements,
      result = atom_of(child) }
  end
  local function before(node, position)
    local kind = syntax.kind(node)
    if kind == "Apply" and position == 1 then
      is_only_called[node.callee] = is_sealed_closure(node.callee)
        and placement.uses[node.callee] == placement.calls[node.callee]
    elseif kind == "GraphLet" and position == 1 then
      local value = node.value
      let_vars[value] = (placement.uses[value] == 1 or syntax.kind(value) == "Closure")
        and not atoms[value] and node.var or nil
    elseif kind == "GraphLet" and not rawequal(atom_of(node.value), node.var) then
      append(placement.home[node],
        blocks.statement("Alias", node.var, { atom_of(node.value) }, { is_let = true }))
    end
  end
  local function leave(node, children)
    local kind = syntax.kind(node)
    if kind == "GraphLet" then atoms[node] = atom_of(children[2]) end
    if kind == "GraphLet" or is_only_called[node] then return end
    local args, inner, func = {}, {}, kind == "Closure" and node.func or nil
    for position, child in ipairs(children) do
      if position >= (syntax.FIRST_SCOPE[kind] or math.huge) then
        inner[#inner + 1] = block_of(node, position, child)
      elseif is_only_called[child] then
        kind, func = "Sealed", child.func
      else
        args[#args + 1] = atom_of(child)
      end
    end
    if is_sealed_closure(node) then inner[1] = sealed_block(func) end
    atoms[node] = let_vars[node] or blocks.temporary(node.type)
    append(placement.home[node], blocks.statement(kind, atoms[node], args,
      { node = node, blocks = inner, func = func, is_let = let_vars[node] ~= nil }))
  end
  syntax.walk(root, { before = before, leave = leave })
  return { params = params or NONE, statements = placement.top.statements or {},
    result = atom_of(root) }
end

---@param func tvm.Function
---@return tvm.Statements
function blocks.of(func)
  if syntax.is_sealed(func) then return sealed_block(func) end
  return blocks.of_expression(func.body, func.params)
end

---Calls `visit` for each statement, and then for those within it.
---@param block tvm.Statements
---@param visit fun(statement: tvm.Statement)
function blocks.each(block, visit)
  for _, statement in ipairs(block.statements) do
    visit(statement)
    for _, inner in ipairs(statement.blocks) do blocks.each(inner, visit) end
  end
end

---@param block tvm.Statements
---@return table<tvm.Value, integer> uses Of each atom.
---@return table<tvm.Value, boolean> is_captured By a closure, from outside itself.
function blocks.uses(block)
  local uses, is_captured, levels = {}, {}, {}
  local function use(atom, level)
    uses[atom] = (uses[atom] or 0) + 1
    if (levels[atom] or level) < level then is_captured[atom] = true end
  end
  local function visit(own, level)
    for _, statement in ipairs(own.statements) do
      levels[statement.var] = level
      for _, arg in ipairs(statement.args) do use(arg, level) end
      for _, inner in ipairs(statement.blocks) do
        visit(inner, statement.kind == "Closure" and level + 1 or level)
      end
    end
    use(own.result, level)
  end
  visit(block, 0)
  return uses, is_captured
end

---The variables that a block takes from outside, in the order of their first uses.
---@param block tvm.Statements
---@param known table<tvm.Statements, tvm.Value[]> Those of other blocks, which it adds to.
---@return tvm.Value[]
function blocks.free_vars(block, known)
  if known[block] then return known[block] end
  local free, is_seen = {}, {}
  local function use(atoms)
    for _, atom in ipairs(atoms) do
      if not is_seen[atom] and syntax.kind(atom) == "GraphVar" then free[#free + 1] = atom end
      is_seen[atom] = true
    end
  end
  for _, param in ipairs(block.params) do is_seen[param] = true end
  for _, statement in ipairs(block.statements) do
    use(statement.args)
    is_seen[statement.var] = is_seen[statement.var] or statement.kind == "Closure"
    for _, inner in ipairs(statement.blocks) do use(blocks.free_vars(inner, known)) end
    is_seen[statement.var] = true
  end
  use({ block.result })
  known[block] = free
  return free
end

---The statement that gives a block its result, if that is the last thing that it does.
---@param block tvm.Statements
---@return tvm.Statement?
function blocks.tail(block)
  local last = block.statements[#block.statements]
  return last and rawequal(last.var, block.result) and last or nil
end

---The constructor that a statement applies, if it does.
---@param statement tvm.Statement
---@return string?
function blocks.constructor_of(statement)
  local callee = statement.kind == "Apply" and statement.args[1]
  return callee and syntax.kind(callee) == "Constructor" and callee.symbol or nil
end

return blocks
