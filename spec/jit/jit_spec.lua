local fails = require("spec.support.fails")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local x = nd.array({ 1, 2 })

describe("tvm.jit", function()
  it("compiles once for each signature, and takes numbers when it runs", function()
    local scale =
      tvm.jit(function(a, factor, negate) return negate and -a * factor or a * factor end)
    assert.are.same({ 0.5, 1 }, scale(x, 0.5):totable())
    assert.are.same({ 2.5, 5 }, scale(x, 2.5):totable())
    assert.are.equal(1, scale.compile_count)
    assert.are.same({ -2.5, -5 }, scale(x, 2.5, true):totable())
    assert.are.same({ 0.1 }, scale(nd.array({ 1 }, { dtype = "float64" }), 0.1):totable())
    assert.are.same({ 3, 6 }, scale(x:astype("int8"), 3):totable())
    assert.are.same({ 1.5, 3 }, scale(x, 1.5):totable())
    assert.are.equal(4, scale.compile_count)
  end)

  it("never changes a number to fit a tensor of integers", function()
    local bytes = nd.array({ 1, 200 }, { dtype = "uint8" })
    local below = tvm.jit(function(a, n) return a:lt(n + 1) end)
    assert.are.same({ true, true }, below(bytes, 254):totable())
    assert.are.same({ true, false }, below(bytes, 199.0):totable())
    for _, number in ipairs({ 255, -2, 0.5, 0 / 0, math.huge }) do
      fails("a number meets uint8, which cannot hold it", below, bytes, number)
    end
    fails("a number meets uint8", bytes.lt, bytes, 300)
  end)

  it("chooses between numbers without rounding them", function()
    local large = (1 << 40) + 1
    local choose = tvm.jit(function(n, a)
      return relay.where(n:gt(0), n, 0), a * relay.where(n:gt(0), 0.1, n)
    end)
    local chosen, scaled = choose(large, nd.array(1, { dtype = "float64" }))
    assert.are.same({ large, 0.1 }, { chosen:item(), scaled:item() })
  end)

  it("draws other numbers in each function, which math.randomseed repeats", function()
    local function draw() return relay.random.uniform(relay.random.key(), { shape = { 4 } }) end
    local function in_branch(a)
      return relay.branch(relay.sum(a):gt(0), draw, function() return nd.zeros({ 4 }) end)
    end
    for _, func in ipairs({ draw, in_branch }) do
      math.randomseed(5)
      local first, second = tvm.jit(func)(x):tobytes(), tvm.jit(func)(x):tobytes()
      math.randomseed(5)
      tvm.jit(relay.negative)(x)
      assert.are.equal(first, tvm.jit(func)(x):tobytes())
      assert.are_not.equal(first, second)
    end
  end)

  it("slices and copies as tensors do", function()
    local cut = tvm.jit(function(a) return a:slice(1, 1), a:copy():slice(0, 0, 1) end)
    local right, top = cut(nd.array({ { 1, 2, 3 }, { 4, 5, 6 } }))
    assert.are.same({ { { 2, 3 }, { 5, 6 } }, { { 1, 2, 3 } } }, { right:totable(), top:totable() })
    fails("do not fit", tvm.jit(function(a) return a:slice(0, 1, 3) end), x)
    fails("must be known when tracing", tvm.jit(function(a, n) return a:slice(0, n) end), x, 1)
  end)

  it("computes with numbers as Lua does", function()
    local a, b, c =
      tvm.jit(function(n, t) return n // 2 + 1, n / 2 * t, x * (1 - t) end)(1 << 60, 0.1)
    assert.are.same({ (1 << 59) + 1, 2 ^ 59 * 0.1, "float32" }, { a:item(), b:item(), c.dtype })
  end)

  it("takes and returns nested tables, whatever their order in memory", function()
    local swap = tvm.jit(function(t)
      return { difference = t.a - t.z, list = { t.z, { t[1] } }, mode = t.mode, count = 3 }, nil,
        false
    end)
    for size = 0, 20 do
      local t = {}
      for key = 1, size do t["filler" .. key] = true end
      t.z, t.a, t[1], t.mode = x, nd.array({ 5, size }), size, "fast"
      for key = 1, size do t["filler" .. key] = nil end
      local out, none, no = swap(t)
      assert.are.same({ { 4, size - 2 }, { 1, 2 }, size, "fast", 3, nil, false },
        { out.difference:totable(), out.list[1]:totable(), out.list[2][1]:item(), out.mode,
          out.count, none, no })
    end
    assert.are.equal(1, swap.compile_count)
  end)

  it("takes hundreds of tensors, strided views and objects", function()
    local many, Layer = {}, {}
    for position = 1, 400 do many[position] = nd.full({ 1 }, position) end
    Layer.__index = { ends = function(self) return self[1] + self[400] end }
    many[1] = nd.array({ { 7, 8 } }):slice(1, 1):reshape({ 1 })
    assert.are.same({ 408 }, tvm.jit(function(t) return t:ends() end)(setmetatable(many,
      Layer)):totable())
  end)

  it("keeps what it captured as it was, and joins an outer trace", function()
    local bias = nd.array({ 10, 20 })
    local inner = tvm.jit(function(a) return a + bias end)
    local outer = tvm.jit(function(a) return inner(inner(a)) end)
    assert.are.same({ 21, 42 }, outer(x):totable())
    bias:fill(0)
    assert.are.same({ 21, 42 }, outer(x):totable())
    assert.are.equal(0, inner.compile_count)
  end)

  it("gives a model whose inputs and outputs have the arguments' names", function()
    local f = tvm.jit(function(params, input) return { y = params.w[1] * input } end)
    local model = f:specialize({ w = { x } }, x)
    assert.are.same({ 1, 4 }, model:run({ ["params.w.1"] = x, input = x }).y:totable())
    local open =
      tvm.compile(tvm.jit(function(a) return a * 2 end), { inputs = { { shape = { "n" } } } })
    assert.are.same({ 2, 4 }, open(x):totable())
  end)

  it("refuses to branch on a traced value", function()
    local function refuses(pattern, func)
      assert.matches("jit_spec.lua:%d+: " .. pattern, fails(pattern, tvm.jit(func), x, 3))
    end
    refuses("Lua's if", function(a) return relay.sum(a):gt(0) and a or -a end)
    refuses("Lua's if", function(a, n)
      while n:gt(0) do n = n - 1 end
      return a
    end)
    refuses("Lua's if", function(a) if a:gt(0) then return a end end)
    refuses("Lua's if", function(a) if relay.sum(x):gt(9) then return a end end)
    fails("Lua's if", tvm.jit(function(a, done) return done and a or -a end), x, nd.array(false))
    refuses("Lua's <", function(a, n) return n > 0 and a end)
    refuses("Lua's ==", function(a, n) return n % 2 == 0 and a or -a end)
    refuses("Lua's for", function(a, n)
      for _ = 1, n do a = a * a end
      return a
    end)
    refuses("a Lua table cannot be indexed", function(a, n) return ({ a })[n] end)
    refuses("math.sqrt takes only Lua numbers", function(a, n) return a * math.sqrt(n) end)
    refuses("sum: axis must be known", function(a, n) return (relay.sum(a, { axis = n })) end)
    refuses("item: a graph value has no elements", function(a) return a * relay.sum(a):item() end)
    assert.is_nil(debug.gethook())
  end)

  it("may ask whether there is a mask", function()
    local function mask_for(a) return a:gt(1) end
    local masked = tvm.jit(function(a, wanted)
      local first, second = wanted and a:gt(1) or nil, mask_for(a)
      if second then a = relay.where(second, a, 0) end
      return first and relay.where(first, a, -1) or a
    end)
    assert.are.same({ { -1, 2 }, { 0, 2 } }, { masked(x, true):totable(), masked(x):totable() })
  end)

  it("refuses values that leak, cycles, and what it cannot pass", function()
    local leaked
    local identity = tvm.jit(function(a)
      leaked = a + 1
      return a
    end)
    identity(x)
    assert.error_matches(function() identity(leaked) end, "outlived its call")
    assert.error_matches(function() tvm.jit(function(a) return a + leaked end)(x) end, "outlived")
    local cycle = { x }
    cycle.left, cycle.right = cycle, cycle
    assert.error_matches(function() identity(cycle) end, "'a.left' contains itself")
    assert.error_matches(function() tvm.jit(function() return cycle end)() end, "contains itself")
    assert.error_matches(function() identity({ f = print }) end, "'a.f' is a function")
    assert.error_matches(function() identity({ [x] = 1 }) end, "a key must be")
    assert.error_matches(function() tvm.jit(function() return "text" end)() end,
      "returns no tensor")
    local freed = x:copy()
    freed:free()
    assert.error_matches(function() identity(freed) end, "freed")
    assert.are.same({ 1, 2 }, identity(x):totable())
  end)
end)

describe("arithmetic on tensors", function()
  it("works at once, with operators and with relay's functions", function()
    assert.are.same({ -1, 1.5 }, (x ^ 2 - 1 / x - x % 2 * -(-x) + 0 * x - x // 2 * 2):totable())
    assert.are.same({ false, true }, x:gt(1):totable())
    assert.are.same({ 1, 2, 1, 2 }, relay.concatenate({ x, x }):totable())
    assert.are.same({ 0, 2 }, relay.where(x:gt(1), x, 0):totable())
    local mean, variance = relay.mean_variance(x, { axis = 0 })
    assert.are.same({ 1.5, 0.25 }, { mean:item(), variance:item() })
  end)

  it("follows the rules for numbers, and says what does not fit", function()
    local whole = x:astype("int32")
    assert.are.same({ { 2, 4 }, { 0.5, 1 } }, { (whole * 2.0):totable(), (whole / 2):totable() })
    assert.error_matches(function() return whole * 0.5 end, "a number meets int32")
    assert.error_matches(function() return x + nd.zeros({ 3 }) end, "cannot broadcast")
    assert.error_matches(function() return x + {} end, "not with a table")
    fails("not with nil", x.lt, x, nil)
  end)

  it("gives what every function of graph values takes", function()
    local sequence, optional = relay.sequence, relay.optional
    local model = tvm.compile(function(a)
      local negated, one = relay.negative(x), relay.abs(nd.array({ -1 }, { dtype = "int64" }))
      assert.are.same({ 1, 1, 2 }, { relay.known_values(one)[1], relay.sizes(one)[1],
        relay.known_values(relay.shape_of(negated))[1] })
      return relay.call("add", { negated, negated }), negated * a:dim(0), negated:lt(-1):eq(true),
        sequence.at(sequence.construct({ x, negated }), one), optional.get(optional.some(negated))
    end, { inputs = { { shape = { "n" } } } })
    local results = { model(nd.zeros({ 3 })) }
    for position, expected in ipairs({ { -2, -4 }, { -3, -6 }, { false, true }, { -1, -2 },
      { -1, -2 } }) do
      assert.are.same(expected, results[position]:totable())
    end
  end)

  it("gives a constant to a graph", function()
    local v = relay.var("v", { shape = { 2 } })
    local main = relay.func({ v }, relay.tuple({ x + v, relay.negative(x) }))
    local sum, negated = relay.build(relay.module({ main = main }))(x)
    assert.are.same({ { 2, 4 }, { -1, -2 } }, { sum:totable(), negated:totable() })
  end)
end)
