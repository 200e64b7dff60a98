-- Windows that combine two tensors otherwise than a convolution does.

local Window = require("tvm.topi.nn.window")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

-- Grey-scale dilation: the largest sum of a pixel and its weight, which is { channels, taps... }.
operator.define("image.dilation2d", {
  attrs = { strides = 1, padding = 0, dilation = 1, layout = layout.attribute },
  check = function(data, weight, attrs)
    dtypes.expect("float", data, weight)
    local _, channels = layout.split(attrs.layout, data.shape)
    shapes.expect(weight, { channels, false, false }, "the weight")
  end,
  compute = function(data, weight, attrs)
    local window = Window.new(data, shapes.slice(weight.shape, 2), attrs)
    local padded, taps = window:pad(data, -tir.infinity(data.dtype)), window:reduce_axes()
    return shapes.compute("dilation", window:shape(data.shape[1], weight.shape[1]), function(index)
      local batch, channel, output = layout.split(attrs.layout, index)
      local source = layout.join(attrs.layout, batch, channel, window:place(output, taps))
      local sum = shapes.read(padded, source) + weight(channel, table.unpack(taps))
      return te.max(dtypes.widen(sum), { axis = taps }):astype(data.dtype)
    end)
  end,
})

-- FlowNet's layer: each channel of the result is one displacement of `b`, a multiple of `stride2`,
-- and holds the mean product (or absolute difference) of patches that are `stride1` apart.
operator.define("nn.correlation", {
  attrs = {
    kernel_size = 1,
    max_displacement = 1,
    stride1 = 1,
    stride2 = 1,
    padding = 0,
    is_multiply = true,
  },
  check = function(a, b, attrs)
    dtypes.expect("float", a, b)
    shapes.expect(b, a.shape, "the second image")
    if attrs.kernel_size < 1 or attrs.stride2 < 1 or attrs.max_displacement < 0 then
      errors.raise("kernel_size and stride2 must be at least 1, and max_displacement at least 0")
    end
  end,
  compute = function(a, b, attrs)
    local size, margin = attrs.kernel_size, attrs.max_displacement
    local window = Window.new(a, { size + 2 * margin, size + 2 * margin },
      { strides = attrs.stride1, dilation = 1, padding = attrs.padding })
    local zero, radius = tir.const(0, a.dtype), margin // attrs.stride2
    local first, second, side = window:pad(a, zero), window:pad(b, zero), 2 * radius + 1
    local channel = te.reduce_axis({ 0, a.shape[2] }, { name = "rc" })
    local row, column = te.reduce_axis({ 0, size }), te.reduce_axis({ 0, size })
    return te.compute(window:shape(a.shape[1], side * side), function(batch, shift, top, left)
      local y, x = table.unpack(window:place({ top, left }, { row + margin, column + margin }))
      local down, across = shift // side - radius, shift % side - radius
      local own = dtypes.widen(first(batch, channel, y, x))
      local other = second(batch, channel, y + down * attrs.stride2, x + across * attrs.stride2)
      local term = attrs.is_multiply and own * other or tir.abs(own - other)
      local total = te.sum(term, { axis = { channel, row, column } })
      return dtypes.average(total, a.shape[2] * size * size):astype(a.dtype)
    end, { name = "correlation" })
  end,
})
