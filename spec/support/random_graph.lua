-- Seeded random graphs that mix layers, rearrangements and broadcasts, with shared values.

local extents = require("tvm.relay.extents")
local graphs = require("spec.support.graphs")
local relay = require("tvm.relay")
local te = require("tvm.te")

local random = math.random

local function pick(list) return list[random(#list)] end

local function is_fixed(extent) return type(extent) == "number" end

-- An open extent counts as a typical one.
local function count(shape)
  local product = 1
  for _, extent in ipairs(shape) do product = product * (is_fixed(extent) and extent or 4) end
  return product
end

local function any_axis(x) return random(#x.shape) - 1 end

local function broadcastable(x)
  local shape = {}
  for position = random(#x.shape), #x.shape do
    shape[#shape + 1] = is_fixed(x.shape[position]) and pick({ x.shape[position], 1 }) or 1
  end
  return shape
end

local function peer_of(x, values)
  local peers = {}
  for _, value in ipairs(values) do
    if tostring(value.shape) == tostring(x.shape) then peers[#peers + 1] = value end
  end
  return pick(peers)
end

local function per_channel(x) return graphs.const({ x:dim(1), 1, 1 }, 0.5, 1.5) end

local function conv(x)
  local channels = x:dim(1)
  local groups, size = pick({ 1, 1, channels }), pick({ 1, 3 })
  local out = groups > 1 and channels * random(2) or pick({ channels, 3, 17 })
  local weight = graphs.const({ out, channels // groups, size, size }, -0.3, 0.3)
  local attrs = { padding = size // 2, groups = groups, strides = pick({ 1, 1, 2 }) }
  return relay.nn.conv2d(x, weight, attrs)
end

local IMAGE_STEPS = {
  conv,
  conv,
  function(x) return relay.nn.relu(conv(x)) end,
  function(x)
    local y = conv(x)
    return (y + per_channel(y)) / per_channel(y) - per_channel(y)
  end,
  function(x)
    local y = conv(x)
    local function vector() return graphs.const({ y:dim(1) }, 0.5, 1.5) end
    return relay.nn.batch_norm(y, vector(), vector(), vector(), vector())
  end,
  function(x) return relay.nn.max_pool2d(x, { pool_size = 3, padding = 1, strides = 2 }) end,
  function(x) return x * relay.sigmoid(relay.nn.global_avg_pool2d(x)) end,
}

local STEPS = {
  function(x) return pick({ relay.nn.relu, relay.tanh, relay.negative, relay.copy })(x) end,
  function(x) return x * relay.sigmoid(x) end,
  function(x) return pick({ relay.add, relay.multiply })(graphs.const(broadcastable(x)), x) end,
  function(x, values) return pick({ relay.add, relay.subtract })(x, peer_of(x, values)) end,
  function(x, values)
    return relay.concatenate({ x, peer_of(x, values) }, { axis = any_axis(x) })
  end,
  function(x)
    local axes = {}
    for axis = 0, #x.shape - 1 do table.insert(axes, random(#axes + 1), axis) end
    return relay.transpose(x, { axes = axes })
  end,
  function(x)
    local shape, position = x.shape, random(#x.shape)
    if position < #shape then
      shape[position] = shape[position] * table.remove(shape, position + 1)
    end
    if random(2) == 1 then table.insert(shape, random(#shape + 1), 1) end
    return relay.reshape(x, { newshape = shape })
  end,
  function(x)
    if extents.count(x.shape) == math.huge then return nil end
    local shape, rest = {}, count(x.shape)
    for position = 1, random(0, 3) do
      local extent = pick({ 1, 2, 3, x.shape[position] or 1 })
      shape[position] = rest % extent == 0 and extent or 1
      rest = rest // shape[position]
    end
    shape[#shape + 1] = rest
    return relay.reshape(x, { newshape = shape })
  end,
  function(x)
    local axis = any_axis(x)
    local begin = is_fixed(x:dim(axis)) and random(x:dim(axis)) - 1 or 0
    return relay.strided_slice(x,
      { begin = { begin }, stop = { x:dim(axis) }, strides = { random(2) }, axes = { axis } })
  end,
  function(x)
    local before, after = {}, {}
    for position in ipairs(x.shape) do before[position], after[position] = 0, 0 end
    before[random(#before)], after[random(#after)] = 1, 2
    return relay.nn.pad(x, { pad_before = before, pad_after = after })
  end,
  function(x)
    local attrs = { axis = any_axis(x), keepdims = #x.shape == 1 or random(2) == 1 }
    return pick({ relay.sum, relay.mean, relay.max })(x, attrs)
  end,
  function(x) return relay.nn.softmax(x, { axis = any_axis(x) }) end,
  function(x)
    local rows = relay.nn.batch_flatten(x, { axis = random(0, #x.shape - 1) })
    if not is_fixed(rows:dim(1)) then return nil end
    return relay.matmul(rows, graphs.const({ rows:dim(1), 5 }, -0.2, 0.2)) + graphs.const({ 5 })
  end,
}

-- If `is_open`, the batch, height and width of the two inputs are sizes.
return function(seed, length, is_open)
  math.randomseed(seed)
  graphs.seed(seed * 1000)
  local shape = { random(2), random(4), random(3, 5), random(3, 5) }
  if is_open then shape = { te.var("batch"), shape[2], te.var("h"), te.var("w") } end
  local a, b = graphs.var("a", shape), graphs.var("b", shape)
  local values = { a, b }
  while #values < length + 2 do
    local x = values[math.max(#values - pick({ 0, 0, 0, 1, 2 }), 1)]
    local is_image = #x.shape == 4 and is_fixed(x:dim(1))
    local y = pick(is_image and random(2) == 1 and IMAGE_STEPS or STEPS)(x, values)
    if y and count(y.shape) <= 1500 then values[#values + 1] = y end
  end
  return graphs.module({ a, b }, values[#values], values[#values - 1], pick(values))
end
