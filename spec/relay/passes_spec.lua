local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay
local nn, transform = relay.nn, relay.transform
local after, const, module, var = graphs.after, graphs.const, graphs.module, graphs.var

local function conv(x, out) return nn.conv2d(x, const({ out, x:dim(1), 3, 3 }), { padding = 1 }) end

local function folded(...)
  local passes = { ... }
  passes[#passes + 1] = transform.FoldConstant()
  return transform.Sequential(passes)
end

describe("a graph pass:", function()
  local x = var("x", { 2, 3, 4, 5 })
  before_each(function() graphs.seed(0) end)

  describe("BindParams", function()
    local w = var("w", { 5 })

    it("turns parameters into constants", function()
      local bound = transform.BindParams({ w = { 1, 2, 3, 4, 5 } })(module({ x, w }, w * 2))
      assert.are.equal(1, #bound.functions.main.params)
      assert.are.same({ 2, 4, 6, 8, 10 }, graphs.interpret(bound, {})[1]:totable())
    end)

    it("refuses a wrong name, shape or dtype", function()
      local function bind(params)
        return function() transform.BindParams(params)(module({ w }, w)) end
      end
      assert.error_matches(bind({ v = 1 }), "cannot bind 'v'.*did you mean 'w'")
      assert.error_matches(bind({ w = nd.zeros({ 4 }) }), "'w' must be float32 { 5 }")
      assert.error_matches(bind({ w = nd.zeros({ 5 }, { dtype = "int8" }) }), "is int8 { 5 }")
    end)
  end)

  describe("FoldConstant", function()
    it("folds small tensors", function()
      assert.are.equal("add", after(folded(), module({ x }, x + relay.exp(const({ 5 })) * 2)))
    end)

    it("folds large ones, whatever their broadcast or attributes", function()
      local a = const({ 6, 30, 40 })
      local scaled = relay.transpose(a * const({ 6, 1, 1 }) + const({ 40 }), { axes = { 2, 0, 1 } })
      local joined = relay.concatenate({ a, a }, { axis = 1 })
      assert.are.equal("", after(folded(), module({}, scaled, joined, relay.sum(a, { axis = 1 }))))
    end)

    it("keeps a tensor that is both a result and another's input", function()
      local a = const({ 3 }) + 1
      local row = relay.reshape(-a, { newshape = { 1, 3 } })
      assert.are.equal("", after(folded(), module({}, a, row)))
    end)

    it("does not store a large broadcast", function()
      local wide = relay.broadcast_to(-const({ 100 }), { shape = { 100, 100 } })
      assert.are.equal("broadcast_to", after(folded(), module({}, wide)))
    end)
  end)

  describe("SimplifyInference and FoldScaleAxis", function()
    local pass = folded(transform.SimplifyInference(), transform.FoldScaleAxis())
    local function norm(y)
      return nn.batch_norm(y, const({ 6 }), const({ 6 }), const({ 6 }), const({ 6 }, 0.5, 2))
    end

    it("leave a weight and one bias", function()
      local y = norm(conv(x, 6) + const({ 6, 1, 1 })) / 3 - const({ 1, 6, 1, 1 })
      assert.are.equal("conv2d add", after(pass, module({ x }, y)))
      local z = const({ 7 }) * (nn.dense(x, const({ 7, 5 })) + 1)
      assert.are.equal("dense add", after(pass, module({ x }, z)))
    end)

    it("leave a scale that is not per channel", function()
      assert.are.equal("conv2d multiply", after(pass, module({ x }, conv(x, 5) * const({ 5 }))))
      assert.are.equal("conv2d divide", after(pass, module({ x }, 2 / conv(x, 5))))
    end)

    it("do not compute a shared layer twice", function()
      local y = conv(x, 6)
      assert.are.equal("conv2d multiply add", after(pass, module({ x }, norm(y), y)))
    end)

    it("are what `exact` turns off", function()
      local source = module({ x }, norm(conv(x, 6)))
      assert.is_nil(graphs.outline(relay.optimize(source)):find("batch_norm"))
      assert.matches("conv2d batch_norm", graphs.outline(relay.optimize(source, { exact = true })))
    end)
  end)

  describe("SimplifyExpr", function()
    local function simplified(y)
      return after(folded(transform.SimplifyExpr()), module({ x }, y))
    end

    it("removes what does nothing", function()
      local y = relay.broadcast_to(relay.cast(x, { dtype = "float32" }), { shape = x.shape })
      y = relay.strided_slice(relay.concatenate({ relay.copy(y) }), { begin = { 0 }, stop = { 9 } })
      assert.are.equal("", simplified(y))
    end)

    it("keeps a slice that only starts at 0", function()
      local y = relay.strided_slice(x, { begin = { 0 }, stop = { 1 } })
      assert.are.equal("strided_slice", simplified(y))
    end)

    it("merges reshapes, and transposes", function()
      assert.are.equal("reshape", simplified(relay.expand_dims(nn.batch_flatten(x), { axis = 0 })))
      assert.are.equal("", simplified(relay.transpose(relay.transpose(x))))
      local y = relay.transpose(relay.transpose(x), { axes = { 1, 2, 0, 3 } })
      assert.are.equal("transpose", simplified(y))
    end)

    it("makes a reshape of a transpose that moves only unit axes", function()
      local y = relay.reshape(x, { newshape = { 1, 6, 20 } })
      assert.are.equal("reshape", simplified(relay.transpose(y, { axes = { 1, 0, 2 } })))
    end)

    it("makes a dense layer of a product with a constant matrix", function()
      assert.are.equal("dense", simplified(relay.matmul(x, const({ 5, 2 }))))
    end)
  end)

  it("EliminateCommonSubexpr merges equal calls, and no others", function()
    local pass = transform.EliminateCommonSubexpr()
    local y = relay.exp(x * 2) + relay.exp(x * 2)
    assert.are.equal("multiply exp add", after(pass, module({ x }, y)))
    assert.are.equal("multiply multiply", after(pass, module({ x }, x * 0.0, x * -0.0)))
    local sums = module({ x }, relay.sum(x, { axis = 0 }), relay.sum(x, { axis = 1 }))
    assert.are.equal("sum sum", after(pass, sums))
  end)

  describe("ConvertLayout", function()
    local function converted(y)
      return after(folded(transform.ConvertLayout()), module({ x }, y))
    end

    it("leaves transposes only at the two ends", function()
      local a = nn.relu(conv(x, 3) + const({ 3, 1, 1 }))
      local b = relay.concatenate({ a, nn.softmax(a, { axis = 1 }) }, { axis = 1 })
      b = relay.strided_slice(b, { begin = { 0, 1 }, stop = { 2, 4 } })
      b = nn.pad(b, { pad_before = { 0, 0, 1, 0 }, pad_after = { 0, 1, 0, 2 } })
      b = b - relay.mean(b, { axis = { 2, 3 }, keepdims = true })
      assert.are.equal("transpose conv2d add relu softmax concatenate strided_slice pad mean "
        .. "subtract conv2d transpose", converted(conv(b, 2)))
    end)

    it("cancels against the model's own transpose, also across a reshape", function()
      local y = relay.reshape(conv(x, 6), { newshape = { 2, 6, 20 } })
      y = relay.transpose(y, { axes = { 0, 2, 1 } })
      assert.are.equal("transpose conv2d reshape", converted(y))
    end)

    it("follows a reduction that drops axes", function()
      local y = relay.sum(conv(x, 6), { axis = { 2, 3 } })
      assert.are.equal("transpose conv2d sum", converted(y))
    end)

    it("reorders the weight of a dense layer rather than its flattened input", function()
      local y = nn.dense(nn.batch_flatten(conv(x, 6)), const({ 7, 120 }))
      assert.are.equal("transpose conv2d reshape dense", converted(y))
    end)
  end)

  it("SinkReshapes moves pointwise operators ahead of a reshape that keeps their axes", function()
    local pass = folded(transform.SinkReshapes())
    local y = relay.reshape(relay.exp(x), { newshape = { 24, 5 } })
    local moved = module({ x }, relay.sigmoid(y * 2 + const({ 5 })))
    assert.are.equal("exp multiply add sigmoid reshape", after(pass, moved))
    assert.are.equal("exp reshape add", after(pass, module({ x }, y + const({ 24, 1 }))))
  end)

  describe("PackWeights", function()
    it("puts output channels innermost, in blocks of 16 filled with zeros", function()
      local weight = graphs.tensor({ 18, 3, 2, 1 })
      local source = module({ x }, nn.conv2d(x, relay.const(weight)))
      local pass = folded(transform.PackWeights())
      assert.are.equal("unpack conv2d", after(pass, source))
      local packed = pass(source).functions.main.body.args[2].args[1].data
      assert.are.same({ 2, 2, 1, 3, 16 }, packed.shape)
      assert.are.equal(weight:get(17, 2, 1, 0), packed:get(1, 1, 0, 2, 1))
      assert.are.equal(0, packed:get(1, 1, 0, 2, 2))
    end)

    it("packs a shared weight once, and unpacks it for each layer", function()
      local weight = const({ 5, 5 })
      local result = transform.PackWeights()(module({ x }, nn.dense(nn.dense(x, weight), weight)))
      assert.are.equal("pack unpack dense unpack dense", graphs.outline(result))
    end)
  end)
end)
