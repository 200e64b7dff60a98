-- The 24 inputs of a TensorFlow Lite LSTM, and the float cells that `nn.lstm` does not serve.

local lists = require("tvm.runtime.lists")
local products = require("tvm.frontend.tflite.products")

-- The position of the first input of each kind. Most kinds have one for each gate.
local lstm = { INPUT_WEIGHTS = 2, STATE_WEIGHTS = 6, BIASES = 13, STATE = 19, CELL = 20 }
local PROJECTION, PROJECTION_BIAS, NORMS = 17, 18, 21
local INPUT, FORGET, CANDIDATE, OUTPUT = 0, 1, 2, 3
local PEEPHOLES = { [INPUT] = 10, [FORGET] = 11, [OUTPUT] = 12 }

lstm.PROJECTION, lstm.PROJECTION_BIAS, lstm.NORMS = PROJECTION, PROJECTION_BIAS, NORMS
lstm.FORGET, lstm.PEEPHOLES = FORGET, PEEPHOLES

---What the node has beyond a plain cell.
---@param node tvm.TfliteCall
---@return table extras True for each that it has.
function lstm.extras_of(node)
  local inputs = node.inputs
  return {
    coupled = not inputs[lstm.INPUT_WEIGHTS] or nil,
    peepholes = inputs[PEEPHOLES[FORGET]] and true,
    projection = inputs[PROJECTION] and true,
    norms = inputs[NORMS + FORGET] and true,
    diagonal = node.attributes.diagonal_recurrence or nil,
  }
end

---The gates in `nn.lstm`'s order. The forget gate stands in for an input gate coupled to it.
---@param node tvm.TfliteCall
---@return integer[]
function lstm.gates(node)
  return { node.inputs[lstm.INPUT_WEIGHTS] and INPUT or FORGET, OUTPUT, FORGET, CANDIDATE }
end

---The four gates' inputs of one kind, end to end.
---@param node tvm.TfliteCall
---@param first integer
---@return tvm.Value
function lstm.stacked(node, first)
  return node:composer():join(lists.map(lstm.gates(node), function(gate)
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

return lstm
