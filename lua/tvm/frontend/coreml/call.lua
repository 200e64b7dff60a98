-- What a Core ML translation may ask of its node, beyond what every format's may.

local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@class tvm.CoreMlCall: tvm.ImportCall
local Call = require("tvm.frontend.common.call").subclass()

---@class tvm.CoreMlWeights
---@field position integer Among the node's inputs.
---@field quantization? table

---Codes of fewer than eight bits are packed with their highest bit first.
local function codes_of(ops, bytes, bits, count)
  local codes = ops:cast(bytes, "int32")
  if bits == 8 then return codes end
  local function falling(length)
    return ops:call("arange", {}, { start = length - 1, stop = -1, step = -1, dtype = "int32" })
  end
  local spread = ops:call("right_shift", { ops:reshape(codes, { -1, 1 }), falling(8) })
  local stream = ops:call("narrow", { ops:reshape(ops:call("bitwise_and", { spread, 1 }), { -1 }) },
    { length = count * bits })
  return ops:call("sum",
    { ops:call("left_shift", { ops:reshape(stream, { count, bits }), falling(bits) }) },
    { axis = 1 })
end

local function dequantize(ops, bytes, quantization, shape, axis)
  local bits = quantization.numberOfBits or 0
  if bits < 1 or bits > 8 then errors.raise("its weights have %d bits, not 1 to 8", bits) end
  local codes = ops:reshape(codes_of(ops, bytes, bits, shapes.product(shape)), shape)
  if quantization.lookupTableQuantization then
    local entries = quantization.lookupTableQuantization.floatValue or ""
    return ops:call("take", { relay.const(nd.frombytes(entries, { 1 << bits })), codes })
  end
  local linear = quantization.linearQuantization or errors.raise("its quantisation has no scales")
  local function along(list) return ops:along(relay.const(nd.array(list)), axis, #shape) end
  local scaled = ops:multiply(ops:cast(codes, "float32"), along(linear.scale))
  return #linear.bias > 0 and ops:add(scaled, along(linear.bias)) or scaled
end

---@param stored? tvm.CoreMlWeights
---@param shape tvm.Dim[]
---@param axis? integer The one along which the scales of quantised weights differ; 0 by default.
---@return tvm.Value
function Call:weights(stored, shape, axis)
  if not (stored and stored.position) then errors.raise("some of its weights are missing") end
  ---@cast stored -?
  local ops, flat = self:composer(), self.inputs[stored.position]
  if stored.quantization then
    return dequantize(ops, flat, stored.quantization, shape, axis or 0)
  end
  return ops:reshape(ops:cast(flat, "float32"), shape)
end

---Weights with one entry, or one for each channel, shaped to broadcast along that axis.
---@param stored? tvm.CoreMlWeights
---@param x tvm.Value
---@return tvm.Value
function Call:by_channel(stored, x)
  return self:composer():along(self:weights(stored, { -1 }), math.max(-3, -#x.shape), #x.shape)
end

---Apply what takes { batch, channels, height, width } to the last three axes.
---@param x tvm.Value
---@param apply fun(images: tvm.Value): tvm.Value
---@return tvm.Value
function Call:on_images(x, apply)
  if #x.shape == 4 then return apply(x) end
  if #x.shape < 3 then errors.raise("needs three axes or more, not %s", shapes.text(x.shape)) end
  local leading = shapes.slice(x.shape, 1, #x.shape - 3)
  local result = apply(
    self:reshape(x, shapes.join({ shapes.product(leading) }, shapes.slice(x.shape, #leading + 1))))
  return self:reshape(result, shapes.join(leading, shapes.slice(result.shape, 2)))
end

Call.with_an_axis = dimensions.with_an_axis

---The sizes that a tensor of floats holds.
---@param x tvm.Value
---@return tvm.Dim[]
function Call:sizes_in(x)
  local sizes = self:cast(x, "int64")
  return relay.known_values(sizes) or self:read_sizes(sizes)
end

return Call
