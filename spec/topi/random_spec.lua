local tvm = require("tvm")
local nd, relay = tvm.nd, tvm.relay
local random = relay.random

local COUNT = 200000

local function model_of(outputs, params, threads)
  local main = relay.func(params or {}, relay.tuple(outputs))
  return relay.build(relay.module({ main = main }), { threads = threads })
end

local function moments(tensor)
  local sum, squares = 0, 0
  for _, x in ipairs(tensor:totable()) do sum, squares = sum + x, squares + x * x end
  return sum / tensor.size, squares / tensor.size - (sum / tensor.size) ^ 2
end

describe("random operators", function()
  local function uniform(count) return random.uniform(random.key(), { shape = { count } }) end

  it("draw anew on each run, and are neither folded nor merged", function()
    local model = model_of({ uniform(4), uniform(4) })
    local first, second = model()
    assert.are_not.same(first:totable(), second:totable())
    assert.are_not.same(first:totable(), model():totable())
  end)

  it("repeat after a seed, in each instance alone", function()
    local model = model_of({ uniform(4) })
    local clone = model:clone()
    model:seed(7)
    local first, second = model():totable(), model():totable()
    clone:seed(7)
    model:seed(8)
    assert.are.same(first, clone():totable())
    assert.are_not.same(first, model():totable())
    assert.are.same(second, clone():totable())
    assert.error_matches(function() model:seed(0.5) end, "a seed is an integer")
  end)

  it("draw anew on each trip of a loop", function()
    local function trip(count)
      return relay.less(count, 1), { count + 1 }, { uniform(2) }
    end
    local model = model_of({ (select(2, relay.loop(relay.const(true), { relay.const(0) }, trip))) })
    model:seed(1)
    local rows = model():totable()
    assert.are_not.same(rows[1], rows[2])
    model:seed(1)
    assert.are.same(rows, model():totable())
  end)

  it("do not depend on the number of threads", function()
    local normal = random.normal(random.key(), { shape = { 1000, 1000 } })
    assert(model_of({ normal }, {}, 1)():tobytes() == model_of({ normal }, {}, 3)():tobytes())
  end)

  it("give SplitMix64's numbers for a key", function()
    local key = relay.const(1234567, "uint64")
    local drawn = model_of({ random.uniform(key, { shape = { 2 }, dtype = "float64" }) })()
    assert.are.same({ (6457827717110365317 >> 11) / 2 ^ 53, (3203168211198807973 >> 11) / 2 ^ 53 },
      drawn:totable())
  end)

  it("have the moments of their distributions", function()
    local shape = { COUNT }
    local chances = relay.full({ shape = shape, value = 0.25 })
    local drawn = { model_of({
      random.uniform(random.key(), { shape = shape, low = -1, high = 2 }),
      random.uniform(random.key(), { shape = shape, dtype = "float16" }),
      random.normal(random.key(), { shape = shape, mean = 3, scale = 0.5 }),
      random.bernoulli(random.key(), chances):astype("float32"),
    })() }
    local expected = { { 0.5, 0.75 }, { 0.5, 1 / 12 }, { 3, 0.25 }, { 0.25, 0.1875 } }
    for position, tensor in ipairs(drawn) do
      local mean, variance = moments(tensor)
      assert.are.near(expected[position][1], mean, 0.01)
      assert.are.near(expected[position][2], variance, 0.01)
    end
  end)

  it("choose classes by their weights, and never one of weight 0", function()
    local logits = relay.var("logits", { shape = { tvm.te.var("rows"), 4 } })
    local chosen = random.multinomial(random.key(), logits, { sample_size = COUNT })
    local weights, counts = { 0, 0.75, 0.25, 0 }, { 0, 0, 0, 0 }
    local row = nd.array({ { -math.huge, 1000 + math.log(3), 1000, -math.huge } })
    for _, class in ipairs(model_of({ chosen }, { logits })(row):totable()[1]) do
      counts[class + 1] = counts[class + 1] + 1
    end
    for class, weight in ipairs(weights) do
      assert.are.near(weight, counts[class] / COUNT, weight * 0.02)
    end
  end)
end)
