-- A Core ML model as plain tables. Nodes at its two ends convert between its features and the
-- blobs of its layers, which are floats.
--
-- In the older of Core ML's two conventions a blob is { sequence, batch, channels, height, width },
-- and a feature is the last three, or only the channels. Here such a blob has no batch, unless a
-- newer layer counts its axes, so that it is an image to our operators.

local Network = require("tvm.frontend.coreml.network")
local ascii = require("tvm.runtime.ascii")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local plugin = require("tvm.plugin")
local reading = require("tvm.frontend.common.reading")
local translations = require("tvm.frontend.coreml.translations")

local model_file = {}

local INT32 = 131104
local COLOURS = { [20] = { "red", "green", "blue" }, [30] = { "blue", "green", "red" } }
local ADVICE = 'Convert its source with coremltools.convert(..., convert_to="neuralnetwork"), '
  .. "or compile that source itself"
local FOLDERS = {
  mlpackage = "a Core ML package, for an ML Program",
  mlmodelc = "a model that Xcode has compiled",
}

local function array_shape(array)
  local shape = lists.join(array.shape)
  for position, range in ipairs(array.shapeRange and array.shapeRange.sizeRanges or {}) do
    shape[position] = range.lowerBound == range.upperBound and range.lowerBound or "?"
  end
  for _, other in ipairs(array.enumeratedShapes and array.enumeratedShapes.shapes or {}) do
    if #other.shape ~= #shape then return nil end
    for position, dim in ipairs(other.shape) do
      shape[position] = shape[position] == dim and dim or "?"
    end
  end
  return #shape > 0 and shape or nil
end

local function port_of(feature)
  local kind = feature.type or {}
  local array, image = kind.multiArrayType, kind.imageType
  local port = { name = feature.name or "", supported = (array or image) ~= nil }
  port.dtype = port.supported and (array and array.dataType == INT32 and "int32" or "float32")
    or nil
  port.shape = array and array_shape(array)
  if image then
    local is_open = image.enumeratedSizes or image.imageSizeRange
    port.colours = COLOURS[image.colorSpace] or { "gray" }
    port.shape =
      { 1, #port.colours, not is_open and image.height or "?", not is_open and image.width or "?" }
  end
  port.shape = port.shape and native.list(port.shape)
  return port
end

local function older_rank(network)
  for _, layer in ipairs(network.layers) do
    for key in pairs(layer) do
      if translations[key] and not translations[key].is_older then return 5 end
    end
  end
  return 4
end

local function add_input(builder, input, network, given)
  local is_exact = network.arrayInputShapeMapping == 1
  local rank = not is_exact and older_rank(network) or nil
  if input.colours and is_exact then rank = network.imageInputShapeMapping == 1 and 4 or 5 end
  local wanted = (given.shapes or {})[input.name]
  if type(wanted) == "table" and input.colours then
    input.shape[1] = "?"
  elseif type(wanted) == "table" and rank and input.shape and #wanted == #input.shape + 1 then
    table.insert(input.shape, 1, "?")
    builder.model.has_sequence = true
  end
  builder:add(input.name, "input", { input.name }, { builder:write(input.name) }, { rank = rank })
end

local function add_preprocessing(builder, step, inputs)
  local name, colours = step.featureName or (inputs[1] or {}).name or "", nil
  for _, input in ipairs(inputs) do colours = input.name == name and input.colours or colours end
  if not colours then errors.raise("it prepares '%s', which is no image", name) end
  local scaler, sources = step.scaler or {}, { builder:read(name) }
  local parameters = step.meanImage and { mean = step.meanImage }
    or {
      channelScale = scaler.channelScale,
      biases = lists.map(colours, function(colour) return scaler[colour .. "Bias"] or 0 end),
    }
  builder:add(name, step.meanImage and "meanImage" or "scaler", sources, { builder:write(name) },
    parameters)
end

local function add_output(builder, output, stored, network)
  local name, description = output.name, stored.description
  local is_label = name == description.predictedFeatureName
  local is_predicted = is_label or name == description.predictedProbabilitiesName
  if stored.neuralNetworkClassifier and is_predicted then
    local last = network.layers[#network.layers]
    local scores = builder:read(network.labelProbabilityLayerName or last.output[1] or "")
    output.dtype = is_label and "int64" or "float32"
    return builder:add(name, is_label and "classLabel" or "classProbabilities", { scores },
      { name },
      { labels = is_label and network.int64ClassLabels and network.int64ClassLabels.vector or nil })
  end
  local is_older = network.arrayInputShapeMapping ~= 1
  local rank = (is_older or output.colours) and #(output.shape or { 1, 1, 1 }) or nil
  builder:add(name, "output", { builder:read(name) }, { name },
    { dtype = output.dtype, rank = rank, hasSequence = builder.model.has_sequence })
end

local function refuse_kind(stored)
  if stored.mlProgram then
    errors.raise("it is an ML Program, not a neural network. %s", ADVICE)
  end
  local kind = "of another kind"
  for key, value in pairs(stored) do kind = type(value) == "string" and "a " .. key or kind end
  errors.raise("it is %s, not a neural network. Save a network that it holds as a model of its "
    .. "own, or convert it to ONNX with onnxmltools", kind)
end

local function read(stored, given)
  local network = stored.neuralNetwork
    or stored.neuralNetworkClassifier
    or stored.neuralNetworkRegressor
  if not stored.description then errors.raise("it has no description") end
  if not network then refuse_kind(stored) end
  if #network.layers == 0 then errors.raise("it has no layers") end
  local model = {
    format = ("Core ML, version %d"):format(stored.specificationVersion or 0),
    producer = "",
    inputs = lists.map(stored.description.input, port_of),
    outputs = lists.map(stored.description.output, port_of),
    initializers = {},
    nodes = {},
  }
  local builder = Network.new(model)
  for _, input in ipairs(model.inputs) do add_input(builder, input, network, given) end
  for _, step in ipairs(network.preprocessing) do add_preprocessing(builder, step, model.inputs) end
  builder:add_layers(network.layers)
  for _, output in ipairs(model.outputs) do add_output(builder, output, stored, network) end
  return model
end

---@param path string
---@param given tvm.ImportOptions
---@return tvm.ModelFile
function model_file.read(path, given)
  reading.expect_path(path, "a Core ML model")
  local folder = FOLDERS[ascii.extension(path:match("^(.*[^/])") or "")]
  if folder then
    errors.raise("%s is %s, and only an .mlmodel is read. %s", path, folder, ADVICE)
  end
  local stored = plugin["protobuf.read"]("tvm_coreml.Model", path, "a Core ML model")
  return reading.attempt(path, "a Core ML model", read, stored, given)
end

return model_file
