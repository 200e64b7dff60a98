-- InjectAlu: compute formulas of accumulators a step at a time, each over the whole nest.
--
--   before:  for i, lane do out[i][lane] = int8(max(sums[i][lane] + bias[lane], 0))
--   after:   for i do step("add", &sums[i][0], &bias[0]);  for i do step("max", &sums[i][0], 0)
--            for i, lane do out[i][lane] = int8(sums[i][lane])
--
-- The ALU overwrites its first operand. Where that is still needed, it works on a copy.

local hardware = require("vta.hardware")
local nests = require("vta.passes.nests")
local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local arith, ir, tir = tvm.arith, tvm.ir, tvm.tir
local ACCUMULATOR, LANES = hardware.MEMORIES.accumulator, hardware.LANES

local COMMUTATIVE = { Add = "add", Mul = "multiply", Min = "min", Max = "max" }

---@class vta.Formula
---@field nest vta.Nest
---@field memories table<tvm.Node, vta.Memory>
---@field is_spent table<tvm.Node, boolean> The buffers that nothing reads again.
---@field steps tvm.Node[] The statements so far.
---@field copies tvm.Node[] The buffers that it needs besides.
local Formula = {}
Formula.__index = Formula

function Formula:refuse(what)
  statements.refuse("the ALU cannot compute %s for '%s'; it has +, -, *, min, max and constant "
    .. "shifts, on int32 tensors in the accumulators, with their last axis as the innermost loop",
    what, self.nest.body.buffer.name)
end

---Whether each trip of the nest has an element of its own.
function Formula:is_distinct(access)
  local loops, order = self.nest.loops, {}
  local _, strides = nests.strides(access, loops)
  for i in ipairs(loops) do order[i] = i end
  table.sort(order, function(a, b) return strides[a] < strides[b] end)
  local covered = 1
  for _, i in ipairs(order) do
    if not arith.prove(tir.le(covered, strides[i])) then return false end
    covered = strides[i] * loops[i].extent
  end
  return true
end

function Formula:can_overwrite(value)
  return ir.kind(value) == "Load" and self.is_spent[value.buffer] and self:is_distinct(value)
end

---The address of an element, where the innermost loop counts elements and no longer lanes.
function Formula:address(element, access)
  local loops = self.nest.loops
  local _, strides = nests.strides(element, loops)
  if strides[#loops] ~= 1 then
    statements.refuse("the ALU works on %d neighbours at once, so the innermost loop of '%s' must "
      .. "run along the last axis of %s", LANES, self.nest.body.buffer.name, element)
  end
  local lane = loops[#loops].var
  return tir.address_of(ir.substitute(element, { [lane] = lane * LANES }), access)
end

---@param operand? tvm.Node|integer
function Formula:emit(operation, target, operand)
  local args = { self:address(target, "w") }
  args[2] = ir.kind(operand) == "Load" and self:address(operand) or operand
  local loops = { table.unpack(self.nest.loops) }
  local lanes = loops[#loops]
  local elements = nests.in_elements(lanes.extent, LANES, target.buffer)
  loops[#loops] = { var = lanes.var, extent = elements }
  table.insert(self.steps, nests.build(loops, notes.step(operation, table.unpack(args))))
  return target
end

function Formula:assign(target, operand)
  return self:emit("add", self:emit("reset", target), operand)
end

---A new buffer, laid out as one of the formula's own.
function Formula:new_element()
  for _, load in ipairs(ir.collect(self.nest.body.value, "Load")) do
    if self.memories[load.buffer] and self:is_distinct(load) then
      local copy = load.buffer:with({ name = load.buffer.name .. "_copy" })
      table.insert(self.copies, copy)
      return copy(table.unpack(load.indices))
    end
  end
  self:refuse("a formula with no operand as large as its result")
end

---What a step can read the value from: a number, or an element of the accumulators.
function Formula:operand(value)
  if value.dtype ~= "int32" then self:refuse(value) end
  if ir.kind(value) ~= "Load" then return tir.constant_value(value) or self:result(value) end
  if self.memories[value.buffer] ~= ACCUMULATOR then self:refuse(value) end
  return value
end

function Formula:is_in_place(value)
  return ir.kind(value) ~= "IntImm" and (ir.kind(value) ~= "Load" or self:can_overwrite(value))
end

function Formula:shifted(call)
  local sign = ({ shift_right = 1, shift_left = -1 })[call.intrinsic]
  local count = sign and tir.constant_value(call.args[2])
  if not count or count < 0 then self:refuse(call) end
  return self:emit("shift_right", self:result(call.args[1]), sign * count)
end

---An element that holds the value, and may be overwritten.
function Formula:result(value)
  local kind = ir.kind(value)
  if kind == "Load" or kind == "IntImm" then
    local operand = self:operand(value)
    return self:can_overwrite(value) and value or self:assign(self:new_element(), operand)
  elseif kind == "Call" then
    return self:shifted(value)
  elseif kind == "Sub" then
    return self:result(value.a + value.b * -1)
  elseif not COMMUTATIVE[kind] then
    self:refuse(value)
  end
  local a, b = value.a, value.b
  if not self:is_in_place(a) and self:is_in_place(b) then a, b = b, a end
  local target = self:result(a)
  return self:emit(COMMUTATIVE[kind], target, self:operand(b))
end

---Many trips of a reduction change one element, so each must do that in a single step.
function Formula:reduce(target, value)
  local operation = COMMUTATIVE[ir.kind(value)]
  for own, term in pairs(operation and { [value.a] = value.b, [value.b] = value.a } or {}) do
    if ir.structural_equal(own, target) and not ir.mentions(term, target.buffer) then
      return self:emit(operation, target, self:operand(term))
    end
  end
  self:refuse(("the reduction %s"):format(value))
end

---@return tvm.Node
function Formula:statement(value)
  local store = self.nest.body
  local target = store.buffer(table.unpack(store.indices))
  if self.memories[store.buffer] ~= ACCUMULATOR then
    local result = self:operand(value):astype(store.buffer.dtype)
    table.insert(self.steps, nests.build(self.nest.loops, store:with({ value = result })))
  elseif ir.mentions(value, store.buffer) then
    self:reduce(target, value)
  else
    self:assign(target, self:operand(value))
  end
  local body = statements.sequence(self.steps)
  for _, copy in ipairs(self.copies) do body = notes.allocate(copy, "accumulator", body) end
  return body
end

---What the ALU must compute for a store. A store to bytes keeps the low one by itself.
local function value_of(store)
  local value = tir.rewrite(store.value, {
    Bind = function(bind) return ir.substitute(bind.body, { [bind.var] = bind.value }) end,
  })
  local is_narrowed = ir.kind(value) == "Cast" and value.dtype:find("^u?int8$")
  return is_narrowed and value.value or value
end

---How often a formula names a buffer, with its shared parts written out.
local function count_reads(value, buffer)
  local kind, count = ir.kind(value), 0
  if kind == "Load" then return value.buffer == buffer and 1 or 0 end
  local is_binary = kind == "Sub" or COMMUTATIVE[kind]
  local parts = is_binary and { value.a, value.b } or kind == "Call" and value.args or {}
  for _, part in ipairs(parts) do count = count + count_reads(part, buffer) end
  return count
end

---The buffers that a formula is the last to read: it runs once in their lives, and has the only
---read of them in the function.
local function spent_by(func, around)
  local is_spent = {}
  for i = #around, 1, -1 do
    local kind, reads = ir.kind(around[i]), 0
    if kind == "For" or kind == "While" then break end
    for _, store in ipairs(kind == "Allocate" and ir.collect(func, "Store") or {}) do
      reads = reads + count_reads(value_of(store), around[i].buffer)
    end
    if reads == 1 then is_spent[around[i].buffer] = true end
  end
  return is_spent
end

local function is_for_alu(store, memories)
  for _, load in ipairs(ir.collect(store, "Load")) do
    if memories[load.buffer] then return true end
  end
  return memories[store.buffer] == ACCUMULATOR and ir.kind(store.value) == "IntImm"
end

return tir.pass("vta.InjectAlu", function(func)
  local memories = notes.memories(func)
  return nests.rewrite(func, "Store", function(nest, around)
    if not is_for_alu(nest.body, memories) then return nil end
    local formula = {
      nest = nest, memories = memories, is_spent = spent_by(func, around), steps = {}, copies = {},
    }
    return setmetatable(formula, Formula):statement(value_of(nest.body))
  end)
end)
