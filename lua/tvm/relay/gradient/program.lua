-- The gradient of a program with closures, recursion, references and data types.
--
--   before:  def @main(%x) { @f(%x) }
--   after:   def @main(%x) { let %y = @f_taped(lifted %x, %tape); gradient of %y := 1; (!%tape)();
--                            (%y, gradient of %x) }
--
-- Every function takes the tape (gradient/tape.lua), and each stretch of tensor code adds one entry
-- to it, so the way back follows whichever calls and choices the run made.

local blocks = require("tvm.relay.language.blocks")
local call_graph = require("tvm.relay.language.call_graph")
local errors = require("tvm.runtime.errors")
local eta = require("tvm.relay.language.eta")
local infer_module = require("tvm.relay.language.infer_module")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local regions = require("tvm.relay.language.regions")
local relay = require("tvm.relay")
local syntax = require("tvm.relay.language.syntax")
local tape = require("tvm.relay.gradient.tape")
local types = require("tvm.relay.language.types")

---@class tvm.TapeLifter
---@field module tvm.Module
---@field suffix string Of the lifted functions, data types and constructors.
---@field vars table<tvm.Value, tvm.Value>
---@field functions table<string, tvm.Function> Those of the result.
---@field converters table<string, tvm.Value> By the text of a data type.
local Lifter = {}
Lifter.__index = Lifter

function Lifter:type(node) return tape.lifted_type(node, self.suffix) end

function Lifter:var(var)
  self.vars[var] = self.vars[var] or make.var_of_type(var.name, self:type(var.type))
  return self.vars[var]
end

function Lifter:atom(atom)
  if syntax.kind(atom) == "GraphVar" then return self:var(atom) end
  return atom:with({ symbol = atom.symbol .. self.suffix })
end

function Lifter:pattern(pattern)
  local kind = syntax.kind(pattern)
  if kind == "GraphVar" then return self:var(pattern) end
  if kind == "PatternWildcard" then return pattern end
  return pattern:with({
    patterns = lists.map(pattern.patterns, function(part) return self:pattern(part) end),
    symbol = kind == "PatternConstructor" and pattern.symbol .. self.suffix or nil,
  })
end

function Lifter:func(func, block)
  local tape_var = make.var_of_type("tape", tape.TYPE)
  local params = lists.map(block.params, function(param) return self:var(param) end)
  local result = syntax.is_sealed(func) and block.result.type or types.of_function(func).result
  return syntax.function_like(func, lists.join(params, { tape_var }), self:block(block, tape_var),
    { result_type = self:type(result), output_names = false })
end

---@return any
function Lifter:value(statement, lets, tape_var)
  local kind = statement.kind
  local args = lists.map(statement.args, function(atom) return self:atom(atom) end)
  if kind == "Alias" then return args[1] end
  if kind == "Closure" then return self:func(statement.func, statement.blocks[1]) end
  if kind == "Sealed" then
    local is_tuple, own = make.is_tuple(statement.var), statement.var.type
    local results = lets:record(statement.func, args, is_tuple and own.fields or { own }, tape_var)
    return is_tuple and relay.tuple(results) or results[1]
  elseif kind == "Apply" then
    args[#args + 1] = not blocks.constructor_of(statement) and tape_var or nil
    return relay.Call(table.remove(args, 1), args)
  end
  local bodies = lists.map(statement.blocks, function(inner) return self:block(inner, tape_var) end)
  if kind ~= "Match" then return syntax.rebuild(statement.node, lists.join(args, bodies)) end
  for position, inner in ipairs(statement.blocks) do
    bodies[position] = relay.Clause(self:pattern(inner.pattern), bodies[position])
  end
  return relay.Match(args[1], bodies, { complete = not statement.node.is_partial })
end

function Lifter:block(block, tape_var)
  local lets, tail = tape.lets(), blocks.tail(block)
  for _, statement in ipairs(block.statements) do
    local value = self:value(statement, lets, tape_var)
    -- A tail call stays one.
    if statement == tail and statement.kind ~= "Closure" then return lets:finish(value) end
    lets:bind(value, self:var(statement.var))
  end
  return lets:finish(self:atom(block.result))
end

---The function that lifts the values of one data type, with its arguments filled in.
function Lifter:converter(data_type)
  local text = require("tvm.relay.text.spelling").type_text(data_type)
  if self.converters[text] then return self.converters[text] end
  self.converters[#self.converters + 1] = text
  local name = ("lift%d%s"):format(#self.converters, self.suffix)
  self.converters[text] = relay.GlobalVar(name)
  local data, given, clauses = self.module.types[data_type.symbol], {}, {}
  for position, param in ipairs(data.type_params) do
    given[param.symbol] = data_type.args[position]
  end
  local function filled(part) return ir.kind(part) == "TypeVar" and given[part.symbol] or nil end
  for position, variant in ipairs(data.variants) do
    local lets = tape.lets()
    local fields = lists.map(variant.fields, function(field)
      return make.var_of_type("field", types.rewrite(field, filled))
    end)
    local lifted = relay.Call(relay.Constructor(variant.symbol .. self.suffix),
      lists.map(fields, function(field) return self:lift(lets, field) end))
    clauses[position] =
      relay.Clause(relay.PatternConstructor(variant.symbol, fields), lets:finish(lifted))
  end
  local x = make.var_of_type("x", data_type)
  self.functions[name] =
    relay.func({ x }, relay.Match(x, clauses), { result_type = self:type(data_type) })
  return self.converters[text]
end

local function items_of(lets, tuple)
  local items = {}
  for position, field in ipairs(tuple.type.fields) do
    items[position] = lets:bind(relay.item(tuple, position - 1), field)
  end
  return items
end

---An argument of main, as the lifted functions take it.
function Lifter:lift(lets, var)
  local kind = ir.kind(var.type)
  if types.is_single(var.type) then return lets:lift(var) end
  if kind == "TypeCall" then
    return lets:bind(self:converter(var.type)(var), self:type(var.type))
  end
  if kind ~= "TupleType" then
    errors.raise("relay.transform.gradient: main must take tensors, tuples and data types")
  end
  local items = lists.map(items_of(lets, var), function(item) return self:lift(lets, item) end)
  return lets:bind(relay.tuple(items), self:type(var.type))
end

---Calls `visit(value, sum)` for each tensor of a lifted value, and nests what it returns likewise.
local function map_tensors(lets, lifted, plain_type, visit)
  if types.is_single(plain_type) then return visit(lets:open(lifted)) end
  if ir.kind(plain_type) ~= "TupleType" then return nil end
  local mapped = {}
  for position, item in ipairs(items_of(lets, lifted)) do
    mapped[#mapped + 1] = map_tensors(lets, item, plain_type.fields[position], visit)
  end
  return mapped[1] and relay.tuple(mapped)
end

function Lifter:main(main)
  local lets, result_type = tape.lets(), types.of_function(main).result
  result_type = types.without_sizes(result_type, function(size) return size.origin end)
  local result_types = ir.kind(result_type) == "TupleType" and result_type.fields or { result_type }
  for _, own in ipairs(result_types) do
    if not types.extents(own) then
      errors.raise("relay.transform.gradient: main must give tensors")
    end
  end
  local params =
    lists.map(main.params, function(param) return make.var_of_type(param.name, param.type) end)
  local lifted = lists.map(params, function(param) return self:lift(lets, param) end)
  local nothing = relay.func({}, relay.tuple({}), { result_type = types.UNIT })
  local tape_var = lets:bind(relay.RefCreate(nothing), tape.TYPE)
  local call = relay.Call(relay.GlobalVar("main" .. self.suffix), lists.join(lifted, { tape_var }))
  local outputs = {}
  map_tensors(lets, lets:bind(call, self:type(result_type)), result_type, function(value, sum)
    if sum then lets:accumulate(sum, relay.ones_like(value)) end
    outputs[#outputs + 1] = value
  end)
  lets:bind(lets:read(tape_var)())
  for position, param in ipairs(params) do
    outputs[#outputs + 1] = map_tensors(lets, lifted[position], param.type, function(_, sum)
      return sum and lets:read(sum)
    end)
  end
  return relay.func(params, lets:finish(relay.tuple(outputs)))
end

local function unused_suffix(module)
  local names = lists.join(lists.sorted_keys(module.functions),
    lists.sorted_keys(module.types or {}),
    lists.sorted_keys(types.constructors(module)))
  local all, suffix = table.concat(names, " "), "_taped"
  while all:find(suffix, 1, true) do suffix = suffix .. "_again" end
  return suffix
end

---@param module tvm.Module
---@return tvm.Module
return function(module)
  local self = setmetatable(
    { module = module, suffix = unused_suffix(module), vars = {}, functions = {}, converters = {} },
    Lifter)
  local functions, defined = module.functions, module.types
  for name, data in pairs(module.types or {}) do
    defined[name .. self.suffix] = data:with({ variants = lists.map(data.variants, function(variant)
      local fields = lists.map(variant.fields, function(field) return self:type(field) end)
      return variant:with({ symbol = variant.symbol .. self.suffix, fields = fields })
    end) })
  end
  for name in pairs(call_graph(module):reachable({ "main" })) do
    local block = regions(blocks.of(functions[name]), { has_no_constants = true })
    self.functions[name .. self.suffix] =
      self:func(functions[name], eta(block, module, { Constructor = true }))
  end
  self.functions.main = self:main(functions.main)
  return infer_module(module:with({ functions = self.functions, types = defined }))
end
