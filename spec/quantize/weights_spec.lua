local quantizing = require("spec.support.quantizing")
local tvm = require("tvm")

local nd, nn, relay = tvm.nd, tvm.relay.nn, tvm.relay
local column, compile, random = quantizing.column, quantizing.compile, quantizing.random

local BYTES = { int8 = 1, float16 = 2 }

local function rounded(weight, dtype)
  return dtype == "int8" and quantizing.rounded_rows(weight:totable())
    or weight:astype(dtype):totable()
end

describe("narrow weights", function()
  for dtype, bytes in pairs(BYTES) do
    it(("of %s are never expanded, for one row or for many"):format(dtype), function()
      local weight = random({ 150, 131 }, 1)
      local model = compile(function(x) return nn.dense(x, weight) end, { "n", 131 },
        { weights = dtype })
      for _, rows in ipairs({ 1, 9 }) do
        local x = random({ rows, 131 }, 2)
        local expected = quantizing.dense(x:totable(), rounded(weight, dtype))
        assert.is_true(quantizing.error(model(x), expected) < 2e-5)
      end
      assert.is_true(model.memory.weights + model.memory.arena < 1.4 * bytes * weight.size)
      assert.is_near(quantizing.error(nd.array(rounded(weight, dtype)), weight),
        model.quantization.layers[1].error, 1e-6)
    end)

    it(("of %s serve an embedding"):format(dtype), function()
      local table_of_rows = random({ 300, 64 }, 1)
      local model = compile(function(ids) return relay.take(table_of_rows, ids) end, nil,
        { weights = dtype }, { inputs = { { shape = { "n" }, dtype = "int64" } } })
      local rows = rounded(table_of_rows, dtype)
      local actual = model(nd.array({ 299, 0, 7 }, { dtype = "int64" }))
      assert.is_true(quantizing.error(actual, nd.array({ rows[300], rows[1], rows[8] })) < 1e-6)
      assert.is_true(model.memory.weights < 1.1 * bytes * table_of_rows.size)
    end)
  end

  it("go into convolutions only for the goal of size", function()
    local weights = { random({ 48, 48, 3, 3 }, 1), random({ 48, 1, 3, 3 }, 2),
      random({ 32, 12, 1, 1 }, 3), random({ 256, 32 * 36 }, 4) }
    local function network(x)
      for position, groups in ipairs({ 1, 48, 4 }) do
        x = nn.conv2d(x, weights[position], { groups = groups, padding = position < 3 and 1 or 0 })
      end
      return nn.dense(nn.batch_flatten(x), weights[4])
    end
    local x = random({ 1, 48, 6, 6 }, 5)
    local _, report = relay.quantize(relay.module({ main = (function(input)
      return relay.func({ input }, network(input))
    end)(relay.var("x", { shape = x.shape })) }), { weights = "int8" })
    assert.are.same({ "no faster", "no faster", "no faster", false }, column(report, "reason"))

    local small = compile(network, x.shape, { weights = "int8", goal = "size", samples = x })
    assert.are.equal(4, small.quantization:count())
    assert.is_true(small.memory.weights < 1.03 * (weights[1].size + weights[4].size))
    assert.is_near(quantizing.error(small(x), compile(network, x.shape)(x)),
      small.quantization.error, 1e-5)
    assert.is_true(small.quantization.error < 0.02)
  end)

  it("stay float32 if float16 cannot hold them", function()
    local x = relay.var("x", { shape = { 1, 128 } })
    local body = relay.tuple({ nn.dense(x, random({ 128, 128 }, 1, 1e6)),
      nn.dense(x, random({ 128, 128 }, 2, 1e-7)) })
    local _, report =
      relay.quantize(relay.module({ main = relay.func({ x }, body) }), { weights = "float16" })
    assert.are.same({ "its weights are out of range", "its weights round badly" },
      column(report, "reason"))
  end)

  it("of a model's own are kept, with no option", function()
    local codes = nd.random({ 128, 192 }, { seed = 1, low = -127, high = 127, dtype = "int8" })
    local scales, x = nd.random({ 192 }, { seed = 2, low = 0.5 }), random({ 1, 128 }, 3)
    local halves, real = codes:astype("float16"), codes:totable()
    local function expected(has_scales)
      local rows = {}
      for channel = 1, 192 do
        rows[channel] = {}
        for term = 1, 128 do
          rows[channel][term] = real[term][channel] * (has_scales and scales:get(channel - 1) or 1)
        end
      end
      return quantizing.dense(x:totable(), rows)
    end
    local of_bytes = compile(function(data)
      local zero = relay.const(0, "int8")
      return relay.matmul(data, relay.qnn.dequantize(relay.const(codes), relay.const(scales), zero))
    end, x.shape)
    assert.is_true(quantizing.error(of_bytes(x), expected(true)) < 1e-5)
    assert.is_true(of_bytes.memory.weights < 1.1 * codes.size)
    local of_halves = compile(function(data)
      return relay.matmul(data, relay.const(halves):astype("float32"))
    end, x.shape, nil, { exact = true })
    assert.is_true(quantizing.error(of_halves(x), expected(false)) < 1e-5)
    assert.is_true(of_halves.memory.weights < 2.1 * codes.size)
  end)
end)
