-- The instructions, registers, sizes and tables of a model, as they are gathered.
-- csrc/runtime/vm/opcodes.def lists the instructions. All numbers here count from 0.

local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")

---@class tvm.Assembler
---@field instructions any[][] Each is an opcode, a name, and the operands.
---@field register_count integer
---@field sizes tvm.Expr[] The symbol in each slot.
---@field slots table<tvm.Expr, integer> The reverse.
---@field tables tvm.PendingTable[] From number 1: number 0 is the entry table.
---@field scalar_tables? table If set, equal tables of scalars are one.
local Assembler = {}
Assembler.__index = Assembler

---A stretch of a function that needs no control, before it is lowered.
---@class tvm.PendingTable
---@field func tvm.Function
---@field sizes tvm.Expr[] It takes these before the function's parameters.

---@return tvm.Assembler
function Assembler.new()
  return setmetatable(
    { instructions = {}, register_count = 0, sizes = {}, slots = {}, tables = {} }, Assembler)
end

---@return integer
function Assembler:new_register()
  self.register_count = self.register_count + 1
  return self.register_count - 1
end

---@param size tvm.Expr
---@return integer
function Assembler:new_slot(size)
  self.slots[size], self.sizes[#self.sizes + 1] = #self.sizes, size
  return self.slots[size]
end

---@param opcode string
---@param name string
---@param ... integer
function Assembler:emit(opcode, name, ...)
  self.instructions[#self.instructions + 1] = { opcode, name, ... }
end

---Forget the sizes so far, and read those of a function's parameters.
---@param params tvm.Value[]
---@param registers integer[]
function Assembler:read_sizes(params, registers)
  self.slots = {}
  for position, param in ipairs(params) do
    for axis, extent in ipairs(make.is_tensor(param) and param.shape or {}) do
      if ir.kind(extent) == "Var" and not self.slots[extent] then
        ---@cast extent tvm.Expr
        self:emit("extent", param.name, self:new_slot(extent), registers[position], axis - 1)
      end
    end
  end
end

local function has_only_scalars(func)
  for _, value in ipairs(lists.join(func.params, func.body.fields)) do
    if #value.shape > 0 then return false end
  end
  return true
end

---A program repeats its counting and comparing, which cannot fail and so need no names.
local function number_of(self, pending)
  local is_shared = self.scalar_tables and #pending.sizes == 0 and has_only_scalars(pending.func)
  local func = is_shared and pending.func:with({ attrs = {} }) --[[@as any]]
  local hash = func and ir.structural_hash(func)
  local known = hash and self.scalar_tables[hash]
  if known and ir.structural_equal(known.func, func) then return known.number end
  self.tables[#self.tables + 1] = pending
  if hash then self.scalar_tables[hash] = { func = func, number = #self.tables } end
  return #self.tables
end

---@param pending tvm.PendingTable
---@param registers integer[] For its parameters, and then its outputs.
function Assembler:run(pending, registers)
  self:emit("run", "", number_of(self, pending))
  local instruction = self.instructions[#self.instructions]
  for _, size in ipairs(pending.sizes) do
    instruction[#instruction + 1] = self.slots[size]
  end
  table.move(registers, 1, #registers, #instruction + 1, instruction)
end

---The number of the next instruction.
---@return integer
function Assembler:here() return #self.instructions end

---Emit a jump to a place that is still to come.
---@param opcode "jump"|"jump_unless"|"jump_unless_tag"
---@param name string
---@param ... integer Its other operands.
---@return fun() land Makes the next instruction its target.
function Assembler:jump_ahead(opcode, name, ...)
  self:emit(opcode, name, 0, ...)
  local jump = self.instructions[#self.instructions]
  return function() jump[3] = self:here() end
end

---Exchange registers until each target has what its source had. Neither list repeats a register.
---@param targets integer[]
---@param sources integer[] It is changed.
---@param name string
function Assembler:move_all(targets, sources, name)
  local wanted_by = {}
  for position, source in ipairs(sources) do
    wanted_by[source] = position
  end
  for position, target in ipairs(targets) do
    local source, later = sources[position], wanted_by[target]
    if source ~= target then
      self:emit("swap", name, target, source)
      wanted_by[source] = later
      if later then sources[later] = source end
    end
  end
end

return Assembler
