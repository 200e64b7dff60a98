-- Leave 8- and 16-bit weights as they are in memory, and convert them as a kernel loads them.
--
--   before:  dense(x, cast(w) * s)
--   after:   dense(x, unpack(pack(w), "float32")) * s
--
-- That is for large dense layers, whose time may go to reading weights, and for any weight that
-- comes from `qnn.widen`. Moving the scale is an identity of real arithmetic.

local contraction = require("tvm.relay.contraction")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local narrow = require("tvm.relay.narrow")
local options = require("tvm.runtime.options")
local packing = require("tvm.schedule.packing")
local quantized = require("tvm.relay.quantized")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")

local function is_worthwhile(call, found)
  return found.is_demanded
    or call.op == "nn.dense" and extents.count(found.stored.shape) >= narrow.FEWEST_WEIGHTS
end

---A dense layer's open rows may be one token.
local function block_for(call, weight)
  local rows = shapes.without(call.shape, contraction.channel_position(call))
  if call.op == "nn.dense" and extents.count(rows) == math.huge then rows = {} end
  return packing.block_for(weight.shape, (call.attrs.groups or 1) == 1 and rows or nil)
end

local function on_narrow(call, data, packed, scale)
  local attrs = call.attrs
  local view = make.call(packing.UNPACK, { packed },
    { channels = call.args[2].shape[1], dtype = "float32" })
  if not scale then return make.call(call.op, { data, view }, attrs, call.name) end
  attrs.out_dtype = nil
  local trailing = extents.padded({}, #call.shape - contraction.channel_position(call))
  local scaled = make.call("multiply", { make.call(call.op, { data, view }, attrs, call.name),
    rearrange.reshape(scale, shapes.join(scale.shape, trailing)) }, {}, call.name)
  return scaled:astype(call.dtype)
end

local function keep_narrow(func, is_exact)
  local packed = {}
  return graph.rewrite(func, function(value, args)
    local found = contraction.has_constant_weight(value) and narrow.of(args[2])
    if not (found and is_worthwhile(value, found)) then return nil end
    local stored = found.stored
    local scale = found.scale and quantized.along(found.scale, #stored.shape, 1)
    if found.scale and (is_exact or not scale) then return nil end
    packed[stored] = packed[stored]
      or make.call(packing.PACK, { stored }, { block = block_for(value, stored) })
    return on_narrow(value, args[1], packed[stored], scale)
  end)
end

---@param given? { exact: boolean? } Whether weights with a scale are left alone.
---@return tvm.Pass
return function(given)
  local is_exact = options.check("KeepWeightsNarrow", given, { exact = "boolean" }).exact
  return graph.pass("KeepWeightsNarrow", function(func) return keep_narrow(func, is_exact) end)
end
