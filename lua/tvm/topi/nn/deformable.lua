-- Deformable convolutions, which read each tap at an offset of its own. Channels are first.

local Window = require("tvm.topi.nn.window")
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

-- Offsets { batch, taps, axes, outputs... } give the grid { batch, taps, outputs..., axes }.
operator.define("nn.deformed_grid", {
  attrs = {
    size = operator.required,
    taps = operator.required,
    strides = 1,
    padding = 0,
    dilation = 1,
  },
  compute = function(offsets, attrs)
    local count = #attrs.size
    local window = Window.new({ shape = shapes.join({ 1, 1 }, attrs.size) }, attrs.taps, attrs)
    local outputs = window:map(function(axis) return axis.count end)
    local outer = { offsets.shape[1], shapes.product(attrs.taps) }
    shapes.expect(offsets, shapes.join(outer, { count }, outputs), "the offset")
    return shapes.compute("deformed_grid", shapes.join(outer, outputs, { count }), function(index)
      local output, entry = shapes.slice(index, 3, count + 2), index[count + 3]
      local places = window:place(output, shapes.unravel(index[2], attrs.taps))
      local chosen = tir.const(0, "int64")
      for number, axis in ipairs(window.axes) do
        chosen = tir.if_then_else(entry:eq(count - number), places[number] - axis.before, chosen)
      end
      local source = shapes.join({ index[1], index[2], count - 1 - entry }, output)
      local offset = shapes.read(offsets, source):astype(dtypes.counting(offsets.dtype))
      return chosen:astype(offset.dtype) + offset
    end)
  end,
})

---Every tap of every window is sampled into a channel, for a convolution of one tap.
local function deformable_conv(ops, data, weight, offsets, mask, attrs)
  local batch, channels, size = layout.split("channels_first", data.shape)
  local taps, outputs = shapes.slice(weight.shape, 3), shapes.slice(offsets.shape, 3)
  local area, items = shapes.product(taps), shapes.product({ batch, attrs.deformable_groups })
  local members = shapes.divide(channels, attrs.deformable_groups, "number of channels")
  local function shaped(x, outer, inner) return ops:reshape(x, shapes.join(outer, inner)) end
  local grid = ops:call("nn.deformed_grid", { shaped(offsets, { items, area, #size }, outputs) }, {
    size = size,
    taps = taps,
    strides = attrs.strides,
    padding = attrs.padding,
    dilation = attrs.dilation,
  })
  local samples = ops:call("image.grid_sample", { shaped(data, { items, members }, size), grid },
    { in_pixels = true })
  if mask then samples = ops:multiply(samples, shaped(mask, { items, 1, area }, outputs)) end
  local product = ops:call("nn.conv1d", {
    ops:reshape(samples, { batch, channels * area, shapes.product(outputs) }),
    ops:reshape(weight, { weight.shape[1], weight.shape[2] * area, 1 }),
  }, { groups = attrs.groups })
  return shaped(product, { batch, weight.shape[1] }, outputs)
end

-- Offsets are { batch, deformable_groups * taps * axes, outputs... }, and the mask lacks the axes.
for count = 1, 3 do
  composite.define(("nn.deformable_conv%dd"):format(count), {
    attrs = { strides = 1, padding = 0, dilation = 1, groups = 1, deformable_groups = 1 },
    optional_inputs = 1,
    check = function(data, weight, offsets)
      dtypes.expect("float", data, weight, offsets)
      for _, input in ipairs({ data, weight, offsets }) do layout.expect_spatial(input, count) end
    end,
    expand = deformable_conv,
  })
end
