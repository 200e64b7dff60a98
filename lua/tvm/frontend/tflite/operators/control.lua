-- TensorFlow Lite's branches, loops and variables; see ../variables.lua for how those look here.

local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local function define(name, fewest, translate)
  operators[name] = { inputs = { fewest, support.MANY }, outputs = support.MANY, quantized = true,
    translate = translate }
end

define("IF", 1, function(node, condition)
  local function branch(name)
    return function() return table.unpack(node:subgraph(name, node:inputs_from(2))) end
  end
  return relay.branch(condition, branch("then_branch"), branch("else_branch"), node.name)
end)

define("WHILE", 1, function(node)
  local initial = node:inputs_from(1)
  local own_count = #node.source.operands
  -- The condition gives the variables after its answer, and may have changed them.
  local function test(state)
    local results = node:subgraph("condition", state)
    if #results ~= 1 + #state - own_count then
      errors.raise("the condition must have one output")
    end
    return results[1], shapes.join(shapes.slice(state, 1, own_count), shapes.slice(results, 2))
  end
  local condition, state = test(initial)
  return relay.loop(condition, state, function(...)
    return test(node:subgraph("body", { ... }))
  end, node.name)
end)

define("STABLEHLO_COMPOSITE", 0, function(node)
  return table.unpack(node:subgraph("body", node:inputs_from(1)))
end)

local function unless_started(node, started, kept, first)
  local known = relay.known_values(started)
  if known then return known[1] == 1 and kept or first end
  return rawequal(kept, first) and kept or node:call("where", { started, kept, first })
end

define("CALL_ONCE", 1, function(node, started)
  local kept = node:inputs_from(2)
  local values = node:subgraph("body", kept)
  for position, value in ipairs(kept) do
    values[position] = unless_started(node, started, value, values[position])
  end
  return table.unpack(values)
end)

-- Which variable a handle stands for is settled when the file is read.
define("VAR_HANDLE", 0, function() return relay.const(0, "int32") end)

for _, name in ipairs({ "READ_VARIABLE", "ASSIGN_VARIABLE", "DENSIFY" }) do
  operators[name] = { inputs = { 1, 1 }, quantized = true, translate = function(_, x) return x end }
end

operators.FIRST_VALUE = {
  inputs = { 2, 2 },
  is_internal = true,
  attributes = { value = "int" },
  translate = function(node, started, kept)
    local first = node:composer():full(kept.shape, node.attributes.value, kept.dtype)
    return unless_started(node, started, kept, first)
  end,
}

operators.MARK_STARTED = {
  inputs = { 1, 1 },
  is_internal = true,
  translate = function() return relay.const(true) end,
}

return operators
