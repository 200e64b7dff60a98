-- Find a layer norm that is spelled out. The operator is one kernel, which reads each row once.
--
--   before:  d = x - mean(x);  d / sqrt(mean(d * d) + epsilon) * gamma + beta
--   after:   layer_norm(x, gamma, beta)

local constants = require("tvm.relay.constants")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local key = require("tvm.relay.key")
local make = require("tvm.relay.make")
local signature = require("tvm.relay.signature")

---The arguments, if the value is a call of `op`. A constant one of two comes last if it may.
local function operands(value, op)
  local known = value and signature.of(value)
  if not (known and known.op == op) then return nil end
  local a, b = table.unpack(value.args)
  if (op == "add" or op == "multiply") and make.is_constant(a) then return b, a end
  return a, b
end

local function averaged(value)
  local terms = operands(value, "mean")
  if terms and value.attrs.keepdims and value.attrs.axis then return terms, value.attrs.axis end
end

local function fits(constant, x)
  return constant and make.is_constant(constant) and #constant.shape <= #x.shape
end

local function recognize(call, args)
  if not (operands(call, "add") and call.dtype == "float32") then return nil end
  local scaled, beta = operands(graph.with_args(call, args), "add")
  local normalized, gamma = operands(scaled, "multiply")
  local deviation, root = operands(normalized, "divide")
  local x, mean = operands(deviation, "subtract")
  local variance, epsilon = operands(operands(root, "sqrt"), "add")
  local terms, axis = averaged(mean)
  local squares, other_axis = averaged(variance)
  local first, second = operands(squares, "multiply")
  if not (x and first and rawequal(terms, x) and key.of(axis) == key.of(other_axis)
    and rawequal(first, deviation) and rawequal(second, deviation)
    and fits(gamma, x) and fits(beta, x) and extents.same_shape(x.shape, call.shape)) then
    return nil
  end
  local number = epsilon and extents.count(epsilon.shape) == 1 and constants.uniform(epsilon)
  return number
    and make.call("nn.layer_norm", { x, gamma, beta }, { axis = axis, epsilon = number }, call.name)
end

---@return tvm.Pass
return function()
  return graph.pass("RecognizeLayerNorm", function(func) return graph.rewrite(func, recognize) end)
end
