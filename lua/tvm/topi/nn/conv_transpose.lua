-- Transposed convolutions. The weight is { in, out / groups, taps... }.
--
-- Input i and tap k add to place i * stride + k * dilation. The places that are equal modulo the
-- stride, a *phase*, are an ordinary convolution of the input with some of the taps. So one
-- convolution makes every phase, as channels { group, phase, out / groups }, and they are then
-- interleaved. No zeros are put between the inputs.
--
-- A zero in place of a tap would spread a NaN, so phases whose taps differ are convolved apart. If
-- the number of taps is open, which phases those are is not known: see conv_transpose_open.lua.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local composite = require("tvm.topi.composite")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local MOST_PHASES = 1 << 16

---For each spatial axis, the taps and the dilation (`step`) of the phases' convolution.
local function phase_axes(weight, attrs)
  local taps, axes = shapes.slice(weight.shape, 3), {}
  local strides = Window.per_axis(attrs.strides, #taps, "strides")
  if shapes.product(strides) > MOST_PHASES then
    errors.raise("strides of %s are too large; they may multiply to 2^16", shapes.text(strides))
  end
  for number, dilation in ipairs(Window.per_axis(attrs.dilation, #taps, "dilation")) do
    local stride, span = strides[number], shapes.product({ taps[number] - 1, dilation })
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

---Convolutions pad but do not crop, so a negative amount makes the padding a step of its own.
local function crop_negative(ops, data, amounts, name)
  local count, padding, crops = #amounts // 2, {}, false
  for number, amount in ipairs(amounts) do
    padding[number] = arith.simplify(amount)
    crops = crops or not arith.prove(tir.ge(amount, 0))
  end
  if not crops then return data, padding end
  return ops:call("nn.pad", { data }, {
    pad_before = layout.join(name, 0, 0, shapes.slice(padding, 1, count)),
    pad_after = layout.join(name, 0, 0, shapes.slice(padding, count + 1)),
  }), 0
end

---Neighbouring phases of one axis that have the same taps, of those in the phase weight.
---@class tvm.PhaseRun
---@field phase integer The first.
---@field phases integer
---@field first integer Its first tap.
---@field last tvm.Dim
---@field every integer
---@field is_empty? boolean It has no tap.

---The taps of each phase that has any. The weight's taps meet the same phases again after a period
---of at most `stride` taps, so no more are looked at, however many or far apart they are.
---@return table<integer, { first: integer, last: integer, every: integer }>
local function taps_by_phase(axis)
  local found, stride, period = {}, axis.stride, axis.dilation
  while period <= axis.span and period % stride ~= 0 do period = period + axis.dilation end
  for place = 0, math.min(axis.span, period - 1), axis.dilation do
    local last, repeats = axis.taps - 1 - place // stride, (axis.span - place) // period
    local every = repeats > 0 and period // stride or 1
    found[place % stride] = { first = last - repeats * every, last = last, every = every }
  end
  return found
end

---@return tvm.PhaseRun[]
local function runs_of(axis)
  if axis.stride == 1 then
    return { { phase = 0, phases = axis.stride, first = 0, last = axis.taps - 1, every = 1 } }
  end
  local runs, by_phase, none = {}, taps_by_phase(axis), { first = 0, last = 0, every = 1 }
  for phase = 0, axis.stride - 1 do
    local own, run = by_phase[phase] or none, runs[#runs]
    local is_empty = own == none
    local continues = run and run.is_empty == is_empty and run.first == own.first
      and run.last == own.last
    if not continues then
      run = { phase = phase, phases = 0, is_empty = is_empty,
        first = own.first, last = own.last, every = own.every }
      runs[#runs + 1] = run
    end
    run.phases = run.phases + 1
  end
  return runs
end

---The part of the phase weight that one run on each axis has.
local function taps_of(ops, taps, axes, runs, groups)
  local count, channels = #axes, { groups }
  local slice = { axes = {}, begin = {}, stop = {}, strides = {} }
  local function keep(axis, begin, stop, stride)
    for key, value in pairs({ axes = axis, begin = begin, stop = stop, strides = stride }) do
      table.insert(slice[key], value)
    end
  end
  for number, run in ipairs(runs) do
    channels[number + 1] = axes[number].stride
    keep(number, run.phase, run.phase + run.phases, 1)
    keep(count + 2 + number, run.first, run.last + 1, run.every)
  end
  channels[count + 2] = taps.shape[1] // shapes.product(channels)
  local apart = ops:reshape(taps, shapes.join(channels, shapes.slice(taps.shape, 2)))
  local part = ops:call("strided_slice", { apart }, slice)
  local depth = shapes.product(shapes.slice(part.shape, 1, count + 2))
  return ops:reshape(part, shapes.join({ depth }, shapes.slice(part.shape, count + 3)))
end

---The phases of one run on each axis.
local function convolve_runs(ops, data, taps, axes, runs, attrs)
  local count, amounts, steps, is_empty = #axes, {}, {}, false
  for number, run in ipairs(runs) do
    local axis = axes[number]
    amounts[number] = axis.before - run.first * axis.step
    amounts[count + number] = axis.after - (axis.taps - 1 - run.last) * axis.step
    steps[number], is_empty = axis.step * run.every, is_empty or run.is_empty
  end
  if is_empty then
    local cells = {}
    for number, axis in ipairs(axes) do cells[number] = axis.cells end
    local shape = layout.join(attrs.layout, data.shape[1], taps.shape[1], cells)
    return ops:call("full", {}, { shape = shape, dtype = attrs.out_dtype or data.dtype, value = 0 })
  end
  local cropped, padding = crop_negative(ops, data, amounts, attrs.layout)
  return ops:call(("nn.conv%dd"):format(count), { cropped, taps }, {
    padding = padding,
    dilation = steps,
    groups = attrs.groups,
    layout = attrs.layout,
    out_dtype = attrs.out_dtype,
  })
end

---Concatenate channels, within each of `outer` equal blocks of them.
local function join_channels(ops, parts, outer, name)
  local position, total = name == "channels_last" and #parts[1].shape or 2, 0
  if outer == 1 then return ops:call("concatenate", parts, { axis = position - 1 }) end
  local shape, blocks = parts[1].shape, {}
  for number, part in ipairs(parts) do
    local depth = part.shape[position]
    local split = shapes.inserted(shapes.with(shape, position, depth // outer), position, outer)
    blocks[number], total = ops:reshape(part, split), total + depth
  end
  local joined = ops:call("concatenate", blocks, { axis = position })
  return ops:reshape(joined, shapes.with(shape, position, total))
end

---All phases of the axes after those whose run is `chosen`.
local function convolve_phases(ops, data, taps, axes, chosen, attrs)
  local axis = axes[#chosen + 1]
  if not axis then
    local is_whole = true
    for _, each in ipairs(axes) do is_whole = is_whole and #each.runs == 1 end
    local own = is_whole and taps or taps_of(ops, taps, axes, chosen, attrs.groups)
    return convolve_runs(ops, data, own, axes, chosen, attrs)
  end
  local parts, outer = {}, attrs.groups
  for position, run in ipairs(axis.runs) do
    parts[position] = convolve_phases(ops, data, taps, axes, shapes.join(chosen, { run }), attrs)
  end
  if #parts == 1 then return parts[1] end
  for _, run in ipairs(chosen) do outer = outer * run.phases end
  return join_channels(ops, parts, outer, attrs.layout)
end

local function convolve(ops, data, weight, attrs)
  local axes, strides = phase_axes(weight, attrs)
  local _, _, lengths = layout.split(attrs.layout, data.shape)
  local begin, offset, size, groups, has_open_phases = {}, {}, {}, attrs.groups, false
  for number, axis in ipairs(axes) do
    begin[number], size[number] = kept_places(lengths[number], axis, number, #axes, attrs)
    operator.require(tir.gt(size[number], 0), "the padding leaves no output")
    has_open_phases = has_open_phases or axis.stride > 1 and type(axis.span) ~= "number"
  end
  if has_open_phases then
    return ops:call("nn.conv_transpose_open", { data, weight }, {
      strides = strides, dilation = attrs.dilation, begin = begin, size = size, groups = groups,
      layout = attrs.layout, out_dtype = attrs.out_dtype,
    })
  end
  for number, axis in ipairs(axes) do
    local first, kept = begin[number], size[number]
    local first_cell, last_cell = first // axis.stride, (first + kept - 1) // axis.stride
    axis.before = (axis.taps - 1) * axis.step - first_cell
    axis.after = last_cell - (lengths[number] - 1)
    axis.cells, axis.runs = arith.simplify(last_cell - first_cell + 1), runs_of(axis)
    offset[number] = arith.simplify(first % axis.stride)
  end
  local taps = ops:call("nn.phase_weight", { weight },
    { strides = strides, dilation = attrs.dilation, groups = groups })
  local phases = convolve_phases(ops, data, taps, axes, {}, attrs)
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
