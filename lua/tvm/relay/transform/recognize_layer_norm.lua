-- Find a layer norm that is spelled out. The operator is one kernel, which reads each row once.
--
--   before:  d = x - mean(x);  d / sqrt(mean(d * d) + epsilon) * gamma + beta
--   after:   layer_norm(x, gamma, beta)

local constants = require("tvm.relay.constants")
local dataflow = require("tvm.relay.dataflow_pattern")
local extents = require("tvm.relay.extents")
local key = require("tvm.relay.key")
local make = require("tvm.relay.make")

local is_constant, is_op = dataflow.is_constant, dataflow.is_op

local x, gamma, beta = dataflow.has_dtype("float32"), is_constant(), is_constant()
local epsilon = is_constant():where(function(value) return extents.count(value.shape) == 1 end)
local average = is_op("mean"):has_attr({ keepdims = true })
local mean = average(x)
local deviation = x - (mean | is_op("stop_gradient")(mean))
local variance = average(deviation * deviation)

-- Keras 3 corrects the variance by the deviations' own mean, which is zero but for rounding.
local drift, zero = average(deviation), is_constant():where(function(value)
  return constants.uniform(value) == 0
end)
local widened = (variance | is_op("maximum")(variance - drift * drift, zero)) + epsilon

-- TensorFlow multiplies by the reciprocal, and may take the mean off last.
local factor = is_op("rsqrt")(widened) * gamma
local layer_norm = deviation / is_op("sqrt")(widened) * gamma + beta
  | (x - mean) * factor + beta
  | x * factor + (beta - mean * factor | -mean * factor + beta)

local function replace(call, found)
  local axis, number = found[mean].attrs.axis, constants.uniform(found[epsilon])
  for _, other in ipairs({ found[variance], found[drift] }) do
    if key.of(axis) ~= key.of(other.attrs.axis) then return nil end
  end
  if not (axis and number and extents.same_shape(found[x].shape, call.shape)) then return nil end
  return make.call("nn.layer_norm", { found[x], found[gamma], found[beta] },
    { axis = axis, epsilon = number }, call.name)
end

---@return tvm.Pass
return function()
  return dataflow.rewrite_pass("RecognizeLayerNorm",
    { pattern = layer_norm, callback = replace, rewrite_once = true })
end
