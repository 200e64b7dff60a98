-- Operators on tensors, computed at once: each is a jitted function of its operands.

local Cache = require("tvm.relay.cache")
local errors = require("tvm.runtime.errors")
local jit = require("tvm.jit")
local key = require("tvm.relay.key")
local make = require("tvm.relay.make")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local operators = require("tvm.relay.operators")
local trace = require("tvm.jit.trace")
local tree = require("tvm.runtime.tree")

local eager = {}

---Tensors have their elements even during a trace.
local NEVER_TRACING = { false }

local by_call = Cache.new(1024)

local function jitted(func, name) return jit.wrap(func, { name = name }, nil, NEVER_TRACING) end

---A number as the kind that the tensor holds, so that 2 and 2.0 are one signature.
local function number_for(tensor, number)
  if tensor.dtype:find("float") then return number + 0.0 end
  return math.tointeger(number) or number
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
    args[position] = type(operand) == "number" and number_for(tensor, operand) or operand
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
    if type(b) == "number" then return on_tensors(a, number_for(a, b)) end
    if type(a) == "number" then return on_tensors(number_for(b, a), b) end
    if nd.is_tensor(a) and nd.is_tensor(b) then return on_tensors(a, b) end
    if trace.is_value(b) then return on_values(make.const(a), b) end
    errors.raise("a tensor computes with a tensor or a number, not with %s",
      errors.describe(nd.is_tensor(a) and b or a))
  end
end

return eager
