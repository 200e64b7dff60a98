local slopes = require("spec.support.slopes")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local function int(value) return relay.const(value, "int64") end

---`state = step(state)` so many times; also gives each state.
local function iterate(count, initial, step)
  return select(2, relay.loop(int(0):lt(count), { int(0), initial }, function(trip, state)
    local new = step(state, trip)
    return (trip + 1):lt(count), { trip + 1, new }, { new }
  end))
end

describe("tvm.grad", function()
  it("gives the dense layer's gradients for a batch", function()
    local head = nd.array({ { 1, 2, 3 }, { 4, 5, 6 } })
    local dx, dw = tvm.grad(function(x, w) return relay.sum(relay.nn.dense(x, w) * head) end,
      { wrt = { 1, 2 } })(nd.array({ { 1, 2 }, { 3, 4 } }),
        nd.array({ { 1, 0 }, { 0, 1 }, { 1, 1 } }))
    assert.are.same({ { 4, 5 }, { 10, 11 } }, dx:totable())
    assert.are.same({ { 13, 18 }, { 17, 24 }, { 21, 30 } }, dw:totable())
  end)

  it("has any order, on numbers too", function()
    local third = tvm.grad(tvm.grad(tvm.grad(function(x) return relay.sin(x) * x end)))
    assert.near(-3 * math.sin(2) - 2 * math.cos(2), third(2):item(), 1e-12)
  end)

  it("keeps the nesting, gives zeros for what is unused, and passes other results on", function()
    local value, gradients, extra = tvm.value_and_grad(function(p)
      return relay.sum(p.layers[1] * p.layers[1] * relay.stop_gradient(p.scale)), p.scale + 1
    end)({ layers = { nd.array({ 1, 2 }), nd.array({ 5 }) }, scale = nd.array(3) })
    assert.are.same({ 15, { 6, 12 }, { 0 }, 0, 4 }, { value:item(), gradients.layers[1]:totable(),
      gradients.layers[2]:totable(), gradients.scale:item(), extra:item() })
  end)

  it("tells an argument from the same value in a closure", function()
    local outer = tvm.grad(function(x)
      return x * tvm.grad(function(y) return x + y end)(x)
    end)
    assert.are.equal(1, outer(nd.array(5)):item())
  end)

  it("is right where a formula has a kink but its function has none", function()
    local zeros = nd.zeros({ 2 })
    local slope = tvm.grad(function(x)
      return relay.nn.sigmoid_cross_entropy(x, nd.array({ 0, 1 }), { reduction = "sum" })
        + relay.nn.softmax_cross_entropy(x, nd.array(0, { dtype = "int64" }))
        + relay.sum(relay.nn.relu(x) + x ^ 2)
    end)(zeros)
    assert.are.same({ 0, 0 }, slope:totable())
  end)

  it("fails for a label that is no class, even if the loss is not computed", function()
    local gradient = tvm.grad(function(x, y) return relay.nn.softmax_cross_entropy(x, y) end)
    assert.error_matches(function()
      gradient(nd.zeros({ 2, 3 }), nd.array({ 0, 3 }, { dtype = "int64" }))
    end, "index")
  end)

  it("uses an operator's own gradient, and checks it", function()
    local function rounding(name, gradient)
      local op = tvm.operator(name, { gradient = gradient, compute = function(x)
        return te.compute(x.shape, function(i) return te.round(x(i)) end)
      end })
      return tvm.grad(function(x) return relay.sum(op(x) * 3) end)(nd.array({ 0.4, 2 })):totable()
    end
    assert.are.same({ 6, 12 }, rounding("straight", function(dy, _, _, y) return dy * (y + 2) end))
    assert.are.same({ 0, 0 }, rounding("blocked", false))
    assert.error_matches(function() rounding("wrong", function(dy) return relay.sum(dy) end) end,
      "cannot differentiate wrong: its `gradient` must give float32 { 2 } for input 1")
  end)

  it("says what is wrong with a call", function()
    local x = nd.zeros({ 2 })
    assert.error_matches(function() tvm.grad(relay.exp)(x) end,
      "must return one float, not float32 { 2 }")
    assert.error_matches(function() tvm.grad(relay.sum)({ w = x:astype("int32") }) end,
      "argument 1.w is int32")
    assert.error_matches(function() tvm.grad(relay.sum, { wrt = 0 }) end, "from 1")
    assert.error_matches(function() tvm.grad(relay.sum, { wrt = 2 })(x) end, "argument 2 is nil")
  end)

  it("passes through a branch", function()
    local gradient = tvm.grad(function(x, y, c)
      return relay.log(relay.branch(c, function() return x end, function() return y end))
    end, { wrt = { 1, 2 } })
    for truth, expected in pairs({ [true] = { 0.5, 0 }, [false] = { 0, 0.25 } }) do
      local dx, dy = gradient(nd.array(2), nd.array(4), nd.array(truth))
      assert.are.same(expected, { dx:item(), dy:item() })
    end
  end)

  it("passes through a loop of any number of trips", function()
    local power = tvm.grad(function(x, n)
      return (iterate(n, nd.array(1), function(state) return state * x end))
    end)
    for n = 0, 4 do assert.are.equal(n * 2 ^ (n - 1), power(nd.array(2), n):item()) end
  end)

  it("passes twice through loops in loops, with branches and rows #heavy", function()
    assert.is_true(slopes.check(function(x, w)
      return iterate(3, x, function(outer, trip)
        local _, rows = iterate(trip + 1, outer, function(inner)
          return relay.branch(relay.sum(inner):gt(0),
            function() return relay.sin(inner * w) - 1 end,
            function() return inner * inner end)
        end)
        return relay.sum(rows, { axis = 0 })
      end)
    end, { slopes.random({ 2 }), slopes.random({ 2 }) }))
  end)

  it("refuses a loop that draws random numbers, or whose state grows", function()
    local function through(step)
      tvm.grad(function(x) return relay.sum((relay.loop(true, { x }, function(state)
        return relay.sum(state):lt(9), { step(state) }
      end))) end)(nd.array({ 1 }))
    end
    assert.error_matches(function()
      through(function(x) return relay.random.dropout(relay.random.key(), x) end)
    end, "call it outside")
    assert.error_matches(function() through(function(x) return relay.concatenate({ x, x }) end) end,
      "keep their shapes")
  end)

  it("gives for open sizes what it gives for fixed ones #heavy", function()
    local weight, x =
      nd.random({ 4, 1, 3, 3 }, { seed = 1 }), nd.random({ 2, 1, 9, 8 }, { seed = 2 })
    local gradient = tvm.grad(function(image)
      local features = relay.nn.conv2d(image, weight, { strides = 2, padding = 1 })
      return relay.sum(relay.nn.max_pool2d(features, { pool_size = 2, strides = 2 }))
    end)
    local open = tvm.compile(gradient, { inputs = { { shape = { "n", 1, "h", "w" } } } })
    assert.near(0, relay.max(relay.abs(open(x) - gradient(x))):item(), 1e-5)
  end)

  it("passes through an imported model", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    require("tvm.runtime.files").write(path, writer.model({
      inputs = { { "x", { "n", 2 } } },
      initializers = { w = { 1, 2, 3, -4, shape = { 2, 2 } } },
      nodes = { { "MatMul", { "x", "w" }, "h" }, { "Relu", { "h" }, "y" } },
      outputs = { { "y", { "n", 2 } } },
    }))
    local net = tvm.import(path)
    local slope =
      tvm.grad(function(x) return relay.sum(net(x)) end)(nd.array({ { 1, 1 }, { 1, 0 } }))
    assert.are.same({ { 1, 3 }, { 3, -1 } }, slope:totable())
  end)
end)

describe("relay.transform.gradient", function()
  it("adds the gradients to a function with an open size", function()
    local x = relay.var("x", { shape = { te.var("n"), 2 } })
    local b = relay.var("b", { shape = { 2 } })
    local main =
      relay.transform.gradient(relay.func({ x, b }, relay.mean(relay.abs(x + b), { axis = 0 })))
    local _, dx, db = relay.build(relay.module({ main = main }))(nd.array({ { 1, -5 }, { 3, 4 } }),
      nd.array({ 1, 1 }))
    assert.are.same({ { { 0.5, -0.5 }, { 0.5, 0.5 } }, { 1, 0 } }, { dx:totable(), db:totable() })
  end)
end)
