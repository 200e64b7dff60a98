-- The options dims, state and operators, and models that are composed with functions.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local tvm = require("tvm")
local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local sandbox, TOTAL, CUSTOM

setup(function()
  sandbox = Sandbox.new()
  TOTAL, CUSTOM = sandbox:path("total.onnx"), sandbox:path("custom.onnx")
  sandbox:write_model("total.onnx", {
    inputs = { { "x", { "batch", 2 } }, { "sum", { "batch", 2 } } },
    initializers = { w = { 1, 10 } },
    nodes = { { "Add", { "x", "sum" }, "next" }, { "Mul", { "next", "w" }, "y" } },
    outputs = { "y", "next" },
  })
  sandbox:write_model("custom.onnx", {
    inputs = { { "x", { 2 } } },
    nodes = { { "Scale", { "x" }, "y", { by = 1.5 }, domain = "com.acme", name = "own" } },
    outputs = { "y" },
  })
end)

teardown(function() sandbox:remove() end)

local function row(a, b) return nd.array({ { a, b } }) end

describe("dims", function()
  local function centre(x) return relay.nn.softmax(x) - relay.mean(x, { axis = 0 }) end
  local function compile(dims)
    return tvm.compile(centre, { inputs = { { name = "x", shape = { "n", 64 } } }, dims = dims })
  end

  it("plans once, for a clone too, and refuses a larger size", function()
    local open, bounded = compile(), compile({ n = { max = 100 } })
    for _, model in ipairs({ bounded, bounded:clone() }) do
      local planned = model.memory.arena
      for _, n in ipairs({ 3, 100, 1, 40 }) do
        local x = nd.random({ n, 64 }, { seed = n })
        assert.are.same(open(x):totable(), model(x):totable())
        assert.are.equal(planned, model.memory.arena)
      end
      fails("'n' may be at most 100", model, nd.zeros({ 101, 64 }))
    end
  end)

  it("holds on the VM", function()
    local model = tvm.compile(function(x) return relay.argwhere(x) end,
      { inputs = { { shape = { "n" } } }, dims = { n = { max = 3 } } })
    assert.are.same({ { 1 } }, model(nd.array({ 0, 5 })):totable())
    fails("'n' may be at most 3", model, nd.zeros({ 4 }))
  end)

  it("names what is wrong with it", function()
    fails("no open dimension 'm'; it has: n", compile, { m = { max = 1 } })
    fails("needs a `max` of at least 1", compile, { n = {} })
    fails("must be a table", compile, { n = 4 })
  end)
end)

describe("state", function()
  local model
  setup(function() model = tvm.compile(TOTAL, { state = { sum = "next" } }) end)
  before_each(function() model:reset() end)

  it("is hidden, starts as zeros, and belongs to the instance", function()
    assert.are.equal("model total(x: float32 { batch, 2 }) -> y: float32 { batch, 2 }",
      tostring(model))
    assert.are.same({ { 1, 20 } }, model(row(1, 2)):totable())
    assert.are.same({ { 1, 10 } }, model:clone()(row(1, 1)):totable())
    assert.are.same({ { 2, 40 } }, model:run({ x = row(1, 2) }).y:totable())
    assert.is_nil(model:run({ x = row(1, 2) }).next)
    model:reset()
    assert.are.same({ 3, 2 }, model(nd.zeros({ 3, 2 })).shape)
  end)

  it("makes no garbage", function()
    local inputs = { x = row(1, 1) }
    local out = model:new_outputs(inputs)
    for _ = 1, 3 do model:run(inputs, out) end
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    local before = collectgarbage("count")
    for _ = 1, 97 do model:run(inputs, out) end
    local after = collectgarbage("count")
    assert.are.equal(before, after)
    assert.are.same({ { 100, 1000 } }, out.y:totable())
  end)

  it("is saved and restored, and outlives a failed run and a profile", function()
    model(row(1, 2))
    local saved = model:get_state()
    for _ = 1, 2 do
      fails("no input 'sum'", model.run, model, { x = row(0, 0), sum = row(0, 0) })
      fails("batch", model, nd.zeros({ 2, 2 }))
      model:profile({ x = row(5, 5) })
      assert.are.same({ { 2, 30 } }, model(row(1, 1)):totable())
      model:set_state(saved)
    end
    fails("the state must hold sum: float32", model.set_state, model,
      { seed = 0, tensors = { sum = nd.zeros({ 3 }) } })
  end)

  it("may grow, and may also be an output", function()
    local cache = tvm.compile(function(x, past)
      return { all = relay.concatenate({ past, x }, { axis = 0 }) }
    end, {
      inputs = { { name = "x", shape = { "n" } }, { name = "past", shape = { "seen" } } },
      state = { past = "all" },
      outputs = { "all" },
    })
    cache(nd.array({ 1, 2 })):fill(0)
    cache(nd.array({ 3 }))
    assert.are.same({ 1, 2, 3, 4 }, cache(nd.array({ 4 })):totable())
  end)

  it("includes the seed, also on the VM", function()
    sandbox:write_model("noise.onnx", {
      inputs = { { "x", { 4 } } },
      nodes = { { "RandomUniformLike", { "x" }, "y" }, { "NonZero", { "x" }, "z" } },
      outputs = { "y", "z" },
    })
    for _, outputs in ipairs({ { "y" }, { "y", "z" } }) do
      local noise = tvm.compile(sandbox:path("noise.onnx"), { outputs = outputs })
      local x = nd.zeros({ 4 })
      local first = noise(x):totable()
      local saved = noise:get_state()
      local second = noise(x):totable()
      noise:set_state(saved)
      assert.are.same(second, noise(x):totable())
      assert.are_not.same(first, second)
    end
  end)

  it("names what is wrong with it", function()
    fails("state: the model has no input 'total'", tvm.compile, TOTAL, { state = { total = "y" } })
    fails("did you mean 'next'?", tvm.compile, TOTAL, { state = { sum = "nxt" } })
  end)
end)

describe("operators", function()
  it("supplies what the importer lacks", function()
    local function compile(scale)
      return tvm.compile(CUSTOM, { operators = { ["com.acme::Scale"] = scale } })
    end
    local model = compile(function(x, attrs) return x * attrs.by end)
    assert.are.same({ 3, 6 }, model(nd.array({ 2, 4 })):totable())
    fails("operator com.acme::Scale", compile, nil)
    fails("node 'own': output 'y' has no value", compile, function() end)
    fails("must be a function", compile, 3)
  end)

  it("has flags, as do the others", function()
    sandbox:write("own.lua", 'return { ["com.acme::Scale"] = function(x) return x * 0 end }')
    assert.matches("{ 0, 0 }", select(2, sandbox:tvm("run", CUSTOM, "--require", "own.lua")))
    sandbox:save("x.npy", { { 1, 2 }, { 3, 4 } })
    local _, _, remarks = sandbox:tvm("run", TOTAL, "-i", "x.npy", "--state", "sum=next",
      "--dim", "batch=1")
    assert.matches("'batch' may be at most 1", remarks)
  end)
end)

describe("tvm.operator", function()
  it("works on te tensors and on graph values", function()
    local swish = tvm.operator("spec.swish", {
      attrs = { beta = 1 },
      compute = function(x, attrs)
        return te.compute(x.shape, function(...)
          return x(...) * te.sigmoid(attrs.beta * x(...))
        end)
      end,
    })
    local X, x, y = te.placeholder({ 1 }), nd.array({ 2 }), nd.zeros({ 1 })
    tvm.build({ X, swish(X) })(x, y)
    assert.near(2 / (1 + math.exp(-2)), y:item(), 1e-6)
    local model = tvm.compile(function(value) return swish(value, { beta = 0.5 }) end,
      { inputs = { { shape = { "n" } } } })
    assert.near(2 / (1 + math.exp(-1)), model(x):item(), 1e-6)
  end)
end)

describe("tvm.import", function()
  local FRAME = { inputs = { { name = "frame", shape = { "h", 2 }, dtype = "uint8" } } }

  it("gives a function that may be used more than once", function()
    local net = tvm.import(TOTAL)
    local model = tvm.compile(function(frame)
      local x = frame / 2
      return net(net(x, x))
    end, FRAME)
    local y, sum = model(nd.array({ { 1, 2 } }, { dtype = "uint8" }))
    assert.are.same({ { { 2, 220 } }, { { 2, 22 } } }, { y:totable(), sum:totable() })
  end)

  it("checks its arguments, and tvm.compile the function", function()
    local net = tvm.import(TOTAL)
    fails("input 'x' must be float32 { batch, 2 }, not uint8", tvm.compile, net, FRAME)
    fails("input 'sum' is missing", net, row(1, 2))
    fails("a function needs `inputs`", tvm.compile, net)
    fails("returns nothing", tvm.compile, function() end, FRAME)
    fails("'output1' is 3", tvm.compile, function(x) return x, 3 end, FRAME)
  end)
end)

it("keeps a cache's length simple, beside a mask that is sliced to it", function()
  local table_of_ones = nd.full({ 8 }, 1)
  local model = tvm.compile(function(past, x)
    for _ = 1, 3 do
      local range = { begin = { past:dim(0) }, stop = { past:dim(0) + x:dim(0) } }
      x = relay.strided_slice(table_of_ones, range) + x
    end
    return x
  end, { inputs = { { shape = { "past" } }, { shape = { "length" } } } })
  assert.are.same({ "length" }, model.outputs[1].shape)
  assert.are.same({ 3, 3 }, model(nd.zeros({ 6 }), nd.zeros({ 2 })):totable())
  fails("must equal", model, nd.zeros({ 7 }), nd.zeros({ 2 }))
end)

it("loses no new output of the VM to a hasty collector", function()
  local model = tvm.compile(function(x)
    local results = {}
    for level = 1, 12 do results[level] = relay.argwhere(x - level) end
    return results
  end, { inputs = { { name = "x", shape = { "n" } } } })
  local inputs, pause = { x = nd.zeros({ 5000 }) }, collectgarbage("setpause", 100)
  local mode = collectgarbage("incremental", 4, 1000, 20)
  finally(function()
    collectgarbage("incremental", pause, 100, 13)
    collectgarbage(mode)
  end)
  collectgarbage()
  for _ = 1, 3 do
    local out = model:run(inputs)
    for _, output in ipairs(model.outputs) do assert.is_not_nil(out[output.name]) end
  end
end)
