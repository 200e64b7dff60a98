-- Copying statements with fresh variables, as when a function's body takes the place of a call.
--
-- The callee's type parameters and sizes mean nothing at the call. So in the copy's annotations the
-- first are left for inference, and the second are unknown.

local blocks = require("tvm.relay.language.blocks")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local scope = require("tvm.relay.scope")
local syntax = require("tvm.relay.language.syntax")
local tables = require("tvm.tables")
local types = require("tvm.relay.language.types")

local copy = {}

---@alias tvm.Retype fun(node: tvm.Node): tvm.Node

---@type tvm.Retype
function copy.same_type(node) return node end

---@param func tvm.Function The callee.
---@param outer? tvm.Retype Of where a closure was made. Without it, the callee is global.
---@return tvm.Retype
function copy.retyping(func, outer)
  local is_lost, known = {}, {}
  for _, param in ipairs(func.attrs.type_params or {}) do is_lost[param.symbol] = true end
  if outer and not next(is_lost) then return outer end
  local function erased(part)
    return ir.kind(part) == "TypeVar" and is_lost[part.symbol] and types.INCOMPLETE or nil
  end
  return function(node)
    known[node] = known[node] or (outer or types.without_sizes)(types.rewrite(node, erased))
    return known[node]
  end
end

---The sizes that are built into a statement's operator, whatever its operands are.
---@param statement tvm.Statement
---@return tvm.Expr[]
function copy.sizes_in(statement)
  local kind, node = statement.kind, statement.node --[[@as tvm.Value]]
  if kind == "OpenCall" or (kind == "GraphCall" and type(node.op) == "string") then
    return scope.sizes_in_attribute(node.attrs)
  end
  return syntax.IS_PRIMITIVE[kind] and scope.sizes_in(node) or {}
end

---Whether a global's body can stand elsewhere: no operator in it has one of its sizes built in, and
---it reads no size from data, since such a size belongs to one function.
---@param block tvm.Statements
---@return boolean
function copy.is_movable(block)
  local is_movable = true
  blocks.each(block, function(statement)
    is_movable = is_movable and #copy.sizes_in(statement) == 0
      and not (statement.func and statement.func.attrs.sizes)
  end)
  return is_movable
end

---@param var tvm.Value
---@param retype tvm.Retype
---@return tvm.Value
function copy.var(var, retype) return make.var_of_type(var.name, retype(var.type)) end

---A closure's function, with its result's annotation changed.
---@param func tvm.Function
---@param retype tvm.Retype
---@return tvm.Function
function copy.header(func, retype)
  if syntax.is_sealed(func) then return func end
  local result = retype(types.of_function(func).result)
  return syntax.function_like(func, {}, func.body, { result_type = result })
end

---A block's parameters and pattern with fresh variables, and no statements yet.
---@param block tvm.Statements
---@param retype tvm.Retype
---@param note fun(old: tvm.Value, new: tvm.Value)
---@return tvm.Statements
function copy.heading(block, retype, note)
  local fresh = {}
  local params = lists.map(block.params, function(param)
    fresh[param] = copy.var(param, retype)
    note(param, fresh[param])
    return fresh[param]
  end)
  local pattern = block.pattern
    and syntax.renamed_pattern(block.pattern, function(var) return fresh[var] end)
  return { params = params, pattern = pattern, statements = {} }
end

---@param block tvm.Statements
---@param retype tvm.Retype
---@param atoms? table<tvm.Value, tvm.Value> In place of its free variables. It gets the others.
---@return tvm.Statements
function copy.block(block, retype, atoms)
  atoms = atoms or {}
  local own = copy.heading(block, retype, function(old, new) atoms[old] = new end)
  own.result = copy.append(block, atoms, retype, own.statements)
  return own
end

---Append a copy of a block's statements.
---@param block tvm.Statements
---@param atoms table<tvm.Value, tvm.Value> In place of its parameters. It gets the other variables.
---@param retype tvm.Retype
---@param statements tvm.Statement[]
---@return tvm.Value result
function copy.append(block, atoms, retype, statements)
  local function atom_of(atom) return atoms[atom] or atom end
  local function copied(inner) return copy.block(inner, retype, atoms) end
  for _, statement in ipairs(block.statements) do
    atoms[statement.var] = copy.var(statement.var, retype)
    statements[#statements + 1] = tables.with(statement, {
      var = atoms[statement.var],
      args = lists.map(statement.args, atom_of),
      blocks = lists.map(statement.blocks, copied),
      func = statement.kind == "Closure" and copy.header(statement.func, retype) or nil,
    })
  end
  return atom_of(block.result)
end

---An argument in its parameter's place. It needs a let if the parameter's type says something else.
---@param param tvm.Value
---@param arg tvm.Value
---@param retype tvm.Retype
---@return tvm.Statement? alias
function copy.conversion(param, arg, retype)
  local wanted = retype(param.type)
  local is_needed = types.extents(wanted) and ir.structural_equal(wanted, param.type)
    and (types.extents(arg.type) or ir.kind(wanted) == "OpenType")
    and not ir.structural_equal(wanted, arg.type)
  return is_needed
    and blocks.statement("Alias", copy.var(param, retype), { arg }, { is_let = true })
    or nil
end

return copy
