local graphs = require("spec.support.graphs")
local relay = require("tvm").relay

local nn, transform = relay.nn, relay.transform

local function after(pass, params, ...)
  local passes = transform.Sequential({ pass(), transform.FoldConstant() })
  return graphs.after(passes, graphs.module(params, ...))
end

local x = graphs.var("x", { 2, 6, 4, 6 })

local function per_channel(count) return graphs.const({ count or 6, 1, 1 }, 0.5, 1.5) end

local function conv(data, taps, attrs)
  local inputs = data:dim(1) // (attrs and attrs.groups or 1)
  return nn.conv2d(data, graphs.const({ 6, inputs, taps, taps }), attrs)
end

it("an infinite scale stays outside a layer's sum, whose terms would cancel to NaN", function()
  local tvm = require("tvm")
  local weight = relay.const(tvm.nd.array({ { 2, -1 }, { 1, 1 } }))
  local function result(formula)
    local model = tvm.compile(formula, { inputs = { { name = "x", shape = { 1, 2 } } } })
    return model(tvm.nd.array({ { 1, 1 } })):totable()[1]
  end
  local divisors = relay.const(tvm.nd.array({ 0, 2 }))
  assert.are.same({ 1 / 0, 1 }, result(function(y) return nn.dense(y, weight) / divisors end))
  assert.are.same({ 1 / 0, 1 / 0 }, result(function(y) return nn.dense(y, weight) * (1 / 0) end))
  assert.are.same({ { 1 / 0, 1 / 0 } }, result(function(y)
    local row = relay.reshape(y, { newshape = { 1, 1, 2 } }) * (1 / 0)
    return nn.conv1d(row, relay.const(tvm.nd.full({ 1, 1, 3 }, 1)), { padding = 1 })
  end))
end)

describe("ForwardFoldScaleAxis", function()
  local function folded(...) return after(transform.ForwardFoldScaleAxis, { x }, ...) end

  it("makes one scale and shift of several", function()
    local y = (x * per_channel() + per_channel()) * per_channel() + per_channel()
    assert.are.equal("multiply add", folded(y))
  end)

  it("moves a scale into the layer after it, and leaves a shift", function()
    local y = conv((x - per_channel()) * per_channel(), 3, { padding = 1 })
    assert.are.equal("subtract conv2d", folded(y))
    local scaled = graphs.const({ 6 }) * x
    assert.are.equal("dense", folded(nn.dense(scaled, graphs.const({ 3, 6 }))))
  end)

  it("leaves a scale along another axis, of groups, or with another reader", function()
    assert.are.equal("multiply conv2d", folded(conv(x * graphs.const({ 6 }), 1)))
    assert.are.equal("multiply conv2d", folded(conv(x * per_channel(), 1, { groups = 2 })))
    local shared = x * per_channel()
    assert.are.equal("multiply conv2d", folded(conv(shared, 1), shared))
  end)
end)

describe("PoolBeforeLayers", function()
  local function swapped(...) return after(transform.PoolBeforeLayers, { x }, ...) end
  local HALVE = { pool_size = 2, strides = 2 }

  it("averages before a 1x1 convolution and its bias", function()
    local y = nn.avg_pool2d(conv(x, 1) + per_channel(), HALVE)
    assert.are.equal("avg_pool2d conv2d add", swapped(y))
    assert.are.equal("global_avg_pool2d conv2d", swapped(nn.global_avg_pool2d(conv(x, 1))))
  end)

  it("leaves wider windows, padding, and a term that differs from place to place", function()
    assert.are.equal("conv2d avg_pool2d", swapped(nn.avg_pool2d(conv(x, 3), HALVE)))
    local padded = { pool_size = 2, strides = 2, padding = 1 }
    assert.are.equal("conv2d avg_pool2d", swapped(nn.avg_pool2d(conv(x, 1), padded)))
    local y = conv(x, 1) + graphs.const({ 6 })
    assert.are.equal("conv2d add avg_pool2d", swapped(nn.avg_pool2d(y, HALVE)))
  end)
end)

describe("CombineParallelLayers", function()
  local function combined(...) return after(transform.CombineParallelLayers, { x }, ...) end

  local function head(outputs)
    return nn.dense(x, graphs.const({ outputs, 6 })) + graphs.const({ outputs })
  end

  it("merges narrow layers with what follows all of them", function()
    assert.are.equal("dense add relu narrow narrow", combined(nn.relu(head(3)), nn.relu(head(1))))
    assert.are.equal("dense add multiply narrow narrow", combined(head(3) * 2, head(4) * 3))
    assert.are.equal("dense add narrow tanh narrow", combined(relay.tanh(head(3)), head(5)))
  end)

  it("leaves layers that fill their vectors", function()
    assert.are.equal("dense add dense add", combined(head(16), head(30)))
  end)

  it("compiles the heads of a detector", function()
    local function branch(outputs, taps)
      local weight = graphs.const({ outputs, 6, taps, taps })
      return nn.conv2d(x, weight, { padding = taps // 2 }) + per_channel(outputs)
    end
    local module = graphs.module({ x }, relay.sigmoid(branch(1, 3)), branch(4, 3), branch(2, 1))
    assert.are.equal(2, select(2, graphs.outline(relay.optimize(module)):gsub("narrow", "")))
    graphs.assert_compiles(module)
  end)
end)

describe("ConvertLayout", function()
  it("lets a dense layer take its rows in their stored order", function()
    local swapped = { axes = { 2, 1, 0, 3 } }
    local y = nn.dense(relay.transpose(x, swapped), graphs.const({ 5, 6 }))
    assert.are.equal("dense", after(transform.ConvertLayout, { x }, relay.transpose(y, swapped)))
  end)
end)

describe("RecognizeLayerNorm", function()
  local function spelled(mean_axis, variance_axis)
    local deviation = x - relay.mean(x, { axis = mean_axis, keepdims = true })
    local variance = relay.mean(deviation * deviation, { axis = variance_axis, keepdims = true })
    local y = graphs.const({ 6 }) + deviation / relay.sqrt(variance + 0.01) * graphs.const({ 6 })
    return after(transform.RecognizeLayerNorm, { x }, y)
  end

  it("finds one whose two means have the same axes", function()
    assert.are.equal("layer_norm", spelled(-1, -1))
    assert.are.equal("layer_norm", spelled({ 1, 3 }, { 1, 3 }))
    assert.does_not.match("layer_norm", spelled(1, 3))
  end)

  it("finds the spellings of TensorFlow and Keras", function()
    local function average(value, axis)
      return relay.mean(value, { axis = axis or -1, keepdims = true })
    end
    local mean, gamma, beta = average(x), graphs.const({ 6 }), graphs.const({ 6 })
    local deviation = x - relay.stop_gradient(mean)
    local variance = average(deviation * deviation)
    local function shifted(axis, least)
      local drift = average(deviation, axis)
      local factor = relay.rsqrt(relay.maximum(variance - drift * drift, least) + 0.01) * gamma
      return after(transform.RecognizeLayerNorm, { x }, (x - mean) * factor + beta)
    end
    assert.are.equal("layer_norm", shifted(-1, 0))
    assert.does_not.match("layer_norm", shifted(1, 0))
    assert.does_not.match("layer_norm", shifted(-1, 0.5))
    local factor = relay.rsqrt(variance + 0.01) * gamma
    assert.are.equal("layer_norm",
      after(transform.RecognizeLayerNorm, { x }, x * factor + (beta - mean * factor)))
  end)
end)
