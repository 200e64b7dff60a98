-- Replace the calls of some operators by a user's rules.
--
--   before:  nn.softplus(x)              rules = { ["nn.softplus"] = function(call, x) ... end }
--   after:   log(1 + exp(x))

local ConvertLayout = require("tvm.relay.transform.convert_layout")
local PackWeights = require("tvm.relay.transform.pack_weights")
local errors = require("tvm.runtime.errors")
local is_op = require("tvm.relay.dataflow_pattern").is_op
local signature = require("tvm.relay.signature")
local substitute = require("tvm.relay.substitute")
local transform = require("tvm.transform")

---By operator, what gives the replacement of a call from it and its arguments; nothing keeps it.
---@alias tvm.OperatorRules table<string, fun(call: tvm.Value, ...: tvm.Value): tvm.Value?>

local function replacing(name, rules)
  if type(rules) ~= "table" then
    errors.raise("%s: expected a table of functions by operator, got %s", name,
      errors.describe(rules))
  end
  for op, rule in pairs(rules) do
    is_op(op)
    if type(rule) ~= "function" then
      errors.raise("%s: the rule for '%s' is no function", name, op)
    end
  end
  return transform.function_pass(function(func)
    return substitute.values(name, func, function(value)
      local known = signature.of(value)
      return known and rules[known.op] and rules[known.op](value, table.unpack(value.args))
    end)
  end, { name = name })
end

local passes = {}

---Replace the calls of some operators by rules, once.
---@param rules tvm.OperatorRules
---@return tvm.Pass
function passes.Legalize(rules) return replacing("Legalize", rules) end

---Rules put transposes around their operators, and those then move down until they cancel.
---Without rules, data and weights get the layouts that a build gives them.
---@param rules? tvm.OperatorRules
---@return tvm.Pass
function passes.AlterOpLayout(rules)
  local first = rules and replacing("AlterOpLayout", rules) or ConvertLayout()
  local second = rules and ConvertLayout({}) or PackWeights()
  return transform.module_pass(function(module) return second(first(module)) end,
    { name = "AlterOpLayout" })
end

return passes
