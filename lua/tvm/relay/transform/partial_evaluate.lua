-- Run now what is known now: operators on constants, branches and matches on known values, calls of
-- known functions, and reads of references whose contents are known.
--
--   before:  def @power(%x, %n) { if (%n == 0) { 1f } else { %x * @power(%x, %n - 1) } }
--            def @main(%x) { @power(%x, 2) }
--   after:   def @main(%x) { %x * (%x * 1f) }
--
-- Every effect stays, in its order; DeadCodeElimination then removes writes that nothing reads.
-- A recursion is unfolded only while its branches are known, and within the limits below.

local assemble = require("tvm.relay.language.assemble")
local blocks = require("tvm.relay.language.blocks")
local call_graph = require("tvm.relay.language.call_graph")
local copy = require("tvm.relay.language.copy")
local eager = require("tvm.relay.language.eager")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local syntax = require("tvm.relay.language.syntax")
local tables = require("tvm.tables")

local MOST_NESTED_CALLS, MOST_STATEMENTS_UNFOLDED, MOST_ELEMENTS_GAINED = 256, 20000, 4096

---A value during evaluation: always an atom for the run, and perhaps more.
---@class tvm.PartialValue
---@field atom tvm.Value
---@field fields? tvm.PartialValue[] Of a tuple or of data.
---@field constructor? string
---@field callee? { func: tvm.Function, block: tvm.Statements, env: table? }
---@field realize? fun() Emits what makes the atom, the first time that the run needs it.

---@class tvm.Evaluator
---@field globals table<string, table|false>
---@field statements (tvm.Statement|false)[] Of the block that is being made.
---@field store table<tvm.PartialValue, tvm.PartialValue> What references hold, as far as is known.
---@field branches integer How many unknown choices and unknown callers are around this place.
---@field active table<table, integer> For each call being unfolded, `branches` at its start.
---@field depth integer
---@field fuel integer
local Evaluator = {}
Evaluator.__index = Evaluator

local function look_up(env, atom)
  while env do
    if env.values[atom] then return env.values[atom] end
    env = env.outer
  end
end

local function new_env(outer, retype)
  return { values = {}, outer = outer, retype = retype or outer.retype }
end

function Evaluator:value(atom, env)
  local callee = syntax.kind(atom) == "GlobalVar" and self.globals[atom.symbol] or nil
  return look_up(env, atom) or { atom = atom, callee = callee }
end

local function atom_of(value)
  local realize = value.realize
  value.realize = nil
  if realize then realize() end
  return value.atom
end

local function changed(statement, var, args, inner)
  return tables.with(statement, { var = var, args = lists.map(args, atom_of), blocks = inner })
end

function Evaluator:emit(statement, args, env, inner)
  local var = copy.var(statement.var, env.retype)
  self.statements[#self.statements + 1] = changed(statement, var, args, inner)
  return { atom = var }
end

---A value whose statement has a place here, and is made only if the run needs it.
function Evaluator:deferred(statement, env, value, make_statement)
  local statements, position = self.statements, #self.statements + 1
  statements[position], value.atom = false, copy.var(statement.var, env.retype)
  function value.realize() statements[position] = make_statement(value.atom) end
  return value
end

function Evaluator:data(statement, args, env, value)
  return self:deferred(statement, env, value, function(var)
    return changed(statement, var, args)
  end)
end

---A block that the run may or may not enter. `store` is what it may rely on.
function Evaluator:residual(block, outer, store)
  local env, statements, outer_store = new_env(outer), self.statements, self.store
  local own =
    copy.heading(block, env.retype, function(old, new) env.values[old] = { atom = new } end)
  self.statements, self.store, self.branches = own.statements, tables.with(store), self.branches + 1
  own.result = atom_of(self:block(block, env))
  self.statements, self.store, self.branches = statements, outer_store, self.branches - 1
  local kept = {}
  for _, statement in ipairs(own.statements) do kept[#kept + 1] = statement or nil end
  own.statements = kept
  return own
end

function Evaluator:choose_later(statement, args, env)
  local inner =
    lists.map(statement.blocks, function(block) return self:residual(block, env, self.store) end)
  self.store = {}
  return self:emit(statement, args, env, inner)
end

local rules = {}

local function is_constant(value) return syntax.kind(value.atom) == "Constant" end

---An operator that fails on its constants is left to fail the run that reaches it.
---@return tvm.NDArray[]?
local function computed(statement, args)
  local node, tensors, most = statement.node, {}, MOST_ELEMENTS_GAINED
  for position, arg in ipairs(args) do
    if not is_constant(arg) then return nil end
    tensors[position], most = arg.atom.data, most + arg.atom.data.size
  end
  if not eager.can_compute(statement) then return nil end
  local ok, results = pcall(eager.compute, node.op, tensors, node.attrs, most)
  return ok and results or nil
end

function rules.GraphCall(self, statement, args, env)
  local results = computed(statement, args)
  if not results then return self:emit(statement, args, env) end
  local fields = lists.map(results, function(tensor) return { atom = make.const(tensor) } end)
  if #fields == 1 then return self:converted(statement, fields[1], env) end
  local tuple = blocks.statement("Tuple", statement.var, {}, { node = make.tuple({}) })
  return self:data(tuple, fields, env, { fields = fields })
end

rules.OpenCall = rules.GraphCall

---A tensor in place of a variable, whose annotation may make an extent unknown, or known.
function Evaluator:converted(binding, value, env)
  local conversion = copy.conversion(binding.var, value.atom, env.retype)
  if not conversion then return value end
  atom_of(value)
  self.statements[#self.statements + 1] = conversion
  return { atom = conversion.var }
end

function rules.Alias(self, statement, args, env) return self:converted(statement, args[1], env) end

function rules.Tuple(self, statement, args, env)
  return self:data(statement, args, env, { fields = args })
end

function rules.Item(self, statement, args, env)
  local fields = args[1].fields
  return fields and self:converted(statement, fields[statement.node.index + 1], env)
    or self:emit(statement, args, env)
end

---An operator may take a size from a parameter, which is gone once a call is unfolded.
local function needs_its_params(block)
  return next(blocks.size_holders(block, {})) ~= nil and not copy.is_movable(block)
end

function rules.Closure(self, statement, _, env)
  local block = statement.blocks[1]
  local value = {}
  if not needs_its_params(block) then
    value.callee = { func = statement.func, block = block, env = env }
  end
  -- Its body is within the calls that made it, whenever it is needed: a lazy stream has no end.
  local active = { [block] = -1 }
  for callee in pairs(self.active) do active[callee] = -1 end
  return self:deferred(statement, env, value, function(var)
    local outer = self.active
    self.active = active
    local own = changed(statement, var, {}, { self:residual(block, env, {}) })
    self.active, own.func = outer, copy.header(statement.func, env.retype)
    return own
  end)
end

local function has_known(args)
  for position = 2, #args do
    if is_constant(args[position]) or args[position].constructor then return true end
  end
  return false
end

function Evaluator:can_unfold(callee, args)
  if self.depth >= MOST_NESTED_CALLS or self.fuel <= 0 then return false end
  local started = self.active[callee.block]
  if started then return started == self.branches and (has_known(args) or callee.env ~= nil) end
  return not callee.is_recursive or has_known(args)
end

function Evaluator:unfold(statement, args, caller)
  local callee = args[1].callee
  local env = new_env(callee.env, copy.retyping(callee.func, callee.env and callee.env.retype))
  for position, param in ipairs(callee.block.params) do
    env.values[param] = self:converted({ var = param }, args[position + 1], env)
  end
  local outer = self.active[callee.block]
  self.active[callee.block], self.depth = self.branches, self.depth + 1
  local result = self:block(callee.block, env)
  self.active[callee.block], self.depth = outer, self.depth - 1
  return self:converted(statement, result, caller)
end

function rules.Apply(self, statement, args, env)
  local callee = args[1]
  if syntax.kind(callee.atom) == "Constructor" then
    return self:data(statement, args, env,
      { constructor = callee.atom.symbol, fields = table.move(args, 2, #args, 1, {}) })
  end
  if callee.callee and self:can_unfold(callee.callee, args) then
    return self:unfold(statement, args, env)
  end
  self.store = {}
  return self:emit(statement, args, env)
end

function rules.GraphIf(self, statement, args, env)
  if not is_constant(args[1]) then return self:choose_later(statement, args, env) end
  local chosen = statement.blocks[args[1].atom.data:item() and 1 or 2]
  return self:converted(statement, self:block(chosen, env), env)
end

---@return boolean? fits Nil if only the run can tell.
local function fits(pattern, value, bindings)
  local kind = syntax.kind(pattern)
  if kind == "GraphVar" then bindings[#bindings + 1] = { var = pattern, value = value } end
  if kind == "GraphVar" or kind == "PatternWildcard" then return true end
  if not value.fields then return nil end
  if kind == "PatternConstructor" and pattern.symbol ~= value.constructor then return false end
  local verdict = true ---@type boolean?
  for position, part in ipairs(pattern.patterns) do
    local own = fits(part, value.fields[position], bindings)
    if own == false then return false end
    verdict = verdict and own
  end
  return verdict
end

function rules.Match(self, statement, args, env)
  for _, clause in ipairs(statement.blocks) do
    local bindings = {}
    local verdict = fits(clause.pattern, args[1], bindings)
    if verdict == nil then break end
    for _, binding in ipairs(verdict and bindings or {}) do
      env.values[binding.var] = self:converted(binding, binding.value, env)
    end
    if verdict then return self:converted(statement, self:block(clause, env), env) end
  end
  return self:choose_later(statement, args, env)
end

function rules.RefCreate(self, statement, args, env)
  local ref = self:emit(statement, args, env)
  ref.is_own, self.store[ref] = true, args[1]
  return ref
end

function rules.RefRead(self, statement, args, env)
  local held = self.store[args[1]]
  return held and self:converted(statement, held, env) or self:emit(statement, args, env)
end

---Only the references that were made here are known to be distinct.
function rules.RefWrite(self, statement, args, env)
  for ref in pairs(self.store) do
    if not (ref.is_own and args[1].is_own) then self.store[ref] = nil end
  end
  self.store[args[1]] = args[2]
  return self:emit(statement, args, env)
end

function Evaluator:block(block, env)
  for _, statement in ipairs(block.statements) do
    if self.depth > 0 then self.fuel = self.fuel - 1 end
    local args = lists.map(statement.args, function(atom) return self:value(atom, env) end)
    env.values[statement.var] = (rules[statement.kind] or self.emit)(self, statement, args, env)
  end
  return self:value(block.result, env)
end

---@return tvm.Pass
return function()
  return assemble.module_pass("PartialEvaluate", function(functions, module)
    local globals, bodies, calls = {}, {}, call_graph(module)
    for name, func in pairs(functions) do
      bodies[name] = blocks.of(func)
      globals[name] = copy.is_movable(bodies[name])
        and { func = func, block = bodies[name], is_recursive = calls:is_recursive(name) }
    end
    for name, block in pairs(bodies) do
      local evaluator = setmetatable({ globals = globals, store = {}, branches = 0, depth = 0,
        active = { [block] = 0 }, fuel = MOST_STATEMENTS_UNFOLDED }, Evaluator)
      local residual = evaluator:residual(block, new_env(nil, copy.same_type), {})
      functions[name] = assemble.func(functions[name], residual)
    end
  end)
end
