-- Turn a batch norm with constant statistics into a scale and a shift.
--
--   before:  batch_norm(x, gamma, beta, mean, variance)
--   after:   x * scale + (beta - mean * scale)       scale = gamma / sqrt(variance + epsilon)
--
-- This is an identity of real arithmetic. 16-bit floats would lose too much by it.

local dtypes = require("tvm.topi.dtypes")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

local function applies(known, args)
  if not (known and known.op == "nn.batch_norm") then return false end
  local dtype = args[1].dtype
  for position = 2, #args do
    if not make.is_constant(args[position]) or args[position].dtype ~= dtype then return false end
  end
  return dtypes.working(dtype) == dtype
end

local function split_batch_norm(value, args)
  local known = signature.of(value)
  if not applies(known, args) then return nil end
  ---@cast known -?
  local x, gamma, beta, mean, variance = table.unpack(args)
  local scale = gamma / make.call("sqrt", { variance + known.attrs.epsilon })
  local shift = beta - mean * scale
  local rank, per_channel = #known.shape, { gamma.shape[1] }
  for _ = shapes.position(known.attrs.axis, rank) + 1, rank do
    per_channel[#per_channel + 1] = 1
  end
  local scaled = make.call("multiply", { x, rearrange.reshape(scale, per_channel) }, {}, value.name)
  return make.call("add", { scaled, rearrange.reshape(shift, per_channel) }, {}, value.name)
end

---@return tvm.Pass
return function()
  return graph.pass("SimplifyInference", function(func)
    return graph.rewrite(func, split_batch_norm)
  end)
end
