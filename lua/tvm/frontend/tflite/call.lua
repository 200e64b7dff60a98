-- What a TensorFlow Lite translation may ask of its node, beyond what every format's may.

local errors = require("tvm.runtime.errors")
local parts = require("tvm.topi.qnn.parts")
local relay = require("tvm.relay")
local tables = require("tvm.frontend.tflite.tables")

---@class tvm.TfliteCall: tvm.ImportCall
---@field source tvm.TfliteNode
local Call = require("tvm.frontend.common.call").subclass()

---@class tvm.TfliteScaled: tvm.TfliteTensor
---@field scale number
---@field zero_point integer

---A tensor that must have one scale.
---@param tensor tvm.TfliteTensor|false|nil
---@return tvm.TfliteScaled
function Call.scaled(tensor)
  if not tensor then errors.raise("a tensor with a scale is missing") end
  ---@cast tensor tvm.TfliteTensor
  if not tensor.scale then errors.raise("'%s' must have one scale, above zero", tensor.name) end
  local low, high = tables.limits(tensor.dtype)
  if tensor.zero_point < low or tensor.zero_point > high then
    errors.raise("the zero point of '%s' is %d, which is no %s", tensor.name, tensor.zero_point,
      tensor.dtype)
  end
  return tensor --[[@as tvm.TfliteScaled]]
end

---@param position integer
---@return tvm.TfliteScaled
function Call:operand(position) return Call.scaled(self.source.operands[position]) end

---@return tvm.TfliteScaled
function Call:result() return Call.scaled(self.source.results[1]) end

---The dtype that the file declares for an output.
---@param position? integer
---@return string
function Call:result_dtype(position)
  local result = self.source.results[position or 1]
  if not result then errors.raise("output %d is missing", position or 1) end
  return result.dtype --[[@as string]]
end

---@param tensor tvm.TfliteTensor
---@return tvm.Value scale One, or a vector.
---@return tvm.Value zero_point
function Call.parameters(tensor)
  if not tensor.scales then errors.raise("'%s' has no scale", tensor.name) end
  return tables.constant(tensor.scales, "float32"),
    tables.constant(tensor.zero_points, tensor.dtype)
end

---An input as float32, whether it is stored as that, as a shorter float, or quantised.
---@param position integer
---@return tvm.Value
function Call:real(position)
  local value, declared = self:input(position), self.source.operands[position]
  if not (declared and declared.scales) then return self:cast(value, "float32") end
  local scale, zero_point = Call.parameters(declared)
  return (self:call("qnn.dequantize", { value, scale, zero_point }, { axis = declared.axis }))
end

---A function of the first input's real values, quantised again.
---@param op string
---@return tvm.Value
function Call:through_floats(op)
  local result = self:call(op, { self:real(1) })
  return (self:call("qnn.quantize", { result, Call.parameters(self:result()) },
    { rounding = "away" }))
end

---What takes steps of the first input to those of the result.
---@return number
function Call:ratio() return self:operand(1).scale / self:result().scale end

---The node, as if it had only some of its inputs.
---@param positions integer[] Where each of them is.
---@return tvm.TfliteCall
function Call:with_inputs(positions)
  local source = setmetatable({ operands = {} }, { __index = self.source })
  local inputs = {}
  for new, old in ipairs(positions) do
    inputs[new], source.operands[new] = self.inputs[old], self.source.operands[old] or false
  end
  return setmetatable({ inputs = inputs, source = source }, { __index = self })
end

---Whole steps times a real factor, by the fixed-point product that most operators use.
---@param steps tvm.Value
---@param factor number
---@return tvm.Value
function Call:scale_steps(steps, factor)
  return parts.fixed_product(self:composer(), steps, relay.const(factor, "float64"), "twice")
end

---An input less its zero point, as int32.
---@param position integer
---@param value? tvm.Value Of the same scale, in its place.
---@return tvm.Value
function Call:steps(position, value)
  local operand = self:operand(position)
  local zero_point = relay.const(operand.zero_point, operand.dtype)
  return (self:call("qnn.center", { value or self.inputs[position], zero_point }))
end

---The result that is so many of its own steps from zero.
---@param steps tvm.Value
---@return tvm.Value
function Call:saturate(steps)
  local result = self:result()
  return (self:call("qnn.saturate", { steps, relay.const(result.zero_point, result.dtype) }))
end

local RANGES = {
  relu = { 0 },
  relu6 = { 0, 6 },
  relu_n1_to_1 = { -1, 1 },
  relu_0_to_1 = { 0, 1 },
}

---@param x tvm.Value
---@param name? string The node's fused activation by default.
---@return tvm.Value
function Call:activate(x, name)
  name = name or self.attributes.activation or "none"
  if name == "none" then return x end
  if name == "tanh" then return (self:call("tanh", { x })) end
  local low, high = table.unpack(RANGES[name])
  local result = self.source.results[1]
  if result and result.scale and x.dtype == result.dtype then
    low, high = tables.quantize(low, result), tables.quantize(high or math.huge, result)
    local least, most = tables.limits(x.dtype)
    if low == least and high == most then return x end
  elseif name == "relu" then
    return (self:call("nn.relu", { x }))
  end
  return (self:call("clip", { x }, { a_min = low, a_max = high }))
end

return Call
