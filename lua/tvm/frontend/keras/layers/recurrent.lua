-- Keras's recurrent layers, and what is left of their wrappers; see ../wiring.lua.
--
-- A mask may have gaps. The real steps are moved to the front, run as a shorter sequence, and then
-- put back, so that a masked layer is still one kernel.

local activation = require("tvm.frontend.keras.activation")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local recurrent = require("tvm.frontend.common.tensorflow.recurrent")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.KerasOperator>
local layers = {}

local function activations_from(default)
  return { default, "tanh", "sigmoid", "hard_sigmoid", "relu", "linear", "softplus", "softsign",
    "elu" }
end

---Those of our layer. Each function that has parameters takes the next of the lists.
local function attrs_of(node, names)
  local attrs = { activations = {}, activation_alpha = {}, activation_beta = {} }
  for position, name in ipairs(names) do
    attrs.activations[position] = name == "linear" and "affine" or name
    local slope = name == "hard_sigmoid" and activation.hard_slope(node:is_modern())
    if slope or name == "linear" or name == "elu" then
      table.insert(attrs.activation_alpha, slope or 1.0)
    end
    if slope or name == "linear" then table.insert(attrs.activation_beta, slope and 0.5 or 0.0) end
  end
  return attrs
end

local function describe(node, cell, x, states)
  local ops, given = node:composer(), node.attributes
  local gate, own = given.recurrent_activation, given.activation
  local layer = {
    cell = cell,
    kernel = node:weight("cell/kernel"),
    recurrent_kernel = node:weight("cell/recurrent_kernel"),
    bias = node:weight("cell/bias"),
    attrs = attrs_of(node,
      ({ rnn = { own }, gru = { gate, own }, lstm = { gate, own, own } })[cell]),
    states = {},
  }
  if states and #states ~= (cell == "lstm" and 2 or 1) then
    errors.raise("is given %d initial states", #states)
  end
  for position = 1, cell == "lstm" and 2 or 1 do
    layer.states[position] = states and node:real(states[position])
      or ops:full({ x:dim(1), layer.recurrent_kernel:dim(0) }, 0, x.dtype)
  end
  layer.attrs.linear_before_reset = given.reset_after
  if given.reset_after and layer.bias then
    layer.bias, layer.recurrent_bias = ops:pick(layer.bias, 0, 0), ops:pick(layer.bias, 0, 1)
  end
  return layer
end

local function take_steps(node, x, places)
  places = node:call("broadcast_to", { node:expanded(places, -1) }, { shape = x.shape })
  return node:call("gather", { x, places }, { axis = 0 })
end

---A masked step repeats the last real output, or else gives zeros.
---@param mask tvm.Value { time, batch }
local function run_masked(node, x, mask, layer)
  local ops = node:composer()
  local flags = ops:cast(mask, "int32")
  layer.lengths = ops:call("sum", { flags }, { axis = 0 })
  local order = ops:call("argsort", { ops:subtract(1, flags) }, { axis = 0 })
  local packed, states = recurrent.run(node, take_steps(node, x, order), layer)
  local seen = ops:call("cumsum", { flags }, { axis = 0 })
  local sequence = take_steps(node, packed, ops:call("maximum", { ops:subtract(seen, 1), 0 }))
  local is_shown = node.attributes.zero_output_for_mask and mask or ops:call("greater", { seen, 0 })
  return ops:call("where", { node:expanded(is_shown, -1), sequence, 0 }), states
end

local function translate(node, cell, x, initial)
  local ops, given, mask = node:composer(), node.attributes, node.masks[x]
  node.expect_rank(x, 3)
  local function in_time_order(value)
    value =
      given.time_major and value or ops:transpose(value, { 1, 0, #value.shape > 2 and 2 or nil })
    return given.go_backwards and ops:call("flip", { value }, { axis = 0 }) or value
  end
  x = in_time_order(node:real(x))
  local layer = describe(node, cell, x, initial)
  local sequence, states
  if mask then
    shapes.expect(mask, { false, false }, "the mask")
    sequence, states = run_masked(node, x, in_time_order(mask), layer)
  else
    sequence, states = recurrent.run(node, x, layer)
  end
  if not given.return_sequences then
    return mask and ops:pick(sequence, 0, x:dim(0) - 1) or states[1], table.unpack(states)
  end
  node.result_mask = node:passes_step_masks() and mask or nil
  return given.time_major and sequence or ops:transpose(sequence, { 1, 0, 2 }), table.unpack(states)
end

for name, cell in pairs({ SimpleRNN = "rnn", GRU = "gru", LSTM = "lstm" }) do
  layers[name] = {
    call = "sequences initial_state*?",
    attributes = {
      activation = activations_from("tanh"),
      recurrent_activation = cell ~= "rnn" and activations_from("sigmoid") or nil,
      reset_after = cell == "gru" and "bool" or nil,
      go_backwards = false,
      return_sequences = false,
      return_state = false,
      stateful = false,
      time_major = false,
      use_bias = true,
      zero_output_for_mask = false,
    },
    unread = "units unroll implementation unit_forget_bias use_cudnn",
    weights = "cell/kernel cell/recurrent_kernel cell/bias:use_bias",
    outputs = 3,
    translate = function(node, ...) return translate(node, cell, ...) end,
  }
end

layers.ReverseTime = {
  is_internal = true,
  attributes = { time_major = false },
  translate = function(node, x)
    return node:call("flip", { x }, { axis = node.attributes.time_major and 0 or 1 })
  end,
}

layers.Bidirectional = {
  call = "forward backward",
  attributes = { merge_mode = { "concat", "sum", "mul", "ave" } },
  keeps_mask = true,
  translate = function(node, forward, backward)
    local ops, mode = node:composer(), node.attributes.merge_mode
    if mode == "concat" then return ops:join({ forward, backward }, -1) end
    if mode == "mul" then return ops:multiply(forward, backward) end
    return mode == "sum" and ops:add(forward, backward) or ops:divide(ops:add(forward, backward), 2)
  end,
}

local function merge_time(node, x)
  return node:reshape(x, lists.join({ x:dim(0) * x:dim(1) }, shapes.slice(x.shape, 3)))
end

layers.MergeTime = {
  is_internal = true,
  translate = function(node, x)
    local mask = node.masks[x]
    node.result_mask = mask and #mask.shape > 2 and merge_time(node, mask) or nil
    return merge_time(node, x)
  end,
}

layers.TimeDistributed = {
  call = "merged original",
  translate = function(node, merged, original)
    local function split_time(x)
      return node:reshape(x,
        lists.join({ original:dim(0), original:dim(1) }, shapes.slice(x.shape, 2)))
    end
    local inner, outer = not node:is_modern() and node.masks[merged], node.masks[original]
    local outer_fits = outer and node:passes_step_masks() and #outer.shape <= #merged.shape
    node.result_mask = inner and split_time(inner) or outer_fits and outer or nil
    return split_time(merged)
  end,
}

return layers
