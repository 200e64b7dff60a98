-- Random networks of the kinds that the graph passes and the schedules treat specially:
-- convolutional ones of one or two axes, and transformers. The choices come from math.random.

local choices = require("spec.support.choices")
local graphs = require("spec.support.graphs")
local lists = require("tvm.runtime.lists")
local tvm = require("tvm")

local relay, nn, te = tvm.relay, tvm.relay.nn, tvm.te
local pick, chance, random = choices.pick, choices.chance, math.random

local CHANNELS = { 1, 2, 3, 4, 6, 8, 12, 16, 16, 17, 24, 32, 32, 35, 48, 64, 72 }

local function constant(like, shape, low, high)
  return relay.cast(graphs.const(shape, low, high), { dtype = like.dtype })
end

---Its size keeps a layer's results about as large as its data.
local function weight(like, shape)
  local terms = 1
  for position = 2, #shape do terms = terms * shape[position] end
  return constant(like, shape, -2 / math.sqrt(terms), 2 / math.sqrt(terms))
end

local function divisor_of(count)
  local divisors = {}
  for divisor = 1, count do divisors[#divisors + 1] = count % divisor == 0 and divisor or nil end
  return pick(divisors)
end

local function per_axis(x, choose)
  local values = {}
  for axis = 1, x.ndim - 2 do values[axis] = choose(axis) end
  return values
end

local function per_channel(x, low, high)
  return constant(x, lists.join({ x:dim(1) }, per_axis(x, function() return 1 end)), low, high)
end

local function activate(x)
  if chance(0.7) then x = x + per_channel(x) end
  return chance(0.3) and x or pick({ nn.relu, nn.relu, relay.tanh, relay.sigmoid })(x)
end

---Enough padding for the window to fit any image, shared out in any way.
local function padding_for(taps, dilation)
  if chance(0.25) then return pick({ "same_upper", "same_lower" }) end
  local before, after = {}, {}
  for axis, count in ipairs(taps) do
    local reach = (count - 1) * dilation
    before[axis] = chance(0.6) and reach // 2 or random(0, reach)
    after[axis] = reach - before[axis] + (chance(0.1) and 1 or 0)
  end
  return lists.join(before, after)
end

local function convolve(x, outputs, groups, side, stride)
  local taps = per_axis(x, function() return side or pick({ 1, 2, 3, 3, 4, 5, 7, 11 }) end)
  local dilation = not stride and chance(0.15) and random(2, 3) or 1
  local strides = stride or per_axis(x, function() return pick({ 1, 1, 1, 1, 2, 2, 3 }) end)
  local padding = stride and side // 2 or padding_for(taps, dilation)
  local filter = weight(x, lists.join({ outputs, x:dim(1) // groups }, taps))
  return nn[("conv%dd"):format(#taps)](x, filter,
    { strides = strides, padding = padding, dilation = dilation, groups = groups })
end

local function pointwise(x, outputs) return convolve(x, outputs or pick(CHANNELS), 1, 1, 1) end

local function depthwise(x) return convolve(x, x:dim(1), x:dim(1), pick({ 3, 3, 5, 7 })) end

local function grouped(x)
  local groups = divisor_of(x:dim(1))
  return convolve(x, groups * random(96 // groups + 1), groups, pick({ 1, 1, 3 }))
end

local function pool(x)
  local size = random(2, 3)
  local attrs = { pool_size = size, strides = pick({ 1, 2, size }), ceil_mode = chance(0.3) }
  local is_large = true
  for axis = 2, x.ndim - 1 do is_large = is_large and (te.constant_value(x:dim(axis)) or 0) > 2 end
  attrs.padding = is_large and chance(0.6) and 0 or 1
  local kind = pick({ "max", "avg" })
  if kind == "avg" then attrs.count_include_pad = chance(0.5) end
  return nn[("%s_pool%dd"):format(kind, x.ndim - 2)](x, attrs)
end

local function shuffle(x)
  local groups, order = divisor_of(x:dim(1)), { 0, 2, 1, 3, x.ndim == 4 and 4 or nil }
  local cut = { x:dim(0), groups, x:dim(1) // groups, table.unpack(x.shape, 3) }
  local swapped = relay.transpose(relay.reshape(x, { newshape = cut }), { axes = order })
  return relay.reshape(swapped, { newshape = x.shape })
end

local function join(axis, ...) return relay.concatenate({ ... }, { axis = axis }) end

local function some_channels(x)
  local length = math.min(pick(CHANNELS), x:dim(1))
  local begin = pick({ 0, x:dim(1) - length, random(0, x:dim(1) - length) })
  return relay.narrow(x, { axis = 1, begin = begin, length = length })
end

local function normalize(x)
  local function vector(low) return constant(x, { x:dim(1) }, low, 1.5) end
  return nn.batch_norm(x, vector(-1), vector(-1), vector(-1), vector(0.5))
end

-- `keep` notes a value that may become an output too.
local IMAGE_STEPS = {
  function(x) return activate(convolve(x, pick(CHANNELS), 1)) end,
  function(x) return activate(convolve(x, pick(CHANNELS), 1, 3)) end,
  function(x) return activate(grouped(x)) end,
  function(x, keep) return activate(pointwise(keep(activate(depthwise(x))))) end,
  function(x, keep) return pool(keep(activate(convolve(x, pick(CHANNELS), 1, 3, 1)))) end,
  function(x, keep) return pool(keep(pointwise(x) + constant(x, {}))) end,
  function(x, keep) return nn.relu(x + keep(convolve(x, x:dim(1), 1, 3, 1))) end,
  function(x, keep) return pointwise(keep(normalize(x) * per_channel(x))) end,
  function(x, keep) return pick({ grouped, pointwise })(activate(keep(shuffle(x)))) end,
  function(x, keep) return pick({ grouped, pointwise })(keep(activate(depthwise(shuffle(x))))) end,
  function(x, keep) return join(1, x, keep(activate(convolve(x, pick(CHANNELS), 1, 3, 1)))) end,
  function(x, keep)
    local part = keep(some_channels(x))
    return shuffle(join(1, part, activate(pointwise(some_channels(x))), chance(0.3) and part or x))
  end,
  function(x, keep)
    local function head() return keep(nn.relu(pointwise(x, random(12)) * constant(x, {}))) end
    return join(1, head(), head(), head())
  end,
  function(x, keep)
    local outputs = pick(CHANNELS)
    return join(random(2, x.ndim - 1), keep(pointwise(x, outputs)), pointwise(x, outputs))
  end,
  function(x, keep)
    local wide = keep(activate(convolve(pool(x), pick({ 130, 256, 300 }), 1, 1, 2)))
    return pointwise(activate(convolve(wide, pick({ 96, 200, 256 }), 1, pick({ 1, 3, 3 }))))
  end,
  function(x, keep)
    local function amount() return random(0, 2) end
    local function amounts() return lists.join({ 0, 0 }, per_axis(x, amount)) end
    local attrs = { pad_before = amounts(), pad_after = amounts(), pad_value = pick({ 0, 0, 1 }) }
    attrs.pad_mode = pick({ "constant", "constant", "edge" })
    return pick({ depthwise, grouped, pool })(keep(nn.pad(x, attrs)))
  end,
  function(x, keep)
    local taps = per_axis(x, function() return random(2, 4) end)
    local filter = weight(x, lists.join({ x:dim(1), pick(CHANNELS) }, taps))
    local larger = nn[("conv%dd_transpose"):format(#taps)](x, filter, { strides = random(2) })
    return keep(activate(larger))
  end,
  function(x, keep)
    local attrs = { axes = { random(x.ndim - 1) }, begin = { 0 }, stop = { 1000 }, strides = { 2 } }
    return convolve(keep(relay.strided_slice(x, attrs)), pick(CHANNELS), 1)
  end,
  function(x)
    local squeezed = nn[("global_avg_pool%dd"):format(x.ndim - 2)](pointwise(x))
    return x * relay.sigmoid(pointwise(squeezed, x:dim(1)))
  end,
}

local function dense(x, outputs)
  return nn.dense(x, weight(x, { outputs, x:dim(-1) })) + constant(x, { outputs })
end

local function split_heads(x, heads, width, order)
  local shape = { x:dim(0), x:dim(1), heads, width }
  return relay.transpose(relay.reshape(x, { newshape = shape }), { axes = order or { 0, 2, 1, 3 } })
end

local function project(x, size)
  if chance(0.5) then return dense(x, size), dense(x, size), dense(x, size) end
  local whole = dense(x, 3 * size)
  local function third(at) return relay.narrow(whole, { axis = 2, begin = at, length = size }) end
  return third(0), third(size), third(2 * size)
end

local WEIGHINGS = {
  function(scores) return nn.softmax(scores * 0.3) end,
  function(scores) return nn.masked_softmax(nn.band_mask(scores, { after = 0 })) end,
  function(scores) return nn.softmax(scores + relay.tanh(scores)) * 0.5 end,
  function(scores) return nn.softmax(scores + constant(scores, { scores:dim(1), 1, 1 })) end,
}

local function attend(x, keep)
  local heads, width = random(4), pick({ 1, 3, 8, 16, 20, 32, 64 })
  local queries, keys, values = project(x, heads * width)
  keys, values = split_heads(keys, heads, width), split_heads(values, heads, width)
  if chance(0.3) then
    keys, values = keep(join(2, relay.tanh(values), keys)), keep(join(2, values, values))
  end
  local scores = relay.matmul(split_heads(queries, heads, width),
    relay.transpose(keys, { axes = { 0, 1, 3, 2 } }))
  local mixed = relay.matmul(keep(pick(WEIGHINGS)(scores)), values)
  mixed = relay.transpose(keep(mixed), { axes = { 0, 2, 1, 3 } })
  mixed = relay.reshape(mixed, { newshape = { x:dim(0), x:dim(1), heads * width } })
  return x + dense(mixed, x:dim(2))
end

local SEQUENCE_STEPS = {
  attend,
  attend,
  function(x, keep) return dense(keep(relay.tanh(dense(x, pick(CHANNELS)))), pick(CHANNELS)) end,
  function(x, keep) return join(random(2), keep(dense(x, x:dim(2))), x) end,
  function(x) return dense(x * constant(x, { x:dim(2) }), pick(CHANNELS)) end,
}

---The sizes of an input, the positions that may be open, and the steps that suit it.
local function choose_input()
  local batch, channels, kind = pick({ 1, 1, 1, 2, 3 }), pick(CHANNELS), random(10)
  if kind <= 2 then return { batch, random(60), channels }, { 2 }, SEQUENCE_STEPS end
  if kind <= 4 then return { batch, channels, random(pick({ 9, 300 })) }, { 3 }, IMAGE_STEPS end
  local side = pick({ 4, 15, 15, 40, 110 })
  local function extent() return random(side // 2, side) end
  return { batch, channels, extent(), extent() }, pick({ { 3, 4 }, { 3 }, { 4 } }), IMAGE_STEPS
end

local function declare(sizes, open)
  local shape = lists.join(sizes)
  for _, position in ipairs(open) do shape[position] = te.size_var("size" .. position) end
  return shape
end

local function with_sizes(sizes, open, choose)
  local shape = lists.join(sizes)
  for _, position in ipairs(open) do shape[position] = choose(position) end
  return shape
end

---@return tvm.Module module Its input and outputs are float32.
---@return integer[][] shapes For inputs to try.
---@return string dtype What it computes in.
return function()
  local sizes, may_open, steps = choose_input()
  local open = lists.join(chance(0.4) and { 1 } or {}, chance(0.3) and may_open or {})
  local input = graphs.var("x", declare(sizes, open))
  local dtype = chance(0.1) and "float16" or "float32"
  local x, outputs = relay.cast(input, { dtype = dtype }), {}
  local function output(value) outputs[#outputs + 1] = relay.cast(value, { dtype = "float32" }) end
  local function keep(value)
    if chance(0.15) then output(value) end
    return value
  end
  for _ = 1, random(4) do x = keep(pick(steps)(x, keep)) end
  output(x)
  local shapes = { sizes }
  if #open > 0 then
    shapes[2] = with_sizes(sizes, open, function(at) return random(at == 1 and 5 or 23) end)
    shapes[3] = with_sizes(sizes, open, function(at) return at == 1 and 0 or 1 end)
  end
  return graphs.module({ input }, table.unpack(outputs)), shapes, dtype
end
