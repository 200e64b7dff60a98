-- Operators on tensors large enough for the paths that small ones never take, against plain loops.

local arrays = require("spec.support.arrays")
local compiled = require("spec.support.compiled")
local tvm = require("tvm")

local NAN = 0 / 0

before_each(function() math.randomseed(3) end)

-- With fixed sizes, and with those in `open` left open.
local function check(name, inputs, attrs, expected, open, tolerance)
  arrays.assert_equal(expected, (compiled.run(name, inputs, attrs)), tolerance or 0)
  if open then
    arrays.assert_equal(expected, (compiled.run(name, inputs, attrs, open)), tolerance or 0)
  end
end

local function fold(count, start, step)
  for k = 0, count - 1 do start = step(start, k) end
  return start
end

describe("a long row", function()
  local x = arrays.random({ 3, 53 })

  for mode, source in pairs({
    wrap = function(place) return place % 53 end,
    reflect = function(place) return 52 - math.abs(place % 104 - 52) end,
    symmetric = function(place) return math.min(place % 106, 105 - place % 106) end,
  }) do
    it("is padded in the mode " .. mode, function()
      check("nn.pad", { x }, { pad_before = { 0, 3 }, pad_after = { 0, 60 }, pad_mode = mode },
        arrays.generate({ 3, 116 }, function(i, j) return x(i, source(j - 3)) end), { 53 })
    end)
  end

  it("is tiled", function()
    check("tile", { x }, { reps = { 2, 3 } },
      arrays.generate({ 6, 159 }, function(i, j) return x(i % 3, j % 53) end), { 3 })
  end)

  it("is resized by a fraction", function()
    local image = arrays.random({ 1, 2, 2, 200 })
    local attrs = { scales = { 1, 0.6 }, method = "nearest", rounding_method = "floor",
      coordinate_transformation_mode = "asymmetric" }
    check("image.resize", { image }, attrs, arrays.generate({ 1, 2, 2, 120 }, function(_, c, i, j)
      return image(0, c, i, j * 5 // 3)
    end))
  end)

  it("is scattered whole, and the later of two wins", function()
    local places, rows = arrays.of({ 3, 1 }, { -1, 0, 2 }, "int64"), arrays.random({ 3, 53 })
    check("scatter_nd", { x, places, rows }, { coordinates = "last" },
      arrays.generate(x.shape, function(i, j) return i == 1 and x(i, j) or rows(i // 2 + 1, j) end),
      { 53 })
    places.values[2] = 3
    assert.error_matches(function()
      compiled.run("scatter_nd", { x, places, rows }, { coordinates = "last" })
    end, "out of range")
  end)

  for dtype, ends in pairs({
    int32 = { -1 << 31, (1 << 31) - 1 },
    uint32 = { 0, (1 << 32) - 1 },
    int8 = { -128, 127 },
  }) do
    it(("of %s is divided exactly"):format(dtype), function()
      local function draw()
        local choices = { ends[1], ends[2], ends[2] - 1, 0, 1, 3, math.random(ends[1], ends[2]) }
        return choices[math.random(#choices)]
      end
      local a, b = arrays.generate({ 500 }, draw, dtype), arrays.generate({ 500 }, draw, dtype)
      check("floor_divide", { a, b }, {},
        arrays.generate({ 500 }, function(i) return b(i) == 0 and 0 or a(i) // b(i) end, dtype))
      check("floor_mod", { a, b }, {},
        arrays.generate({ 500 }, function(i) return b(i) == 0 and 0 or a(i) % b(i) end, dtype))
    end)
  end
end)

describe("planes that stay channels-first", function()
  for _, window in ipairs({ { 3, 1, 1 }, { 3, 2, 1 }, { 2, 2, 0 }, { 5, 2, 2 } }) do
    local taps, stride, padding = table.unpack(window)
    it(("are pooled by windows of %d, every %d"):format(taps, stride), function()
      local x = arrays.random({ 1, 9, 7, 70 })
      local function places(size) return (size + 2 * padding - taps) // stride + 1 end
      local expected = arrays.generate({ 1, 9, places(7), places(70) }, function(_, c, i, j)
        return fold(taps * taps, -math.huge, function(peak, tap)
          local y, z = i * stride + tap // taps - padding, j * stride + tap % taps - padding
          return y >= 0 and y < 7 and z >= 0 and z < 70 and math.max(peak, x(0, c, y, z)) or peak
        end)
      end)
      check("nn.max_pool2d", { x }, { pool_size = taps, strides = stride, padding = padding },
        expected, { 7, 70 })
    end)
  end

  it("are convolved by a few terms, for each image of a batch", function()
    local x, w = arrays.random({ 2, 3, 5, 37 }), arrays.random({ 5, 3, 3, 3 })
    check("nn.conv2d", { x, w }, { padding = 1 }, arrays.generate({ 2, 5, 5, 37 },
      function(n, c, i, j)
        return fold(27, 0, function(sum, tap)
          local k, y, z = tap // 9, i + tap // 3 % 3 - 1, j + tap % 3 - 1
          local is_inside = y >= 0 and y < 5 and z >= 0 and z < 37
          return is_inside and sum + x(n, k, y, z) * w(c, k, y - i + 1, z - j + 1) or sum
        end)
      end), { 2, 37 })
  end)
end)

describe("a large reduction", function()
  it("is cut into parts when its first axis is 1", function()
    local x = tvm.nd.random({ 1, 3, 50001 }, { seed = 1, dtype = "int32" })
    local sum = 0
    for _, value in ipairs(x:reshape({ x.size }):totable()) do sum = sum + value end
    local input = tvm.te.placeholder(x.shape, { dtype = "int32" })
    local kernel, out = tvm.build({ input, tvm.topi.sum(input) }), tvm.nd.zeros({}):astype("int32")
    kernel(x, out)
    assert.are.equal(sum, out:item())
    assert.is_nil(kernel:get_source("tir"):find("in range%(%d%d%d%d%d"), "it adds one at a time")
  end)

  it("adds rows that lie a kilobyte apart", function()
    local x = arrays.random({ 40, 768 })
    check("sum", { x }, { axis = 0 }, arrays.generate({ 768 }, function(j)
      return fold(40, 0, function(sum, i) return sum + x(i, j) end)
    end))
  end)

  it("makes a softmax without storing its powers", function()
    local x = arrays.random({ 140000 })
    local total = fold(140000, 0, function(sum, i) return sum + math.exp(x(i)) end)
    check("nn.softmax", { x }, {},
      arrays.generate(x.shape, function(i) return math.exp(x(i)) / total end), nil, 1e-9)
  end)

  for _, name in ipairs({ "nn.softmax", "nn.log_softmax", "nn.masked_softmax" }) do
    it(("gives %s a whole row of NaN for one"):format(name), function()
      local x = arrays.random({ 70, 70 })
      for row = 0, 69 do x.values[row * 71 + 1] = NAN end
      for _, value in ipairs(compiled.run(name, { x }, {}):reshape({ 4900 }):totable()) do
        assert.is_true(value ~= value)
      end
    end)
  end
end)

describe("the first few of a row", function()
  -- Counted, scanned, and kept in a heap.
  for _, case in ipairs({ { 90, 90 }, { 90, 20 }, { 700, 1 }, { 700, 6 }, { 3000, 40 } }) do
    local length, k = table.unpack(case)
    it(("are found for %d of %d, the earlier first among equals"):format(k, length), function()
      for _, dtype in ipairs({ "float32", "int8", "uint32", "float64" }) do
        local low, scale = dtype == "uint32" and 0 or -100, dtype == "uint32" and 1 << 25 or 1
        local x = arrays.generate({ length }, function() return math.random(low, 100) * scale end,
          dtype)
        local order = arrays.generate({ length }, function(i) return i end).values
        table.sort(order, function(a, b) return x(a) > x(b) or x(a) == x(b) and a < b end)
        check("topk", { x }, { k = k, ret_type = "indices" },
          arrays.of({ k }, { table.unpack(order, 1, k) }, "int64"))
      end
    end)
  end
end)

describe("a recurrence of several rows", function()
  it("multiplies by weights that it has packed", function()
    local function small(shape)
      return arrays.generate(shape, function() return math.random(-8, 8) / 32 end)
    end
    local input, weight, state = small({ 3, 6, 37 }), small({ 37, 37 }), small({ 6, 37 })
    local states = { [-1] = state }
    for time = 0, 2 do
      states[time] = arrays.generate({ 6, 37 }, function(item, unit)
        return math.max(fold(37, input(time, item, unit), function(sum, k)
          return sum + states[time - 1](item, k) * weight(unit, k)
        end), 0)
      end)
    end
    local found = compiled.run("nn.recurrence", { input, weight, state },
      { activations = { "relu" } }, { 3 })
    arrays.assert_equal(arrays.generate(input.shape, function(time, item, unit)
      return states[time](item, unit)
    end), found, 1e-5)
  end)
end)
