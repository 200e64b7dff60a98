-- Branches, loops, sequences and optionals, built from Lua and run by the VM.

local fails = require("spec.support.fails")
local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local function build(params, ...) return relay.build(graphs.module(params, ...)) end
local function integer(value) return nd.full({}, value, { dtype = "int64" }) end
local function truth(value) return nd.full({}, value, { dtype = "bool" }) end
local function count_of(value) return relay.const(value, "int64") end

---`state, rows = body(trip, state...)`, for `trips` trips.
local function count_up(trips, initial, body)
  local zero = count_of(0)
  return select(2, relay.loop(relay.less(zero, trips), { zero, table.unpack(initial) },
    function(trip, ...)
      local state, rows = body(trip, ...)
      return relay.less(trip + 1, trips), { trip + 1, table.unpack(state) }, rows
    end))
end

describe("relay.branch", function()
  local flag, x = graphs.var("flag", {}, "bool"), graphs.var("x", { te.var("n") })

  it("runs one side, whose results may have other extents than the other's", function()
    local doubled = x * 2
    local y, z = relay.branch(flag,
      function() return relay.concatenate({ doubled, x }), x end,
      function() return doubled, -x end)
    local model = build({ flag, x }, y + 1, z, relay.shape_of(y))
    assert.are.same({ "n" }, model.outputs[2].shape)
    local first, second, shape = model(truth(true), nd.array({ 1, 2 }))
    assert.are.same({ { 3, 5, 2, 3 }, { 1, 2 }, { 4 } },
      { first:totable(), second:totable(), shape:totable() })
    first, second, shape = model(truth(false), nd.array({ 5 }))
    assert.are.same({ { 11 }, { -5 }, { 1 } },
      { first:totable(), second:totable(), shape:totable() })
  end)

  it("leaves nothing of a side that constants or shapes rule out", function()
    local is_empty = relay.less(relay.shape_of(x), 0)
    local y = relay.branch(is_empty, error, function() return -x end)
    assert.are.equal("negative", graphs.outline(graphs.module({ x }, y)))
  end)

  it("checks the sizes that a side needs only when it runs", function()
    local model = build({ flag, x }, relay.branch(flag,
      function() return x + relay.const(nd.array({ 1, 2, 3 })) end,
      function() return x end))
    assert.are.same({ 7 }, model(truth(false), nd.array({ 7 })):totable())
    fails("cannot broadcast", model, truth(true), nd.array({ 7, 8 }))
    assert.are.same({ 2, 3, 4 }, model(truth(true), nd.array({ 1, 1, 1 })):totable())
  end)

  it("refuses sides of two ranks", function()
    fails("result 1 may be float32 { n } or float32 {}", relay.branch, flag,
      function() return x end, function() return relay.sum(x) end)
  end)

  it("has its weights bound, packed and fused inside", function()
    local data, weight = graphs.var("data", { 1, 2 }), graphs.var("w", { 2, 2 })
    local module = graphs.module({ flag, data, weight }, relay.branch(flag,
      function() return relay.nn.relu(relay.nn.dense(data, weight)) end,
      function() return data end))
    local options = { params = { w = nd.array({ { 1, 2 }, { -3, -4 } }) } }
    local optimized = relay.optimize(module, options)
    local branch = optimized.functions.main.body.tuple
    assert.are.equal("(unpack dense relu)",
      graphs.outline(relay.module({ main = branch.bodies[1] })))
    assert.matches("branch%(flag, data, %%%d+, %%%d+%)", tostring(optimized))
    local result = relay.build(module, options)(truth(true), nd.array({ { 1, 1 } }))
    assert.are.same({ { 3, 0 } }, result:totable())
  end)
end)

describe("relay.loop", function()
  local trips, x = graphs.var("trips", {}, "int64"), graphs.var("x", {})

  it("captures outer values, and stacks rows", function()
    local model = build({ trips, x }, count_up(trips, { relay.const(0), count_of(0) },
      function(trip, sum, total) return { sum + x, total + trip }, { sum } end))
    local sum, total, rows = model(integer(10), nd.full({}, 3))
    assert.are.same({ 30, 45 }, { sum:item(), total:item() })
    assert.are.same({ 0, 3, 6, 9, 12, 15, 18, 21, 24, 27 }, rows:totable())
    sum, total, rows = model(integer(0), nd.full({}, 3))
    assert.are.same({ 0, 0, { 0 } }, { sum:item(), total:item(), rows.shape })
  end)

  it("may permute and repeat its state", function()
    local initial = { x, x + 1, x + 2, x + 3 }
    local model = build({ trips, x },
      count_up(trips, initial, function(_, a, b, c) return { b, c, a, b } end))
    local expected = { 0, 1, 2, 3 }
    for count = 0, 4 do
      local found = {}
      for position, result in ipairs({ model(integer(count), nd.zeros({})) }) do
        found[position] = result:item()
      end
      assert.are.same(expected, found)
      expected = { expected[2], expected[3], expected[1], expected[2] }
    end
  end)

  it("may change the extents of its state, in a branch in a loop in a loop", function()
    local one = relay.const(nd.array({ 1 }))
    local model = build({ trips }, count_up(trips, { one }, function(outer, list)
      return { count_up(outer, { list }, function(inner, items)
        return { relay.branch(relay.equal(inner % 2, 0),
          function() return relay.concatenate({ items, relay.sum(items, { keepdims = true }) }) end,
          function() return items + 1 end) }
      end) }
    end))
    local expected = { 1 }
    for outer = 0, 4 do
      for inner = 0, outer - 1 do
        local sum = 0
        for position, item in ipairs(expected) do
          sum, expected[position] = sum + item, item + inner % 2
        end
        expected[#expected + 1] = inner % 2 == 0 and sum or nil
      end
    end
    assert.are.same(expected, model(integer(5)):totable())
  end)

  it("refuses rows of two shapes, and can run again", function()
    local model = build({ trips }, count_up(trips, {}, function(trip)
      return {}, { relay.arange({ stop = relay.sizes(trip)[1] }) }
    end))
    fails("cannot stack tensors of shapes { 0 } and { 1 }, in 'loop'", model, integer(2))
    assert.are.same({ 1, 0 }, model(integer(1)).shape)
  end)

  it("draws new random numbers on each trip, and the same after the same seed", function()
    local model = build({ trips }, count_up(trips, {}, function()
      return {}, { relay.random.uniform(relay.random.key(), { shape = {} }) }
    end))
    model:seed(4)
    local first = model(integer(2)):totable()
    assert.are_not.equal(first[1], first[2])
    model:seed(4)
    assert.are.same(first, model(integer(2)):totable())
  end)

  it("has clones, a profile and source", function()
    local model = build({ trips, x }, count_up(trips, { x }, function(_, sum)
      return { relay.call("add", { sum, x }, {}, "grow") }
    end))
    local inputs = { trips = integer(3), x = nd.full({}, 2) }
    assert.are.equal(8, model:clone():run(inputs).output0:item())
    assert.matches("grow", tostring(model:profile(inputs)))
    assert.matches("define", model:get_source("ll"))
    fails("input 'x' is missing", model.run, model, { trips = inputs.trips })
    fails("there is no input 'y'", model.run, model, { y = inputs.x })
    fails("input 'x' must have dtype float32", model, inputs.trips, inputs.trips)
    fails("output 'output0': must have rank 0", model.run, model, inputs,
      { output0 = nd.empty({ 2 }) })
  end)
end)

describe("sequences and optionals", function()
  local sequence, optional = relay.sequence, relay.optional

  local function totables(list)
    local tables = {}
    for position, tensor in ipairs(list) do tables[position] = tensor:totable() end
    return tables
  end

  it("are Lua lists, which no operation changes", function()
    local list, place = sequence.var("list", { rank = 1 }), graphs.var("place", {}, "int64")
    local grown = sequence.insert(list, sequence.at(list, -1) * 2, place)
    local model = build({ list, place }, sequence.erase(grown), grown, sequence.length(list),
      sequence.concatenate(grown, 0))
    local given = { nd.array({ 1 }), nd.array({ 2, 3 }) }
    local fewer, more, length, joined = model(given, integer(1))
    assert.are.same({ { 1 }, { 4, 6 } }, totables(fewer))
    assert.are.same({ { 1 }, { 4, 6 }, { 2, 3 } }, totables(more))
    assert.are.same({ 2, { 1, 4, 6, 2, 3 } }, { length:item(), joined:totable() })
    fails("position 3 is out of range for a sequence of 2", model, given, integer(3))
    fails("position -1 is out of range for a sequence of 0", model, {}, integer(0))
    fails("each item of input 'list' must have rank 1", model, { nd.zeros({}) }, integer(0))
    fails("must be a list of tensors", model, given[1], integer(0))
  end)

  it("need no VM if their tensors are listed", function()
    local x = graphs.var("x", { 2 })
    local list = sequence.construct({ x, -x })
    local module = graphs.module({ x }, sequence.at(list, -1) + sequence.stack(list, 0))
    assert.is_nil(module.functions.main.attrs.has_control)
    assert.are.same({ { 0, 0 }, { -2, -4 } }, relay.build(module)(nd.array({ 1, 2 })):totable())
  end)

  it("grow in a loop", function()
    local trips = graphs.var("trips", {}, "int64")
    local list = count_up(trips, { sequence.empty("int64") }, function(trip, items)
      return { sequence.insert(items, trip * trip) }
    end)
    local squares = build({ trips }, sequence.stack(list, 0))(integer(20000))
    assert.are.same({ { 20000 }, 19999 * 19999 }, { squares.shape, squares:get(19999) })
  end)

  it("give a loop the tensors of its earlier trips, though they start empty", function()
    local trips = graphs.var("trips", {}, "int64")
    local list = count_up(trips, { sequence.empty("int64") }, function(trip, items)
      local total = relay.branch(trip:gt(0),
        function() return sequence.at(items, -1) + trip end, function() return trip end)
      return { sequence.insert(items, total) }
    end)
    assert.are.same({ 0, 1, 3, 6 }, build({ trips }, sequence.stack(list, 0))(integer(4)):totable())
    fails("there is never a tensor to take", count_up, trips, { sequence.empty("int64") },
      function(_, items) return { sequence.insert(items, sequence.at(items, 0)) } end)
  end)

  it("may be nil", function()
    local maybe = optional.var("maybe", { rank = 1 })
    local model = build({ maybe }, relay.branch(optional.has(maybe),
      function() return optional.none({ dtype = "float32" }), optional.get(maybe) * 2 end,
      function() return relay.const(1), relay.const(nd.array({ 7 })) end))
    local first, second = model(nd.array({ 1, 2 }))
    assert.are.same({ [2] = { 2, 4 } }, { first, second:totable() })
    local out = model:run({})
    assert.are.same({ 1, { 7 } }, { out.output0:item(), out.output1:totable() })
    assert.is_nil(model:run({ maybe = nd.array({ 1 }) }, out).output0)
    fails("the optional has no value", build({ maybe }, optional.get(maybe)), nil)
  end)
end)

describe("a long loop", function()
  it("is interrupted by a hook, which is what Ctrl-C sets", function()
    local trips = graphs.var("trips", {}, "int64")
    local model = build({ trips }, (count_up(trips, { trips }, function(trip) return { trip } end)))
    local many, calls, stop = integer(1000000), 0, {}
    local ok, failure = pcall(function()
      debug.sethook(function()
        calls = calls + 1
        if calls == 1000 then error(stop) end
      end, "c")
      model(many)
    end)
    debug.sethook()
    assert.is_false(ok)
    assert.are.equal(stop, failure)
    assert.are.equal(2, model(integer(3)):item())
  end)
end)
