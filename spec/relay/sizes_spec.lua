-- Sizes that depend on data.

local fails = require("spec.support.fails")
local graphs = require("spec.support.graphs")
local native = require("tvm.native")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local function build(params, ...) return relay.build(graphs.module(params, ...)) end
local function integers(...) return nd.array({ ... }, { dtype = "int64" }) end

local function positives(x)
  return relay.take(x, relay.squeeze(relay.argwhere(relay.greater(x, 0)), { axis = 1 }))
end

describe("an operator whose size depends on data", function()
  it("gives what a plain loop finds, at any rank", function()
    local x = graphs.var("x", { te.var("n"), 2, 3 }, "int32")
    local model = build({ x }, relay.argwhere(x))
    for _, rows in ipairs({ 4, 0, 9, 1 }) do
      local data = nd.random({ rows, 2, 3 }, { dtype = "int32", high = 2, seed = rows })
      local expected = {}
      for offset, element in ipairs(graphs.flat(data)) do
        local place = { (offset - 1) // 6, (offset - 1) // 3 % 2, (offset - 1) % 3 }
        expected[#expected + 1] = element ~= 0 and place or nil
      end
      assert.are.same({ #expected, 3 }, model(data).shape)
      assert.are.same(expected, model(data):totable())
    end
  end)

  it("has a fixed shape if its input is constant", function()
    assert.are.same({ 2, 1 }, relay.argwhere(relay.const(nd.array({ 3, 0, 1 }))).shape)
  end)

  it("keeps its size when nothing else refers to it", function()
    local x = graphs.var("x", { 4 })
    local count = positives(x):dim(0) + 1
    collectgarbage()
    local model = build({ x }, relay.arange({ stop = count }))
    assert.are.same({ 0, 1, 2 }, model(nd.array({ 1, -1, 2, 0 })):totable())
  end)

  describe("with a bound", function()
    local x = graphs.var("x", { 1000 })
    local kept = positives(positives(x) - 0.5)
    local model = build({ x }, kept - relay.sum(relay.exp(kept)))
    local few, many = nd.zeros({ 1000 }), nd.full({ 1000 }, 1)
    few:set(7, 2)

    it("is allocated at that, and has its shape set by each run", function()
      local out = model:new_outputs({ x = few })
      local tensor = out.output0
      assert.are.same({ 1000 }, tensor.shape)
      for _, data in ipairs({ few, many, few }) do
        assert.are.equal(tensor, model:run({ x = data }, out).output0)
        assert.are.same({ data == few and 1 or 1000 }, tensor.shape)
      end
      graphs.assert_close({ 1.5 - math.exp(1.5) }, tensor:totable(), "the output")
    end)

    it("has its memory planned by the first run, and makes no garbage", function()
      local own, inputs = model:clone(), { x = few }
      local out = own:new_outputs(inputs)
      own:run(inputs, out)
      local bytes = own.memory.arena
      collectgarbage("stop")
      local before = collectgarbage("count")
      for _ = 1, 100 do
        inputs.x = inputs.x == few and many or few
        own:run(inputs, out)
      end
      local after = collectgarbage("count")
      collectgarbage("restart")
      assert.are.equal(bytes, own.memory.arena)
      assert.is_true(after - before < 1)
    end)

    it("is checked again by a model that takes the output", function()
      local out, y = model:new_outputs({ x = many }), graphs.var("y", { te.var("m") })
      local length = build({ y }, relay.shape_of(y))
      assert.are.equal(1000, length(model:run({ x = many }, out).output0):item())
      assert.are.equal(1, length(model:run({ x = few }, out).output0):item())
    end)
  end)
end)

describe("relay.sizes", function()
  local given = graphs.var("given", { 2 }, "int64")

  it("reads a shape that has no bound, and the output is replaced when it must grow", function()
    local model = build({ given }, relay.full({ shape = relay.sizes(given), value = 7 }))
    local out = model:new_outputs({ given = integers(1, 1) })
    assert.are.same({ { 7, 7 } }, model:run({ given = integers(1, 2) }, out).output0:totable())
    assert.are.same({ 300, 2 }, model:run({ given = integers(300, 2) }, out).output0.shape)
    fails("a size must be from 0 to 2^48, not -1", model, integers(2, -1))
    fails("too large", model, integers(1 << 40, 1 << 40))
    assert.are.same({ { 7 } }, model(integers(1, 1)):totable())
  end)

  it("keeps the elements that are known", function()
    local mixed = relay.concatenate({ relay.dims({ 5 }), given })
    local sizes = relay.sizes(mixed + 1, { name = "s" })
    assert.are.equal("{ 6, s[1], s[2] }", tostring(native.list(sizes)))
  end)

  it("has the operators' conditions checked during the run", function()
    local x, sizes = graphs.var("x", { 4 }), relay.sizes(given)
    local model = build({ x, given }, relay.narrow(x, { begin = sizes[1], length = sizes[2] }))
    local data = nd.array({ 1, 2, 3, 4 })
    assert.are.same({ 2, 3, 4 }, model(data, integers(1, 3)):totable())
    fails("do not fit an axis of 4", model, data, integers(2, 3))
  end)

  it("refuses floats", function()
    fails("small integer tensor", relay.sizes, graphs.var("x", { 2 }))
  end)
end)
