-- Give each group of a convolution whole vectors of its own, and read shuffled channels in place.
--
--   before:  conv2d(shuffle(x), w, { groups = 4 })                       34 channels in a group
--   after:   reshape(grouped.conv(x, unpack(pack(pad(w)))))              48 stored for each

local contraction = require("tvm.relay.contraction")
local graph = require("tvm.relay.graph")
local grouped = require("tvm.schedule.grouped")
local make = require("tvm.relay.make")
local packing = require("tvm.schedule.packing")
local quantized = require("tvm.relay.quantized")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local shuffle = require("tvm.relay.shuffle")

---Smaller groups would leave most of even a narrow vector empty.
local LEAST_CHANNELS = 3

local function packed_by_group(weight, groups, channels)
  local inner, missing = shapes.slice(weight.shape, 2), packing.round_up(channels) - channels
  local rows = rearrange.reshape(weight, { groups, channels, shapes.product(inner) })
  local padded =
    make.call("nn.pad", { rows }, { pad_before = { 0, 0, 0 }, pad_after = { 0, missing, 0 } })
  local stored = groups * (channels + missing)
  local whole = rearrange.reshape(padded, shapes.join({ stored }, inner))
  local packed = make.call(packing.PACK, { whole })
  return make.call(packing.UNPACK, { packed }, { channels = stored })
end

local function separate(value, args, flow)
  if not contraction.has_constant_weight(value) then return nil end
  local attrs, weight = value.attrs, args[2]
  local is_grouped = attrs.layout == "channels_last" and attrs.groups > 1 and weight.shape[2] > 1
  if not is_grouped or quantized.centered(weight) then return nil end
  local source, shuffled_groups = shuffle.source_of(args[1])
  if not flow:has_one_user(value.args[1]) then source, shuffled_groups = nil, 1 end
  attrs.channels, attrs.shuffle = weight.shape[1] // attrs.groups, shuffled_groups
  if attrs.channels < LEAST_CHANNELS then return nil end
  local operands = { source or args[1], packed_by_group(weight, attrs.groups, attrs.channels) }
  return rearrange.reshape(make.call(grouped.CONVOLVE, operands, attrs, value.name), value.shape)
end

---@return tvm.Pass
return function()
  return graph.pass("SeparateGroups", function(func) return graph.rewrite(func, separate) end)
end
