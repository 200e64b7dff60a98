-- Products of integers of a few bits. Each bit of the numbers is packed into words, a plane of its
-- own, and the product of two planes is a count of bits. A word's first number is its highest bit.

local Window = require("tvm.topi.nn.window")
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local WORD = operator.one_of("uint32", "uint8", "uint16", "uint64")

-- `pack_axis` shrinks to words, of which the last is filled with zeros. The result has a new axis,
-- `bit_axis`, for the planes, lowest first.
operator.define("nn.bitpack", {
  attrs = { bits = 1, pack_axis = 1, bit_axis = -1, pack_type = WORD },
  check = function(x, attrs)
    dtypes.expect("integer", x)
    if attrs.bits < 1 or attrs.bits > dtypes.bits(x.dtype) then
      errors.raise("bits must be from 1 to %d, not %d", dtypes.bits(x.dtype), attrs.bits)
    end
  end,
  compute = function(x, attrs)
    local dtype, width = attrs.pack_type, dtypes.bits(attrs.pack_type)
    local packed = shapes.position(attrs.pack_axis, #x.shape)
    local planes, length = shapes.position(attrs.bit_axis, #x.shape + 1), x.shape[packed]
    local shape = shapes.with(x.shape, packed, shapes.divide_up(length, width))
    table.insert(shape, planes, attrs.bits)
    local member = te.reduce_axis({ 0, width }, { name = "member" })
    return shapes.compute("bitpack", shape, function(index)
      local plane = table.remove(index, planes):astype(x.dtype)
      local place = index[packed] * width + member
      local bit = (shapes.read(x, shapes.with(index, packed, place)) >> plane) & 1
      local moved = bit:astype(dtype) << (width - 1 - member):astype(dtype)
      return te.sum(moved, { axis = member, where = place:lt(length) })
    end)
  end,
})

-- A bit of 1 for each element that is not negative, 32 to a word.
composite.define("nn.binarize_pack", {
  attrs = { axis = -1 },
  expand = function(ops, x, attrs)
    shapes.divide(x.shape[shapes.position(attrs.axis, #x.shape)], 32, "packed extent")
    local signs = ops:cast(ops:call("greater_equal", { x, 0 }), "uint8")
    local words = ops:call("nn.bitpack", { signs }, { pack_axis = attrs.axis })
    return ops:call("squeeze", { words }, { axis = -1 })
  end,
})

-- `nn.dense` of two results of `nn.binarize_pack`, whose bits stand for 1 and -1.
operator.define("nn.binary_dense", {
  check = function(data, weight)
    dtypes.expect("integer", data, weight)
    shapes.expect(data, { false, false }, "the data")
    shapes.expect(weight, { false, data.shape[2] }, "the weight")
  end,
  compute = function(data, weight)
    local k, width = te.reduce_axis({ 0, data.shape[2] }, { name = "k" }), dtypes.bits(data.dtype)
    return te.compute({ data.shape[1], weight.shape[1] }, function(row, out)
      local differences = tir.popcount(data(row, k) ~ weight(out, k)):astype("int32")
      return te.sum(width - 2 * differences, { axis = k }):astype("float32")
    end, { name = "binary_dense" })
  end,
})

-- The planes are the last axis of both factors. With `unipolar`, a weight's 0 bits stand for -1.
local function convolve(data, weight, attrs)
  local taps = shapes.slice(weight.shape, 3, 4)
  local function planes_of(x, axis, bits)
    return composite.tensors:call("nn.bitpack", { x },
      { bits = bits, pack_axis = axis, pack_type = attrs.pack_dtype })
  end
  local window = Window.new(data, taps, attrs)
  local padded = window:pad(data, tir.const(0, data.dtype))
  local inputs = planes_of(padded, attrs.layout == "channels_first" and 1 or 3, attrs.data_bits)
  local weights, axes = planes_of(weight, 1, attrs.weight_bits), window:reduce_axes()
  local word = te.reduce_axis({ 0, weights.shape[2] }, { name = "word" })
  local own = te.reduce_axis({ 0, attrs.data_bits }, { name = "data_bit" })
  local other = te.reduce_axis({ 0, attrs.weight_bits }, { name = "weight_bit" })
  return shapes.compute("bitserial", window:shape(data.shape[1], weight.shape[1]), function(index)
    local batch, channel, output = layout.split(attrs.layout, index)
    local source = layout.join(attrs.layout, batch, word, window:place(output, axes))
    local a = shapes.read(inputs, shapes.join(source, { own }))
    local b = weights(channel, word, axes[1], axes[2], other)
    local count = tir.popcount(a & b):astype("int64")
    if attrs.unipolar then count = count - tir.popcount(a & ~b):astype("int64") end
    local term = (count << (own + other)):astype(attrs.out_dtype)
    return te.sum(term, { axis = shapes.join(axes, { own, other, word }) })
  end)
end

local function bit_attrs(attrs)
  attrs.data_bits, attrs.weight_bits, attrs.unipolar = 1, 1, true
  attrs.pack_dtype, attrs.out_dtype = WORD, "int16"
  return attrs
end

operator.define("nn.bitserial_conv2d", {
  attrs = bit_attrs({ strides = 1, padding = 0, dilation = 1, layout = layout.attribute }),
  check = function(data, weight, attrs)
    local _, channels = layout.split(attrs.layout, data.shape)
    shapes.expect(weight, { false, channels, false, false }, "the weight")
  end,
  compute = convolve,
})

composite.define("nn.bitserial_dense", {
  attrs = bit_attrs({}),
  expand = function(ops, data, weight, attrs)
    local function as_image(x) return ops:call("expand_dims", { x }, { axis = { 2, 3 } }) end
    local product = ops:call("nn.bitserial_conv2d", { as_image(data), as_image(weight) }, attrs)
    return ops:call("squeeze", { product }, { axis = { 2, 3 } })
  end,
})
