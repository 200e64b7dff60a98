-- Operators on tensors, computed at once: each is a jitted function of its operands.

local Memo = require("tvm.memo")
local errors = require("tvm.runtime.errors")
local jit = require("tvm.jit")
local key = require("tvm.relay.key")
local make = require("tvm.relay.make")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local operators = require("tvm.relay.operators")
local tir = require("tvm.tir")
local trace = require("tvm.jit.trace")
local tree = require("tvm.runtime.tree")

local eager = {}

---Tensors have their elements even during a trace.
local NEVER_TRACING = { false }

local by_call = Memo.new(1024)

local function jitted(func, name) return jit.wrap(func, { name = name }, nil, NEVER_TRACING) end

local function is_plain(operand)
  return nd.is_tensor(operand) or type(operand) == "number" or type(operand) == "boolean"
end

---A number as the kind that the tensor holds, so that 2 and 2.0 are one signature.
local function passed(operand, tensor)
  if type(operand) ~= "number" then return operand end
  if tensor.dtype:find("float") then return operand + 0.0 end
  return math.tointeger(operand) or operand
end

local function new_call(op, attrs)
  local own = tree.map(op, attrs, "attrs", function(leaf) return leaf end)
  return jitted(function(...) return operators.call_with(op, { ... }, own) end, op)
end

---@param op string
---@param operands (tvm.NDArray|number|boolean)[]
---@param attrs? table
---@param tensor tvm.NDArray The operand whose dtype numbers take.
---@return tvm.NDArray ...
function eager.call(op, operands, attrs, tensor)
  local args = {}
  for position, operand in ipairs(operands) do
    args[position] = passed(operand, tensor)
    trace.note_captured(operand)
  end
  return by_call:get(attrs and op .. key.of(attrs) or op, new_call, op, attrs)(table.unpack(args))
end

---What a metamethod or a method of graph values is for tensors.
---@param name string
---@return fun(a: any, b: any): any
function eager.method(name)
  local on_values = native.class("GraphValue")[name]
  local on_tensors = jitted(function(a, b) return on_values(a, b) end, name:match("%a+"))
  return function(a, b)
    local tensor, other = a, b
    if not nd.is_tensor(a) then tensor, other = b, a end
    if not nd.is_tensor(tensor) then
      errors.raise("%s is a method of a tensor: call it with a colon", name)
    elseif is_plain(other) then
      trace.note_captured(a, b)
      return on_tensors(passed(a, tensor), passed(b, tensor))
    elseif trace.is_value(b) or tir.is_expr(b) then
      return on_values(make.const(a), b)
    end
    errors.raise("a tensor computes with a tensor or a number, not with %s", errors.describe(other))
  end
end

return eager
