-- The tree of a Keras model's layers, with the spellings of every version made one.

local ascii = require("tvm.runtime.ascii")
local errors = require("tvm.runtime.errors")
local json = require("tvm.frontend.keras.json")
local lists = require("tvm.runtime.lists")
local tensorflow_functions = require("tvm.frontend.keras.tensorflow_functions")
local translations = require("tvm.frontend.keras.translations")

---@class tvm.KerasLayer
---@field class string As the file has it.
---@field op string The key of its translation.
---@field name string
---@field version integer That of Keras: 208 is 2.8.
---@field config table<string, any>
---@field calls table[] Of a layer in a functional model: the arguments of each use.
---@field children tvm.KerasLayer[] A model's layers, or those that a wrapper holds.
---@field role? string The attribute of its wrapper that holds it.
---@field is_model? boolean
---@field is_operation? boolean It is a function, which has no weights or place among the layers.
---@field parameters? string[] Those of a TensorFlow function, in place of its translation's.
---@field weights { name: string, tensor: tvm.FileTensor }[]
---@field problem? string
local Layer = {}

local MOST_DEPTH = 32
local IS_MODEL = { Functional = true, Model = true, Sequential = true }

local NEW_CLASSES = {
  BatchNormalizationV1 = "BatchNormalization",
  BatchNormalizationV2 = "BatchNormalization",
  SyncBatchNormalization = "BatchNormalization",
  Convolution1D = "Conv1D",
  Convolution2D = "Conv2D",
  Convolution3D = "Conv3D",
  GroupQueryAttention = "GroupedQueryAttention",
}

-- Keras 1's names of settings. The shapes of the weights say what its other ones do.
local NEW_NAMES = { bias = "use_bias", border_mode = "padding", dim_ordering = "data_format",
  stride = "strides", subsample = "strides", subsample_length = "strides",
  pool_length = "pool_size" }
local IS_DROPPED = { init = true, input_dim = true, input_length = true, output_dim = true,
  p = true, nb_filter = true, nb_row = true, nb_col = true, filter_length = true,
  kernel_dim1 = true, kernel_dim2 = true, kernel_dim3 = true }

local function from_keras_1(config)
  local renamed = {}
  for name, value in pairs(config) do
    if not IS_DROPPED[name] then renamed[NEW_NAMES[name] or name] = value end
  end
  if renamed.data_format == "tf" then renamed.data_format = "channels_last" end
  if renamed.mode == 0 then renamed.mode = nil end
  return renamed
end

local function is_of_keras(module)
  return type(module) ~= "string" or module:find("^keras%f[.\0]") or module:find("^tf_keras%f[.\0]")
end

---An .h5 file names no modules, but an operation does not say whether it is trainable.
local function is_operation(entry, config, version)
  if type(entry.module) == "string" then return entry.module:find("^keras%.src%.ops%.") ~= nil end
  return version >= 300 and config.trainable == nil
    and translations["ops::" .. entry.class_name] ~= nil
end

local function op_of(entry, layer)
  if layer.is_operation then return "ops::" .. layer.class end
  local op = NEW_CLASSES[layer.class] or layer.class
  if is_of_keras(entry.module) then return op end
  op = type(entry.registered_name) == "string" and entry.registered_name or op
  return translations[op] and "custom::" .. op or op
end

local read

local function adopt(layer, role, depth, entry)
  local child = read(entry or layer.config[role], layer.version, depth + 1)
  layer.config[role], child.role = nil, role
  table.insert(layer.children, child)
  return child
end

local function adopt_directions(layer, depth)
  local entry, has_own = layer.config.layer, layer.config.backward_layer ~= nil
  local forward = adopt(layer, "forward_layer", depth, entry or false)
  local backward = adopt(layer, "backward_layer", depth, layer.config.backward_layer or entry)
  if not has_own then backward.config.go_backwards = not forward.config.go_backwards end
  for _, child in ipairs(layer.children) do
    child.config.zero_output_for_mask = child.config.return_sequences
  end
  layer.config.layer = nil
end

---RNN(LSTMCell) is an LSTM.
local function merge_cell(layer)
  local cell = json.expect(layer.config.cell, "table", "the cell of an RNN")
  local op = is_of_keras(cell.module) and tostring(cell.class_name):match("^(.*)Cell$")
  if not (op == "LSTM" or op == "GRU" or op == "SimpleRNN") then return end
  layer.op, layer.config.cell = op, nil
  for name, value in pairs(json.expect(cell.config, "table", "a cell's config")) do
    if layer.config[name] == nil then layer.config[name] = value end
  end
end

local function adopt_children(layer, depth)
  local config = layer.config
  if layer.is_model then
    layer.children = lists.map(json.expect(config.layers, "table", "a model's list of layers"),
      function(entry) return read(entry, layer.version, depth + 1) end)
  elseif layer.op == "Bidirectional" then
    adopt_directions(layer, depth)
  elseif layer.op == "TimeDistributed" then
    adopt(layer, "layer", depth)
  elseif layer.op == "RNN" then
    merge_cell(layer)
  elseif type(config.activation) == "table" and type(config.activation.config) == "table" then
    local kinds = (translations[layer.op] or {}).attributes or {}
    if kinds.activation and not kinds.return_state then adopt(layer, "activation", depth) end
  end
end

---@return tvm.KerasLayer
function read(entry, version, depth)
  if depth > MOST_DEPTH then errors.raise("its models nest more than %d deep", MOST_DEPTH) end
  json.expect(entry, "table", "a layer")
  local class = json.expect(entry.class_name, "string", "the class of a layer")
  local stored, config = json.expect(entry.config, "table", "the config of a " .. class), {}
  -- Before Keras 2.2.3, the config of a Sequential is the list of its layers.
  for name, value in pairs(#stored > 0 and { layers = stored } or stored) do
    config[name] = value
  end
  local layer = { class = class, version = version, children = {}, weights = {} }
  layer.config = version < 200 and from_keras_1(config) or config
  layer.name = json.expect(entry.name or config.name or ascii.lower(class), "string", "a name")
  layer.calls = json.expect(entry.inbound_nodes or {}, "table", "the list of a layer's calls")
  layer.is_operation = is_operation(entry, config, version)
  layer.op = op_of(entry, layer)
  layer.is_model = IS_MODEL[layer.op]
  if type(entry.build_config) == "table" then
    config.build_input_shape = layer.is_model
      and (config.build_input_shape or entry.build_config.input_shape) or nil
  end
  tensorflow_functions.resolve(layer)
  adopt_children(layer, depth)
  return layer
end

---@param entry table The description of a model.
---@param version integer
---@return tvm.KerasLayer
function Layer.read(entry, version) return read(entry, version, 0) end

return Layer
