-- A recurrent layer with Keras's weights, as one of ours.

local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")

local recurrent = {}

-- Where each of our gates is among Keras's. Its LSTM has input, forget, candidate and output.
local GATES = { rnn = { 0 }, gru = { 0, 1, 2 }, lstm = { 0, 3, 1, 2 } }

---@class tvm.KerasRecurrence
---@field cell "rnn"|"gru"|"lstm"
---@field kernel tvm.Value { in, gates * units }
---@field recurrent_kernel tvm.Value { units, gates * units }
---@field bias? tvm.Value
---@field recurrent_bias? tvm.Value
---@field states tvm.Value[] Each { batch, units }.
---@field lengths? tvm.Value
---@field attrs table More of those of our layer.

---@param node tvm.ImportCall
---@param x tvm.Value { time, batch, in }
---@param layer tvm.KerasRecurrence
---@return tvm.Value sequence { time, batch, units }
---@return tvm.Value[] states
function recurrent.run(node, x, layer)
  local ops, gates = node:composer(), GATES[layer.cell]
  shapes.expect(layer.recurrent_kernel, { false, false }, "the recurrent kernel")
  local units = layer.recurrent_kernel:dim(0)
  local function as_direction(value) return ops:call("expand_dims", { value }, { axis = 0 }) end
  local function reordered(value)
    shapes.expect(value, shapes.with(value.shape, #value.shape, #gates * units), "a weight")
    if layer.cell ~= "lstm" then return value end
    return ops:join(lists.map(gates, function(gate)
      return ops:slice(value, -1, gate * units, (gate + 1) * units)
    end), -1)
  end
  local function weight(kernel) return as_direction(ops:transpose(reordered(kernel), { 1, 0 })) end
  local function bias(given)
    return given and reordered(given) or ops:full({ #gates * units }, 0, x.dtype)
  end
  local biases = as_direction(ops:join({ bias(layer.bias), bias(layer.recurrent_bias) }))
  local args = lists.join({ x, weight(layer.kernel), weight(layer.recurrent_kernel), biases },
    lists.map(layer.states, as_direction))
  if layer.lengths and layer.cell == "lstm" then
    args[#args + 1] = ops:full({ 1, 3 * units }, 0, x.dtype)
  end
  args[#args + 1] = layer.lengths
  local results = { ops:call("nn." .. layer.cell, args, layer.attrs) }
  return ops:call("squeeze", { results[1] }, { axis = 1 }),
    lists.map(shapes.slice(results, 2), function(state)
      return ops:call("squeeze", { state }, { axis = 0 })
    end)
end

return recurrent
