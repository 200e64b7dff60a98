-- Core ML's branches and loops, in the form that network.lua gives them.

local errors = require("tvm.runtime.errors")
local registry = require("tvm.frontend.coreml.registry")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local function holds(node, x)
  local ops = node:composer()
  return ops:reshape(ops:call("greater", { ops:call("abs", { x }), 1e-6 }), {})
end

registry.define("branch", 1, "ifBranch!graph elseBranch!graph", function(node, _, condition)
  local function side(name)
    return function() return table.unpack(node:subgraph(name, {})) end
  end
  return relay.branch(holds(node, condition), side("ifBranch"), side("elseBranch"), node.name)
end).outputs = support.MANY

-- Its inputs are the state, what else the body reads, any condition, and any count of trips.
registry.define("loop", { 0, support.MANY }, "body!graph hasCondition=false maxLoopIterations=0",
  function(node, given, ...)
    local inputs, count, passed = { ... }, #node.output_names, #given.body.inputs
    local starts = given.hasCondition and holds(node, inputs[passed + 1]) or nil
    local most = inputs[passed + (starts and 2 or 1)]
    most = most and node:reshape(node:cast(most, "int64"), {})
      or given.maxLoopIterations > 0 and relay.const(given.maxLoopIterations, "int64")
      or nil
    if not (most or starts) then errors.raise("it has no condition and no count") end
    return table.unpack(node:loop(most, starts, shapes.slice(inputs, 1, count), function(_, ...)
      local outputs =
        node:subgraph("body", shapes.join({ ... }, shapes.slice(inputs, count + 1, passed)))
      return shapes.slice(outputs, 1, count), {}, starts and holds(node, outputs[count + 1])
    end))
  end).outputs = support.MANY
