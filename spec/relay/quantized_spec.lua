-- Graphs of floats between quantise and dequantise pairs, which should compute with integers.

local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local nd, qnn, relay = tvm.nd, tvm.relay.qnn, tvm.relay
local to_integers = relay.transform.FakeQuantizationToInteger()

before_each(function() graphs.seed(80) end)

local function integers(shape, low, high, dtype)
  return relay.const(graphs.tensor(shape, low, high):astype(dtype))
end

local function pair(x, scale, zero, dtype)
  scale, zero = relay.const(scale), relay.const(zero, dtype or "uint8")
  return qnn.dequantize(qnn.quantize(x, scale, zero), scale, zero)
end

-- Powers of two, so that float arithmetic is exact too, and both ways agree to the bit.
local function channel_scales(count, factor)
  local scales = {}
  for channel = 1, count do scales[channel] = 2 ^ -(6 + channel % 3) * (factor or 1) end
  return relay.const(nd.array(scales))
end

local function weights(shape, axis)
  local zeros = relay.const(nd.zeros({ shape[axis + 1] }, { dtype = "int8" }))
  local stored = integers(shape, -128, 127, "int8")
  return qnn.dequantize(stored, channel_scales(shape[axis + 1]), zeros, { axis = axis })
end

local function biased(sums, data_scale, largest)
  local count, zero = sums:dim(1), relay.const(0, "int32")
  local stored = integers({ count }, -(largest or 9999), largest or 9999, "int32")
  local scales = channel_scales(count, data_scale)
  return relay.nn.bias_add(sums, qnn.dequantize(stored, scales, zero, { axis = 0 }))
end

-- The outline of the kernels, once they have been seen to give what the float graph does.
local function kernels_of(x, result)
  local module = graphs.module({ x }, result)
  graphs.after(to_integers, module)
  graphs.assert_compiles(module)
  return graphs.outline(relay.optimize(module))
end

local function count(text, word) return select(2, text:gsub(word, "")) end

describe("FakeQuantizationToInteger", function()
  it("makes integer kernels of a residual block, with no float tensor between them", function()
    local x = graphs.var("x", { 1, 8, 6, 5 })
    local input = pair(x, 2 ^ -7, 131)
    local inner = relay.nn.conv2d(input, weights({ 12, 8, 3, 3 }, 0), { padding = 1 })
    inner = pair(relay.clip(biased(inner, 2 ^ -7), { a_min = 0, a_max = 6 }), 2 ^ -4, -100, "int8")
    local outer = pair(biased(relay.nn.conv2d(inner, weights({ 8, 12, 1, 1 }, 0)), 2 ^ -4), 0.25, 9)
    local outline = kernels_of(x, pair(relay.nn.relu(outer + input), 0.125, 0))
    assert.are.equal(0, count(outline, "conv2d"), outline)
    assert.are.equal(2, count(outline, "conv "), outline)
    assert.are.equal(1, count(outline, "divide"), outline)
  end)

  it("moves bytes through pools, reshapes and concatenations", function()
    local x = graphs.var("x", { 2, 4, 6, 6 })
    local pooled = relay.nn.max_pool2d(pair(x, 2 ^ -7, 131), { pool_size = 3, padding = 1 })
    local joined =
      relay.concatenate({ pair(pooled, 2 ^ -7, 131), pair(x, 2 ^ -5, 3) }, { axis = 1 })
    local rows = relay.reshape(pair(joined, 2 ^ -7, 131), { newshape = { 2, -1 } })
    local result = relay.matmul(rows, weights({ 288, 5 }, 1))
    local outline = graphs.outline(to_integers(graphs.module({ x }, result)))
    assert.is_truthy(outline:find("round max_pool2d .* round concatenate reshape center"), outline)
    assert.are.equal(0, count(kernels_of(x, result), "matmul"))
  end)

  it("multiplies two quantised activations as integers", function()
    local x = graphs.var("x", { 2, 7, 10 })
    local keys = relay.transpose(pair(x, 2 ^ -6, -3, "int8"), { axes = { 0, 2, 1 } })
    local outline = kernels_of(x, relay.matmul(pair(x, 2 ^ -7, 100), keys))
    assert.is_truthy(outline:find("dense"), outline)
  end)

  it("spreads a transposed convolution as integers", function()
    local x = graphs.var("x", { 1, 4, 3, 5 })
    local weight = qnn.dequantize(integers({ 4, 3, 3, 3 }, 0, 255, "uint8"), relay.const(2 ^ -6),
      relay.const(99, "uint8"))
    local outline =
      kernels_of(x, relay.nn.conv2d_transpose(pair(x, 2 ^ -7, 9), weight, { strides = 2 }))
    assert.are.equal(0, count(outline, "conv2d"), outline)
  end)

  it("adds in float a bias of another scale, or one that could wrap", function()
    local x = graphs.var("x", { 3, 16 })
    local sums = relay.nn.dense(pair(x, 2 ^ -7, 131), weights({ 6, 16 }, 0))
    for _, result in ipairs({ biased(sums, 2 ^ -5), biased(sums, 2 ^ -7, 2 ^ 31 - 1) }) do
      assert.is_truthy(kernels_of(x, result):find("cast multiply add"))
    end
  end)

  it("leaves in float what integers cannot compute", function()
    local x = graphs.var("x", { 2, 4, 5, 5 })
    local along_inputs = relay.nn.conv2d(pair(x, 2 ^ -7, 131), weights({ 4, 4, 1, 1 }, 1))
    local of_int16 = relay.nn.conv2d(pair(x, 2 ^ -7, 0, "int16"), weights({ 4, 4, 1, 1 }, 0))
    local reversed = relay.nn.max_pool2d(pair(x, -2 ^ -7, 131), { pool_size = 2 })
    assert.are.equal(2, count(kernels_of(x, along_inputs + of_int16), "conv2d"))
    kernels_of(x, reversed)
  end)

  it("looks up a costly activation in the layer's own kernel", function()
    for _, channels in ipairs({ 5, 16, 43 }) do
      local x = graphs.var("x", { 37, 16 })
      local sums = relay.nn.dense(pair(x, 2 ^ -7, 131), weights({ channels, 16 }, 0))
      local inner = pair(sums, 2 ^ -5, -7, "int8")
      local outline = kernels_of(x, pair(inner * pair(relay.sigmoid(inner), 2 ^ -8, 0), 2 ^ -5, 9))
      assert.is_truthy(outline:find("dense [%a ]*round lookup center"), outline)
      assert.are.equal(0, count(outline, "sigmoid"), outline)
    end
  end)

  it("hands bytes, not floats, to several kernels", function()
    local x = graphs.var("x", { 1, 7, 6, 20 })
    local input = pair(x, 2 ^ -7, 131)
    local gate = pair(relay.mean(input, { axis = { 1, 2 }, keepdims = true }), 2 ^ -9, 128)
    local outline = kernels_of(x, pair(input * gate, 2 ^ -9, 128))
    assert.is_truthy(outline:find("^%(divide round%) %(center cast multiply mean"), outline)
  end)

  it("is left out by `exact`", function()
    local x = graphs.var("x", { 3, 16 })
    local module = graphs.module({ x }, relay.nn.dense(pair(x, 0.01, 131), weights({ 6, 16 }, 0)))
    assert.is_truthy(graphs.outline(relay.optimize(module,
      { exact = true })):find("multiply unpack dense"))
  end)
end)
