local arrays = require("spec.support.arrays")

before_each(function() math.randomseed(3) end)

local function channels_last(x)
  local n, c, h, w = table.unpack(x.shape)
  return arrays.generate({ n, h, w, c }, function(i, y, z, k) return x(i, k, y, z) end, x.dtype)
end

local function check_both_layouts(name, inputs, attrs, expected, open)
  attrs.layout = "channels_first"
  arrays.check(name, inputs, attrs, expected, { open = open })
  attrs.layout = "channels_last"
  arrays.check(name, { channels_last(inputs[1]), inputs[2] }, attrs, channels_last(expected))
end

local function random_window()
  local function pair(low, high) return { math.random(low, high), math.random(low, high) } end
  local padding = { math.random(0, 1), math.random(0, 1), math.random(0, 1), math.random(0, 1) }
  return pair(2, 3), { strides = pair(1, 3), dilation = pair(1, 2), padding = padding }
end

-- Windows are laid one by one: in ceil mode, for as long as the one before left something over.
local function count_windows(size, taps, attrs, axis)
  local stride, reach = attrs.strides[axis], (taps[axis] - 1) * attrs.dilation[axis]
  local start, padded_end, count = -attrs.padding[axis], size + attrs.padding[axis + 2], 0
  while start + reach < padded_end
    or (attrs.ceil_mode and start < size and start - stride + reach < padded_end - 1) do
    start, count = start + stride, count + 1
  end
  return count
end

-- `element` takes a batch, a channel, and a list of each tap's place in the data and the window.
local function slide(x, channels, taps, attrs, element, dtype)
  local rows = count_windows(x.shape[3], taps, attrs, 1)
  local columns = count_windows(x.shape[4], taps, attrs, 2)
  return arrays.generate({ x.shape[1], channels, rows, columns }, function(n, c, y, z)
    local places = {}
    arrays.each(taps, function(i, j)
      places[#places + 1] = {
        y = y * attrs.strides[1] + i * attrs.dilation[1] - attrs.padding[1],
        x = z * attrs.strides[2] + j * attrs.dilation[2] - attrs.padding[2],
        i = i,
        j = j,
      }
    end)
    return element(n, c, places)
  end, dtype)
end

describe("convolution", function()
  it("indexes weights as { out, in, h, w }", function()
    local x = arrays.of({ 1, 2, 1, 1 }, { 1, 10 })
    local weight = arrays.of({ 2, 2, 1, 1 }, { 1, 2, 3, 4 })
    arrays.check("nn.conv2d", { x, weight }, {}, arrays.of({ 1, 2, 1, 1 }, { 21, 43 }))
  end)

  for _, case in ipairs({ { 1, 3 }, { 2, 6 }, { 4, 4 }, { 4, 8 } }) do
    local groups, outputs = table.unpack(case)
    it(("agrees with loops for %d groups and %d outputs"):format(groups, outputs), function()
      for _ = 1, 3 do
        local taps, attrs = random_window()
        local members = 4 // groups
        local x = arrays.random({ 1, 4, 7, 5 })
        local weight = arrays.random({ outputs, members, taps[1], taps[2] })
        local expected = slide(x, outputs, taps, attrs, function(n, c, places)
          local total, first = 0, c // (outputs // groups) * members
          for _, tap in ipairs(places) do
            for k = 0, members - 1 do
              total = total + (x(n, first + k, tap.y, tap.x) or 0) * weight(c, k, tap.i, tap.j)
            end
          end
          return total
        end)
        attrs.groups = groups
        check_both_layouts("nn.conv2d", { x, weight }, attrs, expected, { 7, 5 })
      end
    end)
  end

  it("pads to the same size from the dilated window, with the odd one at either end", function()
    local x, weight = arrays.of({ 1, 1, 5 }, { 1, 2, 3, 4, 5 }), arrays.of({ 1, 1, 2 }, { 1, 10 })
    for padding, values in pairs({ same_upper = { 30, 52, 4 }, same_lower = { 20, 41, 3 } }) do
      arrays.check("nn.conv1d", { x, weight }, { strides = 2, dilation = 3, padding = padding },
        arrays.of({ 1, 1, 3 }, values), { open = { 5 } })
    end
  end)

  it("sums bytes into a wider dtype", function()
    local x = arrays.generate({ 1, 4, 1, 1 }, function() return 255 end, "uint8")
    local weight = arrays.generate({ 1, 4, 1, 1 }, function() return 127 end, "int8")
    arrays.check("nn.conv2d", { x, weight }, { out_dtype = "int32" },
      arrays.of({ 1, 1, 1, 1 }, { 129540 }, "int32"))
  end)
end)

describe("pooling", function()
  local function each_window(check)
    for trial = 1, 8 do
      local taps, attrs = random_window()
      attrs.pool_size, attrs.ceil_mode = taps, trial % 2 == 0
      check(arrays.random({ 2, 3, 7, 6 }), taps, attrs)
    end
  end

  it("finds maxima, and where they first are", function()
    each_window(function(x, taps, attrs)
      local function best(n, c, places)
        local peak, offset = -math.huge, nil
        for _, tap in ipairs(places) do
          local value = x(n, c, tap.y, tap.x) or -math.huge
          if value > peak then peak, offset = value, ((n * 3 + c) * 7 + tap.y) * 6 + tap.x end
        end
        return peak, offset
      end
      check_both_layouts("nn.max_pool2d", { x }, attrs, slide(x, 3, taps, attrs, best), { 7, 6 })
      local function offset(...) return select(2, best(...)) end
      local offsets = slide(x, 3, taps, attrs, offset, "int64")
      check_both_layouts("nn.max_pool2d_indices", { x }, attrs, offsets)
    end)
  end)

  for _, include in ipairs({ false, true }) do
    it("averages " .. (include and "with" or "without") .. " the padding", function()
      each_window(function(x, taps, attrs)
        attrs.count_include_pad = include
        local expected = slide(x, 3, taps, attrs, function(n, c, places)
          local total, count = 0, 0
          for _, tap in ipairs(places) do
            local value = x(n, c, tap.y, tap.x)
            local in_padding = tap.y < 7 + attrs.padding[3] and tap.x < 6 + attrs.padding[4]
            if value or (include and in_padding) then
              total, count = total + (value or 0), count + 1
            end
          end
          return total / count
        end)
        check_both_layouts("nn.avg_pool2d", { x }, attrs, expected, { 7, 6 })
      end)
    end)
  end

  it("averages whole images", function()
    local x = arrays.of({ 1, 2, 1, 3 }, { 1, 2, 6, 4, 5, 9 })
    local means = arrays.of({ 1, 2, 1, 1 }, { 3, 6 })
    check_both_layouts("nn.global_avg_pool2d", { x }, {}, means, { 3 })
  end)
end)

describe("matrix products", function()
  local function dot(length, term)
    local total = 0
    for k = 0, length - 1 do total = total + term(k) end
    return total
  end

  it("dense takes weights as { out, in }", function()
    local x, weight = arrays.random({ 2, 3, 4 }), arrays.random({ 5, 4 })
    local expected = arrays.generate({ 2, 3, 5 }, function(n, i, j)
      return dot(4, function(k) return x(n, i, k) * weight(j, k) end)
    end)
    arrays.check("nn.dense", { x, weight }, {}, expected, { open = { 2, 4 } })
  end)

  it("matmul broadcasts batches, and takes vectors", function()
    local a, b, v = arrays.random({ 2, 1, 3, 4 }), arrays.random({ 5, 4, 6 }), arrays.random({ 4 })
    arrays.check("matmul", { a, b }, {}, arrays.generate({ 2, 5, 3, 6 }, function(m, n, i, j)
      return dot(4, function(k) return a(m, 0, i, k) * b(n, k, j) end)
    end), { open = { 2, 4, 5 } })
    arrays.check("matmul", { v, b }, {}, arrays.generate({ 5, 6 }, function(n, j)
      return dot(4, function(k) return v(k) * b(n, k, j) end)
    end))
  end)
end)

describe("normalising", function()
  it("softmax does not overflow", function()
    local x = arrays.of({ 2, 2 }, { 1000, -5, 1000 + math.log(3), -5 }, "float64")
    arrays.check("nn.softmax", { x }, { axis = 0 },
      arrays.of({ 2, 2 }, { 0.25, 0.5, 0.75, 0.5 }, "float64"), { open = { 2 } })
  end)

  it("batch_norm uses the given statistics", function()
    local x, gamma, beta = arrays.random({ 4, 2 }), arrays.random({ 2 }), arrays.random({ 2 })
    local mean, variance = arrays.random({ 2 }), arrays.of({ 2 }, { 3, 8 })
    local expected = arrays.generate(x.shape, function(n, c)
      return (x(n, c) - mean(c)) / (c + 2) * gamma(c) + beta(c)
    end)
    arrays.check("nn.batch_norm", { x, gamma, beta, mean, variance }, { epsilon = 1 }, expected,
      { open = { 4 } })
  end)

  it("layer_norm keeps its accuracy far from zero", function()
    local x = arrays.of({ 1, 2 }, { 10000, 10002 })
    arrays.check("nn.layer_norm", { x, arrays.of({ 2 }, { 2, 3 }), arrays.of({}, { 1 }) },
      { epsilon = 0 }, arrays.of({ 1, 2 }, { -1, 4 }), { open = { 2 } })
  end)
end)
