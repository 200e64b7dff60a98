local graphs = require("spec.support.graphs")
local ir = require("tvm.ir")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te
local nn = relay.nn
local flat, module, var = graphs.flat, graphs.module, graphs.var

-- relu((3x3 convolution with padding 1) * scale + shift), flat, in channels-first order.
local function reference_layer(x, weight, scale, shift)
  local batch, channels, height, width = table.unpack(x.shape)
  local function element(n, o, row, column)
    local sum = 0
    for c = 0, channels - 1 do
      for i = math.max(row - 1, 0), math.min(row + 1, height - 1) do
        for j = math.max(column - 1, 0), math.min(column + 1, width - 1) do
          sum = sum + x:get(n, c, i, j) * weight:get(o, c, i - row + 1, j - column + 1)
        end
      end
    end
    return math.max(sum * scale:get(o, 0, 0) + shift:get(o, 0, 0), 0)
  end
  local result = {}
  for n = 0, batch - 1 do
    for o = 0, weight:dim(0) - 1 do
      for place = 0, height * width - 1 do
        result[#result + 1] = element(n, o, place // width, place % width)
      end
    end
  end
  return result
end

describe("relay.build", function()
  before_each(function() graphs.seed(0) end)

  it("serves every batch and image size from one compile", function()
    local x = var("x", { te.var("batch"), 3, te.var("h"), te.var("w") })
    local weight = graphs.tensor({ 20, 3, 3, 3 })
    local scale, shift = graphs.tensor({ 20, 1, 1 }), graphs.tensor({ 20, 1, 1 })
    local y = nn.relu(nn.conv2d(x, weight, { padding = 1 }) * scale + shift)
    local model = relay.build(module({ x }, nn.batch_flatten(y)))
    for _, shape in ipairs({ { 1, 3, 5, 7 }, { 3, 3, 1, 1 }, { 2, 3, 9, 16 }, { 0, 3, 2, 2 } }) do
      local input = graphs.tensor(shape)
      local output = model(input)
      assert.are.same({ shape[1], 20 * shape[3] * shape[4] }, output.shape)
      graphs.assert_close(reference_layer(input, weight, scale, shift), flat(output), "layer")
    end
  end)

  it("computes a dense layer as plain loops do", function()
    local x, weight = var("x", { te.var("batch"), 70 }), graphs.tensor({ 70, 90 })
    local input, expected = graphs.tensor({ 3, 70 }), {}
    for place = 0, 3 * 90 - 1 do
      local sum = 0
      for k = 0, 69 do sum = sum + input:get(place // 90, k) * weight:get(k, place % 90) end
      expected[place + 1] = sum + 1
    end
    local model = relay.build(module({ x }, relay.matmul(x, weight) + 1))
    graphs.assert_close(expected, flat(model(input)), "dense")
  end)

  it("leaves its module alone, so that a second build takes other weights", function()
    local x, w = var("x", { 2 }), var("w", { 2 })
    local source = module({ x, w }, x * w)
    local main, weights = source.functions.main, nd.array({ 2, 3 })
    local first = relay.build(source, { params = { w = weights } })
    weights:copyfrom({ 5, 7 })
    local second = relay.build(source, { params = { w = weights } })
    assert.is_true(rawequal(main, source.functions.main))
    assert.are.equal(2, #main.params)
    assert.are.same({ 2, 30 }, first(nd.array({ 1, 10 })):totable())
    assert.are.same({ 5, 70 }, second(nd.array({ 1, 10 })):totable())
  end)

  it("returns inputs, constants and repeats, and keeps unused inputs", function()
    local x, unused = var("x", { 2, 2 }), var("unused", { 1 })
    local y = x + 1
    local row = relay.reshape(y, { newshape = { 4 } })
    local source = module({ x, unused }, x, relay.const(3) * 2, row, y, y, y * y)
    graphs.assert_compiles(source)
    assert.are.equal("unused", relay.build(source).inputs[2].name)
  end)

  it("compiles sizes that are used as data", function()
    local n, m = te.var("n"), te.var("m")
    local x, y = var("x", { n, 2 }), var("y", { m })
    local model = relay.build(module({ x, y }, relay.shape_of(x) * 2, y / n))
    local sizes, scaled = model(nd.zeros({ 4, 2 }), nd.array({ 2, 6 }))
    assert.are.same({ 8, 4 }, sizes:totable())
    assert.are.same({ 0.5, 1.5 }, scaled:totable())
  end)

  it("checks on entry what it could not prove, under the source's name", function()
    local x = var("x", { te.var("n") })
    local pairs_of = relay.call("reshape", { x }, { newshape = { -1, 2 } }, "to_pairs")
    local model = relay.build(module({ x }, -relay.reshape(pairs_of, { newshape = x.shape })))
    assert.error_matches(function() model(nd.zeros({ 3 })) end, "node 'to_pairs'")
    assert.are.same({ -1, -2 }, model(nd.array({ 1, 2 })):totable())
  end)

  it("keeps NaN through folded scales", function()
    local x = var("x", { 1, 2 })
    local model = relay.build(module({ x }, nn.relu(nn.dense(x, nd.array({ { 1, 1 } })) * 0)))
    local result = model(nd.array({ { 0 / 0, 1 } })):item()
    assert.is_true(result ~= result)
  end)

  it("names a variable that is not a parameter", function()
    assert.error_matches(function() relay.build(module({}, -var("stray", { 1 }))) end, "'stray'")
    assert.error_matches(function() relay.build({}) end, "expected a relay.module")
    assert.error_matches(function() relay.build(relay.module({})) end, "no 'main'")
  end)

  local function check_chain(length)
    local x = var("x", {}, "int64")
    local y = x
    for _ = 1, length do y = y + 1 end
    local source = module({ x }, y)
    assert.are.equal(1, #ir.collect(source.functions.main, "GraphVar"))
    assert.is_true(#tostring(source) > length)
    assert.are.equal(length, relay.build(source)(nd.zeros({}, { dtype = "int64" })):item())
  end

  it("compiles a long chain", function() check_chain(2000) end)
  it("compiles a very long chain #heavy", function() check_chain(100000) end)
end)
