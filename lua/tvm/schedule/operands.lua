-- Prepare a reduction's operands: pack them into contiguous copies, and compute them near their use.

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")

local operands = {}

---The stage of a tensor that is computed for this reduction alone, and may move into its loops.
---@param formula tvm.Formula
---@param tensor tvm.TeTensor
---@return tvm.Stage?
function operands.private_stage(formula, tensor)
  local schedule, reader = formula.stage.schedule, formula.stage.tensor
  local state = schedule[tensor]:state()
  if not state.body or #state.reduce_axis > 0 then return nil end
  for _, output in ipairs(schedule.outputs) do
    if output == tensor then return nil end
  end
  for _, other in ipairs(schedule.stages) do
    local is_reader = other.body and not other.is_inlined and ir.mentions(other.body, tensor)
    if is_reader and other.tensor ~= reader or ir.kind(other.tensor.op) == "ExternOp" then
      return nil
    end
  end
  local function count(reads)
    return #Formula.separate(reads, function(read) return read.tensor == tensor end)
  end
  local is_in_epilogue = count(ir.collect(formula.body, "Read")) > count(formula.reads)
  return not is_in_epilogue and schedule[tensor] or nil
end

---@param stage tvm.Stage
---@param is_last fun(axis: tvm.Axis, position: integer): boolean
local function store_last(stage, is_last)
  local first, last = {}, {}
  for position, axis in ipairs({ stage:axes() }) do
    table.insert(is_last(axis, position) and last or first, axis)
  end
  stage:reorder_storage(table.unpack(Formula.join(first, last)))
end

---Give a read a stage of its own, laid out so that `axis` is contiguous.
---@param formula tvm.Formula
---@param read tvm.Expr
---@param axis tvm.Axis
---@return tvm.Stage? stage Nil if a copy would not help.
function operands.pack(formula, read, axis)
  local indices = read.indices
  local same_tensor = Formula.separate(ir.collect(formula.stage:state().body, "Read"),
    function(other) return other.tensor == read.tensor end)
  if #same_tensor ~= 1 or #ir.collect(read, "Read") > 1 then return nil end
  local schedule = formula.stage.schedule
  local stage = operands.private_stage(formula, read.tensor)
    or schedule[schedule:cache_read(read.tensor, "local", formula.stage.tensor)]
  store_last(stage, function(_, position) return ir.mentions(indices[position], axis) end)
  return stage
end

---An operand that is read a scalar at a time may have any layout, so it takes that of its source.
---Then padding an image of three planes copies whole vectors.
---@param stage tvm.Stage
function operands.follow_source(stage)
  local source = ir.collect(stage:state().body, "Read")[1]
  if not source then return end
  store_last(stage, function(axis)
    return Formula.is_long(axis) and Formula.stride(source, axis) == 1
  end)
end

return operands
