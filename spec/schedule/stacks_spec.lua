-- Layers that share a kernel, against the same layers with a kernel each.

local codegen = require("spec.support.codegen")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local function pick(list) return list[math.random(#list)] end

---Small whole numbers, so that the order of a sum does not matter.
local function whole(shape)
  local values, count = {}, 1
  for _, extent in ipairs(shape) do count = count * extent end
  for position = 1, count do values[position] = math.random(-2, 2) end
  local tensor = nd.empty(shape)
  tensor:copyfrom(values)
  return tensor
end

local function convolve(x, outputs, taps, strides, groups)
  local weight = relay.const(whole({ outputs, x:dim(1) // groups, taps, taps }))
  local y = relay.nn.conv2d(x, weight, { padding = taps // 2, strides = strides, groups = groups })
  return relay.nn.relu(y + relay.const(whole({ outputs, 1, 1 })))
end

local function depthwise(x)
  return convolve(x, x:dim(1), pick({ 3, 5 }), pick({ 1, 2 }), x:dim(1))
end

local function pointwise(x) return convolve(x, pick({ 3, 24, 40 }), 1, 1, 1) end
local function dense(x) return convolve(x, 20, 3, 1, 1) end

local function pool(x)
  local size, rounds_up = pick({ 2, 3 }), pick({ true, false })
  return relay.nn.max_pool2d(x,
    { pool_size = size, strides = size, padding = pick({ 0, 1 }), ceil_mode = rounds_up })
end

---For each channel, over 5 rows and columns from a corner.
local function largest_around(pixels, row, column)
  local largest = {}
  for place = 0, 24 do
    for channel, value in ipairs(pixels[row + place // 5][column + place % 5]) do
      largest[channel] = math.max(largest[channel] or value, value)
    end
  end
  return largest
end

local STACKS = { { depthwise, pointwise }, { dense, pool }, { depthwise, pointwise, pool } }

describe("stacked layers", function()
  for seed = 1, tonumber(os.getenv("TVM_FUZZ_SEEDS")) or 4 do
    it("agree with separate ones, for seed " .. seed, function()
      math.randomseed(seed)
      local is_open, channels = seed % 2 == 0, pick({ 16, 20 })
      local shape = is_open and { pick({ 1, 2 }), channels, math.random(7, 40), math.random(7, 40) }
        or { 1, channels, math.random(130, 140), math.random(130, 140) }
      local x = relay.var("x",
        { shape = is_open and { te.var("n"), channels, te.var("h"), te.var("w") } or shape })
      local y = relay.nn.max_pool2d(x, { pool_size = 1 })
      for _, layer in ipairs(STACKS[seed % #STACKS + 1]) do y = layer(y) end
      local module, input = relay.module({ main = relay.func({ x }, y) }), whole(shape)
      local stacked = relay.build(module, { exact = true, target = pick(codegen.targets) })
      local separate = relay.build(module, { opt_level = 0 })
      assert.equal(separate(input):tobytes(), stacked(input):tobytes())
      assert.is_true(#stacked:profile({ x = input }) <= 4)
    end)
  end

  it("share their margins, where a formula's window reads the layer below", function()
    for _, is_open in ipairs({ false, true }) do
      local x = te.placeholder({ 1, is_open and te.var("h") or 44, 8, 16 })
      local y = x
      for _ = 1, 2 do
        y = tvm.topi.nn.max_pool2d(y, { pool_size = 3, layout = "channels_last" })
      end
      local input, found, expected = nd.random({ 1, 44, 8, 16 }), nd.empty({ 1, 40, 4, 16 }), {}
      tvm.build({ x, y })(input, found)
      local pixels = input:totable()[1]
      for row = 1, 40 do
        expected[row] = {}
        for column = 1, 4 do expected[row][column] = largest_around(pixels, row, column) end
      end
      assert.same(expected, found:totable()[1])
    end
  end)
end)
