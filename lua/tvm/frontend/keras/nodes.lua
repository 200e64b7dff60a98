-- One call of a Keras layer as a node: its tensors and weights as inputs, the rest as attributes.

local Call = require("tvm.frontend.keras.call")
local json = require("tvm.frontend.keras.json")
local lists = require("tvm.runtime.lists")
local translations = require("tvm.frontend.keras.translations")

local nodes = {}

---@class tvm.KerasNode: tvm.FileNode
---@field layer tvm.KerasLayer
---@field arguments table<string, any> By parameter. A tensor in one is from `Call.input_at`.
---@field has_lost_mask boolean[] For each input, whether an earlier layer has taken its mask.
---@field weights table<string, integer> The position of each among the inputs.

---@class tvm.KerasArguments A tensor among them is { tensor = name }, with the metatable TENSOR.
---@field args any[]
---@field kwargs table<string, any>

local TENSOR = {}

---@param name string
---@return table
function nodes.tensor(name) return setmetatable({ tensor = name }, TENSOR) end

---@param value any
---@return boolean
function nodes.is_tensor(value) return getmetatable(value) == TENSOR end

---A copy of a structure, in which whatever `replace` gives a result for is replaced.
---@param value any
---@param replace fun(item: table): any
---@return any
function nodes.map(value, replace)
  if type(value) ~= "table" then return value end
  local copy = replace(value)
  if copy then return copy end
  copy = {}
  for _, key in ipairs(lists.sorted_keys(value)) do copy[key] = nodes.map(value[key], replace) end
  return copy
end

---The names of the tensors in a structure, in the order in which Keras flattens it.
---@param value any
---@return string[]
function nodes.tensors_in(value)
  local names = {}
  nodes.map(value, function(item)
    names[#names + 1] = nodes.is_tensor(item) and item.tensor or nil
    return nodes.is_tensor(item) and item
  end)
  return names
end

-- These settings only say how a layer is built or trained.
local IS_FOR_TRAINING = {}
for name in ([[
  name trainable seed dropout recurrent_dropout batch_input_shape input_dtype input_length
  lora_rank lora_alpha autocast rng_type
]]):gmatch("%S+") do
  IS_FOR_TRAINING[name] = true
end

local function is_for_training(name)
  return IS_FOR_TRAINING[name] or name:find("initializer$") or name:find("regularizer$")
    or name:find("constraint$") or name:find("_init$")
end

local function add_attribute(node, name, value, translation)
  table.insert(node.attributes,
    json.attribute(name, value, translation and translation.attributes[name] or nil))
end

local function add_settings(node, config, translation)
  for _, name in ipairs(lists.sorted_keys(config)) do
    local value = config[name]
    if name == "dtype" and type(value) == "table" then
      value = type(value.config) == "table" and value.config.name or value.class_name
    end
    if not (translation and is_for_training(name)) then
      add_attribute(node, name, value, translation)
    end
  end
end

local function add_inputs(node, value)
  return nodes.map(value, function(item)
    if not nodes.is_tensor(item) then return nil end
    table.insert(node.inputs, item.tensor)
    return Call.input_at(#node.inputs)
  end)
end

local function add_argument(node, name, value, translation)
  name = (node.layer.parameters or {})[name] or name
  local is_flag = translation and translation.attributes[name] == "bool"
  if name == "name" or not (value or is_flag) then return end
  if translation and translation.takes[name] or not translation and nodes.tensors_in(value)[1] then
    node.arguments[name] = add_inputs(node, value)
  else
    add_attribute(node, name, value, translation)
  end
end

---@param layer tvm.KerasLayer
---@param call tvm.KerasArguments
---@param name string
---@param is_supplied boolean Whether the user translates it, and so is given all its settings.
---@return tvm.KerasNode node Without its weights and outputs.
function nodes.new(layer, call, name, is_supplied)
  local translation = not is_supplied and translations[layer.op] or nil
  local node = { name = name, op = layer.op, layer = layer, inputs = {}, outputs = {},
    attributes = {}, arguments = {}, weights = {} }
  local parameters = layer.parameters or translation and translation.parameters or {}
  add_settings(node, layer.config, translation)
  if translation and translation.is_variadic then
    call = { args = { call.args }, kwargs = call.kwargs }
  end
  for position, value in ipairs(call.args) do
    add_argument(node, parameters[position] or ("argument%d"):format(position), value, translation)
  end
  for _, key in ipairs(lists.sorted_keys(call.kwargs)) do
    if translation or key ~= "mask" then add_argument(node, key, call.kwargs[key], translation) end
  end
  return node
end

return nodes
