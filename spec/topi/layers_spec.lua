-- The layers that ONNX's suites reach only in part or not at all, against plain loops.

local arrays = require("spec.support.arrays")
local fails = require("spec.support.fails")
local operators = require("spec.support.operators")
local tvm = require("tvm")

local check, generate, of, random, sum =
  operators.check, arrays.generate, arrays.of, arrays.random, operators.sum

before_each(function() math.randomseed(5) end)

local function integers(shape, low, high, dtype)
  return generate(shape, function() return math.random(low, high) end, dtype)
end

describe("a composite operator", function()
  local function var(shape) return tvm.relay.var("x", { shape = shape }) end

  it("leaves only its parts in a graph", function()
    assert.are.equal("add", tvm.relay.nn.bias_add(var({ 2, 3, 4 }), var({ 3 })).op)
  end)

  it("names the node once, itself, and the part that failed", function()
    local message = fails("node 'b': nn.bias_add: add: cannot broadcast",
      tvm.relay.call, "nn.bias_add", { var({ 2, 3 }), var({ 4 }) }, nil, "b")
    assert.are.equal(1, select(2, message:gsub("node", "")))
  end)

  it("counts its optional inputs", function()
    fails("takes 3 to 5 inputs, not 1", tvm.relay.nn.attention, var({ 1, 1, 1, 1 }))
  end)
end)

describe("a transposed convolution", function()
  for _, case in ipairs({
    { strides = { 2, 3 }, dilation = { 1, 1 }, padding = { 1, 0, 0, 2 }, groups = 1 },
    { strides = { 1, 2 }, dilation = { 2, 3 }, padding = { 5, 1, 0, 0 }, groups = 2 },
    { strides = { 4, 2 }, dilation = { 1, 2 }, padding = { 0, 3, 1, 0 }, groups = 4 },
  }) do
    it(("scatters each input in %d groups"):format(case.groups), function()
      local x, weight, size = random({ 1, 4, 5, 7 }), random({ 4, 2, 3, 2 }), {}
      case.output_padding = { 0, 1 }
      local function place(axis, input, tap)
        return input * case.strides[axis] + tap * case.dilation[axis] - case.padding[axis]
      end
      for axis = 1, 2 do
        local last = place(axis, x.shape[axis + 2] - 1, weight.shape[axis + 2] - 1)
        size[axis] = last + 1 - case.padding[axis + 2] + case.output_padding[axis]
      end
      local expected, add = operators.accumulator({ 1, 2 * case.groups, size[1], size[2] })
      arrays.each({ 4, 5, 7, 2, 3, 2 }, function(c, y, z, m, i, j)
        local channel = c // (4 // case.groups) * 2 + m
        add(x(0, c, y, z) * weight(c, m, i, j), 0, channel, place(1, y, i), place(2, z, j))
      end)
      check("nn.conv2d_transpose", { x, weight }, case, expected, { 5, 7 })
    end)
  end

  it("keeps a NaN within its window", function()
    local nd, relay = tvm.nd, tvm.relay
    for _, case in ipairs({ { 3, 2, 1, 0 }, { 2, 3, 1, 0 }, { 3, 2, 2, 1 }, { 4, 2, 3, 5 },
      { 7, 6, 4, 0 }, { 2, 5, 3, 0 }, { 5, 3, 6, 2 } }) do
      local taps, stride, dilation, padding = table.unpack(case)
      local x = relay.var("x", { shape = { 1, 1, 3 } })
      local y = relay.nn.conv1d_transpose(x, nd.full({ 1, 1, taps }, 1),
        { strides = stride, dilation = dilation, padding = padding })
      local model = relay.build(relay.module({ main = relay.func({ x }, y) }))
      for place, found in ipairs(model(nd.array({ { { 1, 0 / 0, 1 } } })):totable()[1][1]) do
        local distance = place - 1 + padding - stride
        local is_inside = distance >= 0 and distance % dilation == 0 and distance < taps * dilation
        assert.are.equal(is_inside, found ~= found)
      end
    end
  end)

  it("gives with an open number of taps what it does with a fixed one, NaNs too", function()
    local nd, relay = tvm.nd, tvm.relay
    local attrs = { strides = { 2, 3 }, dilation = { 1, 2 }, padding = 1, groups = 2 }
    local function convolve(x, weight) return relay.nn.conv2d_transpose(x, weight, attrs) end
    local open = tvm.compile(convolve,
      { inputs = { { shape = { 1, 4, 3, 3 } }, { shape = { 4, 2, "h", "w" } } } })
    local x = (nd.random({ 1, 4, 3, 3 }, { seed = 1 }) * 8) // 1
    x:set(0, 1, 1, 1, 0 / 0)
    for _, taps in ipairs({ { 3, 2 }, { 1, 4 } }) do
      local weight = (nd.random({ 4, 2, taps[1], taps[2] }, { seed = 2 }) * 8) // 1
      local function plain(y) return relay.where(relay.isnan(y), -1000, y):totable() end
      assert.are.same(plain(convolve(x, weight)), plain(open(x, weight)))
    end
  end)
end)

describe("a recurrent layer", function()
  local function sigmoid(x) return 1 / (1 + math.exp(-x)) end
  local function tanh(x) return 2 * sigmoid(2 * x) - 1 end

  it("runs each item of an LSTM both ways, for its own length", function()
    local x, w, r = random({ 5, 2, 4 }), random({ 2, 12, 4 }), random({ 2, 12, 3 })
    local bias, peepholes = random({ 2, 24 }), random({ 2, 9 })
    local h0, c0, lengths = random({ 2, 2, 3 }), random({ 2, 2, 3 }), of({ 2 }, { 5, 2 }, "int32")
    local sequence, add = operators.accumulator({ 5, 2, 2, 3 })
    local last_h, add_h = operators.accumulator({ 2, 2, 3 })
    local last_c, add_c = operators.accumulator({ 2, 2, 3 })
    arrays.each({ 2, 2 }, function(d, b)
      local h = generate({ 3 }, function(u) return h0(d, b, u) end)
      local c = generate({ 3 }, function(u) return c0(d, b, u) end)
      for step = 0, lengths(b) - 1 do
        local t, before = d == 0 and step or lengths(b) - 1 - step, h
        local function gate(number, u)
          local row = 3 * number + u
          return sum({ 4 }, function(k) return x(t, b, k) * w(d, row, k) end) + bias(d, row)
            + sum({ 3 }, function(k) return before(k) * r(d, row, k) end) + bias(d, 12 + row)
            + (number < 3 and peepholes(d, row) * c(u) or 0)
        end
        c = generate({ 3 }, function(u)
          return sigmoid(gate(2, u)) * c(u) + sigmoid(gate(0, u)) * tanh(gate(3, u))
        end)
        h = generate({ 3 }, function(u) return sigmoid(gate(1, u)) * tanh(c(u)) end)
        for u = 0, 2 do add(h(u), t, d, b, u) end
      end
      for u = 0, 2 do
        add_h(h(u), d, b, u)
        add_c(c(u), d, b, u)
      end
    end)
    check("nn.lstm", { x, w, r, bias, h0, c0, peepholes, lengths }, { direction = "bidirectional" },
      { sequence, last_h, last_c }, { 5 })
  end)

  it("gives each activation its own parameters", function()
    local one, zeros = of({ 2, 1, 1 }, { 1, 1 }), of({ 2, 2 }, { 0, 0, 0, 0 })
    check("nn.rnn", { of({ 1, 1, 1 }, { -3 }), one, one, zeros, one }, {
      direction = "bidirectional",
      activations = { "leaky_relu", "affine" },
      activation_alpha = { 0.5, 4 },
      activation_beta = { 1 },
    }, { of({ 1, 2, 1, 1 }, { -1, -7 }), of({ 2, 1, 1 }, { -1, -7 }) })
  end)
end)

describe("a pool", function()
  it("adapts its windows to the output's size", function()
    local x = random({ 1, 2, 7, 5 })
    local peaks = generate({ 1, 2, 3, 4 }, function() return -math.huge end)
    local place = 0
    local means = generate(peaks.shape, function(_, c, i, j)
      local total, count = 0, 0
      place = place + 1
      for y = math.floor(i * 7 / 3), math.ceil((i + 1) * 7 / 3) - 1 do
        for z = math.floor(j * 5 / 4), math.ceil((j + 1) * 5 / 4) - 1 do
          total, count = total + x(0, c, y, z), count + 1
          peaks.values[place] = math.max(peaks.values[place], x(0, c, y, z))
        end
      end
      return total / count
    end)
    check("nn.adaptive_avg_pool2d", { x }, { output_size = { 3, 4 } }, means, { 7, 5 })
    check("nn.adaptive_max_pool2d", { x }, { output_size = { 3, 4 } }, peaks)
  end)

  it("shares each gradient out, or gives it to the first maximum", function()
    local x, gradient = random({ 1, 2, 5, 7 }), random({ 1, 2, 3, 4 })
    local shared, share = operators.accumulator(x.shape)
    local won, win = operators.accumulator(x.shape)
    arrays.each(gradient.shape, function(n, c, i, j)
      local places, best = {}, nil
      arrays.each({ 3, 3 }, function(y, z)
        local place = { n, c, 2 * i + y - 1, 2 * j + z - 1 }
        if not x(table.unpack(place)) then return end
        places[#places + 1] = place
        if not best or x(table.unpack(place)) > x(table.unpack(best)) then best = place end
      end)
      win(gradient(n, c, i, j), table.unpack(best))
      for _, place in ipairs(places) do
        share(gradient(n, c, i, j) / #places, table.unpack(place))
      end
    end)
    local attrs = { pool_size = 3, strides = 2, padding = 1 }
    check("nn.avg_pool2d_grad", { gradient, x }, attrs, shared, { 2 })
    check("nn.max_pool2d_grad", { gradient, x }, attrs, won, { 2 })
  end)
end)

describe("an image operator", function()
  it("dilates grey levels", function()
    local x, weight = random({ 1, 2, 5, 4 }), random({ 2, 3, 3 })
    check("image.dilation2d", { x, weight }, { padding = 1 }, generate(x.shape, function(n, c, y, z)
      local peak = -math.huge
      arrays.each({ 3, 3 }, function(i, j)
        peak = math.max(peak, (x(n, c, y + i - 1, z + j - 1) or -math.huge) + weight(c, i, j))
      end)
      return peak
    end), { 5 })
  end)

  it("correlates displaced patches", function()
    local a, b = random({ 1, 2, 7, 8 }), random({ 1, 2, 7, 8 })
    local attrs = { kernel_size = 3, max_displacement = 2, stride1 = 2, stride2 = 2, padding = 1 }
    check("nn.correlation", { a, b }, attrs, generate({ 1, 9, 2, 2 }, function(n, shift, i, j)
      return sum({ 2, 3, 3 }, function(c, y, z)
        y, z = 2 * i + 1 + y, 2 * j + 1 + z
        return a(n, c, y, z) * (b(n, c, y + shift // 3 * 2 - 2, z + shift % 3 * 2 - 2) or 0)
      end) / 18
    end), { 7 })
  end)

  it("crops boxes of a ramp, and fills what is outside", function()
    local ramp = generate({ 2, 1, 5, 9 }, function(n, _, y, z) return 100 * n + 10 * y + z end)
    local boxes = of({ 2, 4 }, { 0, 0.25, 0.75, 1, 0.5, 0, 1.5, 0.125 })
    check("image.crop_and_resize", { ramp, boxes, of({ 2 }, { 1, 0 }, "int32") },
      { crop_size = { 2, 3 }, extrapolation_value = -1 },
      of({ 2, 1, 2, 3 }, { 102, 105, 108, 132, 135, 138, 20, 20.5, 21, -1, -1, -1 }), { 5, 9 })
  end)

  it("fails the run for a region of an image that is not there", function()
    local relay = tvm.relay
    local x = relay.var("x", { shape = { 1, 1, 2, 2 } })
    local regions = relay.var("r", { shape = { 1, 5 } })
    local pooled = relay.vision.roi_align(x, regions, { pooled_size = 1 })
    local model = relay.build(relay.module({ main = relay.func({ x, regions }, pooled) }))
    fails("out of range", model.run, model,
      { x = tvm.nd.zeros(x.shape), r = tvm.nd.array({ { 3, 0, 0, 1, 1 } }) })
  end)
end)

describe("a small layer", function()
  local row, square = of({ 3 }, { 1, 2, 3 }), of({ 2, 2 }, { 0.5, 0.25, 1, 0.125 })
  local identity = of({ 2, 2 }, { 1, 0, 0, 1 })
  for name, case in pairs({
    ["nn.dilate"] = { { row }, { strides = 2 }, of({ 5 }, { 1, 0, 2, 0, 3 }) },
    ["nn.mirror_pad"] =
      { { row }, { pad_before = 2, pad_after = 1 }, of({ 6 }, { 2, 1, 1, 2, 3, 3 }) },
    ["nn.fifo_buffer"] = { { of({ 1 }, { 9 }), row }, {}, of({ 3 }, { 2, 3, 9 }) },
    ["nn.dropout"] = { { row }, {}, row },
    ["nn.upsampling"] = {
      { of({ 1, 1, 1, 2 }, { 1, 2 }) },
      { scale = 2 },
      of({ 1, 1, 2, 4 }, { 1, 1, 2, 2, 1, 1, 2, 2 }),
    },
    ["nn.l2_normalize"] = { { of({ 2 }, { 3, -4 }) }, {}, of({ 2 }, { 0.6, -0.8 }) },
    ["nn.cross_entropy"] = { { square, identity }, {}, of({}, { 2 * math.log(2) }) },
    ["nn.batch_matmul"] = {
      { of({ 1, 1, 2 }, { 1, 2 }), of({ 1, 2, 2 }, { 1, 10, 100, 1000 }) },
      {},
      of({ 1, 1, 2 }, { 21, 2100 }),
    },
    einsum = {
      { square, square, of({ 2 }, { 1, 2 }) },
      { equation = "ij,kj,k" },
      of({ 2 }, { 1.375, 2.5625 }),
    },
  }) do
    it(name .. " gives a known answer", function()
      check(name, case[1], case[2], case[3], { 3 })
    end)
  end
end)

describe("a quantised operator", function()
  local function scalar(value, dtype) return of({}, { value }, dtype) end

  it("rounds halves to even, and saturates", function()
    local x = of({ 4 }, { 3, 5, 1000, -1000 }, "int32")
    check("qnn.requantize", { x, scalar(1), scalar(0, "int32"), scalar(2), scalar(1, "int8") }, {},
      of({ 4 }, { 3, 3, 127, -128 }, "int8"), { 4 })
  end)

  it("decodes GGUF's blocks of nibbles", function()
    local bytes = integers({ 2, 18 }, 0, 255, "uint8")
    bytes.values[1], bytes.values[2], bytes.values[19], bytes.values[20] = 0, 0x38, 0, 0xc0
    check("qnn.dequantize_gguf", { of({ 36 }, bytes.values, "uint8") },
      { format = "q4_0", shape = { 2, 32 } }, generate({ 2, 32 }, function(block, j)
        local code = j < 16 and bytes(block, 2 + j) % 16 or bytes(block, j - 14) // 16
        return (code - 8) * (block == 0 and 0.5 or -2)
      end))
  end)

  it("pads a convolution with the zero point", function()
    local x = integers({ 1, 2, 5 }, 0, 255, "uint8")
    local weight = integers({ 3, 2, 3 }, -128, 127, "int8")
    local zeros = of({ 3 }, { -128, 0, 127 }, "int8")
    check("qnn.conv1d", { x, weight, scalar(200, "uint8"), zeros }, { padding = 1 },
      generate({ 1, 3, 5 }, function(n, m, place)
        return sum({ 2, 3 }, function(c, tap)
          return ((x(n, c, place + tap - 1) or 200) - 200) * (weight(m, c, tap) - zeros(m))
        end)
      end, "int32"), { 5 })
  end)
end)

describe("a product of bits", function()
  for _, unipolar in ipairs({ false, true }) do
    it("is that of the numbers, with unipolar = " .. tostring(unipolar), function()
      local x, weight = integers({ 2, 11 }, 0, 7, "uint8"), integers({ 3, 11 }, 0, 3, "uint8")
      local attrs = { data_bits = 3, weight_bits = 2, unipolar = unipolar, pack_dtype = "uint8" }
      check("nn.bitserial_dense", { x, weight }, attrs, generate({ 2, 3 }, function(i, j)
        return sum({ 11 }, function(k)
          return x(i, k) * (unipolar and 2 * weight(j, k) - 3 or weight(j, k))
        end)
      end, "int16"), { 2 })
    end)
  end

  it("packs signs from the highest bit, and multiplies them", function()
    local x = generate({ 1, 32 }, function(_, k) return k < 4 and 1 or -1 end)
    local packed = of({ 1, 1 }, { 0xf0000000 }, "uint32")
    check("nn.binarize_pack", { x }, {}, packed)
    check("nn.binary_dense", { packed, of({ 1, 1 }, { 0x80000001 }, "uint32") }, {},
      of({ 1, 1 }, { 24 }))
  end)
end)

describe("a sparse matrix", function()
  local indices, starts = of({ 3 }, { 1, 2, 0 }, "int32"), of({ 4 }, { 0, 2, 2, 3 }, "int32")
  local values = of({ 3 }, { 5, 6, 7 })

  it("multiplies a vector", function()
    check("sparse.csrmv", { values, indices, starts, of({ 3 }, { 1, 10, 100 }) }, {},
      of({ 3 }, { 650, 0, 7 }), { 3 })
  end)

  it("is a dense layer's weight, in blocks", function()
    local x, blocks = random({ 5, 12 }), random({ 3, 2, 4 })
    check("nn.sparse_dense", { x, blocks, indices, starts }, {}, generate({ 5, 6 }, function(m, n)
      return sum({ starts(n // 2 + 1) - starts(n // 2), 4 }, function(number, k)
        local entry = starts(n // 2) + number
        return blocks(entry, n % 2, k) * x(m, 4 * indices(entry) + k)
      end)
    end), { 5 })
  end)

  it("transposes", function()
    check("nn.sparse_transpose", { values, indices, starts }, {}, {
      of({ 3 }, { 7, 5, 6 }),
      of({ 3 }, { 2, 0, 0 }, "int32"),
      of({ 4 }, { 0, 1, 2, 3 }, "int32"),
    })
  end)
end)

describe("a Fourier transform", function()
  local function transformed(x, count, sign, divisor)
    local length = x.shape[2]
    return generate({ 1, count, 2 }, function(_, k, part)
      return sum({ length }, function(j)
        local angle = sign * 2 * math.pi * j * k / length - part * math.pi / 2
        return x(0, j, 0) * math.cos(angle) - (x(0, j, 1) or 0) * math.sin(angle)
      end) / divisor
    end, "float64")
  end

  local ways = { product = { 12 }, splitting = { 150 }, chirp = { 131 }, open = { 9, { 9 } } }
  for way, case in pairs(ways) do
    it("agrees with its definition: " .. way, function()
      local length, open = table.unpack(case)
      local real, complex = random({ 1, length, 1 }, "float64"), random({ 1, length, 2 }, "float64")
      local half = transformed(real, length // 2 + 1, -1, 1)
      check("signal.dft", { real }, { onesided = true }, half, open)
      check("signal.dft", { half }, { onesided = true, inverse = true, length = length }, real)
      local signal = transformed(complex, length, 1, length)
      check("signal.dft", { complex }, { inverse = true }, signal, open)
    end)
  end
end)
