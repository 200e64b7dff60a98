-- The While loops that Keras writes for its recurrent layers, as those layers.
--
--   before:  while t < n { h, c = cell(GetItem(xs, t), h, c);  ys = SetItem(ys, t, h);  t += 1 }
--   after:   ys, h, c = nn.lstm(xs, h, c)
--
-- One product then serves the inputs of all the steps, and the steps are one kernel. A loop that
-- does anything else stays a loop.

local List = require("tvm.frontend.tensorflow.list")
local extents = require("tvm.relay.extents")
local forms = require("tvm.relay.forms")
local is_tensor = require("tvm.relay.make").is_tensor
local lists = require("tvm.runtime.lists")
local matching = require("tvm.frontend.tensorflow.matching")
local recurrent = require("tvm.frontend.common.tensorflow.recurrent")
local relay = require("tvm.relay")
local sizes = require("tvm.frontend.common.tensorflow.sizes")

local any, call, number, part = matching.any, matching.call, matching.number, matching.part

local function add(a, b) return call("AddV2", a, b) end
local function multiply(a, b) return call("Mul", a, b) end

---A bias that is absent is captured as false, so that every gate has the same one or none.
local function biased(sum, bias)
  local function without(body, name, found)
    local more = not found[bias] and body:match(sum, name, found)
    return more and setmetatable({ [bias] = false }, { __index = more }) or nil
  end
  return any(call("BiasAdd", sum, bias), add(sum, bias), without)
end

local INPUT = call("MatMul", call("TensorListGetItem", "steps", "time"), "kernel")
local RECURRED = call("MatMul", "state", "recurrent_kernel")

local function lstm_gate(op, index)
  return call(op, part(index, 4, biased(add(INPUT, RECURRED), "bias")))
end

local CELL = add(multiply(lstm_gate("Sigmoid", 1), "cell"),
  multiply(lstm_gate("Sigmoid", 0), lstm_gate("Tanh", 2)))

local function gru_parts(index)
  return part(index, 3, biased(INPUT, "bias")), part(index, 3, biased(RECURRED, "recurrent_bias"))
end

local UPDATE, RESET = call("Sigmoid", add(gru_parts(0))), call("Sigmoid", add(gru_parts(1)))
local CANDIDATE = call("Tanh", add((gru_parts(2)), multiply(RESET, (select(2, gru_parts(2))))))

---The next state of each kind of cell.
local CELLS = {
  { "lstm", multiply(lstm_gate("Sigmoid", 3), call("Tanh", CELL)) },
  { "gru", add(multiply(UPDATE, "state"), multiply(call("Sub", number(1), UPDATE), CANDIDATE)) },
  { "rnn", call("Tanh", add(biased(INPUT, "bias"), RECURRED)) },
}

local STEADY = { "steps", "kernel", "recurrent_kernel", "bias", "recurrent_bias" }

---@return string? cell
---@return tvm.Captures? found With "next", the name of the next state.
local function find_cell(body, positions)
  for _, position in ipairs(positions) do
    local input, output = body.graph.inputs[position].name, body.graph.outputs[position].name
    for _, row in ipairs(CELLS) do
      local found = body:match(row[2], output, { state = input, next = body:original(output) })
      if found then return row[1], found end
    end
  end
end

---What each changing value of the loop is: "state", "cell", "counter", "all" or "last".
---@return table<string, string>? roles By the names of the body's inputs.
local function find_roles(body, positions, found)
  local roles = {}
  for _, position in ipairs(positions) do
    local input, output = body.graph.inputs[position].name, body.graph.outputs[position].name
    local function is(pattern)
      return body:match(pattern, output, setmetatable({ own = input }, { __index = found }))
    end
    roles[input] = input == found.state and "state" or input == found.cell and is(CELL) and "cell"
      or is(add("own", number(1))) and "counter"
      or is(call("TensorListSetItem", "own", "time", "next")) and "all"
      or is(call("TensorListSetItem", "own", number(0), "next")) and "last"
    if not roles[input] then return nil end
  end
  local is_whole =
    roles[found.time] == "counter" and (not found.cell or roles[found.cell] == "cell")
  for _, key in ipairs(STEADY) do
    is_whole = is_whole and (not found[key] or body:is_steady(found[key], roles))
  end
  return is_whole and roles or nil
end

---The values that some tensors of a subgraph have on the first trip.
local function evaluate(node, graph, names, initial)
  local outputs = lists.map(names, function(name) return { name = name } end)
  return node.translate_graph(setmetatable({ outputs = outputs }, { __index = graph }), initial)
end

local function is_known_as(value, size)
  local known =
    is_tensor(value) and #value.shape == 0 and relay.known_values(sizes.widen(value))
  return known and extents.equal(known[1], size)
end

---Whether the condition only says that counters, which start at 0, are below `length`.
local function counts_to(node, roles, initial, length)
  local graph, changing = node:required("cond"), {}
  local test, pending = matching.body(graph), { graph.outputs[1] and graph.outputs[1].name }
  if #graph.inputs ~= #initial or #pending == 0 then return false end
  for position, input in ipairs(graph.inputs) do
    changing[input.name] = roles[node.attributes.body.inputs[position].name]
    if changing[input.name] == "counter" and not is_known_as(initial[position], 0) then
      return false
    end
  end
  for count, name in ipairs(pending) do
    local both = count <= #graph.nodes and test:match(call("LogicalAnd", "a", "b"), name)
    local less = test:match(call("Less", "counter", "limit"), name)
    if both then
      table.move({ both.a, both.b }, 1, 2, #pending + 1, pending)
    elseif not (less and changing[less.counter] == "counter"
      and test:is_steady(less.limit, changing)
      and is_known_as(evaluate(node, graph, { less.limit }, initial)[1], length)) then
      return false
    end
  end
  return true
end

local function has_rank(value, rank)
  return value == nil or is_tensor(value) and #value.shape == rank
end

---@return tvm.KerasRecurrence? layer
---@return tvm.Value? steps
local function describe(node, cell, found, initial)
  ---@return any
  local function value_of(key)
    return found[key] and evaluate(node, node.attributes.body, { found[key] }, initial)[1] or nil
  end
  local steps = value_of("steps")
  local layer = { cell = cell, attrs = { linear_before_reset = cell == "gru" or nil },
    states = { value_of("state"), value_of("cell") } }
  for key, rank in pairs({ kernel = 2, recurrent_kernel = 2, bias = 1, recurrent_bias = 1 }) do
    layer[key] = value_of(key)
    if not has_rank(layer[key], rank) then return nil end
  end
  local fits = List.is(steps) and not steps.slots and has_rank(steps.items, 3)
    and has_rank(layer.states[1], 2) and has_rank(layer.states[2], 2)
    and extents.equal(found.width or layer.recurrent_kernel:dim(0), layer.recurrent_kernel:dim(0))
  return fits and layer or nil, steps.items
end

local function is_blank(list, length)
  return List.is(list) and not is_tensor(list.items) and forms.of(list.items).is_empty
    and extents.equal(list:length(), length)
end

---@param node tvm.TensorflowCall A While.
---@param initial any[]
---@param positions integer[] Of the values that its body changes.
---@return any[]? results Nil unless it is a recurrent layer.
return function(node, initial, positions)
  local body = matching.body(node.attributes.body)
  local cell, found = find_cell(body, positions)
  local roles = cell and find_roles(body, positions, found)
  if not roles then return nil end
  local layer, steps = describe(node, cell, found, initial)
  if not (layer and steps and counts_to(node, roles, initial, steps:dim(0))) then return nil end
  local sequence, states = recurrent.run(node, steps, layer)
  local results = lists.join(initial)
  for _, position in ipairs(positions) do
    local role, first = roles[body.graph.inputs[position].name], initial[position]
    local rows = role == "all" and sequence
      or role == "last" and node:call("expand_dims", { states[1] }, { axis = 0 })
    if rows and not is_blank(first, rows:dim(0)) then return nil end
    results[position] = rows and List.of_rows(rows) or role == "state" and states[1]
      or role == "cell" and states[2] or node:cast(relay.dims({ steps:dim(0) }, {}), first.dtype)
  end
  return results
end
