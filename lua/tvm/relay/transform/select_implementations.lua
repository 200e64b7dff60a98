-- Compute layers with constant weights in a faster way, where there is one.
--
--   before:  conv2d(x, w)                    with a 3x3 window
--   after:   winograd.conv2d(x, winograd.weights(pack(w)))
--
-- The results agree only in real arithmetic.

local contraction = require("tvm.relay.contraction")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local packing = require("tvm.schedule.packing")
local signature = require("tvm.relay.signature")
local winograd = require("tvm.schedule.winograd")

local function select_implementations(func)
  return graph.rewrite(func, function(value, args)
    if not contraction.has_constant_weight(value) or signature.of(value).op ~= "nn.conv2d" then
      return nil
    end
    local data, weight = table.unpack(args)
    local size = data.dtype == weight.dtype and winograd.choose(weight, value, value.attrs)
    if not size then return nil end
    local packed = make.call(packing.PACK, { weight })
    local weights = make.call(winograd.WEIGHTS, { packed }, { size = size })
    return make.call(winograd.CONVOLVE, { data, weights }, {
      size = size,
      channels = weight.shape[1],
      padding = value.attrs.padding,
      dtype = value.dtype,
    }, value.name)
  end)
end

---@return tvm.Pass
return function() return graph.pass("SelectImplementations", select_implementations) end
