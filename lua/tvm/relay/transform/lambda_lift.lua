-- Make every local function a global one. One with free variables becomes a global that takes those
-- and returns the closure, so no other function is left inside another.
--
--   before:  def @main(%y) { let %f = fn(%x) { %x + %y };  %f(%y) }
--   after:   def @main(%y) { let %f = @main_lifted(%y);  %f(%y) }
--            def @main_lifted(%y) { fn(%x) { %x + %y } }

local assemble = require("tvm.relay.language.assemble")
local blocks = require("tvm.relay.language.blocks")
local copy = require("tvm.relay.language.copy")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local syntax = require("tvm.relay.language.syntax")
local tables = require("tvm.tables")
local types = require("tvm.relay.language.types")

---@class tvm.Lifter
---@field functions table<string, tvm.Function>
---@field name string Of the function that they are lifted from.
---@field atoms table<tvm.Value, tvm.Value> The global in place of a closure's variable.
---@field count integer
local Lifter = {}
Lifter.__index = Lifter

function Lifter:new_global()
  repeat
    self.count = self.count + 1
  until not self.functions[("%s_lifted%d"):format(self.name, self.count)]
  return syntax.make("GlobalVar", { symbol = ("%s_lifted%d"):format(self.name, self.count) })
end

local function is_polymorphic(var)
  return ir.kind(var.type) == "FuncType" and #var.type.type_params > 0
end

---A size that the new function's parameters would not have needs a tensor that has it.
local function add_size_holders(captures, statement, holders)
  local held = blocks.size_holders({ params = captures }, {})
  local function need(sizes)
    for _, size in ipairs(sizes) do
      if holders[size] and not held[size] then
        captures[#captures + 1] = holders[size]
        blocks.note_sizes(held, holders[size])
      end
    end
  end
  need(types.sizes(statement.var.type))
  blocks.each(statement.blocks[1], function(own)
    need(lists.join(copy.sizes_in(own), types.sizes(own.var.type)))
  end)
end

function Lifter:captures_of(statement, holders)
  local captures = {}
  for _, var in ipairs(blocks.free_vars(statement.blocks[1], {})) do
    captures[#captures + 1] = not (self.atoms[var] or rawequal(var, statement.var)) and var or nil
  end
  if not syntax.is_sealed(statement.func) then add_size_holders(captures, statement, holders) end
  return captures
end

---@return tvm.Statement? call What is left in the closure's place.
function Lifter:lift(statement, holders)
  local captures, func, own = self:captures_of(statement, holders), statement.func, statement.var
  local is_generic = is_polymorphic(own)
  for _, var in ipairs(captures) do is_generic = is_generic or is_polymorphic(var) end
  -- A parameter or a result cannot be polymorphic, so such a closure stays where it is.
  if is_generic and #captures > 0 then return self:within(statement, holders) end
  local global = self:new_global()
  if #captures == 0 then
    self.atoms[own] = global
    self.functions[global.symbol] = assemble.func(func, self:block(statement.blocks[1], holders))
    return nil
  end
  local maker =
    { params = captures, statements = { self:within(statement, holders) }, result = own }
  local copied = copy.block(maker, copy.same_type)
  copied.statements[1].is_let = false
  self.functions[global.symbol] = assemble.func(blocks.header({ Closure = true }), copied)
  return blocks.statement("Apply", own, lists.join({ global }, captures), { is_let = true })
end

function Lifter:within(statement, holders)
  return tables.with(statement, {
    args = lists.map(statement.args, function(atom) return self.atoms[atom] or atom end),
    blocks = lists.map(statement.blocks, function(inner) return self:block(inner, holders) end),
  })
end

function Lifter:block(block, outer_holders)
  local statements, holders = {}, blocks.size_holders(block, outer_holders)
  for _, statement in ipairs(block.statements) do
    local change = statement.kind == "Closure" and self.lift or self.within
    statements[#statements + 1] = change(self, statement, holders)
  end
  return { params = block.params, pattern = block.pattern, statements = statements,
    result = self.atoms[block.result] or block.result }
end

---@return tvm.Pass
return function()
  return assemble.module_pass("LambdaLift", function(functions)
    for _, name in ipairs(lists.sorted_keys(functions)) do
      local func = functions[name]
      if func.attrs.is_program and not func.attrs.Closure then
        local lifter = { functions = functions, name = name, atoms = {}, count = 0 }
        functions[name] =
          assemble.func(func, setmetatable(lifter, Lifter):block(blocks.of(func), {}))
      end
    end
  end)
end
