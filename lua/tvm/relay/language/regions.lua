-- Cut a program's straight-line tensor code out into plain graphs, which all the graph passes and
-- the lowering understand.
--
--   before:  a = x * 2;  r := y;  b = relu(a);  f(b)
--   after:   r := y;  b = fn(x) { relu(x * 2) }(x);  f(b)
--
-- Operators wait until something else needs a result, so regions are as long as they can be.
-- A random one never waits. A region names each unknown extent, and takes a tensor that has each
-- size that it mentions.

local blocks = require("tvm.relay.language.blocks")
local calls = require("tvm.relay.language.calls")
local effects = require("tvm.relay.language.effects")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local places = require("tvm.relay.language.places")
local scope = require("tvm.relay.scope")
local syntax = require("tvm.relay.language.syntax")
local tables = require("tvm.tables")
local types = require("tvm.relay.language.types")

---The block that is being made, and the statements that wait.
---@class tvm.Cutter
---@field shared table `uses`, `same` (the atom for an alias), `effect_of` and the options.
---@field holders tvm.SizeHolders
---@field statements tvm.Statement[]
---@field members tvm.Statement[]
---@field is_waiting table<tvm.Value, boolean>
local Cutter = {}
Cutter.__index = Cutter

function Cutter:emit(statement)
  self.statements[#self.statements + 1] = statement
  blocks.note_sizes(self.holders, statement.var)
end

local function value_of(member, args)
  if member.kind == "Alias" then return args[1] end
  if member.kind == "Item" then return make.item(args[1], member.node.index) end
  local node = member.node
  local value = member.kind ~= "OpenCall" and syntax.rebuild(node, args)
  if value and syntax.kind(value) ~= "OpenCall" then return value end
  return places.protect(places.of(node) or node.op, calls.apply, node, args)
end

---@return table<tvm.Value, tvm.Value> inner What each variable is within the region.
---@return table<tvm.Value, integer> inner_uses
---@return tvm.Value[] args
function Cutter:translate(members, fresh)
  local inner, inner_uses, args, held = {}, {}, {}, {}
  local function is_named(extent)
    for _, size in ipairs(ir.collect(extent, "Var")) do
      if not self.holders[size] then return false end
    end
    return true
  end
  local function take(var)
    inner[var] = calls.named_var(var.name, var.type, fresh, is_named)
    args[#args + 1] = var
    blocks.note_sizes(held, inner[var])
    return inner[var]
  end
  local function inside(atom)
    inner_uses[atom] = (inner_uses[atom] or 0) + 1
    return inner[atom] or syntax.kind(atom) == "Constant" and atom or take(atom)
  end
  for _, member in ipairs(members) do
    inner[member.var] = value_of(member, lists.map(member.args, inside))
  end
  local roots = lists.map(members, function(member) return inner[member.var] end)
  for _, value in ipairs(next(self.holders) and graph.order(roots) or {}) do
    for _, size in ipairs(scope.sizes_in(value)) do
      if self.holders[size] and not held[size] then take(self.holders[size]) end
    end
  end
  return inner, inner_uses, args
end

local function function_of(params, outputs)
  local distinct = {}
  for position, param in ipairs(params) do
    distinct[position] = make.var_of_type(tostring(position), param.type)
  end
  local body = #outputs == 1 and outputs[1] or make.tuple(outputs)
  return scope.func(distinct, body):with({ params = params })
end

function Cutter:flush()
  local members, fresh, outputs, leaving, tuples = self.members, {}, {}, {}, {}
  self.members, self.is_waiting = {}, {}
  if #members == 0 then return end
  local inner, inner_uses, args = self:translate(members, fresh)
  for _, member in ipairs(members) do
    local var = member.var
    if (self.shared.uses[var] or 0) > (inner_uses[var] or 0) or member.is_needed then
      local items = make.items(inner[var])
      local vars = make.is_tuple(inner[var]) and lists.map(var.type.fields, blocks.temporary)
      tuples[#tuples + 1] = vars and blocks.statement("Tuple", var, vars, { node = make.tuple({}) })
        or nil
      table.move(items, 1, #items, #outputs + 1, outputs)
      table.move(vars or { var }, 1, #items, #leaving + 1, leaving)
    end
  end
  if #outputs == 0 then return end
  local whole = #leaving == 1 and leaving[1]
    or blocks.temporary(types.tuple(lists.map(leaving, function(var) return var.type end)))
  local func = function_of(graph.look_up(args, inner), outputs)
  self:emit(blocks.statement("Sealed", whole, args, { func = func, has_own_sizes = next(fresh) }))
  for position, var in ipairs(#leaving > 1 and leaving or {}) do
    local node = syntax.make("Item", { tuple = whole, index = position - 1 })
    self:emit(blocks.statement("Item", var, { whole }, { node = node }))
  end
  for _, tuple in ipairs(tuples) do self:emit(tuple) end
end

function Cutter:wait(statement)
  self.members[#self.members + 1], self.is_waiting[statement.var] = statement, true
end

---Atoms that a statement outside any region can use.
function Cutter:ready(atoms, needs_all)
  local ready = {}
  for position, atom in ipairs(atoms) do
    if self.shared.has_no_constants and syntax.kind(atom) == "Constant" then
      local var = blocks.temporary(atom.type)
      self:wait(blocks.statement("Alias", var, { atom }, { is_needed = true }))
      atom = var
    end
    ready[position], needs_all = atom, needs_all or self.is_waiting[atom]
  end
  if needs_all then self:flush() end
  return ready
end

local cut

function Cutter:add(statement)
  local shared, kind, var = self.shared, statement.kind, statement.var
  local args = lists.map(statement.args, function(atom) return shared.same[atom] or atom end)
  if kind == "Alias" and ir.structural_equal(var.type, args[1].type) then
    shared.same[var] = args[1]
    shared.uses[args[1]] = (shared.uses[args[1]] or 0) + (shared.uses[var] or 0) - 1
    return
  end
  statement = tables.with(statement, { args = args })
  local is_member = syntax.IS_PRIMITIVE[kind] and not (shared.leaves and shared.leaves(statement))
  if not (is_member or kind == "Item" and self.is_waiting[args[1]]) then
    statement.args = self:ready(args, #statement.blocks > 0)
    statement.blocks =
      lists.map(statement.blocks, function(inner) return cut(inner, shared, self.holders) end)
    return self:emit(statement)
  end
  statement.is_needed = shared.effect_of(statement) > effects.NONE
  if statement.is_needed then self:flush() end
  self:wait(statement)
  -- An annotation that changes the type holds for all that follows.
  if statement.is_needed or not ir.structural_equal(var.type, statement.node.type) then
    self:flush()
  end
end

function cut(block, shared, outer_holders)
  local self = { shared = shared, statements = {}, members = {}, is_waiting = {} }
  setmetatable(self, Cutter).holders = blocks.size_holders(block, outer_holders)
  local tail = blocks.tail(block)
  for _, statement in ipairs(block.statements) do
    if statement == tail and statement.kind == "Apply" then
      local args = lists.map(statement.args, function(atom) return shared.same[atom] or atom end)
      statement = tables.with(statement, { args = self:ready(args, true) })
    end
    self:add(statement)
  end
  local result = self:ready({ shared.same[block.result] or block.result }, true)[1]
  return { params = block.params, pattern = block.pattern, statements = self.statements,
    result = result }
end

---@class tvm.RegionOptions
---@field has_no_constants? boolean Every constant comes from a region too.
---@field leaves? fun(statement: tvm.Statement): boolean Which operators stay outside.

---@param block tvm.Statements Of an inferred function.
---@param given? tvm.RegionOptions
---@return tvm.Statements
return function(block, given)
  given = given or {}
  return cut(block, { uses = blocks.uses(block), same = {}, effect_of = effects.new(),
    has_no_constants = given.has_no_constants, leaves = given.leaves }, {})
end
