-- Core ML's recurrent layers, on blobs { sequence, batch, channels, 1, 1 }.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")

local define = require("tvm.frontend.coreml.registry").define

local CLIP = 50
---Ours, and how many parameters each takes.
local ACTIVATIONS = {
  sigmoid = { "sigmoid", 0 },
  tanh = { "tanh", 0 },
  ReLU = { "relu", 0 },
  linear = { "affine", 2 },
  scaledTanh = { "scaled_tanh", 2 },
  sigmoidHard = { "hard_sigmoid", 2 },
}
local SIZES = "inputVectorSize=0 outputVectorSize=0 reverseInput=false "
local LSTM_GATES = { "inputGate", "outputGate", "forgetGate", "blockInput" }

---Core ML clips what each activation is given, which changes nothing in one that saturates.
local function activations(list)
  local attrs = { activations = {}, activation_alpha = {}, activation_beta = {} }
  for position, stored in ipairs(list) do
    local name, parameters = next(stored)
    local row = ACTIVATIONS[name] or errors.raise("a gate cannot have the activation %s", name)
    ---@cast parameters -?
    attrs.activations[position] = row[1]
    if row[2] > 0 then
      table.insert(attrs.activation_alpha, parameters.alpha or 0)
      table.insert(attrs.activation_beta, parameters.beta or 0)
    end
    if name == "ReLU" or name == "linear" then attrs.clip = CLIP end
  end
  return attrs
end

---Of each direction, the weights of each gate: { directions, gates * hidden, ... }.
local function stacked(node, directions, gates, suffix, shape)
  local ops = node:composer()
  return ops:call("stack", lists.map(directions, function(stored)
    return ops:join(
      lists.map(gates, function(gate) return node:weights(stored[gate .. suffix], shape) end), 0)
  end))
end

local function weights_of(node, given, directions, gates, has_bias)
  local ops, hidden = node:composer(), given.outputVectorSize
  local zeros = ops:full({ #directions, #gates * hidden }, 0, "float32")
  return {
    stacked(node, directions, gates, "WeightMatrix", { hidden, given.inputVectorSize }),
    stacked(node, directions, gates, "RecursionMatrix", { hidden, hidden }),
    ops:join(
      { has_bias and stacked(node, directions, gates, "BiasVector", { hidden }) or zeros, zeros },
      1),
  }
end

---The states come after the sequence, as inputs and as outputs, one direction after the other.
---@param layer table Our `op`, its `attrs`, `weights` and `peepholes`, and whether the sequence
---`is_whole` in its output.
local function run(node, given, layer, x, ...)
  local ops, first, hidden = node:composer(), { ... }, given.outputVectorSize
  local directions, each, states = layer.weights[1]:dim(0), layer.op == "nn.lstm" and 2 or 1, {}
  if #x.shape < 4 then errors.raise("needs five axes, not %s", shapes.text(x.shape)) end
  local batch = #x.shape == 5 and x:dim(1) or 1
  for kind = 1, each do
    local parts = {}
    for side = 1, directions do
      local state, shape = first[(side - 1) * each + kind], { 1, batch, hidden }
      parts[side] = state and ops:reshape(state, shape) or ops:full(shape, 0, "float32")
    end
    states[kind] = ops:join(parts, 0)
  end
  local steps = ops:reshape(x, { x:dim(0), batch, given.inputVectorSize })
  if given.reverseInput then steps = ops:call("reverse", { steps }) end
  layer.attrs.direction = directions == 2 and "bidirectional" or "forward"
  local found = {
    ops:call(layer.op, lists.join({ steps }, layer.weights, states, { layer.peepholes }),
      layer.attrs),
  }
  local function as_blob(value, length, channels)
    return ops:reshape(value,
      lists.join({ length }, #x.shape == 5 and { batch } or {}, { channels, 1, 1 }))
  end
  local results = {
    layer.is_whole
        and as_blob(ops:transpose(found[1], { 0, 2, 1, 3 }), x:dim(0), directions * hidden)
      or as_blob(ops:transpose(found[2], { 1, 0, 2 }), 1, directions * hidden),
  }
  for side = 1, directions do
    for kind = 1, each do
      results[#results + 1] = as_blob(ops:pick(found[kind + 1], 0, side - 1), 1, hidden)
    end
  end
  return table.unpack(results)
end

define("simpleRecurrent", { 1, 2 }, SIZES
  .. "activation sequenceOutput=false hasBiasVector=false "
  .. "weightMatrix recursionMatrix biasVector",
  function(node, given, ...)
    local stored = {
      WeightMatrix = given.weightMatrix,
      RecursionMatrix = given.recursionMatrix,
      BiasVector = given.biasVector,
    }
    return run(node, given, {
      op = "nn.rnn",
      attrs = activations({ given.activation }),
      weights = weights_of(node, given, { stored }, { "" }, given.hasBiasVector),
      is_whole = given.sequenceOutput,
    }, ...)
  end).outputs = 2

local GRU_WEIGHTS = ("%WeightMatrix %RecursionMatrix %BiasVector "):gsub("%%(%w+)",
  "updateGate%1 resetGate%1 outputGate%1")

define("gru", { 1, 2 },
  SIZES .. GRU_WEIGHTS .. "activations sequenceOutput=false hasBiasVectors=false",
  function(node, given, ...)
    return run(node, given, {
      op = "nn.gru",
      attrs = activations(given.activations),
      weights = weights_of(node, given, { given }, { "updateGate", "resetGate", "outputGate" },
        given.hasBiasVectors),
      is_whole = given.sequenceOutput,
    }, ...)
  end).outputs = 2

local function lstm(node, given, directions, functions, ...)
  local ops, params, hidden = node:composer(), given.params or {}, given.outputVectorSize
  local weights, attrs =
    weights_of(node, given, directions, LSTM_GATES, params.hasBiasVectors), activations(functions)
  attrs.cell_clip, attrs.input_forget =
    params.cellClipThreshold or CLIP, params.coupledInputAndForgetGate
  if params.forgetBias then
    weights[3] = ops:add(weights[3], ops:call("nn.pad", { ops:full({ hidden }, 1, "float32") },
      { pad_before = { 2 * hidden }, pad_after = { 5 * hidden } }))
  end
  return run(node, given, {
    op = "nn.lstm",
    attrs = attrs,
    weights = weights,
    peepholes = params.hasPeepholeVectors
        and stacked(node, directions, shapes.slice(LSTM_GATES, 1, 3), "PeepholeVector", { hidden })
      or nil,
    is_whole = params.sequenceOutput,
  }, ...)
end

define("uniDirectionalLSTM", { 1, 3 }, SIZES .. "activations params weightParams",
  function(node, given, ...)
    return lstm(node, given, { given.weightParams or {} }, given.activations, ...)
  end).outputs = 3

define("biDirectionalLSTM", { 1, 5 },
  SIZES .. "activationsForwardLSTM activationsBackwardLSTM params weightParams",
  function(node, given, ...)
    if #given.weightParams ~= 2 then errors.raise("it needs weights for two directions") end
    return lstm(node, given, given.weightParams,
      lists.join(given.activationsForwardLSTM, given.activationsBackwardLSTM), ...)
  end).outputs = 5
