-- Transposed convolutions. The weight is { in, out / groups, taps... }.
--
-- Input i and tap k add to place i * stride + k * dilation. The places that are equal modulo the
-- stride, a *phase*, are an ordinary convolution of the input with some of the taps. So one
-- convolution makes every phase, as channels { group, phase, out / groups }, and they are then
-- interleaved. No zeros are put between the inputs.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local composite = require("tvm.topi.composite")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

---For each spatial axis, the taps and the dilation (`step`) of the phases' convolution.
local function phase_axes(weight, attrs)
  local taps, axes = shapes.slice(weight.shape, 3), {}
  local strides = Window.per_axis(attrs.strides, #taps, "strides")
  for number, dilation in ipairs(Window.per_axis(attrs.dilation, #taps, "dilation")) do
    local stride, span = strides[number], (taps[number] - 1) * dilation
    local step = stride == 1 and dilation or 1
    local count = arith.simplify(span // stride // step + 1)
    axes[number] = { stride = stride, dilation = dilation, span = span, step = step, taps = count }
  end
  return axes, strides
end

operator.define("nn.phase_weight", {
  attrs = { strides = 1, dilation = 1, groups = 1 },
  compute = function(weight, attrs)
    local axes, strides = phase_axes(weight, attrs)
    local members = shapes.divide(weight.shape[1], attrs.groups, "number of channels")
    local channels = shapes.join({ attrs.groups }, strides, { weight.shape[2] })
    local shape = { shapes.product(channels), members }
    for number, axis in ipairs(axes) do shape[number + 2] = axis.taps end
    return shapes.compute("phase_weight", shape, function(index)
      local channel, exists = shapes.unravel(index[1], channels), tir.const(true)
      local source = { channel[1] * members + index[2], channel[#channel] }
      for number, axis in ipairs(axes) do
        local back = (axis.taps - 1 - index[number + 2]) * axis.step
        local place = back * axis.stride + channel[number + 1]
        exists = tir.all(exists, place:le(axis.span), tir.eq(place % axis.dilation, 0))
        source[number + 2] = place // axis.dilation
      end
      return tir.if_then_else(exists, shapes.read(weight, source), 0)
    end)
  end,
})

-- `offset` is the phase of the first place on each axis.
operator.define("nn.interleave_phases", {
  attrs = {
    strides = operator.required,
    offset = operator.required,
    size = operator.required,
    groups = 1,
    layout = layout.attribute,
  },
  compute = function(phases, attrs)
    local batch, depth = layout.split(attrs.layout, phases.shape)
    local count = shapes.product(attrs.strides)
    local members = shapes.divide(depth, count * attrs.groups, "number of channels")
    local shape = layout.join(attrs.layout, batch, members * attrs.groups, attrs.size)
    return shapes.compute("interleave_phases", shape, function(index)
      local item, channel, places = layout.split(attrs.layout, index)
      local phase, cell = {}, {}
      for number, stride in ipairs(attrs.strides) do
        local place = places[number] + attrs.offset[number]
        phase[number], cell[number] = place % stride, place // stride
      end
      local group = attrs.groups > 1 and channel // members or 0
      local deep = (group * (count - 1) + shapes.ravel(phase, attrs.strides)) * members + channel
      return shapes.read(phases, layout.join(attrs.layout, item, deep, cell))
    end)
  end,
})

---The first place that is kept on an axis, and how many are.
local function kept_places(length, axis, number, count, attrs)
  local extra = shapes.dims(attrs.output_padding, "output_padding")
  local full = (length - 1) * axis.stride + axis.span + 1 + (extra[number] or extra[1])
  local size = attrs.output_size
    and Window.per_axis(attrs.output_size, count, "output_size")[number]
  if not size and type(attrs.padding) ~= "string" then
    local before, after = Window.explicit_padding(attrs.padding, number, count)
    return before, arith.simplify(full - before - after)
  end
  size = size or arith.simplify(length * axis.stride)
  local excess = tir.max(full - size, 0)
  return arith.simplify((excess + (attrs.padding == "same_upper" and 0 or 1)) // 2), size
end

---Convolutions pad but do not crop, so negative amounts are taken off first.
local function crop_negative(ops, data, amounts, name)
  local count, padding, before, after, crops = #amounts // 2, {}, {}, {}, false
  for number, amount in ipairs(amounts) do
    local side, cut = number <= count and before or after, arith.simplify(tir.min(amount, 0))
    padding[number], side[#side + 1] = arith.simplify(tir.max(amount, 0)), cut
    crops = crops or not shapes.is(cut, 0)
  end
  if not crops then return data, padding end
  return ops:call("nn.pad", { data }, {
    pad_before = layout.join(name, 0, 0, before),
    pad_after = layout.join(name, 0, 0, after),
  }), padding
end

local function convolve(ops, data, weight, attrs)
  local axes, strides = phase_axes(weight, attrs)
  local _, _, lengths = layout.split(attrs.layout, data.shape)
  local count, amounts, steps, offset, size = #axes, {}, {}, {}, {}
  for number, axis in ipairs(axes) do
    local first, kept = kept_places(lengths[number], axis, number, count, attrs)
    operator.require(tir.gt(kept, 0), "the padding leaves no output")
    amounts[number] = (axis.taps - 1) * axis.step - first // axis.stride
    amounts[count + number] = (first + kept - 1) // axis.stride - (lengths[number] - 1)
    steps[number], size[number] = axis.step, kept
    offset[number] = arith.simplify(first % axis.stride)
  end
  local groups = attrs.groups
  local cropped, padding = crop_negative(ops, data, amounts, attrs.layout)
  local taps = ops:call("nn.phase_weight", { weight },
    { strides = strides, dilation = attrs.dilation, groups = groups })
  local phases = ops:call(("nn.conv%dd"):format(count), { cropped, taps }, {
    padding = padding,
    dilation = steps,
    groups = groups,
    layout = attrs.layout,
    out_dtype = attrs.out_dtype,
  })
  if shapes.product(strides) == 1 then return phases end
  return ops:call("nn.interleave_phases", { phases },
    { strides = strides, offset = offset, size = size, groups = groups, layout = attrs.layout })
end

for count = 1, 3 do
  composite.define(("nn.conv%dd_transpose"):format(count), {
    attrs = {
      strides = 1,
      padding = 0,
      dilation = 1,
      groups = 1,
      output_padding = 0,
      output_size = operator.optional,
      layout = layout.attribute,
      out_dtype = operator.optional,
    },
    check = function(data, weight, attrs)
      layout.expect_spatial(data, count)
      local _, channels = layout.split(attrs.layout, data.shape)
      shapes.expect(weight, shapes.slice({ channels, false, false, false, false }, 1, count + 2),
        "the weight")
      local padding = attrs.padding
      if type(padding) == "string" and padding ~= "same_upper" and padding ~= "same_lower" then
        errors.raise("padding is '%s'; give numbers, same_upper or same_lower", padding)
      end
    end,
    expand = convolve,
  })
end
