local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local relay, nn, random = tvm.relay, tvm.relay.nn, math.random

local function count_steps(module, options)
  local inputs = {}
  for _, param in ipairs(module.functions.main.params) do
    inputs[param.name] = graphs.tensor(param.shape)
  end
  graphs.assert_compiles(module, options)
  return #relay.build(module, options):profile(inputs)
end

local function layer(x, outputs) return nn.dense(x, graphs.const({ outputs, x:dim(-1) })) end

local function join(axis, ...) return relay.concatenate({ ... }, { axis = axis }) end

local function range(x, axis, begin, length)
  return relay.narrow(x, { axis = axis, begin = begin, length = length })
end

describe("views", function()
  local x = graphs.var("x", { 40, 16 })

  it("give nested concatenations no kernel, though their parts have other readers", function()
    local first = layer(x, 32)
    local second = join(1, first, layer(first, 16))
    local module = graphs.module({ x }, join(1, second, layer(second, 16)))
    assert.are.equal(3, count_steps(module))
    assert.is_true(count_steps(module, { opt_level = 0 }) >= 5)
  end)

  it("copy an operand that is an input, an output, or there twice", function()
    local y = layer(x, 32)
    assert.are.equal(2, count_steps(graphs.module({ x }, join(1, x, y))))
    assert.are.equal(2, count_steps(graphs.module({ x }, join(1, y, y))))
    assert.are.equal(3, count_steps(graphs.module({ x }, join(1, y, layer(x, 48) + 1), y),
      { exact = true }))
  end)

  it("let several kernels read a slice where it lies, in any shape", function()
    local part = range(layer(x, 64), 1, 16, 32)
    local heads = relay.reshape(part, { newshape = { 40, 2, 16 } })
    assert.are.equal(3, count_steps(graphs.module({ x }, layer(part, 16), layer(heads, 16))))
  end)

  it("are not given to an opaque operator", function()
    local sorted = relay.sort(x)
    graphs.assert_compiles(graphs.module({ x }, join(1, sorted, layer(sorted, 32))))
  end)

  local WIDTHS = { 1, 5, 16, 32, 48, 70 }

  local STEPS = {
    function(a) return layer(a, WIDTHS[random(#WIDTHS)]) end,
    function(a) return relay.tanh(a) end,
    function(a) return nn.softmax(a) end,
    function(a, b) return join(2, a, b) end,
    function(a, b) return join(2, relay.tanh(b), layer(a, 16), a) end,
    function(a, b)
      local tall = join(1, layer(a, 16), layer(b, 16))
      return range(tall, 1, 1, 3) + relay.sum(tall, { axis = 1, keepdims = true })
    end,
    function(a)
      local length = math.min(WIDTHS[random(#WIDTHS)], a:dim(2))
      return range(a, 2, random(0, a:dim(2) - length), length)
    end,
    function(a)
      local rows = relay.reshape(a, { newshape = { -1, a:dim(2) } })
      return relay.reshape(layer(rows, 32), { newshape = { -1, 3, 32 } })
    end,
  }

  local function compare(seed)
    math.randomseed(seed)
    local batch = seed % 2 == 0 and tvm.te.size_var("batch") or random(1, 12)
    local values = { graphs.var("x", { batch, 3, 32 }) }
    local function recent() return values[random(math.max(#values - 3, 1), #values)] end
    for _ = 1, 10 do values[#values + 1] = STEPS[random(#STEPS)](recent(), recent()) end
    local module = graphs.module({ values[1] }, join(2, table.unpack(values, 9)), recent())
    local plain, optimized = relay.build(module, { opt_level = 0 }), relay.build(module)
    for _, size in ipairs(type(batch) == "number" and { batch } or { 1, 0, 7 }) do
      local input = graphs.tensor({ size, 3, 32 })
      graphs.assert_same_tensors({ plain(input) }, { optimized(input) }, "seed " .. seed)
    end
  end

  it("keep the values of random graphs, with fixed and open batches", function()
    for seed = 1, 4 do compare(seed) end
  end)

  it("do so by the dozen #heavy", function()
    for seed = 5, 50 do compare(seed) end
  end)
end)
