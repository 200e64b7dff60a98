local Sandbox = require("spec.support.sandbox")
local graph = require("tvm.relay.graph")
local quantizing = require("spec.support.quantizing")
local tvm = require("tvm")

local nd, nn, relay = tvm.nd, tvm.relay.nn, tvm.relay
local column, compile, random = quantizing.column, quantizing.compile, quantizing.random

local function convolve(x, outputs, taps, seed)
  local weight = random({ outputs, x:dim(1), taps, taps }, seed, 2 / (taps * x:dim(1) ^ 0.5))
  return nn.conv2d(x, weight, { padding = taps // 2 })
end

local function normed(x, seed)
  local function vector(offset)
    return nd.random({ x:dim(1) }, { seed = seed + offset, low = 0.5 })
  end
  return nn.batch_norm(x, vector(1), vector(2), vector(3), vector(4))
end

local function network(x)
  x = nn.max_pool2d(nn.relu(normed(convolve(x, 16, 3, 1), 10)), { pool_size = 2, strides = 2 })
  x = nn.relu(x + normed(convolve(x, 16, 3, 2), 20))
  x = nn.relu(convolve(x, 16, 1, 3) + convolve(x, 16, 3, 4))
  x = relay.concatenate({ nn.relu(convolve(x, 16, 1, 5)), relay.tanh(convolve(x, 16, 1, 6)) },
    { axis = 1 })
  x = nn.avg_pool2d(nn.relu(convolve(x, 16, 1, 7)), { pool_size = 2, strides = 2 })
  return nn.dense(nn.batch_flatten(x), random({ 10, 64 }, 8))
end

local SHAPE = { 1, 4, 8, 8 }

describe("a quantised model", function()
  it("computes with each channel's rounded weights, and its rounded data", function()
    local weight, x = random({ 20, 40 }, 1), nd.random({ 6, 40 }, { seed = 2, low = -1, high = 3 })
    for position = 0, 39 do
      weight:set(3, position, 0)
      weight:set(4, position, weight:get(4, position) * 1000)
    end
    x:set(0, 0, -1.1)
    x:set(5, 0, 4)
    local model = compile(function(data) return nn.dense(data, weight) end, { "n", 40 },
      { samples = x, calibration = "minmax" })
    local data = x:totable()
    for _, row in ipairs(data) do
      for position, element in ipairs(row) do
        row[position] = math.floor(element / 0.02 + 0.5) * 0.02
      end
    end
    local expected = quantizing.dense(data, quantizing.rounded_rows(weight:totable()))
    assert.is_true(quantizing.error(model(x), expected) < 1e-5)
    local actual_error = quantizing.error(model(x), quantizing.dense(x:totable(), weight:totable()))
    local report = model:clone().quantization
    for _, figure in ipairs({ report.error, report.layers[1].error, report.layers[1].effect }) do
      assert.is_near(actual_error, figure, 1e-5)
    end
    assert.matches("int8 +0%.%d+%% +0%.%d+%%  dense#1\n1 of 1 layers quantised, on 6 samples",
      tostring(report))
  end)

  it("hands only bytes from kernel to kernel, through sums, joins and pools", function()
    local x, samples = relay.var("x", { shape = SHAPE }), random({ 16, 4, 8, 8 }, 1)
    local module = relay.module({ main = relay.func({ x }, network(x)) })
    local quantized, report = relay.quantize(module, samples)
    assert.are.equal(8, report:count())
    local main = relay.optimize(quantized).functions.main
    for _, value in ipairs(graph.dataflow(main).order) do
      if tvm.ir.kind(value) == "GraphCall" and not rawequal(value, main.body) then
        assert.matches("int8", value.dtype)
      end
    end
    local unseen = random(SHAPE, 2)
    local actual = quantizing.error(relay.build(quantized)(unseen), relay.build(module)(unseen))
    assert.is_true(actual < 0.03 and report.error < 0.03, actual)
  end)

  it("leaves in float the layer that spoils the outputs, and only that", function()
    local gains = nd.full({ 32 }, 1)
    gains:set(0, 3000)
    local blind = random({ 32, 32 }, 2)
    for row = 0, 31 do blind:set(row, 0, 0) end
    local function outlier(x)
      local spiked = relay.abs(nn.dense(x, random({ 32, 32 }, 1)) * gains)
      return nn.dense(relay.tanh(nn.dense(spiked, blind) / 8), random({ 16, 32 }, 3))
    end
    local x = random({ 32, 32 }, 4)
    local expected = compile(outlier, { "n", 32 })(x)
    local model = compile(outlier, { "n", 32 }, { samples = x, calibration = "minmax" })
    assert.are.same({ "int8", "float", "int8" }, column(model, "form"))
    assert.matches("dense#2 (it would spoil the outputs)", tostring(model.quantization), 1, true)
    assert.is_near(quantizing.error(model(x), expected), model.quantization.error, 1e-3)
    assert.is_true(model.quantization.error < 0.05)

    local forced = compile(outlier, { "n", 32 },
      { samples = x, calibration = "minmax", tolerance = math.huge, skip = { "dense#3" } })
    assert.are.same({ false, false, "skipped" }, column(forced, "reason"))
    assert.is_true(quantizing.error(forced(x), expected) > 0.3)
  end)

  it("gives each row a range of its own, if no one range would do", function()
    local weight, x = random({ 16, 32 }, 1), random({ 4, 32 }, 2)
    local sizes = nd.array({ { 1000 }, { 1 }, { 0.001 }, { 0 } })
    local model = compile(function(data)
      local y = nn.dense(data * sizes, weight)
      return y / relay.maximum(sizes, 0.001)
    end, x.shape, { samples = { x } })
    assert.are.equal("dynamic", model.quantization.calibration)
    assert.are.same({ "int8" }, column(model, "form"))
    x:slice(0, 3, 4):fill(0)
    local actual = quantizing.error(model(x), quantizing.dense(x:totable(), weight:totable()))
    assert.is_true(actual < 0.01, actual)
    assert.is_near(actual, model.quantization.error, 1e-4)
  end)

  it("judges tiny probabilities against a half, and integers by how many change", function()
    local x = relay.var("x", { shape = { 1, 32 } })
    local scores = nn.dense(x, random({ 16, 32 }, 1, 3))
    local body = relay.tuple({ relay.sigmoid(scores - 60), relay.exp(scores - 60),
      relay.floor(scores):astype("int32") })
    local main = relay.func({ x }, body, { output_names = { "chance", "tiny", "whole" } })
    local module, samples = relay.module({ main = main }), random({ 1, 32 }, 2)
    local quantized, report = relay.quantize(module, { samples = samples, tolerance = 1 })
    local ours, floats = { relay.build(quantized)(samples) }, { relay.build(module)(samples) }
    local changes = 0
    for position = 0, 15 do
      changes = changes + (ours[3]:get(0, position) ~= floats[3]:get(0, position) and 1 or 0)
    end
    assert.are.equal(changes / 16, report.errors.whole)
    assert.is_near(quantizing.error(ours[2], floats[2]), report.errors.tiny, 1e-4)
    assert.is_true(report.errors.chance < 1e-12)
  end)

  it("leaves in float a layer whose data or weights have no range, or that is tiny", function()
    local broken = random({ 16, 32 }, 1)
    broken:set(0, 0, math.huge)
    local x = relay.var("x", { shape = { 1, 32 } })
    local body = relay.tuple({ nn.dense(relay.log(x), random({ 16, 32 }, 2)), nn.dense(x, broken),
      nn.dense(x, random({ 2, 32 }, 3)), nn.dense(x, random({ 16, 32 }, 4)),
      nn.dense(nn.relu(x - 5), random({ 16, 32 }, 6)) })
    local _, report =
      relay.quantize(relay.module({ main = relay.func({ x }, body) }), random({ 4, 32 }, 5))
    assert.are.same({ "its data has an infinity or a NaN", "its weights are out of range",
      "no faster", false, "its data was always 0" }, column(report, "reason"))
  end)

  it("is calibrated on the state that its samples lead to", function()
    local function step(x, total)
      return { y = nn.dense(total, random({ 16, 32 }, 1)), next = total + x }
    end
    local function given()
      local inputs = { { name = "x", shape = { 1, 32 } }, { name = "total", shape = { 1, 32 } } }
      return { inputs = inputs, state = { total = "next" } }
    end
    local x = random({ 1, 32 }, 2)
    local model = compile(step, nil, { samples = { x, x, x, x, x, x } }, given())
    local float = compile(step, nil, nil, given())
    for _ = 1, 5 do assert(model(x) and float(x)) end
    assert.are.same({ "int8" }, column(model, "form"))
    assert.is_true(quantizing.error(model(x), float(x)) < 0.02)
  end)

  it("keeps the module's other functions, and quantises layers in those that main calls", function()
    local module = relay.parse([[
      def @layer(%x: Tensor[(1, 32), float32], %w: Tensor[(16, 32), float32]) { nn.dense(%x, %w) }
      def @main(%x: Tensor[(1, 32), float32], %w: Tensor[(16, 32), float32]) { @layer(%x, %w) }
    ]])
    local weight, x = random({ 16, 32 }, 1), random({ 1, 32 }, 2)
    local quantized, report = relay.quantize(module, { x }, { params = { w = weight } })
    assert.are.same({ "int8" }, column(report, "form"))
    assert.is_not_nil(quantized.functions.layer)
    local expected = quantizing.dense(x:totable(), weight:totable())
    assert.is_true(quantizing.error(relay.build(quantized)(x), expected) < 0.02)
  end)

  it("exports, and gives the same results from signed bytes and from C #heavy", function()
    local sandbox, samples = Sandbox.new(), random({ 16, 4, 8, 8 }, 1)
    finally(function() sandbox:remove() end)
    local model, x = compile(network, SHAPE, { samples = samples }), random(SHAPE, 2)
    model:export(sandbox:path("network.so"))
    local loaded = tvm.runtime.load(sandbox:path("network.so"))
    assert.is_true(quantizing.error(loaded(x), model(x)) < 2e-3)
    local in_c = compile(network, SHAPE, { samples = samples }, { target = "c" })
    assert.is_true(quantizing.error(in_c(x), model(x)) < 2e-3)
    local foreign = compile(network, SHAPE, { samples = samples }, { target = "raspberry-pi-4" })
    foreign:export(sandbox:path("network.o"))
    assert.are.same(column(model, "form"), column(foreign, "form"))
  end)
end)

describe("the report", function()
  local Report = require("tvm.relay.quantize.report")

  it("warns of a model that is slower than in float, or unchanged", function()
    local function warning(form, seconds)
      return Report.warning(setmetatable({ layers = { { form = form } }, seconds = seconds,
        float_seconds = 1e-3 }, Report))
    end
    assert.matches("slower than the float one here: 2 ms against 1 ms", warning("int8", 2e-3))
    assert.are.equal("no layer was quantised", warning("float"))
    assert.is_nil(warning("int8", 5e-4))
  end)
end)
