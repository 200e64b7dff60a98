-- ResNet-18 in int8, quantised as TensorFlow Lite would, with seeded random weights. It has learnt
-- nothing: it is here for its shapes and its arithmetic.

local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay
local qnn = relay.qnn

local SCALE, CLASSES = 0.05, 10
---A tensor that has been through a ReLU has its zero at the lowest byte, so saturating is the ReLU.
local RECTIFIED, SIGNED, IMAGE = -128, 3, -14
---The weights are uniform in [-127, 127], so this is about their root mean square.
local TYPICAL_WEIGHT = 73

---@class vta.ResnetLayer
---@field size integer The height and width of its input.
---@field inputs integer
---@field outputs integer
---@field taps integer
---@field stride integer

local resnet = {}

local function int8(zero_point) return relay.const(zero_point, "int8") end

local function random(shape, dtype, most, seed)
  return relay.const(nd.random(shape, { dtype = dtype, low = -most, high = most + 1, seed = seed }))
end

---The int32 sums of one layer, with its bias.
---@param x tvm.Value With channels last.
---@param zero_point integer
---@param layer vta.ResnetLayer
---@param seed integer
---@return tvm.Value
function resnet.sums(x, zero_point, layer, seed)
  local weight = random({ layer.outputs, layer.inputs, layer.taps, layer.taps }, "int8", 127, seed)
  local window = { strides = layer.stride, padding = layer.taps // 2, layout = "channels_last" }
  return qnn.conv2d(x, weight, int8(zero_point), int8(0), window)
    + random({ layer.outputs }, "int32", 2000, seed)
end

local Network = {}
Network.__index = Network

function Network:convolve(x, zero_point, layer, result_zero_point)
  layer.size, layer.inputs = x:dim(1), x:dim(3)
  table.insert(self.layers, layer)
  local gain = 1 / (TYPICAL_WEIGHT * layer.taps * math.sqrt(layer.inputs))
  return qnn.requantize(resnet.sums(x, zero_point, layer, #self.layers), SCALE * gain,
    relay.const(0, "int32"), SCALE, int8(result_zero_point), { axis = 3, rounding = "twice" })
end

function Network:block(x, outputs, stride)
  local function layer(taps, own_stride)
    return { outputs = outputs, taps = taps, stride = own_stride }
  end
  local inner = self:convolve(x, RECTIFIED, layer(3, stride), RECTIFIED)
  local change = self:convolve(inner, RECTIFIED, layer(3, 1), SIGNED)
  local shortcut = stride > 1 and self:convolve(x, RECTIFIED, layer(1, stride), SIGNED)
  return qnn.add(shortcut or x, change, SCALE, int8(shortcut and SIGNED or RECTIFIED), SCALE,
    int8(SIGNED), SCALE, int8(RECTIFIED), { rounding = "twice" })
end

function Network:scores(image, width)
  local stem = { outputs = width, taps = 7, stride = 2 }
  local x = relay.nn.max_pool2d(self:convolve(image, IMAGE, stem, RECTIFIED),
    { pool_size = 3, strides = 2, padding = 1, layout = "channels_last" })
  for group = 1, 4 do
    local outputs = width << group - 1
    x = self:block(x, outputs, math.min(group, 2))
    x = self:block(x, outputs, 1)
  end
  x = qnn.avg_pool2d(x, { pool_size = x:dim(1), layout = "channels_last" })
  local weight = random({ CLASSES, x:dim(3) }, "int8", 127, 0)
  return qnn.dense(relay.nn.batch_flatten(x), weight, int8(RECTIFIED), int8(0))
end

local function trace(image, width)
  local network = setmetatable({ layers = {} }, Network)
  return network:scores(image, width), network.layers
end

---The network, as `tvm.compile` takes it.
---@param size integer The image's height and width: 224 in the original.
---@param width integer The channels of the first layers: 64 in the original.
---@return fun(image: tvm.Value): tvm.Value
---@return table[] inputs
function resnet.network(size, width)
  return function(image) return (trace(image, width)) end,
    { { name = "image", shape = { 1, size, size, 3 }, dtype = "int8" } }
end

---The first convolution of each shape in the original.
---@return vta.ResnetLayer[]
function resnet.distinct_layers()
  local _, layers = trace(relay.var("image", { shape = { 1, 224, 224, 3 }, dtype = "int8" }), 64)
  local distinct, is_listed = {}, {}
  for _, layer in ipairs(layers) do
    local key = table.concat({ layer.size, layer.inputs, layer.outputs, layer.taps }, " ")
    if not is_listed[key] then table.insert(distinct, layer) end
    is_listed[key] = true
  end
  return distinct
end

return resnet
