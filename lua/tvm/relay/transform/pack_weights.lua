-- Give constant weights the layout of schedule/packing.lua.
--
--   before:  conv2d(x, w)
--   after:   conv2d(x, unpack(pack(w)))
--
-- Layers that share a weight share its pack, but each has an unpack of its own to fuse with.

local contraction = require("tvm.relay.contraction")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local packing = require("tvm.schedule.packing")
local shapes = require("tvm.topi.shapes")
local sites = require("tvm.relay.sites")

local function pack_weights(func)
  local packed = {}
  return graph.rewrite(func, function(value, args)
    if not contraction.has_constant_weight(value) then return nil end
    local data, weight = table.unpack(args)
    local rows = shapes.without(value.shape, contraction.channel_position(value))
    local block = (value.attrs.groups or 1) > 1 and packing.block_for(weight.shape)
      or sites.layer(value, packing.choose_block, weight.shape, rows)
    packed[weight] = packed[weight] or make.call(packing.PACK, { weight }, { block = block })
    local view = make.call(packing.UNPACK, { packed[weight] }, { channels = weight.shape[1] })
    return graph.with_args(value, { data, view })
  end)
end

---@return tvm.Pass
return function() return graph.pass("PackWeights", pack_weights) end
