-- ONNX's recurrent layers. An input that is left out is zeros.

local ascii = require("tvm.runtime.ascii")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

---"LeakyRelu" is our "leaky_relu".
local function activation_names(given)
  if not given then return nil end
  local names = {}
  for position, name in ipairs(given) do
    names[position] = ascii.lower((name:gsub("(%l)(%u)", "%1_%2")))
  end
  return names
end

local function translate(node, op, attrs, x, w, r, bias, lengths, state, cell, peepholes)
  local given, ops = node.attributes, node:composer()
  shapes.expect(x, { false, false, false }, "X")
  shapes.expect(r, { false, false, given.hidden_size or false }, "R")
  local directions, rows, hidden = table.unpack(r.shape)
  local function or_zeros(value, shape) return value or ops:full(shape, 0, x.dtype) end
  attrs.batch_first, attrs.direction, attrs.clip = node:flag("layout"), given.direction, given.clip
  attrs.activations = activation_names(given.activations)
  attrs.activation_alpha, attrs.activation_beta = given.activation_alpha, given.activation_beta
  local state_shape = attrs.batch_first and { x.shape[1], directions, hidden }
    or { directions, x.shape[2], hidden }
  local args = { x, w, r, or_zeros(bias, { directions, 2 * rows }), or_zeros(state, state_shape) }
  if op == "nn.lstm" then
    args[6] = or_zeros(cell, state_shape)
    args[7] = lengths and or_zeros(peepholes, { directions, 3 * hidden }) or peepholes
  end
  args[#args + 1] = lengths
  return node:call(op, args, attrs)
end

for name, row in pairs({
  RNN = { op = "nn.rnn", inputs = 6, outputs = 2 },
  GRU = { op = "nn.gru", inputs = 6, outputs = 2, flag = "linear_before_reset" },
  LSTM = { op = "nn.lstm", inputs = 8, outputs = 3, flag = "input_forget" },
}) do
  local attributes = {
    activation_alpha = "floats",
    activation_beta = "floats",
    activations = "strings",
    clip = "float",
    direction = { "forward", "reverse", "bidirectional" },
    hidden_size = "int",
    layout = { 0, 1 },
    output_sequence = "int",
  }
  if row.flag then attributes[row.flag] = "int" end
  operators[name] = {
    inputs = { 3, row.inputs },
    outputs = row.outputs,
    attributes = attributes,
    translate = function(node, ...)
      return translate(node, row.op, row.flag and { [row.flag] = node:flag(row.flag) } or {}, ...)
    end,
  }
end

---Weights { directions, in, gates }, with a scale for each direction or each gate, as LSTM's.
local function dequantized(node, weight, scale, zero_point)
  local ops = node:composer()
  shapes.expect(weight, { false, false, false }, "a weight")
  local function by_gate(x) return ops:reshape(x, { weight:dim(0), 1, -1 }) end
  local steps = ops:cast(ops:call("qnn.center", { weight, by_gate(zero_point) }), scale.dtype)
  return ops:transpose(ops:multiply(steps, by_gate(scale)), { 0, 2, 1 })
end

-- ONNX Runtime also rounds the data and the state to bytes, by ranges that depend on how its
-- threads share the batch. Here they stay floats, and the recurrence stays one kernel.
operators["com.microsoft::DynamicQuantizeLSTM"] = {
  inputs = { 3, 12 },
  outputs = 3,
  attributes = operators.LSTM.attributes,
  translate = function(node, x, w, r, ...)
    return operators.LSTM.translate(node, x, dequantized(node, w, node:input(9), node:input(10)),
      dequantized(node, r, node:input(11), node:input(12)), ...)
  end,
}

return operators
