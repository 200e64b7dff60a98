-- A TensorFlow Lite LSTM on int8 data with an int16 cell, as `qnn.lstm` and its factors.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local lstm = require("tvm.frontend.tflite.lstm")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local single = require("tvm.frontend.tflite.tables").single

-- A gate's sum has 12 bits of fraction, and its value 15.
local SUM_SCALE, GATE_SCALE = 2 ^ -12, 2 ^ -15
---Times a gain's scale, this stands for a variance of zero.
local LEAST_VARIANCE = 10000

---A vector that has `of_gate(gate)` for each unit of each gate.
local function by_row(node, dtype, of_gate)
  local numbers = {}
  for _, gate in ipairs(lstm.gates(node)) do
    local number = of_gate(gate)
    for _ = 1, node:operand(lstm.INPUT_WEIGHTS + gate).extents[1] or 0 do
      numbers[#numbers + 1] = number
    end
  end
  return relay.const(nd.array(numbers, { dtype = dtype }))
end

---What takes products of some scale and the weights at `position_of(gate)` to each gate's sum.
local function factors_of(node, scale, position_of)
  local has_norms = lstm.extras_of(node).norms
  return by_row(node, "float64", function(gate)
    local sum_scale = has_norms and node.scaled(node.source.intermediates[gate + 1]).scale
    return single(single(node:operand(position_of(gate)).scale * scale) / (sum_scale or SUM_SCALE))
  end)
end

local function from(first) return function(gate) return first + gate end end

---With norms, the biases are added after those.
local function data_shares(node, x, has_norms)
  local data = node:operand(1)
  local sums = node:call("qnn.dense", { x, lstm.stacked(node, lstm.INPUT_WEIGHTS),
    select(2, node.parameters(data)), relay.const(0, "int8") })
  if not has_norms then sums = sums + lstm.stacked(node, lstm.BIASES) end
  return (node:call("qnn.requantize", { sums,
    factors_of(node, data.scale, from(lstm.INPUT_WEIGHTS)), relay.const(0, "int32"),
    relay.const(1), relay.const(0, "int16") }, { axis = -1, rounding = "twice" }))
end

local function peepholes(node, cell_bits)
  -- The candidate has none, and its rows are not read.
  local function position_of(gate) return lstm.PEEPHOLES[gate] or lstm.PEEPHOLES[lstm.FORGET] end
  local weights = lists.map(lstm.gates(node), function(gate)
    return node:input(position_of(gate))
  end)
  return { node:composer():join(weights), factors_of(node, 2 ^ -cell_bits, position_of) }
end

local function norms(node)
  local function scale_of(gate) return node:operand(lstm.NORMS + gate).scale end
  return {
    lstm.stacked(node, lstm.NORMS),
    by_row(node, "float64", function(gate) return scale_of(gate) / SUM_SCALE end),
    lstm.stacked(node, lstm.BIASES),
    by_row(node, "int32", function(gate)
      return math.max(1, single(LEAST_VARIANCE * scale_of(gate)) // 1)
    end),
  }
end

local function projection(node, hidden, held)
  local ops, weight = node:composer(), node:input(lstm.PROJECTION)
  local factor = single(single(node:operand(lstm.PROJECTION).scale * hidden.scale) / held.scale)
  return { weight, ops:full({ weight:dim(0) }, factor, "float64"),
    node.inputs[lstm.PROJECTION_BIAS] or ops:full({ weight:dim(0) }, 0, "int32") }
end

local function limit_of(real, scale, most)
  local limit = math.min(single(real / scale), most)
  return limit >= 1 and math.floor(limit) or nil
end

---All steps on data { time, batch, features }.
---@param node tvm.TfliteCall
---@param x tvm.Value
---@param state tvm.Value
---@param cell tvm.Value
---@return tvm.Value ... The outputs, and the last states.
return function(node, x, state, cell)
  local attrs, intermediates = lstm.extras_of(node), node.source.intermediates or {}
  if x.dtype ~= "int8" or #intermediates ~= 5 or attrs.diagonal then
    errors.raise("an integer LSTM must have int8 data, 5 intermediate tensors and full matrices")
  end
  local held, hidden = node:operand(lstm.STATE), node.scaled(intermediates[5])
  local cell_scale = node:operand(lstm.CELL).scale
  attrs.state_zero_point = held.zero_point
  attrs.cell_bits = -math.floor(math.log(cell_scale, 2) + 0.5)
  attrs.cell_clip = limit_of(node.attributes.cell_clip, cell_scale, 32767)
  attrs.clip = limit_of(node.attributes.proj_clip, node:result().scale, 127)
  attrs.out_factor = single(GATE_SCALE / hidden.scale * GATE_SCALE)
  -- Before a projection, TensorFlow Lite takes the zero point away instead.
  attrs.out_zero_point = attrs.projection and -hidden.zero_point or hidden.zero_point
  local inputs = { data_shares(node, x, attrs.norms), state, cell,
    lstm.stacked(node, lstm.STATE_WEIGHTS), factors_of(node, held.scale, from(lstm.STATE_WEIGHTS)) }
  return node:call("qnn.lstm", lists.join(inputs,
    attrs.peepholes and peepholes(node, attrs.cell_bits) or {},
    attrs.norms and norms(node) or {},
    attrs.projection and projection(node, hidden, held) or {}), attrs)
end
