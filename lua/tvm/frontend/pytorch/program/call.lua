-- What a translation of one of PyTorch's operators may ask of its call.
--
-- An *operand* is a graph value or a Python number of any of the kinds in scalars.lua.

local ImportCall = require("tvm.frontend.common.call")
local broadcasting = require("tvm.frontend.common.broadcasting")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local make = require("tvm.relay.make")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local shapes = require("tvm.topi.shapes")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

---@class tvm.TorchCall: tvm.ImportCall
---@field run tvm.TorchRun
---@field self? tvm.TorchTensor The first argument, for what its graph value does not tell.
local Call = ImportCall.subclass()

---Our operators that broadcast, and how many last axes take no part in that.
local AXES_APART = { matmul = 2 }
for op in ([[
  add subtract multiply divide floor_divide floor_mod mod power maximum minimum where equal
  not_equal less less_equal greater greater_equal logical_and logical_or logical_xor bitwise_and
  bitwise_or bitwise_xor left_shift right_shift
]]):gmatch("%S+") do
  AXES_APART[op] = 0
end

---@param run tvm.TorchRun
---@param name string
---@return tvm.TorchCall
function Call.within(run, name)
  return setmetatable({ name = name, run = run, demands = run.demands }, Call) --[[@as any]]
end

---@param on_data boolean
---@return boolean
function Call:may_lose_checks(on_data) return on_data or not self.run:keeps_checks() end

---As any format's, but in a broadcast an open extent may be 1.
---@param op string
---@param args tvm.Value[]
---@param attrs? table
---@return tvm.Value ...
function Call:call(op, args, attrs)
  if AXES_APART[op] then args = broadcasting.prepare(self, shapes.join(args), AXES_APART[op]) end
  if attrs and op == "einsum" then args = broadcasting.by_labels(self, args, attrs.equation) end
  return ImportCall.call(self, op, args, attrs)
end

---The shape to which two broadcast.
---@param first tvm.Dim[]
---@param second tvm.Dim[]
---@return tvm.Dim[]
function Call:common_shape(first, second)
  if #first == 0 or extents.same_shape(first, second) then return second end
  return self:apply("logical_or", self:full(first, 0, "bool"), self:full(second, 0, "bool")).shape
end

---@param operand any
---@param dtype string
---@return tvm.Value
function Call:value(operand, dtype)
  if make.is_tensor(operand) then return self:cast(operand, dtype) end
  return scalars.value(self, operand, dtype)
end

---Call one of our operators: the operands, and then any attributes. A number takes the dtype of
---the last graph value.
---@param op string
---@param ... any
---@return tvm.Value ...
function Call:apply(op, ...)
  local args, dtype = { ... }, "float32"
  local attrs = values.kind(args[#args]) == "table" and table.remove(args) or nil
  for _, arg in ipairs(args) do dtype = make.is_tensor(arg) and arg.dtype or dtype end
  for position, arg in ipairs(args) do
    if not make.is_tensor(arg) then args[position] = scalars.value(self, arg, dtype) end
  end
  return self:call(op, args, attrs)
end

---@param shape tvm.Dim[]
---@param fill any An operand of one element.
---@param dtype string
---@return tvm.Value
function Call:full(shape, fill, dtype)
  if type(fill) == "boolean" then fill = fill and 1 or 0 end
  if fill == 0 or fill == 1 or type(fill) == "number" and dtypes.is_float(dtype) then
    return self:call("full", {}, { shape = shape, dtype = dtype, value = fill })
  end
  return self:broadcast(self:reshape(self:value(fill, dtype), {}), shape)
end

---@param value tvm.Value
---@param shape tvm.Dim[]
---@return tvm.Value
function Call:broadcast(value, shape)
  if extents.same_shape(value.shape, shape) then return value end
  return self:call("broadcast_to", { broadcasting.against(self, value, shape) }, { shape = shape })
end

---@param value tvm.Value
---@param from integer
---@param to integer
---@return tvm.Value
function Call:swap(value, from, to)
  if #value.shape == 0 then return value end
  local axes = shapes.axes_from(0, #value.shape)
  local first, second = shapes.position(from, #axes), shapes.position(to, #axes)
  axes[first], axes[second] = axes[second], axes[first]
  return self:apply("transpose", value, { axes = axes })
end

---PyTorch computes real functions of integers in its default dtype.
---@param value tvm.Value
---@return tvm.Value
function Call:real(value)
  return dtypes.is_float(value.dtype) and value or self:cast(value, "float32")
end

local function category(dtype) return dtypes.is_float(dtype) and 3 or dtype ~= "bool" and 2 or 1 end

local function wider(a, b)
  if not a or a == b then return b end
  if category(a) ~= category(b) then return category(a) > category(b) and a or b end
  if dtypes.bits(a) < dtypes.bits(b) then a, b = b, a end
  if dtypes.bits(a) > dtypes.bits(b) then return a end
  return dtypes.is_float(a) and "float32" or ("int%d"):format(math.min(2 * dtypes.bits(a), 64))
end

---The dtype in which operands meet. Tensors of rank 0, and after them numbers, count only if they
---are of a higher kind than the rest.
---@param operands any[]
---@return string
function Call.common_dtype(operands)
  local by_priority = {}
  for _, operand in ipairs(operands) do
    local is_tensor = make.is_tensor(operand)
    local priority = not is_tensor and 3 or #operand.shape == 0 and 2 or 1
    local dtype = is_tensor and operand.dtype or scalars.dtype(operand)
    if not is_tensor and dtype == "float64" then dtype = "float32" end
    by_priority[priority] = wider(by_priority[priority], dtype)
  end
  local common
  for priority = 1, 3 do
    local dtype = by_priority[priority]
    if dtype and (not common or category(dtype) > category(common)) then common = dtype end
  end
  return common
end

---The operands as graph values of their common dtype.
---@param operands any[]
---@param is_real? boolean Integers become floats.
---@return tvm.Value[]
function Call:promote(operands, is_real)
  local dtype, promoted = Call.common_dtype(operands), {}
  if is_real and not dtypes.is_float(dtype) then dtype = "float32" end
  for position, operand in ipairs(operands) do promoted[position] = self:value(operand, dtype) end
  return promoted
end

---`x * weight' + bias`.
---@param x tvm.Value
---@param weight tvm.Value
---@param bias? tvm.Value
---@return tvm.Value
function Call:linear(x, weight, bias)
  local product = #x.shape == 2 and #weight.shape == 2 and self:apply("nn.dense", x, weight)
    or self:apply("matmul", x, self:apply("transpose", weight))
  return bias and self:apply("add", product, bias) or product
end

function Call.refuse_training()
  errors.raise("the model was saved in training mode; call its eval() first")
end

---@param x tvm.TorchQuantized
---@return tvm.Value scale
---@return tvm.Value zero_point
function Call:scales(x)
  local own = x.quantization or errors.raise("the tensor is not quantised")
  return self:value(own.scale, "float32"), self:value(own.zero_point, x.value.dtype)
end

---@param x tvm.TorchQuantized
---@return tvm.Value
function Call:dequantize(x)
  local scale, zero_point = self:scales(x)
  return self:apply("qnn.dequantize", x.value, scale, zero_point, { axis = x.quantization.axis })
end

---@param real tvm.Value
---@param quantization tvm.Quantization
---@param dtype string
---@return tvm.TorchQuantized
function Call:quantize(real, quantization, dtype)
  local steps = self:apply("qnn.quantize", real, self:value(quantization.scale, "float32"),
    self:value(quantization.zero_point, dtype), { axis = quantization.axis })
  return { kind = "quantized", value = steps, quantization = quantization }
end

---Change the first argument in place, for an operator that has a flag for that.
---@param result tvm.TorchQuantized
---@return tvm.TorchTensor
function Call:store(result)
  tensors.write(self.run.heap, self.self, result.value, self.name)
  return self.self
end

return Call
