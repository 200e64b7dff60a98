-- A tree of Keras layers as one flat graph. Nested models and wrappers dissolve into their layers.
--
--   before:  y = TimeDistributed(Sequential([Dense, ReLU]))(x)
--   after:   y = SplitTime(ReLU(Dense(MergeTime(x))), x)

local Calls = require("tvm.frontend.keras.calls")
local errors = require("tvm.runtime.errors")
local file = require("tvm.frontend.common.file")
local json = require("tvm.frontend.keras.json")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local nodes = require("tvm.frontend.keras.nodes")
local shapes = require("tvm.topi.shapes")
local tables = require("tvm.tables")

local MOST_NODES = 1 << 17
local MOST_OUTPUTS = 1 << 12
local BATCH = "batch"

---@alias tvm.KerasResults fun(index: integer): string The name of each output, counted from 0.

---@class tvm.KerasWiring
---@field graph table
---@field version integer
---@field supplied table<string, function>
---@field uses table<string, integer> How often each name has been asked for.
---@field stored table<tvm.FileTensor, string> The name of each weight that is in the graph.
---@field states tvm.FileValueInfo[]
---@field is_unmasked table<string, boolean> By the names of tensors.
local Wiring = {}
Wiring.__index = Wiring

---A layer that is used again has "#2" after its name, and so on.
function Wiring:unique(name)
  self.uses[name] = (self.uses[name] or 0) + 1
  return self.uses[name] == 1 and name or self:unique(("%s#%d"):format(name, self.uses[name]))
end

function Wiring:add_weights(node, layer, name)
  for _, weight in ipairs(layer.weights) do
    if not self.stored[weight.tensor] then
      local own = self:unique(name .. "/" .. weight.name)
      self.stored[weight.tensor] = own
      table.insert(self.graph.initializers,
        { name = own, data = weight.tensor.data, problem = weight.tensor.problem })
    end
    table.insert(node.inputs, self.stored[weight.tensor])
    node.weights[weight.name] = #node.inputs
  end
end

---From Keras 3.8, MultiHeadAttention takes the masks off its inputs, for every later layer too.
function Wiring:note_lost_masks(node)
  node.has_lost_mask = lists.map(node.inputs, function(name)
    return self.is_unmasked[name] or false
  end)
  local takes_masks = node.op == "MultiHeadAttention" and self.version >= 308
  for _, name in ipairs(takes_masks and node.inputs or {}) do self.is_unmasked[name] = true end
end

---@return tvm.KerasResults
function Wiring:add_node(layer, call, name)
  local node = nodes.new(layer, call, self:unique(name), self.supplied[layer.op] ~= nil)
  self:note_lost_masks(node)
  self:add_weights(node, layer, name)
  table.insert(self.graph.nodes, node)
  return function(index)
    if index < 0 or index >= MOST_OUTPUTS then
      errors.raise("'%s' has no output %d", name, index)
    end
    for position = #node.outputs + 1, index + 1 do node.outputs[position] = "" end
    if node.outputs[index + 1] == "" then
      node.outputs[index + 1] = index == 0 and node.name or self:unique(node.name .. ":" .. index)
    end
    return node.outputs[index + 1]
  end
end

---A node that stands for no layer of the file.
function Wiring:add_own(op, config, inputs, name)
  local layer = { op = op, config = config, version = self.version, weights = {} }
  return self:add_node(layer, { args = lists.map(inputs, nodes.tensor), kwargs = {} }, name)(0)
end

local function listed(names, owner)
  return function(index)
    return names[index + 1] or errors.raise("'%s' has no output %d", owner, index)
  end, #names
end

local function single(name) return { args = { nodes.tensor(name) }, kwargs = {} } end

local function first_tensor(call, name)
  return nodes.tensors_in({ call.args, call.kwargs })[1] or errors.raise("'%s' has no input", name)
end

local function state_count(layer) return layer.op == "LSTM" and 2 or 1 end

---Keras 2 lists a recurrent layer's first states after its data.
local function split_states(call, name)
  local tensors, kwargs = nodes.tensors_in(call.args), tables.with(call.kwargs)
  local states = kwargs.initial_state and nodes.tensors_in(kwargs.initial_state)
    or shapes.slice(tensors, 2)
  return tensors[1] or errors.raise("'%s' has no input", name), states, kwargs
end

---The states of a stateful layer are the model's.
function Wiring:add_recurrent(layer, call, name)
  local data, states, kwargs = split_states(call, name)
  local keeps_state = layer.config.stateful and #states == 0
  for position = 1, keeps_state and state_count(layer) or 0 do
    local units = json.expect(layer.config.units, "integer", "the size of a state")
    states[position] = self:unique(("%s:state%d"):format(name, position - 1))
    table.insert(self.states, { name = states[position], dtype = "float32", supported = true,
      shape = native.list({ self.batch or BATCH, units }) })
  end
  kwargs.initial_state = #states > 0 and lists.map(states, nodes.tensor) or nil
  local results = self:add_node(layer, { args = { nodes.tensor(data) }, kwargs = kwargs }, name)
  for position, state in ipairs(keeps_state and states or {}) do
    self.graph.state[state] = results(position)
  end
  return results, layer.config.return_state and 1 + state_count(layer) or 1
end

function Wiring:add_bidirectional(layer, call, name)
  local data, states, kwargs = split_states(call, name)
  local half, sequences, last_states = #states // 2, {}, {}
  for position, child in ipairs(layer.children) do
    local own = shapes.slice(states, (position - 1) * half + 1, position * half)
    kwargs.initial_state = lists.map(own, nodes.tensor)
    local results = self:apply(child, { args = { nodes.tensor(data) }, kwargs = kwargs },
      name .. "/" .. child.role)
    sequences[position] = results(0)
    for index = 1, child.config.return_state and state_count(child) or 0 do
      table.insert(last_states, results(index))
    end
  end
  if layer.children[1].config.return_sequences then
    local config = { time_major = layer.children[1].config.time_major }
    sequences[2] = self:add_own("ReverseTime", config, { sequences[2] }, name .. "/reversed")
  end
  if layer.config.merge_mode then
    sequences = { self:add_own(layer.op, layer.config, sequences, name) }
  end
  return listed(lists.join(sequences, last_states), name)
end

function Wiring:add_time_distributed(layer, call, name)
  local data, child = first_tensor(call, name), layer.children[1]
  local merged = self:add_own("MergeTime", {}, { data }, name .. "/merged")
  local results = self:apply(child, single(merged), name .. "/" .. child.name)
  return listed({ self:add_own(layer.op, layer.config, { results(0), data }, name) }, name)
end

---A layer with several outputs gives the next one a list.
function Wiring:add_sequential(model, tensors, prefix)
  for _, child in ipairs(model.children) do
    if child.op ~= "InputLayer" then
      local data = #tensors == 1 and nodes.tensor(tensors[1]) or lists.map(tensors, nodes.tensor)
      local results, count =
        self:apply(child, { args = { data }, kwargs = {} }, prefix .. child.name)
      tensors = lists.map(shapes.axes_from(0, count or 1), results)
    end
  end
  return tensors
end

---@return string[] outputs
function Wiring:add_model(model, inputs, prefix)
  if model.op == "Sequential" then return self:add_sequential(model, inputs, prefix) end
  return Calls.new(model):run(inputs, function(layer, call)
    return self:apply(layer, call, prefix .. layer.name)
  end)
end

local IS_RECURRENT = { LSTM = true, GRU = true, SimpleRNN = true }

---@param layer tvm.KerasLayer
---@param call tvm.KerasArguments
---@param name string
---@return tvm.KerasResults
---@return integer? count Of its outputs, where that may be more than one and is known.
function Wiring:apply(layer, call, name)
  self.count = self.count + 1
  if self.count > MOST_NODES then errors.raise("it has more than %d layers", MOST_NODES) end
  if #layer.children > 0 and layer.problem then errors.raise("'%s' has %s", name, layer.problem) end
  if layer.is_model then
    if call.kwargs.training then errors.raise("'%s' is called with training=True", name) end
    return listed(self:add_model(layer, nodes.tensors_in(call.args[1]), name .. "/"), name)
  end
  if layer.op == "Bidirectional" then return self:add_bidirectional(layer, call, name) end
  if layer.op == "TimeDistributed" then return self:add_time_distributed(layer, call, name) end
  if IS_RECURRENT[layer.op] then return self:add_recurrent(layer, call, name) end
  if #layer.children == 0 then return self:add_node(layer, call, name) end
  local linear = self:add_node(layer, call, name .. "/linear")
  return self:apply(layer.children[1], single(linear(0)), name)
end

local function declared_shape(stored)
  local shape = native.list({})
  for position, extent in ipairs(json.expect(stored, "table", "an input's shape")) do
    if extent and (math.type(extent) ~= "integer" or extent < 0) then
      errors.raise("an input has the dimension %s", errors.describe(extent))
    end
    shape[position] = extent or position == 1 and BATCH or file.UNNAMED
  end
  return shape
end

local IS_SUPPORTED = {}
for dtype in ("bool float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64")
  :gmatch("%S+") do
  IS_SUPPORTED[dtype] = true
end

---@param layer tvm.KerasLayer An InputLayer, or else the first of a Sequential.
function Wiring:add_input(layer, model)
  local config, is_own = layer.config, layer.op == "InputLayer"
  local stored = config.batch_shape or config.batch_input_shape or model.config.build_input_shape
  local dtype = config.input_dtype or type(config.dtype) == "string" and config.dtype or "float32"
  dtype = config.sparse and "sparse" or config.ragged and "ragged" or tostring(dtype)
  local input = { name = self:unique(is_own and layer.name or layer.name .. "_input"),
    dtype = dtype, supported = IS_SUPPORTED[dtype], shape = stored and declared_shape(stored) }
  self.batch = self.batch or input.shape and input.shape[1]
  table.insert(self.graph.inputs, input)
  return input.name
end

---The outputs of a model that returns a dictionary have its keys, where those are free.
function Wiring:add_outputs(names, model)
  local keys = model.op ~= "Sequential" and Calls.keys_of(model.config.output_layers) or {}
  for position, name in ipairs(names) do
    local key = #keys == #names and keys[position]
    if key and not self.uses[key] then name = self:add_own("Identity", {}, { name }, key) end
    self.graph.outputs[position] = { name = name }
  end
  for _, state in ipairs(self.states) do
    table.insert(self.graph.inputs, state)
    table.insert(self.graph.outputs,
      { name = self.graph.state[state.name], dtype = state.dtype, shape = state.shape })
  end
end

local wiring = {}

---@param root tvm.KerasLayer A model.
---@param supplied table<string, function>
---@return tvm.FileGraph
function wiring.build(root, supplied)
  local graph = { inputs = {}, outputs = {}, initializers = {}, nodes = {}, state = {} }
  local self = setmetatable({ graph = graph, supplied = supplied, version = root.version, uses = {},
    stored = {}, states = {}, is_unmasked = {}, count = 0 }, Wiring)
  local first = root.op == "Sequential" and { root.children[1] } or Calls.new(root).inputs
  if #first == 0 then errors.raise("its model has no input") end
  local inputs = lists.map(first, function(layer) return self:add_input(layer, root) end)
  self:add_outputs(self:add_model(root, inputs, ""), root)
  return graph
end

return wiring
