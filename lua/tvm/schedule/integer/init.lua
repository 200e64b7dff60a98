-- Integer layers as dot products of words.
--
-- Each is an ordinary contraction of int32 words, so it takes the schedule, the packing and the
-- streaming of a float layer. Its data passes through a stage that pads it, makes words of it and
-- gives it the signedness, `byte_dtype`, that the processor multiplies. They give raw sums: what
-- the zero points add to those is the caller's to take away.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local combine = require("tvm.topi.broadcast").combine
local convolve = require("tvm.topi.nn.conv").convolve
local family_of = require("tvm.target").family
local ir = require("tvm.ir")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")
local words = require("tvm.schedule.integer.words")

---Picking shorter runs out of a row costs more than copying all of it.
local LEAST_BYTES_SKIPPED = 64

local integer = {
  CONVOLVE = "integer.conv",
  DENSE = "integer.dense",
  WIDENED = "integer.widened_conv",
  SCALE = "integer.scale",
}

---The data that a target's dot product takes. It depends only on the architecture, since a
---layer's constants depend on it.
---@param target tvm.Target
---@return string
function integer.byte_dtype(target) return family_of(target) == "x86_64" and "uint8" or "int8" end

---A lone channel would fill a quarter of each word, so there a word holds four neighbouring taps.
---@param channels tvm.Dim
---@param attrs table
---@return boolean
function integer.joins_taps(channels, attrs)
  local dilation = shapes.dims(attrs.dilation, "dilation")
  return shapes.is(channels, 1) and shapes.is(dilation[#dilation], 1)
end

local function scalar_of(tensor)
  local is_literal = ir.kind(tensor.op) == "ComputeOp" and tir.constant_value(tensor.op.body)
  return is_literal and tensor.op.body or tensor()
end

---How a spatial axis is staged. With one tap, only the places that are read are.
---@class tvm.StagedAxis: tvm.WindowAxis
---@field skip integer How many places of the data one staged place is.
---@field extent tvm.Dim

local function staged_axes(window, channels)
  local is_narrow = math.type(channels) == "integer" and channels < LEAST_BYTES_SKIPPED
  return window:map(function(axis, number)
    local may_skip = shapes.is(axis.taps, 1) and not (is_narrow and number == #window.axes)
    axis.skip = may_skip and axis.stride or 1
    axis.stride = axis.stride // axis.skip
    axis.extent =
      arith.simplify((axis.count - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1)
    return axis
  end)
end

---Add the conditions for a staged place to be within the data. It is counted in `unit`s of a place.
local function note_inside(conditions, axis, place, unit)
  if not shapes.is(axis.before, 0) then
    conditions[#conditions + 1] = tir.ge(place * axis.skip, axis.before * unit)
  end
  if not arith.prove(tir.lt((axis.extent - 1) * axis.skip, axis.before + axis.size)) then
    conditions[#conditions + 1] = tir.lt(place * axis.skip, (axis.before + axis.size) * unit)
  end
  return conditions
end

local function inside_or(conditions, value, padding)
  return #conditions > 0 and tir.if_then_else(tir.all(table.unpack(conditions)), value, padding)
    or value
end

---The data's index for the first `count` spatial axes of a staged index, and when that is inside.
local function source_of(axes, index, count)
  local source, conditions = { index[1] }, {}
  for number = 1, count do
    local axis, place = axes[number], index[number + 1]
    source[number + 1] = place * axis.skip - axis.before
    note_inside(conditions, axis, place, 1)
  end
  return source, conditions
end

local function staged_shape(data, axes, count, ...)
  local shape = { data.shape[1] }
  for number = 1, count do shape[number + 1] = axes[number].extent end
  return shapes.join(shape, { ... })
end

---@alias tvm.WordReader fun(batch: tvm.Dim, places: tvm.Dim[], word: tvm.Dim): tvm.Expr

---Words of each group's channels.
---@return tvm.WordReader
local function stage_channels(data, axes, zero, attrs)
  local count, groups = #axes, attrs.groups
  local members = arith.simplify(data.shape[count + 2] // groups)
  local depth = words.count(members)
  local shape = staged_shape(data, axes, count, arith.simplify(depth * groups))
  local staged = shapes.compute("words", shape, function(index)
    local source, conditions = source_of(axes, index, count)
    local whole = index[count + 2]
    local word = groups > 1 and whole % depth or whole
    local first = groups > 1 and whole // depth * members or 0
    local value = words.of_run(word, members, zero, function(member)
      return shapes.read(data, shapes.join(source, { first + member }))
    end)
    value = inside_or(conditions, value, words.repeated(zero))
    return words.converted(value, data.dtype, attrs.byte_dtype)
  end)
  return function(batch, places, word)
    return shapes.read(staged, shapes.join({ batch }, places, { word }))
  end
end

---The same where channels fill their words. A whole row is then one run, whose vectors are full
---however few the channels.
---@return tvm.WordReader
local function stage_rows(data, axes, zero, attrs)
  local count, last = #axes, axes[#axes]
  local depth = data.shape[count + 2] // words.BYTES
  local shape = staged_shape(data, axes, count - 1, arith.simplify(last.extent * depth))
  local staged = shapes.compute("words", shape, function(index)
    local source, conditions = source_of(axes, index, count - 1)
    local along = index[count + 1]
    source[count + 1], source[count + 2] = along // depth - last.before, along % depth
    local value = words.read(data, source, count + 2, data.dtype)
    value = inside_or(note_inside(conditions, last, along, depth), value, words.repeated(zero))
    return words.converted(value, data.dtype, attrs.byte_dtype)
  end)
  return function(batch, places, word)
    local along = places[count] * depth + word
    return shapes.read(staged, shapes.join({ batch }, shapes.with(places, count, along)))
  end
end

---The same where each result reads only its own place. The places are then one axis, so that a
---band may start anywhere in a row.
---@return tvm.WordReader
local function stage_places(data, _, _, attrs)
  local rank = #data.shape
  local sizes = shapes.slice(data.shape, 2, rank - 1)
  local shape = { data.shape[1], shapes.product(sizes), words.count(data.shape[rank]) }
  local staged = shapes.compute("words", shape, function(index)
    local source = shapes.join({ index[1] }, shapes.unravel(index[2], sizes), { index[3] })
    return words.read(data, source, rank, attrs.byte_dtype)
  end)
  return function(batch, places, word) return staged(batch, shapes.ravel(places, sizes), word) end
end

---Whether each result of a window reads the data's place of the same index, and no other.
---@param taps tvm.Dim[]
---@param attrs table
---@return boolean
function integer.is_pointwise(taps, attrs)
  local function are_all(given, wanted)
    for _, value in ipairs(shapes.dims(given, "a window")) do
      if not shapes.is(value, wanted) then return false end
    end
    return true
  end
  return are_all(taps, 1) and are_all(attrs.strides, 1)
    and (type(attrs.padding) == "string" or are_all(attrs.padding, 0))
end

---At each place of a lone channel, the word of that place and the next three.
---@return tvm.WordReader
local function stage_taps(data, axes, zero, attrs)
  local count, last = #axes, axes[#axes]
  last.extent =
    arith.simplify((last.count - 1) * last.stride + words.count(last.taps) * words.BYTES)
  local padded = shapes.compute("pad", staged_shape(data, axes, count), function(index)
    local source, conditions = source_of(axes, index, count)
    return inside_or(conditions, shapes.read(data, shapes.join(source, { 0 })), zero)
  end)
  local shape = shapes.with(padded.shape, count + 1, arith.simplify(last.extent - words.BYTES + 1))
  local staged = shapes.compute("words", shape, function(index)
    local value = words.of_run(0, words.BYTES, zero, function(offset)
      return shapes.read(padded, shapes.with(index, count + 1, index[count + 1] + offset))
    end)
    return words.converted(value, data.dtype, attrs.byte_dtype)
  end)
  last.taps, last.dilation = words.count(last.taps), words.BYTES
  return function(batch, places) return shapes.read(staged, shapes.join({ batch }, places)) end
end

local function staging_for(data, axes, attrs)
  local channels = data.shape[#data.shape]
  local area = shapes.product(shapes.slice(data.shape, 2, #axes + 1))
  if integer.joins_taps(channels, attrs) then return stage_taps end
  if attrs.groups == 1 and math.type(area) == "integer"
    and integer.is_pointwise(attrs.taps, attrs) then
    return stage_places
  end
  local is_whole = math.type(channels) == "integer" and channels % (words.BYTES * attrs.groups) == 0
  return is_whole and axes[#axes].skip == 1 and stage_rows or stage_channels
end

local WINDOW = { strides = 1, padding = 0, dilation = 1, groups = 1, layout = "channels_last" }

local function with_window(attrs)
  for key, default in pairs(WINDOW) do attrs[key] = operator.attribute({ default = default }) end
  return attrs
end

-- Channels last. The weight is { out, words of in / groups, taps... }, or has words of the last
-- taps if `integer.joins_taps`. `taps` is the window's own size. The data is padded with `zero`.
operator.define(integer.CONVOLVE, {
  attrs = with_window({ taps = operator.required, byte_dtype = operator.required }),
  compute = function(data, weight, zero, attrs)
    local window = Window.new(data, attrs.taps, attrs)
    local outputs, depth = table.unpack(weight.shape)
    local axes = staged_axes(window, data.shape[#data.shape])
    local read = staging_for(data, axes, attrs)(data, axes, scalar_of(zero), attrs)
    local taps, member = window:reduce_axes(), te.reduce_axis({ 0, depth }, { name = "rc" })
    return shapes.compute("conv", window:shape(data.shape[1], outputs), function(index)
      local channel = index[#index]
      local word =
        attrs.groups > 1 and channel // (outputs // attrs.groups) * depth + member or member
      local value = read(index[1], window:place(shapes.slice(index, 2, #index - 1), taps), word)
      local product =
        words.dot(value, weight(channel, member, table.unpack(taps)), attrs.byte_dtype)
      return te.sum(product, { axis = shapes.join(taps, { member }) })
    end)
  end,
})

-- { ..., rows, in } by words { ..., out, words of in }, whose leading axes broadcast.
operator.define(integer.DENSE, {
  attrs = { byte_dtype = operator.required },
  compute = function(data, weight, attrs)
    local rank, weight_rank = #data.shape, #weight.shape
    local staged = words.along(data, rank, attrs.byte_dtype)
    local k = te.reduce_axis({ 0, weight.shape[weight_rank] }, { name = "k" })
    local rows = shapes.slice(data.shape, 1, rank - 1)
    local batch = weight_rank > 2 and shapes.with(shapes.slice(weight.shape, 1, weight_rank - 1),
      weight_rank - 1, 1) or {}
    local shape = shapes.join(shapes.broadcast(rows, batch), { weight.shape[weight_rank - 1] })
    return shapes.compute("dense", shape, function(index)
      local outer = shapes.slice(index, 1, #index - 1)
      local value = shapes.read(staged, shapes.join(shapes.broadcast_index(rows, outer), { k }))
      local own = shapes.slice(shapes.broadcast_index(batch, outer), 1, weight_rank - 2)
      local factor = shapes.read(weight, shapes.join(own, { index[#index], k }))
      return te.sum(words.dot(value, factor, attrs.byte_dtype), { axis = k })
    end)
  end,
})

-- A convolution padded with `zero`, whose products are taken one at a time: a depthwise one has no
-- four that belong to one sum and are neighbours.
operator.define(integer.WIDENED, {
  attrs = with_window({ out_dtype = operator.required }),
  compute = function(data, weight, zero, attrs)
    return convolve("conv", data, weight, attrs, scalar_of(zero))
  end,
})

-- (the upper 32 bits of (x * multiplier + addend) + offset) >> shift
operator.define(integer.SCALE, {
  attrs = { addend = 0 },
  compute = function(x, multiplier, offset, shift, attrs)
    return combine("scale", { x, multiplier, offset, shift }, function(value, factor, bias, count)
      local product = value:astype("uint64") * factor:astype("uint64") + attrs.addend
      return (product >> 32):astype("int32") + bias >> count
    end)
  end,
})

return integer
