-- TensorFlow Lite's recurrent layers. Each gives its outputs, and then its new states.

local errors = require("tvm.runtime.errors")
local integer_lstm = require("tvm.frontend.tflite.integer_lstm")
local lists = require("tvm.runtime.lists")
local lstm = require("tvm.frontend.tflite.lstm")
local products = require("tvm.frontend.tflite.products")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.TfliteOperator>
local operators = {}

---Call `run(node, x)` on data of { time, batch, features }, whatever form the node has it in.
local function by_time(run)
  return function(node, x)
    local ops, is_step = node:composer(), node.attributes.time_major == nil
    local function swapped(y)
      return node.attributes.time_major and y or ops:transpose(y, { 1, 0, 2 })
    end
    shapes.expect(x, is_step and { false, false } or { false, false, false }, "the data")
    local results =
      { run(node, is_step and ops:call("expand_dims", { x }, { axis = 0 }) or swapped(x)) }
    results[1] = is_step and ops:pick(results[1], 0, 0) or swapped(results[1])
    return table.unpack(results)
  end
end

---A float layer that our own operator serves.
---@param layer { w: tvm.Value, r: tvm.Value, bias: tvm.Value, states: tvm.Value[] }
local function call_layer(node, op, x, layer, attrs)
  local ops = node:composer()
  local bias = ops:join({ layer.bias, ops:call("zeros_like", { layer.bias }) })
  local args = lists.map(shapes.join({ layer.w, layer.r, bias }, layer.states), function(value)
    return ops:call("expand_dims", { value }, { axis = 0 })
  end)
  local results = { ops:call(op, shapes.join({ x }, args), attrs) }
  for position, result in ipairs(results) do
    results[position] = ops:call("squeeze", { result }, { axis = position == 1 and 1 or 0 })
  end
  return table.unpack(results)
end

---Any other: `step(x at one time, states...)` gives the new states, of which the first is output.
local function repeat_step(node, x, states, step)
  local ops, count = node:composer(), x:dim(0)
  if shapes.is(count, 1) then
    states = { step(ops:pick(x, 0, 0), table.unpack(states)) }
    return ops:call("expand_dims", { states[1] }, { axis = 0 }), table.unpack(states)
  end
  local results = node:loop(relay.dims({ count }, {}), nil, states, function(time, ...)
    local after = { step(ops:call("take", { x, time }), ...) }
    return after, { after[1] }
  end)
  local rows = table.remove(results)
  return ops:reshape(rows, shapes.join({ count }, states[1].shape)), table.unpack(results)
end

---A state, for as many sequences as `x` has.
local function state_of(node, position, x)
  local state, declared = node:input(position), node.source.operands[position]
  if not declared.is_variable then errors.raise("'%s' must be a variable", declared.name) end
  return node:reshape(state, { x:dim(1), -1 })
end

local OUR_ACTIVATIONS = { tanh = "tanh", relu = "relu" }

local function float_lstm(node, x)
  local states = { state_of(node, lstm.STATE, x), state_of(node, lstm.CELL, x) }
  local given, activation = node.attributes, OUR_ACTIVATIONS[node.attributes.activation]
  local is_plain = activation and not next(lstm.extras_of(node))
  if not is_plain or node:input(lstm.INPUT_WEIGHTS).dtype ~= x.dtype then
    return repeat_step(node, x, states, function(...) return lstm.step(node, ...) end)
  end
  local layer = { states = states }
  for key, first in pairs({ w = lstm.INPUT_WEIGHTS, r = lstm.STATE_WEIGHTS, bias = lstm.BIASES }) do
    layer[key] = lstm.stacked(node, first)
  end
  return call_layer(node, "nn.lstm", x, layer, {
    activations = { "sigmoid", activation, activation },
    cell_clip = given.cell_clip > 0 and given.cell_clip or nil,
  })
end

local function quantized_lstm(node, x)
  return integer_lstm(node, x, state_of(node, lstm.STATE, x), state_of(node, lstm.CELL, x))
end

local function define(name, fewest, most, outputs, translate, quantized)
  operators[name] = { inputs = { fewest, most }, outputs = outputs, translate = translate,
    hybrid = translate, quantized = quantized }
end

for _, name in ipairs({ "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM" }) do
  define(name, 1, 24, 3, by_time(float_lstm), by_time(quantized_lstm))
end

-- After the data come each way's weights, then each way's two states, then other data for the
-- second way, and then weights by which both ways would read that.
local FORWARD, BACKWARD = { weights = 2, states = 36 }, { weights = 19, states = 38 }
local OTHER_DATA, OTHER_FORGET_WEIGHTS = 40, 42

local function one_way(node, way, x)
  local positions = { 1, [lstm.STATE] = way.states, [lstm.CELL] = way.states + 1 }
  for position = 2, lstm.STATE - 1 do positions[position] = way.weights + position - 2 end
  local output, state, cell = by_time(float_lstm)(node:with_inputs(positions), x)
  return output, { state, cell }
end

define("BIDIRECTIONAL_SEQUENCE_LSTM", 1, 48, 6, function(node, x)
  if node.inputs[OTHER_FORGET_WEIGHTS] then errors.raise("auxiliary weights are not supported") end
  local function reversed(y)
    return (node:call("reverse", { y }, { axis = node.attributes.time_major and 0 or 1 }))
  end
  local ahead, first_states = one_way(node, FORWARD, x)
  local back, second_states = one_way(node, BACKWARD, reversed(node.inputs[OTHER_DATA] or x))
  local outputs = { ahead, reversed(back) }
  if node.attributes.merge_outputs then outputs = { node:composer():join(outputs, -1) } end
  if #outputs ~= #node.source.results then errors.raise("it must have %d outputs", #outputs) end
  return table.unpack(lists.join(outputs, first_states, second_states))
end)

local function rnn(node, x)
  local state, activation = state_of(node, 5, x), OUR_ACTIVATIONS[node.attributes.activation]
  local w, r, bias = table.unpack(node.inputs, 2, 4)
  if activation and w.dtype == "float32" then
    return call_layer(node, "nn.rnn", x, { w = w, r = r, bias = bias, states = { state } },
      { activations = { activation } })
  end
  return repeat_step(node, x, { state }, function(row, before)
    local given, recalled = products.by_matrix(node, row, 2), products.by_matrix(node, before, 3)
    return node:activate(bias + given + recalled)
  end)
end

for _, name in ipairs({ "RNN", "UNIDIRECTIONAL_SEQUENCE_RNN" }) do
  define(name, 5, 5, 2, by_time(rnn))
end

-- Each filter remembers its latest values, and `rank` filters add up to one unit.
define("SVDF", 3, 5, 2, function(node, x, _, _, bias)
  local ops, by_age = node:composer(), node:real(3)
  local features, state = products.by_matrix(node, x, 2), node:input(5)
  local memory = ops:reshape(state, { x:dim(0), by_age:dim(0), by_age:dim(1) })
  memory = ops:call("nn.fifo_buffer",
    { ops:call("expand_dims", { features }, { axis = -1 }), memory },
    { axis = -1 })
  local filtered = ops:call("sum", { ops:multiply(memory, by_age) }, { axis = -1 })
  local units = ops:call("sum", { ops:reshape(filtered, { x:dim(0), -1, node.attributes.rank }) },
    { axis = -1 })
  return node:activate(bias and ops:add(units, bias) or units), ops:reshape(memory, state.shape)
end)

return operators
