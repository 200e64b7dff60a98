-- Tensor intrinsics: a small formula, and the statements that compute it for `stage:tensorize`.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")
local tir = require("tvm.tir")

local intrinsic = {}

---A statement, a call, a list of those, or the text of a script of the inputs and the output.
---@alias tvm.IntrinsicCode tvm.Node|tvm.Node[]|string

local PARTS = { "body", "reset", "update" }

local function refuse(tensor, format, ...)
  errors.raise("decl_tensor_intrin: '%s': " .. format, tensor.name, ...)
end

local function inputs_of(tensor)
  local formula = tensor.op.body
  local reduces = ir.collect(formula, "Reduce")
  if ir.kind(formula) == "Group" or #reduces > 0 and not rawequal(reduces[1], formula) then
    refuse(tensor, "it must have one result, and a reduction must be its whole formula")
  end
  for _, axis in ipairs(tensor.op.reduce_axis) do
    if not tir.constant_value(axis.extent) then
      refuse(tensor, "the extent of '%s' must be a number", axis.name)
    end
  end
  local inputs = ir.collect(formula, "TeTensor")
  for _, input in ipairs(inputs) do
    if ir.kind(input.op) ~= "PlaceholderOp" then
      refuse(tensor, "it may read only placeholders, and '%s' is not one", input.name)
    end
  end
  return inputs
end

local function buffer_for(tensor, operand)
  local shape, strides = operand.shape, {}
  for axis, extent in ipairs(shape) do
    if type(extent) ~= "number" or extent == 0 then
      refuse(tensor, "the extents of '%s' must be positive numbers", operand.name)
    end
    local name = operand.name .. "_stride" .. axis - 1
    strides[axis] = axis == #shape and 1
      or ir.make("Var", { name = name, role = "scalar", dtype = "int64" })
  end
  return ir.make("Buffer",
    { name = operand.name, dtype = operand.dtype, shape = shape, strides = strides })
end

local function statement_of(tensor, code, buffers)
  if type(code) == "string" then
    return require("tvm.script.kernel").statement(code, tensor.name, buffers)
  elseif tir.is_expr(code) then
    return ir.make("Evaluate", { value = code })
  elseif type(code) ~= "table" then
    return code
  end
  local statements = {}
  for i, item in ipairs(code) do statements[i] = statement_of(tensor, item, buffers) end
  return ir.make("Seq", { statements = statements })
end

---The statement, with a check on each index that is not proved to stay within its buffer.
local function checked(tensor, part, statement, buffers)
  local output = buffers[#buffers]
  local params, is_input = part == "reset" and { output } or buffers, {}
  for i = 1, #buffers - 1 do is_input[buffers[i]] = true end
  local func = ir.make("PrimFunc", { name = tensor.name, params = params, body = statement })
  pipeline.verify(("decl_tensor_intrin: '%s': its %s"):format(tensor.name, part), func)
  local function check_access(access, writes)
    local buffer = access.buffer
    if writes and is_input[buffer] then
      refuse(tensor, "its %s writes to the input '%s'", part, buffer.name)
    elseif #access.indices ~= #buffer.shape then
      refuse(tensor, "its %s must give '%s' an index for each axis", part, buffer.name)
    end
  end
  local function check_write(access) check_access(access, true) end
  tir.post_order_visit(func, {
    Load = check_access, Store = check_write, AtomicAdd = check_write,
    Address = function(address) check_access(address.element, address.is_written) end,
    CallPacked = function() refuse(tensor, "its %s cannot pass whole buffers", part) end,
  })
  return plugin["tir.transform.instrument_bound_checkers"](func).body
end

---Declare how to compute a small tensor. `lower` runs once, with a buffer for each placeholder in
---the order that the formula reads them, and one for the tensor. It returns the code that computes
---the tensor; for a reduction, also that which stores the identity, and that which adds the terms.
---@param tensor tvm.TeTensor
---@param lower fun(ins: tvm.Node[], outs: tvm.Node[]): tvm.IntrinsicCode?, ...: tvm.IntrinsicCode?
---@return tvm.Node
function intrinsic.declare(tensor, lower)
  if ir.kind(tensor) ~= "TeTensor" or ir.kind(tensor.op) ~= "ComputeOp"
    or type(lower) ~= "function" then
    errors.raise("decl_tensor_intrin needs the tensor of a te.compute, and function(ins, outs)")
  end
  local inputs, buffers = inputs_of(tensor), {}
  for i, input in ipairs(inputs) do buffers[i] = buffer_for(tensor, input) end
  buffers[#inputs + 1] = buffer_for(tensor, tensor)
  local codes = { lower({ table.unpack(buffers, 1, #inputs) }, { buffers[#buffers] }) }
  local fields = { tensor = tensor, inputs = inputs, buffers = buffers }
  for i, part in ipairs(PARTS) do
    fields[part] = codes[i]
      and checked(tensor, part, statement_of(tensor, codes[i], buffers), buffers) or nil
  end
  if not (fields.body or fields.update and ir.kind(tensor.op.body) == "Reduce") then
    refuse(tensor, "its function must return a body, or for a reduction body, reset, update")
  end
  return plugin["te.tensor_intrin"](tensor, inputs, buffers, fields.body, fields.reset,
    fields.update)
end

return intrinsic
