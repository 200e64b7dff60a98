-- Operators as Lua functions of graph values, and as Lua's own arithmetic on them.

local composite = require("tvm.topi.composite")
local dims = require("tvm.relay.dims")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local methods = require("tvm.runtime.methods")
local mistakes = require("tvm.te.mistakes")
local native = require("tvm.native")
local numbers = require("tvm.relay.numbers")
local operator = require("tvm.topi.operator")
local options = require("tvm.runtime.options")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local sizes = require("tvm.relay.sizes")
local tir = require("tvm.tir")

local NUMBER = "number"

---Whether an operand's shape is left for inference, or has an unknown extent.
local function is_open(operand)
  local _, family = native.type_of(operand)
  if family ~= "GraphValue" then return false end
  local own = operand.type
  local kind = native.type_of(own)
  return kind == "IncompleteType" or (kind == "OpenType"
    and not (own.is_sequence or own.is_optional))
end

local function has_open(operands)
  for _, operand in ipairs(type(operands) == "table" and operands or {}) do
    if is_open(operand) then return true end
  end
  return false
end

local function open_call(op, args, attrs, name)
  return ir.make("OpenCall", { op = op, args = args, attrs = attrs or {},
    type = ir.make("IncompleteType"), name = name or native.position():match("^(.-): $") })
end

---A number waits for inference to give it the dtype of the other operands.
local function as_open_values(operands)
  return lists.map(operands, function(operand)
    if type(operand) == "number" then return open_call(NUMBER, {}, { value = operand }) end
    if tir.is_expr(operand) then return dims.tensor({ operand }, {}) end
    return require("tvm.relay.language.terms").value(operand)
  end)
end

local function cast(value, dtype)
  if is_open(value) then return open_call("cast", { value }, { dtype = dtype }) end
  return value.dtype == dtype and value or make.call("cast", { value }, { dtype = dtype })
end

---Tensors become constants. Numbers and sizes take the dtype of the other operands.
local function as_values(op, operands, dtype)
  if has_open(operands) then return as_open_values(operands) end
  local values = {}
  for position, operand in ipairs(operands) do
    values[position] = make.lifted(operand)
    local has_dtype = make.is_tensor(values[position]) and not numbers.is(operand)
    if has_dtype and (dtype == nil or dtype == "bool") then
      dtype = values[position].dtype
    end
  end
  if dtype == "bool" then dtype = nil end
  for position, value in ipairs(values) do
    local wanted = operator.number_dtype(op, position) or dtype
    if type(value) == "number" then
      if wanted and not dtypes.is_float(wanted) and not math.tointeger(value) then
        errors.raise("%s: %s is no %s; convert the tensor with :astype", op, value, wanted)
      end
      values[position] = make.const(value, wanted)
    elseif numbers.is(value) then
      values[position] = numbers.convert(value, wanted or "float32")
    elseif type(value) == "boolean" then
      values[position] = make.const(value)
    elseif tir.is_expr(value) then
      values[position] = cast(dims.tensor({ value }, {}), dtype or "int64")
    end
  end
  return values
end

---The results of an operator whose last one counts how much of the others is valid.
local function trimmed(results, axes, name)
  local count, length = table.remove(results), nil
  for position, result in ipairs(results) do
    local axis = axes[position]
    if axis then
      length = length or sizes.read(count, { max = result:dim(axis), name = name })[1]
      results[position] = make.call("narrow", { result }, { axis = axis, length = length }, name)
    end
  end
  return results
end

local operators = {
  NUMBER = NUMBER, -- The `op` of an OpenCall that stands for a Lua number.
  as_values = as_values,
  as_open_values = as_open_values,
}

---Call an operator.
---@param op string
---@param args tvm.Value[]
---@param attrs? table
---@param name? string What the source model calls it, for errors and profiles.
---@return tvm.Value ... One for each result.
function operators.call(op, args, attrs, name)
  args = make.all_lifted(args)
  if operator.get(op) and has_open(args) then return open_call(op, args, attrs, name) end
  if operator.get(op).expand then
    return composite.expand(op, make.checked(op, args), attrs, function(part, inputs, given)
      return operators.call(part, inputs, given, name)
    end, name)
  end
  local call = make.call(op, args, attrs, name)
  local results, trim = make.items(call), operator.get(op).trim
  return table.unpack(trim and trimmed(results, trim(call.attrs), name or op) or results)
end

local function check_known(op, name, attribute)
  for _, element in ipairs(lists.of(attribute)) do
    if numbers.is(element) then
      errors.raise("%s: %s must be known when tracing, but a number argument is read only when the "
        .. "function runs; capture the number instead of passing it", op, name)
    end
  end
end

local function call_with(op, operands, attrs)
  for name, value in pairs(type(attrs) == "table" and attrs or {}) do
    check_known(op, name, value)
  end
  local shared = numbers.shared_dtype(op, operands)
  local results = { operators.call(op, as_values(op, operands, shared), attrs) }
  local is_number = shared and results[1].dtype == shared and #results[1].shape == 0
  if is_number and op ~= "cast" then numbers.mark(results[1]) end
  return table.unpack(results)
end

---Call an operator on graph values, tensors, numbers and sizes.
---@param op string
---@param operands any[]
---@param attrs? table
---@return tvm.Value ...
function operators.call_with(op, operands, attrs)
  return mistakes.unwatched(call_with, op, operands, attrs)
end

local function apply(op, ...) return operators.call_with(op, { ... }) end

---The tensor that gives numbers their dtype, if there is one and nothing is symbolic.
local function leading_tensor(operands)
  local leader
  for _, operand in ipairs(operands) do
    if native.type_of(operand) == "Tensor" then
      if not leader or leader.dtype == "bool" then leader = operand end
    elseif type(operand) ~= "number" and type(operand) ~= "boolean" then
      return nil
    end
  end
  return leader
end

local DEEPEST_ATTRIBUTE = 32

local function check_nesting(op, attribute, depth)
  if depth > DEEPEST_ATTRIBUTE then
    errors.raise("%s: the attributes hold themselves, or nest more than %d deep", op, depth - 1)
  end
  for _, element in next, attribute do
    if type(element) == "table" then check_nesting(op, element, depth + 1) end
  end
end

---On tensors alone it computes at once, unless an attribute has a size that only a model knows.
local function call_or_compute(op, operands, attrs)
  if attrs ~= nil then
    check_nesting(op, options.argument(op, "the attributes", attrs, "table"), 1)
  end
  local tensor = leading_tensor(operands)
  if not tensor or signature.holds_expression(attrs) then
    return operators.call_with(op, operands, attrs)
  end
  return mistakes.unwatched(require("tvm.jit.eager").call, op, operands, attrs, tensor)
end

---The function that calls an operator: `(input, ..., attrs?)`, or `(inputs, attrs?)` if variadic.
---@param op string
---@return fun(...): tvm.Value
function operators.caller(op)
  if operator.get(op).variadic then
    return function(inputs, attrs)
      if type(inputs) ~= "table" then errors.raise("%s: expected a list of graph values", op) end
      return call_or_compute(op, inputs, attrs)
    end
  end
  return function(...)
    local operands = { ... }
    local attrs = type(operands[#operands]) == "table" and table.remove(operands) or nil
    return call_or_compute(op, operands, attrs)
  end
end

local Value = native.class("GraphValue")

local function has_dtype(operand) return make.is_tensor(operand) and not numbers.is(operand) end

require("tvm.te.arithmetic")(Value, has_dtype, apply)

function Value:astype(dtype)
  return numbers.is(self) and make.call("cast", { self }, { dtype = dtype }) or cast(self, dtype)
end

local function refuse_comparison()
  errors.raise("Lua's < and > cannot compare graph values, which are known only when they run: "
    .. "write a:lt(b), :le, :gt or :ge, and choose with relay.where or relay.branch")
end

Value.__lt, Value.__le = refuse_comparison, refuse_comparison

for _, method in ipairs({ "get", "item", "tobytes", "totable" }) do
  Value[method] = function()
    errors.raise("%s: a graph value has no elements until it runs; return it from a function "
      .. "that tvm.jit compiles, which gives a tensor", method)
  end
end

function Value:reshape(shape)
  return operators.call_with("reshape", { self }, { newshape = shape, allowzero = true })
end

function Value:slice(axis, begin, stop)
  check_known("slice", "the range", { axis, begin, stop })
  local length = (stop or self:dim(axis)) - begin
  return operators.call_with("narrow", { self }, { axis = axis, begin = begin, length = length })
end

-- No operation changes a graph value, so it serves as its own copy.
function Value:copy() return self end

local COMPARISONS = {
  lt = "less",
  le = "less_equal",
  gt = "greater",
  ge = "greater_equal",
  eq = "equal",
  ne = "not_equal",
}
for method, op in pairs(COMPARISONS) do
  Value[method] = function(value, other) return apply(op, value, other) end
end

function Value:dim(axis)
  local shape = self.type.shape
  if math.type(axis) ~= "integer" or axis < -#shape or axis >= #shape then
    errors.raise("dim: a value of rank %d has no axis %s", #shape, tostring(axis))
  end
  return shape[axis % #shape + 1]
end

Value.getters = Value.getters or {}
function Value.getters.shape(value) return value.type.shape end
function Value.getters.ndim(value) return #value.type.shape end
function Value.getters.size(value) return shapes.product(value.type.shape) end

local function is_value(value) return select(2, native.type_of(value)) == "GraphValue" end

methods.guard(Value, "a graph value", is_value, { "astype", "dim", "reshape", "slice" })

return operators
