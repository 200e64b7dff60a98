-- What an operator does with given attributes and input types.
--
-- All of it comes from running the operator's compute on placeholders, once for each signature.

local Memo = require("tvm.memo")
local ir = require("tvm.ir")
local key = require("tvm.relay.key")
local operator = require("tvm.topi.operator")
local te = require("tvm.te")
require("tvm.topi")

---@class tvm.TensorType: tvm.Node
---@field shape tvm.Dim[]
---@field dtype string

---@class tvm.Signature
---@field op string
---@field attrs table With the defaults filled in. Shared: never change it.
---@field key string Equal for equal signatures.
---@field inputs tvm.TeTensor[] Placeholders.
---@field outputs tvm.TeTensor[]
---@field output tvm.TeTensor The first of them.
---@field type tvm.TensorType The output's, or a TupleType if there are several.
---@field shape tvm.Dim[] The first output's.
---@field requirements { condition: tvm.Expr, message: string }[]
---@field is_impure boolean
---@field has_open_sizes boolean Whether the output's shape or an attribute mentions a size.

-- Each compile has size variables of its own, so what mentions one is soon of no use.
local fixed_signatures, open_signatures = Memo.new(8192), Memo.new(1024)
local by_call = setmetatable({}, { __mode = "k" })

local function holds_expression(value)
  if type(value) ~= "table" then return type(value) == "userdata" end
  for _, element in pairs(value) do
    if holds_expression(element) then return true end
  end
  return false
end

local function copied(value)
  if type(value) ~= "table" then return value end
  local copy = {}
  for name, element in pairs(value) do
    copy[name] = copied(element)
  end
  return copy
end

local function key_of(op, args, attrs)
  local parts = { op, key.of(attrs) }
  for position, arg in ipairs(args) do
    parts[position + 2] = key.of_type(arg.type)
  end
  return table.concat(parts, " ")
end

local function infer(op, args, attrs)
  local inputs = {}
  for position, arg in ipairs(args) do
    local name = "input" .. position
    inputs[position] = te.placeholder(arg.type.shape, { name = name, dtype = arg.dtype })
  end
  attrs = copied(operator.normalize_attrs(op, attrs))
  local output, requirements = operator.apply(op, inputs, attrs)
  local outputs, types, has_open_sizes = operator.results(output), {}, holds_expression(attrs)
  for position, tensor in ipairs(outputs) do
    types[position] = ir.make("TensorType", { shape = tensor.shape, dtype = tensor.dtype })
    has_open_sizes = has_open_sizes or holds_expression(tensor.shape)
  end
  return {
    op = op,
    attrs = attrs,
    key = key_of(op, args, attrs),
    inputs = inputs,
    outputs = outputs,
    output = outputs[1],
    type = #types > 1 and ir.make("TupleType", { fields = types }) or types[1],
    shape = outputs[1].shape,
    requirements = requirements or {},
    is_impure = operator.get(op).impure or false,
    has_open_sizes = has_open_sizes,
  }
end

local signature = { holds_expression = holds_expression }

---Raises the operator's error if it refuses these arguments.
---@param op string
---@param args tvm.Value[]
---@param attrs table
---@return tvm.Signature
function signature.infer(op, args, attrs)
  local text = key_of(op, args, attrs)
  local signatures = key.has_expression(text) and open_signatures or fixed_signatures
  return signatures:get(text, infer, op, args, attrs)
end

---Record the signature that a call was made from.
---@param call tvm.Value
---@param known tvm.Signature
function signature.remember(call, known)
  by_call[call] = known
end

---@param value tvm.Value
---@return tvm.Signature? signature Nil unless the value is a call of an operator.
function signature.of(value)
  local known = by_call[value]
  if not known and ir.kind(value) == "GraphCall" and type(value.op) == "string" then
    known = signature.infer(value.op --[[@as string]], value.args, value.attrs)
    by_call[value] = known
  end
  return known
end

return signature
