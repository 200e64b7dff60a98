-- Recurrent layers, with ONNX's shapes and order of gates.
--
--   x       { time, batch, in }                    bias    { directions, 2 * gates * hidden }
--   w, r    { directions, gates * hidden, in or hidden }   states  { directions, batch, hidden }
--   results { time, directions, batch, hidden }, and then the last states
--
-- One dense layer multiplies the inputs of all the steps, so a step holds only the recurrence.

local cells = require("tvm.topi.nn.cells")
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local scan = require("tvm.topi.nn.scan")
local shapes = require("tvm.topi.shapes")

local function cell_attrs(attrs)
  attrs.activations, attrs.clip = operator.optional, operator.optional
  attrs.activation_alpha, attrs.activation_beta = operator.optional, operator.optional
  return attrs
end

-- The steps of one direction. The list holds the inputs' products, the recurrent weights, the
-- states, and then the cell's own vector and the lengths, as far as they are given.
operator.define("nn.recurrence", {
  attrs = cell_attrs({
    cell = operator.one_of("rnn", "gru", "lstm"),
    reverse = false,
    first_activation = 0,
    linear_before_reset = false,
    input_forget = false,
    cell_clip = operator.optional,
  }),
  variadic = true,
  compute = function(inputs, attrs)
    local last = 2 + cells.kinds[attrs.cell].states
    local initial = shapes.slice(inputs, 3, last)
    return scan(inputs[1], initial, function(current, previous)
      return cells.step(composite.tensors, attrs, current, inputs[2], inputs[last + 1], previous)
    end, inputs[last + 2], attrs.reverse)
  end,
})

---The attributes of `nn.recurrence` for one direction, counted from 0.
local function direction_attrs(cell, attrs, direction, directions)
  local defaults = cells.kinds[cell].activations
  local activations = attrs.activations or defaults
  if #activations ~= #defaults and #activations < #defaults * directions then
    errors.raise("needs %d activations for each direction, not %d", #defaults, #activations)
  end
  return {
    cell = cell,
    reverse = attrs.direction == "reverse" or direction == 1,
    activations = activations,
    first_activation = #activations > #defaults and direction * #defaults or 0,
    activation_alpha = attrs.activation_alpha,
    activation_beta = attrs.activation_beta,
    clip = attrs.clip,
    linear_before_reset = attrs.linear_before_reset,
    input_forget = attrs.input_forget,
    cell_clip = attrs.cell_clip,
  }
end

---The bias that can be added outside the steps, and for a GRU the part that cannot.
local function split_bias(ops, cell, bias, hidden)
  local width = cells.kinds[cell].gates * hidden
  local outer, inner = ops:slice(bias, 0, 0, width), ops:slice(bias, 0, width, 2 * width)
  if cell ~= "gru" then return ops:add(outer, inner) end
  local zeros = ops:full({ hidden }, 0, bias.dtype)
  local gates = ops:join({ ops:slice(inner, 0, 0, 2 * hidden), zeros })
  return ops:add(outer, gates), ops:slice(inner, 0, 2 * hidden, width)
end

local function run_direction(ops, layer, direction, attrs)
  local function own_part(x) return ops:pick(x, 0, direction) end
  local weight, hidden, states = own_part(layer.r), layer.r.shape[3], {}
  local bias, own = split_bias(ops, attrs.cell, own_part(layer.bias), hidden)
  local input = ops:add(ops:call("nn.dense", { layer.x, own_part(layer.w) }), bias)
  own = own or layer.peepholes and own_part(layer.peepholes)
  for number, state in ipairs(layer.states) do states[number] = own_part(state) end
  if shapes.is(input.shape[1], 1) and not layer.lengths then
    states = cells.step(ops, attrs, ops:pick(input, 0, 0), weight, own, states)
    return shapes.join({ ops:call("expand_dims", { states[1] }, { axis = 0 }) }, states)
  end
  if layer.lengths then own = own or ops:full({ 3 * hidden }, 0, input.dtype) end
  local inputs = shapes.join({ input, weight }, states, { own, layer.lengths })
  return { ops:call("nn.recurrence", inputs, attrs) }
end

local function check(kind, layer, directions)
  dtypes.expect("float", layer.x, layer.w, layer.r, layer.bias, table.unpack(layer.states))
  shapes.expect(layer.x, { false, false, false }, "the data")
  shapes.expect(layer.r, { directions, false, false }, "the recurrent weight")
  local batch, hidden = layer.x.shape[2], layer.r.shape[3]
  shapes.expect(layer.r, { false, kind.gates * hidden, false }, "the recurrent weight")
  shapes.expect(layer.w, { directions, kind.gates * hidden, layer.x.shape[3] }, "the weight")
  shapes.expect(layer.bias, { directions, 2 * kind.gates * hidden }, "the bias")
  for _, state in ipairs(layer.states) do
    shapes.expect(state, { directions, batch, hidden }, "an initial state")
  end
  if layer.peepholes then
    shapes.expect(layer.peepholes, { directions, 3 * hidden }, "the peephole weight")
  end
  if layer.lengths then shapes.expect(layer.lengths, { batch }, "the lengths") end
end

local function run(ops, cell, layer, attrs)
  local function swapped(x) return attrs.batch_first and ops:transpose(x, { 1, 0, 2 }) or x end
  layer.x = swapped(layer.x)
  for number, state in ipairs(layer.states) do layer.states[number] = swapped(state) end
  local directions, runs, results = attrs.direction == "bidirectional" and 2 or 1, {}, {}
  check(cells.kinds[cell], layer, directions)
  for direction = 0, directions - 1 do
    local own_attrs = direction_attrs(cell, attrs, direction, directions)
    runs[direction + 1] = run_direction(ops, layer, direction, own_attrs)
  end
  for number in ipairs(runs[1]) do
    local axis, parts = number == 1 and 1 or 0, {}
    for direction, outputs in ipairs(runs) do
      parts[direction] = ops:call("expand_dims", { outputs[number] }, { axis = axis })
    end
    local joined = directions == 1 and parts[1] or ops:join(parts, axis)
    results[number] = number > 1 and swapped(joined) or joined
  end
  if attrs.batch_first then results[1] = ops:transpose(results[1], { 2, 0, 1, 3 }) end
  return table.unpack(results)
end

local function layer_attrs(attrs)
  attrs.direction, attrs.batch_first = operator.one_of("forward", "reverse", "bidirectional"), false
  return cell_attrs(attrs)
end

for cell, own_attrs in pairs({ rnn = {}, gru = { linear_before_reset = false } }) do
  composite.define("nn." .. cell, {
    attrs = layer_attrs(own_attrs),
    optional_inputs = 1,
    expand = function(ops, x, w, r, bias, state, lengths, attrs)
      local layer = { x = x, w = w, r = r, bias = bias, states = { state }, lengths = lengths }
      return run(ops, cell, layer, attrs)
    end,
  })
end

composite.define("nn.lstm", {
  attrs = layer_attrs({ input_forget = false, cell_clip = operator.optional }),
  optional_inputs = 2,
  expand = function(ops, x, w, r, bias, state, cell, peepholes, lengths, attrs)
    local layer = { x = x, w = w, r = r, bias = bias, states = { state, cell } }
    layer.peepholes, layer.lengths = peepholes, lengths
    return run(ops, "lstm", layer, attrs)
  end,
})
