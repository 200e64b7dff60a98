-- A channels-last grouped convolution whose result has an axis for the groups.
--
-- With one axis of channels, a vector that straddles two groups needs a different input in each
-- lane. Here each group starts a new vector, and its weights a new block, so it is a contraction.
-- grouping.lua is another matter: it takes several results of an ungrouped layer together.

local Window = require("tvm.topi.nn.window")
local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local grouped = { CONVOLVE = "grouped.conv" }

-- The weight is { groups * stored, in / groups, taps... }, where the first `channels` of each
-- `stored` count. The data's channels are read as if they had been shuffled in `shuffle` groups.
operator.define(grouped.CONVOLVE, {
  attrs = {
    groups = operator.required,
    channels = operator.required,
    shuffle = 1,
    strides = 1,
    padding = 0,
    dilation = 1,
    layout = "channels_last",
    out_dtype = operator.optional,
  },
  compute = function(data, weight, attrs)
    local rank, groups, shuffle = #data.shape, attrs.groups, attrs.shuffle
    local window = Window.new(data, shapes.slice(weight.shape, 3), attrs)
    local padded, taps = window:pad(data, te.const(0, data.dtype)), window:reduce_axes()
    local stored, inputs = weight.shape[1] // groups, weight.shape[2]
    local member = te.reduce_axis({ 0, inputs }, { name = "rc" })
    local shape = shapes.join(window:shape(data.shape[1], groups), { attrs.channels })
    return shapes.compute("conv", shape, function(index)
      local group, channel = index[rank], index[rank + 1]
      local source = group * inputs + member
      source = source % shuffle * (groups * inputs // shuffle) + source // shuffle
      local place = window:place(shapes.slice(index, 2, rank - 1), taps)
      local value = shapes.read(padded, shapes.join({ index[1] }, place, { source }))
      local factor = weight(group * stored + channel, member, table.unpack(taps))
      return dtypes.sum_of_products(value, factor, shapes.join(taps, { member }), attrs.out_dtype)
    end)
  end,
})

return grouped
