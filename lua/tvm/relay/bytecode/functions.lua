-- The instructions for a program's functions. Each variable has a slot of its function's frame, and
-- each region of tensor code is lowered as a model's graph is.
--
--   t = fn(x) { x + 1 }(a);  @f(t)        unbox r0, 0;  run table(r0 -> r1);  box 1, r1
--                                         push 1;  tail_call f

local Block = require("tvm.relay.bytecode.block")
local blocks = require("tvm.relay.language.blocks")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local places = require("tvm.relay.language.places")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")

---A function that some instruction mentions.
---@class tvm.Routine
---@field name string
---@field block tvm.Statements
---@field own_var? tvm.Value What a closure calls itself.
---@field captures tvm.Value[]
---@field address? integer

---@class tvm.Routines
---@field code tvm.Assembler
---@field functions table<string, tvm.Function>
---@field constructors table<string, tvm.ConstructorInfo>
---@field pending tvm.Routine[]
---@field named table<string, tvm.Routine>
---@field free_vars table

---@class tvm.Frame
---@field routines tvm.Routines
---@field code tvm.Assembler
---@field name string
---@field slots table<tvm.Value, integer>
---@field items table<tvm.Value, integer[]> The slots of a region's results, which need no tuple.
---@field size integer
local Frame = {}
Frame.__index = Frame

function Frame:new_slot()
  self.size = self.size + 1
  return self.size - 1
end

function Frame:emit(opcode, ...) self.code:emit(opcode, self.name, ...) end

function Frame:push(slots)
  for _, slot in ipairs(slots) do self:emit("push", slot) end
end

local function add_routine(routines, routine)
  routines.pending[#routines.pending + 1] = routine
  return routine
end

local function constructor_block(constructor, info)
  local params, var = lists.map(info.fields, blocks.temporary), blocks.temporary(types.INCOMPLETE)
  local call = blocks.statement("Apply", var, lists.join({ constructor }, params))
  return { params = params, statements = { call }, result = var }
end

---@param atom tvm.Value A GlobalVar or a Constructor.
---@return tvm.Routine
function Frame:routine_of(atom)
  local routines, is_global = self.routines, syntax.kind(atom) == "GlobalVar"
  local name = (is_global and "@" or "") .. atom.symbol
  routines.named[name] = routines.named[name] or add_routine(routines, {
    name = name,
    captures = {},
    block = is_global and blocks.of(routines.functions[atom.symbol])
      or constructor_block(atom, routines.constructors[atom.symbol]),
  })
  return routines.named[name]
end

---Nothing may be pending.
function Frame:slot_of(atom)
  if self.slots[atom] then return self.slots[atom] end
  local slot = self:new_slot()
  if self.items[atom] then
    self:push(self.items[atom])
    self:emit("make", slot, 0)
  elseif syntax.kind(atom) == "GraphVar" then
    errors.raise("%s: %%%s is used outside its scope", self.name, atom.name)
  else
    self:emit("closure", slot, self:routine_of(atom))
  end
  return slot
end

function Frame:slots_of(atoms, first)
  local slots = {}
  for position = first or 1, #atoms do slots[#slots + 1] = self:slot_of(atoms[position]) end
  return slots
end

---@param slot integer
---@param node_type tvm.Node
---@return integer register
function Frame:unbox(slot, node_type)
  local register = self.code:new_register()
  self:emit(types.extents(node_type) and "unbox" or types.is_single(node_type) and "unbox_items"
    or "give", register, slot)
  return register
end

---@param register integer
---@param node_type tvm.Node
---@param slot? integer
---@return integer slot
function Frame:box(register, node_type, slot)
  slot = slot or self:new_slot()
  self:emit(types.extents(node_type) and "box" or types.is_single(node_type) and "box_items"
    or "take", slot, register)
  return slot
end

---Each writes a statement's value to `slot`. Those that `can_return` get nil for a tail.
local emitters, can_return = {}, { Apply = true, GraphIf = true, Match = true }

function emitters.Sealed(self, statement, slot)
  local func, registers = statement.func, {}
  for position, param in ipairs(func.params) do
    registers[position] = self:unbox(self:slot_of(statement.args[position]), param.type)
  end
  self.code:read_sizes(func.params, registers)
  local results, body = Block.lower(self.code, func, registers, {}), func.body
  if not make.is_tuple(body) then return self:box(results[1], body.type, slot) end
  for position, field in ipairs(body.type.fields) do
    results[position] = self:box(results[position], field)
  end
  self.slots[statement.var], self.items[statement.var] = nil, results
end

function emitters.Alias(self, statement)
  self.slots[statement.var] = self:slot_of(statement.args[1])
end

function emitters.Tuple(self, statement, slot)
  self:push(self:slots_of(statement.args))
  self:emit("make", slot, 0)
end

function emitters.Item(self, statement, slot)
  local tuple, index = statement.args[1], statement.node.index
  if self.items[tuple] then
    self.slots[statement.var] = self.items[tuple][index + 1]
  else
    self:emit("field", slot, self:slot_of(tuple), index)
  end
end

function emitters.Apply(self, statement, slot)
  local callee, constructor = statement.args[1], blocks.constructor_of(statement)
  local is_direct = syntax.kind(callee) == "GlobalVar"
  local target = not constructor and (is_direct and self:routine_of(callee) or self:slot_of(callee))
  self:push(self:slots_of(statement.args, 2))
  if constructor then
    local made = slot or self:new_slot()
    self:emit("make", made, self.routines.constructors[constructor].tag)
    if not slot then self:emit("leave", made) end
  elseif slot then
    self:emit(is_direct and "call" or "apply", slot, target)
  else
    self:emit(is_direct and "tail_call" or "tail_apply", target)
  end
end

function emitters.Closure(self, statement, slot)
  local block, captures = statement.blocks[1], {}
  for _, var in ipairs(blocks.free_vars(block, self.routines.free_vars)) do
    captures[#captures + 1] = not rawequal(var, statement.var) and var or nil
  end
  self:push(self:slots_of(captures))
  self:emit("closure", slot, add_routine(self.routines,
    { name = self.name, block = block, captures = captures, own_var = statement.var }))
end

function emitters.GraphIf(self, statement, slot)
  local register = self.code:new_register()
  self:emit("unbox", register, self:slot_of(statement.args[1]))
  local land_else = self.code:jump_ahead("jump_unless", self.name, register)
  self:block(statement.blocks[1], slot)
  local land_end = slot and self.code:jump_ahead("jump", self.name)
  land_else()
  self:block(statement.blocks[2], slot)
  if land_end then land_end() end
end

---@param misses function[] Gets a jump for each way that the value may not fit.
function Frame:test(pattern, slot, misses)
  local kind = syntax.kind(pattern)
  if kind == "GraphVar" then self.slots[pattern] = slot end
  if kind == "GraphVar" or kind == "PatternWildcard" then return end
  if kind == "PatternConstructor" then
    local tag = self.routines.constructors[pattern.symbol].tag
    misses[#misses + 1] = self.code:jump_ahead("jump_unless_tag", self.name, slot, tag)
  end
  for position, part in ipairs(pattern.patterns) do
    if syntax.kind(part) ~= "PatternWildcard" then
      local field = self:new_slot()
      self:emit("field", field, slot, position - 1)
      self:test(part, field, misses)
    end
  end
end

function emitters.Match(self, statement, slot)
  local value, ends, name = self:slot_of(statement.args[1]), {}, self.name
  for _, clause in ipairs(statement.blocks) do
    local misses = {}
    self:test(clause.pattern, value, misses)
    self:block(clause, slot)
    ends[#ends + 1] = slot and self.code:jump_ahead("jump", name) or nil
    for _, land in ipairs(misses) do land() end
  end
  self.code:emit("unmatched", name)
  for _, land in ipairs(ends) do land() end
end

function emitters.RefCreate(self, statement, slot)
  self:push(self:slots_of(statement.args))
  self:emit("cell", slot)
end

function emitters.RefRead(self, statement, slot)
  self:emit("field", slot, self:slot_of(statement.args[1]), 0)
end

function emitters.RefWrite(self, statement, slot)
  self:emit("write", table.unpack(self:slots_of(statement.args)))
  self:emit("make", slot, 0)
end

---@param block tvm.Statements
---@param result? integer The slot for its value, which without one is returned.
function Frame:block(block, result)
  local tail = blocks.tail(block)
  for _, statement in ipairs(block.statements) do
    self.name = statement.node and places.of(statement.node) or self.name
    if statement == tail and can_return[statement.kind] then
      return emitters[statement.kind](self, statement, result)
    end
    self.slots[statement.var] = self:new_slot()
    emitters[statement.kind](self, statement, self.slots[statement.var])
  end
  local slot = self:slot_of(block.result)
  if result then self:emit("move", result, slot) else self:emit("leave", slot) end
end

---Emit `enter`, and then what `fill` does in the new frame.
local function in_frame(routines, name, fill)
  local code = routines.code
  local frame = { routines = routines, code = code, name = name, slots = {}, items = {}, size = 0 }
  code:emit("enter", name, 0)
  local enter = code.instructions[code:here()]
  fill(setmetatable(frame, Frame))
  enter[3] = frame.size
end

local function emit_routine(routines, routine)
  routine.address = routines.code:here()
  in_frame(routines, routine.name, function(frame)
    for _, param in ipairs(routine.block.params) do frame.slots[param] = frame:new_slot() end
    local closure = frame:new_slot()
    if routine.own_var then frame.slots[routine.own_var] = closure end
    for position, var in ipairs(routine.captures) do
      frame.slots[var] = frame:new_slot()
      frame:emit("field", frame.slots[var], closure, position - 1)
    end
    frame:block(routine.block)
  end)
end

---Emit a program: first `start`, in a frame of its own, and then every function that it needs.
---@param code tvm.Assembler
---@param module tvm.Module All its tensor code and constants are in sealed functions.
---@param start fun(frame: tvm.Frame)
return function(code, module, start)
  local routines = { code = code, functions = module.functions, pending = {},
    constructors = types.constructors(module), named = {}, free_vars = {} }
  in_frame(routines, "@main", start)
  local land_end = code:jump_ahead("jump", "@main")
  for _, routine in ipairs(routines.pending) do emit_routine(routines, routine) end
  land_end()
  for _, instruction in ipairs(code.instructions) do
    local last = instruction[#instruction]
    if type(last) == "table" then instruction[#instruction] = last.address end
  end
end
