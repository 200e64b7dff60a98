-- A reduction's operands that have stages of their own: padded, or packed into contiguous copies.

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")

---@class tvm.Operands
---@field formula tvm.Formula
---@field flow tvm.StageFlow
---@field stages tvm.Stage[] Those that were handed out.
local Operands = {}
Operands.__index = Operands

---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.Operands
function Operands.new(formula, flow)
  return setmetatable({ formula = formula, flow = flow, stages = {} }, Operands)
end

---Whether a read's tensor is computed for that read alone, so that it may move and be laid out.
---@param read tvm.Expr
---@return boolean
function Operands:is_private(read)
  local stage = self.formula.stage
  if not self.flow:readers_among(read.tensor, { [stage.tensor] = stage })
    or not self.formula:is_only_read(read) then
    return false
  end
  return #stage.schedule[read.tensor]:state().reduce_axis == 0
end

---@param tensor tvm.TeTensor
---@param is_last fun(axis: tvm.Axis, position: integer): boolean
---@return tvm.Stage
function Operands:lay_out(tensor, is_last)
  local stage = self.formula.stage.schedule[tensor]
  local first, last = {}, {}
  for position, axis in ipairs({ stage:axes() }) do
    table.insert(is_last(axis, position) and last or first, axis)
  end
  table.insert(self.stages, stage)
  return stage:reorder_storage(table.unpack(lists.join(first, last)))
end

---Give a read a stage of its own, in which `axis` is contiguous.
---@param read tvm.Expr
---@param axis tvm.Axis
---@return tvm.Stage? stage Nil if the tensor is read in other ways too.
function Operands:pack(read, axis)
  local stage, indices = self.formula.stage, read.indices
  if not self.formula:is_only_read(read) then return nil end
  local tensor = self:is_private(read) and read.tensor
    or stage.schedule:cache_read(read.tensor, "local", stage.tensor)
  return self:lay_out(tensor, function(_, position) return ir.mentions(indices[position], axis) end)
end

---The stage of an operand that is read a scalar at a time. Any layout suits that, so it takes the
---one of its source, and padding an image of three planes copies whole vectors.
---@param read tvm.Expr
---@return tvm.Stage?
function Operands:stage_scalars(read)
  if not self:is_private(read) then return nil end
  local body = self.formula.stage.schedule[read.tensor]:state().body
  local source = ir.collect(body, "Read")[1]
  return self:lay_out(read.tensor, function(axis)
    return source ~= nil and Formula.is_long(axis) and Formula.stride(source, axis) == 1
  end)
end

---@return tvm.Formula[] formulas One for each stage, whose loops are still to be scheduled.
function Operands:formulas()
  local formulas = {}
  for position, stage in ipairs(self.stages) do
    formulas[position] = Formula.new(stage, self.formula.target)
  end
  return formulas
end

return Operands
