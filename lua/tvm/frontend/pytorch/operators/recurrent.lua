-- PyTorch's recurrent layers and their cells.

local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local packed = require("tvm.frontend.pytorch.packed")
local shapes = require("tvm.topi.shapes")
local slices = require("tvm.frontend.pytorch.slices")
local stored = require("tvm.frontend.pytorch.stored")
local values = require("tvm.frontend.pytorch.program.values")

---`gates` has PyTorch's position for each of our gates.
local CELLS = {
  lstm = { op = "nn.lstm", gates = { 1, 4, 2, 3 } },
  gru = { op = "nn.gru", gates = { 2, 1, 3 }, linear_before_reset = true },
  rnn_tanh = { op = "nn.rnn", gates = { 1 }, activations = { "tanh" } },
  rnn_relu = { op = "nn.rnn", gates = { 1 }, activations = { "relu" } },
}

local function in_our_order(node, cell, rows)
  if #cell.gates == 1 then return rows end
  local length = rows:dim(0) // #cell.gates
  local parts = node:split(rows, 0, lists.map(cell.gates, function() return length end))
  return node:composer():join(lists.map(cell.gates, function(gate) return parts[gate] end), 0)
end

---@param directions tvm.Value[][] For each: the two weights, and the two biases if there are any.
---@return tvm.Value outputs { time, directions, batch, hidden }
---@return tvm.Value ... The last states.
local function run_layer(node, cell, x, directions, states, lengths)
  local function stacked(place)
    return node:call("stack", lists.map(directions, function(own)
      return own[place] and in_our_order(node, cell, own[place])
        or node:full({ own[1]:dim(0) }, 0, x.dtype)
    end))
  end
  local args = lists.join({ x, stacked(1), stacked(2),
    node:composer():join({ stacked(3), stacked(4) }, 1) }, states)
  if lengths and #states == 2 then
    args[#args + 1] = node:full({ #directions, 3 * states[1]:dim(2) }, 0, x.dtype)
  end
  args[#args + 1] = lengths
  return node:call(cell.op, args, {
    direction = #directions == 2 and "bidirectional" or "forward",
    linear_before_reset = cell.linear_before_reset,
    activations = cell.activations,
  })
end

local function run_layers(node, cell, x, lengths, states, params, has_biases, layers, dropout,
  is_training, is_bidirectional)
  local count, each, finals = is_bidirectional and 2 or 1, has_biases and 4 or 2, {}
  if is_training and dropout > 0 and layers > 1 then
    node.refuse_training()
  elseif #params ~= layers * count * each or layers < 1 or layers > #params then
    errors.raise("it has %d weights, not %d; an LSTM with proj_size is not supported", #params,
      layers * count * each)
  end
  for layer = 0, layers - 1 do
    local directions = {}
    for number = 1, count do
      local first = (layer * count + number - 1) * each
      directions[number] = shapes.slice(params, first + 1, first + each)
    end
    local results = { run_layer(node, cell, x, directions, lists.map(states, function(state)
      return layers == 1 and state
        or slices.take(node, state, 0, layer * count, (layer + 1) * count, 1)
    end), lengths) }
    x = node:reshape(node:swap(results[1], 1, 2), { x:dim(0), x:dim(1), count * results[1]:dim(3) })
    for number in ipairs(states) do
      finals[number] = lists.join(finals[number] or {}, { results[number + 1] })
    end
  end
  return x, table.unpack(lists.map(finals, function(parts)
    return #parts == 1 and parts[1] or node:composer():join(parts, 0)
  end))
end

local function over_sequence(node, cell, x, states, params, has_biases, layers, dropout,
  is_training, is_bidirectional, is_batch_first)
  local function arranged(value, ...)
    return is_batch_first and node:swap(value, 0, 1) or value, ...
  end
  return arranged(run_layers(node, cell, arranged(x), nil, lists.of(states), params, has_biases,
    layers, dropout, is_training, is_bidirectional))
end

local SETTINGS = "bool has_biases, int num_layers, float dropout, bool train, bool bidirectional"

---A packed sequence stays padded, with its lengths; nothing but these layers can read it.
local PADDED = "packed sequence"

local function padded_of(data)
  if values.kind(data) == PADDED then return data end
  errors.raise("a packed sequence is supported only straight from pack_padded_sequence")
end

define("prim::dtype", "any data", function(_, data)
  return stored.code(padded_of(data).value.dtype)
end)
define("dim", "any data", function(_, data) return #padded_of(data).value.shape - 1 end)

define("size", "any data, int dim", function(_, data, axis)
  if axis == 0 then errors.raise("the length of a packed sequence's data is not supported") end
  return padded_of(data).value:dim(axis > 0 and axis + 1 or axis)
end)

for name, cell in pairs(CELLS) do
  local hx = name == "lstm" and "Tensor[] hx, " or "hx, "
  define(name, "input, " .. hx .. "Tensor[] params, " .. SETTINGS .. ", bool batch_first",
    function(node, ...)
      return over_sequence(node, cell, ...)
    end)
  define(name, "any data, batch_sizes, " .. hx .. "Tensor[] params, " .. SETTINGS,
    function(node, data, _, states, ...)
      local function repacked(value, ...)
        return { kind = PADDED, value = value, lengths = data.lengths }, ...
      end
      return repacked(run_layers(node, cell, padded_of(data).value, data.lengths, lists.of(states),
        ...))
    end)
  define(name .. "_cell", "input, " .. hx .. "w_ih, w_hh, b_ih=None, b_hh=None",
    function(node, x, states, ...)
      local function one_step(value) return node:apply("expand_dims", value, { axis = 0 }) end
      local results = {
        run_layer(node, cell, one_step(x), { { ... } }, lists.map(lists.of(states), one_step)),
      }
      return table.unpack(lists.map(shapes.slice(results, 2), function(state)
        return node:apply("squeeze", state, { axis = 0 })
      end))
    end)
end

define("_pack_padded_sequence", "input, lengths, bool batch_first",
  function(node, x, lengths, is_batch_first)
    x, lengths = is_batch_first and node:swap(x, 0, 1) or x, node:cast(lengths, "int64")
    local steps = node:range(node:read_sizes(node:apply("max", lengths), { max = x:dim(0) })[1])
    local is_active = node:apply("less", node:reshape(steps, { -1, 1 }), lengths)
    return { kind = PADDED, value = x, lengths = lengths },
      node:apply("sum", node:cast(is_active, "int64"), { axis = 1 })
  end)

define("_pad_packed_sequence",
  "any data, batch_sizes, bool batch_first, Scalar padding_value, size total_length",
  function(node, data, counts, is_batch_first, fill, total)
    local x = padded_of(data).value
    total = type(total) == "number" and total <= 0 and counts:dim(0) or total
    local steps = node:range(total)
    x = node:apply("take", x, node:apply("minimum", steps, x:dim(0) - 1))
    local is_active = node:apply("less", node:reshape(steps, { -1, 1 }), data.lengths)
    local shape = shapes.slice(is_active.shape, 1)
    for position = 3, #x.shape do shape[position] = 1 end
    x = node:apply("where", node:reshape(is_active, shape), x, fill)
    return is_batch_first and node:swap(x, 0, 1) or x, data.lengths
  end)

-- PyTorch also rounds the data and the state to bytes at each step. Here they stay floats, and the
-- recurrence stays one kernel.
for name, hx in pairs({ lstm = "Tensor[] hx", gru = "hx" }) do
  define("quantized_" .. name, "input, " .. hx .. ", any[] params, " .. SETTINGS
    .. ", bool batch_first, *, any dtype=None, use_dynamic=False",
    function(node, x, states, cells, _, ...)
    local params = {}
    for _, cell in ipairs(cells) do params = lists.join(params, packed.cell(node, cell)) end
    return over_sequence(node, CELLS[name], x, states, params, true, ...)
  end)
end
