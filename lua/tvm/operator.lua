-- tvm.operator: a user's own operator, as one function of te tensors and of graph values.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local operator = require("tvm.topi.operator")
local operators = require("tvm.relay.operators")
local options = require("tvm.runtime.options")
local topi = require("tvm.topi")

local FIELDS = {
  attrs = "table",
  variadic = "boolean",
  check = "function",
  compute = "function",
  gradient = "function|boolean",
}

---`beta = 1` does not mean that beta must be whole.
local function any_number(value, key)
  if type(value) == "number" then return value end
  errors.raise("%s must be a number, not %s", key, errors.describe(value))
end

local function has_te_tensor(values)
  for _, value in ipairs(values) do
    if native.type_of(value) == "TeTensor" then return true end
  end
  return false
end

---@param name string
---@param given tvm.OperatorDefinition
---@return function
return function(name, given)
  if type(name) ~= "string" then
    errors.raise("tvm.operator: the name must be a string, not %s", errors.describe(name))
  end
  local definition, attrs = options.check("tvm.operator", given, FIELDS), {}
  for key, default in pairs(definition.attrs or {}) do
    attrs[key] = type(default) == "number"
      and operator.attribute({ default = default, parse = any_number }) or default
  end
  definition.attrs = attrs
  if definition.gradient == true then definition.gradient = nil end
  operator.define(name, definition)
  local on_tensors, on_values = topi.derive(name), operators.caller(name)
  return function(...)
    local inputs = definition.variadic and type(...) == "table" and ... or { ... }
    return (has_te_tensor(inputs) and on_tensors or on_values)(...)
  end
end
