-- MXNet's fused recurrent layer. Its parameters are one vector: the two matrices of each layer and
-- direction, and then their two biases.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local registry = require("tvm.frontend.mxnet.registry")

---`gates` has the place in MXNet's order of each of ours.
local MODES = {
  rnn_tanh = { op = "nn.rnn", gates = { 0 }, activations = { "tanh" } },
  rnn_relu = { op = "nn.rnn", gates = { 0 }, activations = { "relu" } },
  gru = { op = "nn.gru", gates = { 1, 0, 2 }, linear_before_reset = true },
  lstm = { op = "nn.lstm", gates = { 0, 3, 1, 2 } },
}

---For each layer, its w, r and bias, with an axis for the directions.
local function unpack_parameters(node, given, parameters, inputs, directions)
  local ops, hidden, gates = node:composer(), given.state_size, MODES[given.mode].gates
  local offset, layers = 0, {}
  local function take(columns)
    local size = hidden * columns
    local parts = lists.map(gates, function(gate)
      return ops:call("narrow", { parameters }, { begin = offset + gate * size, length = size })
    end)
    offset = offset + #gates * size
    return ops:reshape(ops:join(parts, 0), { 1, #gates * hidden, columns })
  end
  for number = 1, given.num_layers do
    local w, r = {}, {}
    for side = 1, directions do
      w[side] = take(number == 1 and inputs or hidden * directions)
      r[side] = take(hidden)
    end
    layers[number] = { ops:join(w, 0), ops:join(r, 0) }
  end
  for _, layer in ipairs(layers) do
    local biases = {}
    for part = 1, 2 * directions do biases[part] = take(1) end
    layer[3] = ops:reshape(ops:join(biases, 0), { directions, -1 })
  end
  if type(offset) == "number" and parameters:dim(0) ~= offset then
    errors.raise("it needs %d parameters, not %s", offset, parameters:dim(0))
  end
  return layers
end

registry.define("RNN", { 3, 4 }, [[state_size!int num_layers!int bidirectional=false p state_outputs
  mode=lstm|gru|rnn_relu|rnn_tanh lstm_state_clip_nan=false| use_sequence_length=false|]],
  function(node, given, x, parameters, state)
    local ops, mode, directions = node:composer(), MODES[given.mode], given.bidirectional and 2 or 1
    if given.state_size < 1 or given.num_layers < 1 then
      errors.raise("its sizes must be positive")
    end
    local first, last = { state, given.mode == "lstm" and node:input(4) or nil }, { {}, {} }
    local state_shape = { given.num_layers * directions, x:dim(1), given.state_size }
    local layers =
      unpack_parameters(node, given, ops:reshape(parameters, { -1 }), x:dim(2), directions)
    for number, weights in ipairs(layers) do
      local states = lists.map(first, function(all)
        all = ops:call("broadcast_to", { all }, { shape = state_shape })
        return ops:slice(all, 0, (number - 1) * directions, number * directions)
      end)
      local sequence
      sequence, last[1][number], last[2][number] =
        ops:call(mode.op, lists.join({ x }, weights, states), {
          direction = given.bidirectional and "bidirectional" or "forward",
          activations = mode.activations,
          linear_before_reset = mode.linear_before_reset,
        })
      x = ops:reshape(ops:transpose(sequence, { 0, 2, 1, 3 }),
        { x:dim(0), x:dim(1), directions * given.state_size })
    end
    return x, ops:join(last[1], 0), first[2] and ops:join(last[2], 0)
  end).outputs = 3
