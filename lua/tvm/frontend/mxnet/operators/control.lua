-- MXNet's branches and loops. Lists named "*_locs" pair a node's inputs with a subgraph's.

local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local registry = require("tvm.frontend.mxnet.registry")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local function define(name, subgraphs, declared, run)
  declared = ("num_args num_outputs %s!graph %s"):format(table.concat(subgraphs, "!graph "),
    declared)
  local translation = registry.define(name, { 0, support.MANY }, declared, run)
  translation.outputs, translation.subgraphs = support.MANY, subgraphs
end

local function at(values, places)
  return lists.map(places, function(place)
    return values[place + 1] or errors.raise("there is no input %d", place)
  end)
end

local function holds(node, values, places)
  local ops, result = node:composer(), node:subgraph("cond", at(values, places))[1]
  return ops:reshape(ops:call("not_equal", { result or errors.raise("it has no condition"), 0 }),
    {})
end

define("_cond", { "cond", "then_branch", "else_branch" },
  "cond_input_locs!ints then_input_locs!ints else_input_locs!ints",
  function(node, given)
    local function branch(side)
      return function()
        return table.unpack(
          node:subgraph(side .. "_branch", at(node.inputs, given[side .. "_input_locs"])))
      end
    end
    return relay.branch(holds(node, node.inputs, given.cond_input_locs), branch("then"),
      branch("else"), node.name)
  end)

---A body gives its rows, and then its state.
local function state_and_rows(outputs, row_count)
  if row_count < 0 or row_count > #outputs then errors.raise("the body has too few outputs") end
  return shapes.slice(outputs, row_count + 1), shapes.slice(outputs, 1, row_count)
end

local function stacks_and_state(results, state_count, finish)
  local stacks = lists.map(shapes.slice(results, state_count + 1), finish)
  return table.unpack(lists.join(stacks, shapes.slice(results, 1, state_count)))
end

define("_foreach", { "body" },
  "num_out_data!int in_data_locs!ints in_state_locs!ints remain_locs!ints",
  function(node, given)
    local data_count, state_count = #given.in_data_locs, #given.in_state_locs
    local places, length =
      lists.join(given.in_data_locs, given.in_state_locs, given.remain_locs), node:input(1):dim(0)
    local initial = shapes.slice(node.inputs, data_count + 1, data_count + state_count)
    local results = node:loop(relay.dims({ length }, {}), nil, initial, function(trip, ...)
      local args, state = {}, { ... }
      for position, place in ipairs(places) do
        local value = state[position - data_count] or node:input(position)
        if position <= data_count then
          value = node:call("take", { value, trip })
          value = dimensions.with_an_axis(node, value)
        end
        args[place + 1] = value
      end
      return state_and_rows(node:subgraph("body", args), given.num_out_data)
    end)
    return stacks_and_state(results, state_count, function(stack)
      return node:reshape(stack, shapes.with(stack.shape, 1, length))
    end)
  end)

-- The rows of trips that are not made, which MXNet leaves undefined, are zeros.
define("_while_loop", { "cond", "body" },
  [[num_out_data!int max_iterations!int cond_input_locs!ints func_input_locs!ints
    func_var_locs!ints]],
  function(node, given)
    local places, most = at(given.func_input_locs, given.func_var_locs), given.max_iterations
    local function with_state(state)
      local values = shapes.slice(node.inputs, 1)
      for position, place in ipairs(places) do values[place + 1] = state[position] end
      return values
    end
    local starts = holds(node, node.inputs, given.cond_input_locs)
    local results = node:loop(relay.const(most, "int64"), starts, at(node.inputs, places),
      function(_, ...)
        local outputs = node:subgraph("body", at(with_state({ ... }), given.func_input_locs))
        local state, rows = state_and_rows(outputs, given.num_out_data)
        return state, rows, holds(node, with_state(state), given.cond_input_locs)
      end)
    return stacks_and_state(results, #places, function(stack)
      local none = lists.map(stack.shape, function() return 0 end)
      return node:call("nn.pad", { stack },
        { pad_before = none, pad_after = shapes.with(none, 1, most - stack:dim(0)) })
    end)
  end)
