-- What the bundle measures. peers.py has each function in PyTorch, and takes the same weights in
-- the same order.

local tvm = require("tvm")

local relay = tvm.relay
local nn = relay.nn

---Gives the next weight, of about the size that suits a sum of so many terms.
---@alias bench.Weights fun(shape: integer[], terms: integer): any

---@class bench.GpuCase
---@field name string
---@field inputs { name: string, shape: integer[], dtype?: string }[]
---@field build fun(weight: bench.Weights, sizes: table, ...: any): any
---@field sizes? table What else the peer must know.
---@field bytes? integer That it must read and write, if memory bounds it.
---@field tolerance? number A part of the largest output.
---@field candidates integer

local BIAS_TERMS, GAIN_TERMS = 256, 4

local function convolution(weight, x, channels, size, stride)
  local w = weight({ channels, x:dim(1), size, size }, x:dim(1) * size * size)
  local y = nn.conv2d(x, w, { strides = stride, padding = size // 2 })
  return nn.bias_add(y, weight({ channels }, BIAS_TERMS))
end

local function linear(weight, x, width)
  local y = nn.dense(x, weight({ width, x:dim(-1) }, 2 * x:dim(-1)))
  return y + weight({ width }, BIAS_TERMS)
end

local function normalized(weight, x)
  local gain = weight({ x:dim(-1) }, GAIN_TERMS)
  return nn.layer_norm(x, gain, weight({ x:dim(-1) }, BIAS_TERMS))
end

local function resnet(weight, sizes, x)
  x = nn.relu(convolution(weight, x, sizes.width, 7, 2))
  x = nn.max_pool2d(x, { pool_size = 3, strides = 2, padding = 1 })
  for stage, blocks in ipairs(sizes.blocks) do
    local width = sizes.width << (stage - 1)
    for block = 1, blocks do
      local stride = block == 1 and stage > 1 and 2 or 1
      local y = nn.relu(convolution(weight, x, width, 1, 1))
      y = nn.relu(convolution(weight, y, width, 3, stride))
      y = convolution(weight, y, 4 * width, 1, 1)
      x = nn.relu(y + (block == 1 and convolution(weight, x, 4 * width, 1, stride) or x))
    end
  end
  return linear(weight, relay.mean(x, { axis = { 2, 3 } }), sizes.classes)
end

local function attention(weight, x, heads)
  local length, width = x:dim(0), x:dim(1)
  local function by_head(axes)
    local parts = { length, heads, width // heads }
    return relay.transpose(relay.reshape(linear(weight, x, width), { newshape = parts }),
      { axes = axes })
  end
  local query, key, value = by_head({ 1, 0, 2 }), by_head({ 1, 2, 0 }), by_head({ 1, 0, 2 })
  local shares = nn.softmax(relay.matmul(query, key) / math.sqrt(width // heads), { axis = -1 })
  local mixed = relay.transpose(relay.matmul(shares, value), { axes = { 1, 0, 2 } })
  return linear(weight, relay.reshape(mixed, { newshape = { length, width } }), width)
end

local function minilm(weight, sizes, tokens)
  local x = relay.take(weight({ sizes.words, sizes.width }, GAIN_TERMS), tokens, { axis = 0 })
  x = normalized(weight, x + weight({ tokens:dim(0), sizes.width }, GAIN_TERMS))
  for _ = 1, sizes.layers do
    x = normalized(weight, x + attention(weight, x, sizes.heads))
    local hidden = nn.gelu(linear(weight, x, 4 * sizes.width))
    x = normalized(weight, x + linear(weight, hidden, sizes.width))
  end
  return x
end

local function inputs(names, shape, dtype)
  local listed = {}
  for name in names:gmatch("%S+") do
    listed[#listed + 1] = { name = name, shape = shape, dtype = dtype or "float32" }
  end
  return listed
end

---@param is_small boolean
---@return bench.GpuCase[]
return function(is_small)
  local function pick(large, small) return is_small and small or large end
  local image, side = pick(224, 32), pick(4096, 128)
  local rows = pick({ 32768, 1024 }, { 256, 256 })
  local row_bytes = rows[1] * rows[2] * 4
  return {
    { name = "resnet50", inputs = inputs("x", { 1, 3, image, image }), build = resnet,
      sizes = pick({ width = 64, blocks = { 3, 4, 6, 3 }, classes = 1000 },
        { width = 8, blocks = { 2, 1 }, classes = 10 }), candidates = 10 },
    { name = "minilm", inputs = inputs("tokens", { pick(128, 16) }, "int64"), build = minilm,
      sizes = pick({ words = 30522, width = 384, heads = 12, layers = 6 },
        { words = 1000, width = 32, heads = 2, layers = 1 }), candidates = 10 },
    { name = "elementwise", inputs = inputs("a b c", rows), bytes = 4 * row_bytes, candidates = 12,
      build = function(_, _, a, b, c) return relay.tanh(a * b + c) * a end },
    { name = "softmax", inputs = inputs("x", rows), bytes = 2 * row_bytes, candidates = 12,
      build = function(_, _, x) return nn.softmax(x, { axis = -1 }) end },
    { name = "layer_norm", inputs = inputs("x", rows), bytes = 2 * row_bytes, candidates = 12,
      build = function(weight, _, x) return normalized(weight, x) end },
    { name = "matmul", inputs = inputs("a b", { side, side }, "float16"), tolerance = 2e-3,
      candidates = 32, build = function(_, _, a, b) return relay.matmul(a, b) end },
  }
end
