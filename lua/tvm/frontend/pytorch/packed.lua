-- The weights of PyTorch's quantised layers, from the objects in which it packs them.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

local packed = {}

---@class tvm.TorchQuantized
---@field value tvm.Value
---@field quantization tvm.Quantization

---@class tvm.PackedLayer
---@field kind "packed"
---@field weight tvm.TorchQuantized
---@field bias? tvm.Value
---@field window? tvm.TorchWindow

local function read(tensor) return tensors.read(values.expect(tensor, "tensor")) end

local function layer_of(weight, bias, window)
  return {
    kind = "packed",
    weight = { value = read(weight), quantization = weight.quantization },
    bias = bias ~= values.NONE and read(bias) or nil,
    window = window,
  }
end

---The number of spatial axes, four lists of that length, the groups, and whether it is transposed.
local function window_of(settings)
  for _, setting in ipairs(settings) do values.expect(setting, "int") end
  local count = settings[1] or 0
  if count < 1 or #settings ~= 4 * count + 3 then
    errors.raise("a packed convolution is damaged")
  end
  local function list(number)
    return shapes.slice(settings, 2 + number * count, 1 + (number + 1) * count)
  end
  return {
    strides = list(0),
    padding = list(1),
    dilation = list(2),
    output_padding = settings[#settings] & 1 == 1 and list(3) or nil,
    groups = settings[#settings - 1],
  }
end

---A layer that the model's code has packed, or that was pickled.
---@param object any
---@return tvm.PackedLayer
function packed.layer(object)
  if values.expect(object, "packed").weight then return object end
  local state = values.items(object.state)
  if object.class == "quantized.LinearPackedParamsBase" then return layer_of(state[1], state[2]) end
  if not object.class:find("^quantized%.Conv%ddPackedParamsBase$")
    or state[1] ~= "2" and state[1] ~= 3 then
    errors.raise("this form of %s is not supported", object.class)
  end
  local second, third = values.items(state[2]), values.items(state[3])
  if state[1] == 3 then return layer_of(third[2], third[3], window_of(second)) end
  return layer_of(second[2], third[1], window_of(relay.known_values(read(second[1])) or {}))
end

---The real weights and biases of one layer and direction of a recurrent network.
---@param node tvm.TorchCall
---@param object any
---@return tvm.Value[]
function packed.cell(node, object)
  local state = values.items(values.expect(object, "packed").state)
  if state[1] ~= "quantized_dynamic" then
    errors.raise("this form of %s is not supported", object.class)
  end
  return lists.join(lists.map(values.items(state[5]), function(own)
    return node:dequantize(packed.layer(own).weight)
  end), lists.map(values.items(state[2]), read))
end

return packed
