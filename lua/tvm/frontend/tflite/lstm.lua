-- The 24 inputs of a TensorFlow Lite LSTM, and the cells that `nn.lstm` does not serve.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local products = require("tvm.frontend.tflite.products")
local relay = require("tvm.relay")
local tables = require("tvm.frontend.tflite.tables")

local single = tables.single

-- The position of the first input of each kind. Most kinds have one for each gate.
local lstm = { INPUT_WEIGHTS = 2, STATE_WEIGHTS = 6, BIASES = 13, STATE = 19, CELL = 20 }
local PROJECTION, PROJECTION_BIAS, NORMS = 17, 18, 21
local INPUT, FORGET, CANDIDATE, OUTPUT = 0, 1, 2, 3
local PEEPHOLES = { [INPUT] = 10, [FORGET] = 11, [OUTPUT] = 12 }
local OUR_ORDER = { INPUT, OUTPUT, FORGET, CANDIDATE }

---What the node has beyond a plain cell, if anything.
---@param node tvm.TfliteCall
---@return string?
function lstm.extra_of(node)
  local inputs = node.inputs
  return not inputs[lstm.INPUT_WEIGHTS] and "a coupled input gate"
    or inputs[PEEPHOLES[FORGET]] and "peepholes"
    or inputs[PROJECTION] and "a projection"
    or inputs[NORMS + FORGET] and "layer normalisation"
    or node.attributes.diagonal_recurrence and "diagonal recurrent weights"
    or nil
end

---The four gates' inputs of one kind, end to end.
---@param node tvm.TfliteCall
---@param first integer
---@return tvm.Value
function lstm.stacked(node, first)
  return node:composer():join(lists.map(OUR_ORDER, function(gate)
    return node:input(first + gate)
  end))
end

local function clipped(node, x, limit)
  return limit > 0 and node:call("clip", { x }, { a_min = -limit, a_max = limit }) or x
end

local function gate_sum(node, gate, x, state, cell)
  local recurrent = lstm.STATE_WEIGHTS + gate
  local sum = products.by_matrix(node, x, lstm.INPUT_WEIGHTS + gate)
    + (node.attributes.diagonal_recurrence and state * node:real(recurrent)
      or products.by_matrix(node, state, recurrent))
  if node.inputs[PEEPHOLES[gate] or 0] then sum = sum + cell * node:real(PEEPHOLES[gate]) end
  local bias, gain = node:input(lstm.BIASES + gate), node.inputs[NORMS + gate]
  return gain and node:call("nn.layer_norm", { sum, gain, bias }, { epsilon = 1e-8 }) or sum + bias
end

---One step on floats, whose weights may be quantised.
---@param node tvm.TfliteCall
---@param x tvm.Value
---@param state tvm.Value
---@param cell tvm.Value
---@return tvm.Value state
---@return tvm.Value cell
function lstm.step(node, x, state, cell)
  local function opening(gate)
    return node:call("sigmoid", { gate_sum(node, gate, x, state, cell) })
  end
  local keep = opening(FORGET)
  local admit = node.inputs[lstm.INPUT_WEIGHTS] and opening(INPUT) or 1 - keep
  local candidate = node:activate(gate_sum(node, CANDIDATE, x, state, cell))
  cell = clipped(node, keep * cell + admit * candidate, node.attributes.cell_clip)
  local output = opening(OUTPUT) * node:activate(cell)
  if not node.inputs[PROJECTION] then return output, cell end
  output = products.by_matrix(node, output, PROJECTION)
  if node.inputs[PROJECTION_BIAS] then output = output + node.inputs[PROJECTION_BIAS] end
  return clipped(node, output, node.attributes.proj_clip), cell
end

-- A gate's sum has 12 bits of fraction, and its value 15.
local SUM_SCALE, GATE_SCALE = 2 ^ -12, 2 ^ -15

---For each row of the stacked weights, what takes its products to the scale of a gate's sum.
local function factors_of(node, first, data)
  local factors = {}
  for _, gate in ipairs(OUR_ORDER) do
    local weights = node:operand(first + gate)
    local factor = single(weights.scale * data.scale) / SUM_SCALE
    for _ = 1, weights.extents[1] or 0 do factors[#factors + 1] = factor end
  end
  return relay.const(nd.array(factors, { dtype = "float64" }))
end

---All steps on int8 data { time, batch, features }, with an int16 cell.
---@param node tvm.TfliteCall
---@param x tvm.Value
---@param state tvm.Value
---@param cell tvm.Value
---@return tvm.Value ... The outputs, and the last states.
function lstm.in_integers(node, x, state, cell)
  local extra, intermediates = lstm.extra_of(node), node.source.intermediates or {}
  if extra then errors.raise("an integer LSTM with %s is not supported", extra) end
  if x.dtype ~= "int8" or #intermediates ~= 5 then
    errors.raise("an integer LSTM must have int8 data and 5 intermediate tensors")
  end
  local data, held, hidden =
    node:operand(1), node:operand(lstm.STATE), node.scaled(intermediates[5])
  local cell_scale, zero = node:operand(lstm.CELL).scale, relay.const(0, "int8")
  local sums = node:call("qnn.dense",
    { x, lstm.stacked(node, lstm.INPUT_WEIGHTS), select(2, node.parameters(data)), zero })
  local inputs = node:call("qnn.requantize", { sums + lstm.stacked(node, lstm.BIASES),
    factors_of(node, lstm.INPUT_WEIGHTS, data), relay.const(0, "int32"), relay.const(1),
    relay.const(0, "int16") }, { axis = -1, rounding = "twice" })
  local limit = math.min(single(node.attributes.cell_clip / cell_scale), 32767)
  return node:call("qnn.lstm", { inputs, lstm.stacked(node, lstm.STATE_WEIGHTS),
    factors_of(node, lstm.STATE_WEIGHTS, held), state, cell }, {
    state_zero_point = held.zero_point,
    cell_bits = -math.floor(math.log(cell_scale, 2) + 0.5),
    cell_clip = limit >= 1 and math.floor(limit) or nil,
    out_factor = single(GATE_SCALE / hidden.scale * GATE_SCALE),
    out_zero_point = hidden.zero_point,
  })
end

return lstm
