-- The passes for quantised graphs, against the same graphs in the reference interpreter.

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

describe("floats that were made of int32s", function()
  it("are not added as integers, which could wrap", function()
    local x, offsets = graphs.var("x", { 2 }, "int32"), nd.array({ 1000, 7 }, { dtype = "int32" })
    local sum = x:astype("float32") * 0.5 + relay.const(offsets):astype("float32") * 0.5
    local result = relay.build(graphs.module({ x }, sum))(nd.array({ 0x7FFFFFFF, 1 },
      { dtype = "int32" }))
    assert.are.same({ 2 ^ 30 + 512, 4 }, result:totable())
  end)
end)

describe("SelectIntegerKernels", function()
  local function check(x_shape, layer)
    local x = graphs.var("x", x_shape, "int8")
    local module = graphs.module({ x }, layer(x))
    local input = graphs.tensor(x_shape, -128, 127):astype("int8")
    local expected = graphs.interpret(module, { input })[1]
    assert.are.same(expected:totable(), relay.build(module)(input):totable())
  end
  local function bytes(...) return integers({ ... }, -128, 127, "int8") end

  it("broadcasts batches, and takes a zero point for each row", function()
    check({ 3, 1, 2, 5 }, function(x) return qnn.matmul(x, bytes(4, 5, 3), bytes(2), bytes(3)) end)
    check({ 5 }, function(x) return qnn.matmul(x, bytes(2, 5, 3), bytes(), bytes()) end)
  end)

  it("convolves in one and three dimensions, and with no channels", function()
    check({ 1, 1, 9 }, function(x)
      return qnn.conv1d(x, bytes(2, 1, 3), bytes(), bytes(),
        { padding = "same_lower", strides = 2 })
    end)
    check({ 2, 4, 3, 4, 5 }, function(x)
      return qnn.conv3d(x, bytes(2, 4, 2, 1, 3), bytes(), bytes(2), { padding = 1 })
    end)
    check({ 1, 0, 3, 3 }, function(x) return qnn.conv2d(x, bytes(2, 0, 1, 1), bytes(), bytes()) end)
  end)

  it("gives an exact 291465 for 255s by 127s, at every level", function()
    local x = graphs.var("x", { 1, 1, 4, 4 }, "uint8")
    local weight = relay.const(nd.full({ 1, 1, 3, 3 }, 127, { dtype = "int8" }))
    local module = graphs.module({ x }, relay.nn.conv2d(x, weight, { out_dtype = "int32" }))
    for level = 0, 3 do
      local sums =
        relay.build(module, { opt_level = level })(nd.full(x.shape, 255, { dtype = "uint8" }))
      assert.are.same({ 291465, 291465, 291465, 291465 }, graphs.flat(sums))
    end
  end)

  it("does not take a cast that changes values for a widening", function()
    check({ 2, 5 }, function(x)
      return relay.nn.dense(x:astype("uint32"), bytes(3, 5), { out_dtype = "int64" })
    end)
  end)
end)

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
