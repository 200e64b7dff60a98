-- Give constant weights the layout of schedule/packing.lua.
--
--   before:  conv2d(x, w)
--   after:   conv2d(x, unpack(pack(w)))
--
-- Layers that share a weight share its pack, but each has an unpack of its own to fuse with.
-- On a GPU all channels are one block, so that neighbouring threads read neighbouring weights.

local contraction = require("tvm.relay.contraction")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local options = require("tvm.runtime.options")
local packing = require("tvm.schedule.packing")
local shapes = require("tvm.topi.shapes")
local sites = require("tvm.relay.sites")
local targets = require("tvm.target")

local function block_for_cpu(value, weight)
  local rows = shapes.without(value.shape, contraction.channel_position(value))
  return (value.attrs.groups or 1) > 1 and packing.block_for(weight.shape)
    or sites.layer(value, packing.choose_block, weight.shape, rows)
end

local function block_for_gpu(_, weight) return math.max(weight.shape[1], 1) end

local function pack_weights(func, block_for)
  local packed = {}
  return graph.rewrite(func, function(value, args)
    if not contraction.has_constant_weight(value) then return nil end
    local data, weight = table.unpack(args)
    local block = block_for(value, weight)
    packed[weight] = packed[weight] or make.call(packing.PACK, { weight }, { block = block })
    local view = make.call(packing.UNPACK, { packed[weight] }, { channels = weight.shape[1] })
    return graph.with_args(value, { data, view })
  end)
end

---Store constant weights in the blocks that their kernels read.
---@param given? { target: tvm.TargetLike? }
---@return tvm.Pass
return function(given)
  local target = options.check("PackWeights", given, { target = "string|table|Target" }).target
  local block_for = target and targets.create(target).gpu and block_for_gpu or block_for_cpu
  return graph.pass("PackWeights", function(func) return pack_weights(func, block_for) end)
end
