-- A transposed convolution whose number of taps is open. Each result sums the taps of its own
-- phase, and leaves out those that do not exist, so a NaN stays within its window.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

-- `begin` is the first place that is kept on each axis, and `size` how many are.
operator.define("nn.conv_transpose_open", {
  attrs = {
    strides = operator.required,
    begin = operator.required,
    size = operator.required,
    dilation = 1,
    groups = 1,
    layout = layout.attribute,
    out_dtype = operator.optional,
  },
  compute = function(data, weight, attrs)
    local batch, _, lengths = layout.split(attrs.layout, data.shape)
    local dilations = Window.per_axis(attrs.dilation, #lengths, "dilation")
    local members = shapes.divide(weight.shape[1], attrs.groups, "number of channels")
    local outputs, member, steps = weight.shape[2], te.reduce_axis({ 0, members }), {}
    for number, stride in ipairs(attrs.strides) do
      local span = (weight.shape[number + 2] - 1) * dilations[number]
      steps[number] = te.reduce_axis({ 0, arith.simplify(span // stride + 1) })
    end
    local shape = layout.join(attrs.layout, batch, outputs * attrs.groups, attrs.size)
    return shapes.compute("conv_transpose", shape, function(index)
      local item, channel, places = layout.split(attrs.layout, index)
      local source = attrs.groups > 1 and channel // outputs * members + member or member
      local tap = { source, attrs.groups > 1 and channel % outputs or channel }
      local cells, exists = {}, tir.const(true)
      for number, stride in ipairs(attrs.strides) do
        local place = places[number] + attrs.begin[number]
        local distance = steps[number] * stride + place % stride
        local cell, own = place // stride - steps[number], distance // dilations[number]
        exists = tir.all(exists, tir.ge(cell, 0), tir.lt(cell, lengths[number]),
          tir.lt(own, weight.shape[number + 2]), tir.eq(distance % dilations[number], 0))
        cells[number], tap[number + 2] = cell, own
      end
      local value = shapes.read(data, layout.join(attrs.layout, item, source, cells))
      return dtypes.sum_of_products(tir.if_then_else(exists, value, 0),
        tir.if_then_else(exists, shapes.read(weight, tap), 0), shapes.join(steps, { member }),
        attrs.out_dtype)
    end)
  end,
})
