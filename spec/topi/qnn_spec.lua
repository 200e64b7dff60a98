-- The quantised operators, against plain integer arithmetic.

local arrays = require("spec.support.arrays")
local fails = require("spec.support.fails")
local fixed = require("spec.support.fixed_point")
local operators = require("spec.support.operators")
local tvm = require("tvm")

local check, generate, of, sum = operators.check, arrays.generate, arrays.of, operators.sum

before_each(function() math.randomseed(8) end)

local function scalar(value, dtype) return of({}, { value }, dtype) end

local function quantized(shape, dtype)
  return generate(shape, function() return fixed.random(dtype) end, dtype)
end

describe("qnn.requantize", function()
  local factors = { 0.25, 0.5, 1, 3.5, 0.0123, 1 - 2 ^ -40, 2 ^ -33, 0, -0.125, 3 / 2 ^ 20 }
  for _, rounding in ipairs({ "even", "twice", "once", "away" }) do
    it("rounds " .. rounding, function()
      local x = generate({ 70, #factors }, function(row)
        return row < 41 and row - 20 or math.random(-(1 << row - 41), 1 << row - 41)
      end, "int32")
      local inputs = { x, of({ #factors }, factors, "float64"), scalar(0, "int32"),
        scalar(1, "float64"), scalar(-3, "int16") }
      check("qnn.requantize", inputs, { rounding = rounding }, generate(x.shape, function(i, j)
        return fixed.saturate(fixed[rounding](x(i, j), factors[j + 1]) - 3, "int16")
      end, "int16"))
    end)
  end

  it("multiplies an int64 by 15 bits of the factor", function()
    local x = generate({ 40 }, function() return math.random(-(1 << 36), 1 << 36) end, "int64")
    local multiplier, shift = fixed.factor(3e-7)
    check("qnn.fixed_point_multiply", { x, scalar(multiplier, "int32"), scalar(shift, "int32") },
      {},
      generate(x.shape, function(i)
        return (x(i) * ((multiplier + 32768) // 65536) + (1 << 14 - shift)) // (1 << 15 - shift)
      end, "int32"))
  end)
end)

describe("qnn.quantize", function()
  local x = of({ 8 }, { 0.25, 0.75, -0.25, -1.25, 1e30, -math.huge, 0 / 0, 63.75 })
  for rounding, expected in pairs({
    even = { 1, 3, 1, -1, 127, -128, -128, 127 },
    away = { 2, 3, 0, -2, 127, -128, -128, 127 },
  }) do
    it("rounds " .. rounding .. " before it adds the zero point", function()
      check("qnn.quantize", { x, scalar(0.5), scalar(1, "int8") }, { rounding = rounding },
        of({ 8 }, expected, "int8"))
    end)
  end
end)

describe("a Lua number as a scale", function()
  local codes = tvm.nd.array({ 100, -3 }, { dtype = "int8" })

  it("is a float beside integer data, in graphs, eager calls and kernels", function()
    local qnn, A = tvm.relay.qnn, tvm.te.placeholder({ 2 }, { dtype = "int8" })
    local function real(x) return qnn.dequantize(x, 0.25, -128) end
    local model, out = tvm.compile(real, { inputs = { { name = "x", shape = { 2 },
      dtype = "int8" } } }), tvm.nd.zeros({ 2 })
    tvm.build({ A, tvm.topi.qnn.dequantize(A, 0.25, -128) })(codes, out)
    for _, result in ipairs({ model(codes), real(codes), out }) do
      assert.are.same({ 57, 31.25 }, result:totable())
    end
    assert.are.same({ 76, -1 }, qnn.add(codes, codes, 0.5, 0, 0.25, 0, 1, 1):totable())
    assert.are.same({ 50, -1 }, qnn.requantize(codes, 0.25, -1, 0.5, 0):totable())
  end)

  it("cannot say which integers to quantise to", function()
    fails("the zero point gives the result its dtype", tvm.relay.qnn.quantize, tvm.nd.zeros({ 2 }),
      0.5, -128)
  end)
end)

describe("fixed-point arithmetic", function()
  local a_scale, b_scale, scale = fixed.float32(0.031), fixed.float32(0.0172), fixed.float32(0.04)
  for dtype, headroom in pairs({ int8 = 20, uint8 = 20, int16 = 15 }) do
    local function check_pairs(name, result)
      local a, b = quantized({ 9, 33 }, dtype), quantized({ 33 }, dtype)
      local zero = dtype == "int16" and 0 or 77
      local inputs =
        { a, b, scalar(a_scale), scalar(zero, dtype), scalar(b_scale), scalar(0, dtype),
        scalar(scale), scalar(5, dtype) }
      check(name, inputs, { rounding = "twice" }, generate(a.shape, function(i, j)
        return fixed.saturate(result(a(i, j) - zero, b(j)) + 5, dtype)
      end, dtype))
    end

    it("adds, subtracts and multiplies " .. dtype, function()
      for name, sign in pairs({ ["qnn.add"] = 1, ["qnn.subtract"] = -1 }) do
        check_pairs(name, function(a, b)
          local total = fixed.twice(a * (1 << headroom), 0.5)
            + sign * fixed.twice(b * (1 << headroom), b_scale / (2 * a_scale))
          return fixed.twice(total, 2 * a_scale / (scale * 2 ^ headroom))
        end)
      end
      local factor = fixed.float32(fixed.float32(a_scale * b_scale) / scale)
      check_pairs("qnn.mul", function(a, b) return fixed.twice(a * b, factor) end)
    end)
  end
end)

describe("a quantised operator", function()
  it("averages only what is inside a window", function()
    local x = quantized({ 1, 5, 4, 3 }, "int8")
    local attrs = { pool_size = 3, padding = 1, layout = "NHWC" }
    check("qnn.avg_pool2d", { x }, attrs, generate(x.shape, function(n, row, column, channel)
      local function tap(i, j) return x(n, row + i - 1, column + j - 1, channel) end
      return fixed.round_away(sum({ 3, 3 }, function(i, j) return tap(i, j) or 0 end)
        / sum({ 3, 3 }, function(i, j) return tap(i, j) and 1 or 0 end))
    end, "int8"))
  end)

  it("concatenates with TFLite's formula", function()
    local a, b = quantized({ 200 }, "uint8"), quantized({ 3 }, "uint8")
    local float32 = fixed.float32
    local factor = float32(float32(0.3) * float32(1 / float32(0.2)))
    check("qnn.concatenate", { scalar(0.2), scalar(9, "uint8"), a, scalar(0.3), scalar(99, "uint8"),
      b, scalar(0.2), scalar(9, "uint8") }, { rounding = "away" }, generate({ 203 }, function(i)
        if i >= 200 then return b(i - 200) end
        local steps = float32(float32(a(i) * factor) - float32(99 * factor))
        return fixed.saturate(fixed.round_away(steps) + 9, "uint8")
      end, "uint8"))
  end)

  it("looks up a table", function()
    local x, entries = quantized({ 50 }, "int8"), quantized({ 256 }, "uint8")
    check("qnn.lookup", { x, entries }, {},
      generate(x.shape, function(i) return entries(x(i) + 128) end, "uint8"))
    fails("the table", tvm.topi.qnn.lookup, tvm.te.placeholder({ 4 }, { dtype = "int8" }),
      tvm.te.placeholder({ 255 }))
  end)

  it("interpolates a table for int16", function()
    local x = quantized({ 50 }, "int16")
    local entries = generate({ 513 }, function() return math.random(-9999, 9999) end, "int16")
    check("qnn.lookup", { x, entries }, {}, generate(x.shape, function(i)
      local left = 256 + x(i) // 128
      return entries(left) + ((entries(left + 1) - entries(left)) * (x(i) % 128) + 64) // 128
    end, "int16"))
  end)

  it("spreads a transposed convolution", function()
    local x, weight = quantized({ 1, 3, 4 }, "int8"), quantized({ 3, 2, 3 }, "uint8")
    local zeros = quantized({ 2 }, "uint8")
    check("qnn.conv1d_transpose", { x, weight, scalar(-9, "int8"), zeros }, { strides = 2 },
      generate({ 1, 2, 9 }, function(n, out, place)
        return sum({ 3, 4 }, function(channel, source)
          local factor = weight(channel, out, place - 2 * source)
          return factor and (x(n, channel, source) + 9) * (factor - zeros(out)) or 0
        end)
      end, "int32"))
  end)

  it("sums int16 data in 64 bits", function()
    local x = generate({ 1, 1, 600 }, function() return -32768 end, "int16")
    local weight = generate({ 1, 1, 600 }, function() return -128 end, "int8")
    check("qnn.batch_matmul", { x, weight, scalar(0, "int16"), scalar(0, "int8") },
      { out_dtype = "int64" }, of({ 1, 1, 1 }, { 600 << 22 }, "int64"))
  end)
end)
