local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local relay, nn, random = tvm.relay, tvm.relay.nn, math.random

local function transposed(x, ...) return relay.transpose(x, { axes = { ... } }) end

-- What exporters put between the two products.
local SPELLINGS = {
  function(scores) return nn.softmax(scores) end,
  function(scores, mask) return nn.softmax(scores / 3 + (1 - mask) * -50) end,
  function(scores, mask)
    local weights = nn.softmax(relay.where(relay.greater(mask, 0), scores, -math.huge))
    return relay.where(relay.isnan(weights), 0, weights)
  end,
  function(scores) return nn.masked_softmax(nn.band_mask(relay.tanh(scores), { after = 0 })) end,
}

local function shapes_of(sizes)
  local batch, heads, keys = sizes.batch, sizes.heads, sizes.keys
  return {
    { batch, sizes.queries, heads, sizes.width },
    { batch, keys, heads, sizes.width },
    { batch, keys, heads, sizes.value_width },
    { batch, 1, 1, keys },
  }
end

local function attention(sizes, spelling, is_transposed)
  local params = {}
  for position, shape in ipairs(shapes_of(sizes)) do
    params[position] = graphs.var("x" .. position, shape)
  end
  local q, k, v, mask = table.unpack(params)
  local weights = spelling(relay.matmul(transposed(q, 0, 2, 1, 3), transposed(k, 0, 2, 3, 1)), mask)
  local result = relay.matmul(weights, transposed(v, 0, 2, 1, 3))
  return graphs.module(params, is_transposed and transposed(result, 0, 2, 1, 3) or result)
end

local function random_sizes(most_queries)
  return {
    batch = random(2),
    heads = random(3),
    queries = random(4, most_queries),
    keys = random(70),
    width = random(40),
    value_width = random(70),
  }
end

local function compare(seed)
  math.randomseed(seed)
  local sizes, declared = random_sizes(seed % 5 == 0 and 400 or 60), {}
  local open = seed % 2 == 0 and { batch = true, queries = true, keys = true } or {}
  for name, size in pairs(sizes) do
    declared[name] = open[name] and tvm.te.size_var(name) or size
  end
  local module = attention(declared, SPELLINGS[seed // 2 % #SPELLINGS + 1], seed % 3 > 0)
  local plain, fused = relay.build(module, { opt_level = 0 }), relay.build(module)
  for _, queries in ipairs(open.queries and { sizes.queries, 1, 300 } or { sizes.queries }) do
    sizes.queries = queries
    local inputs = {}
    for position, shape in ipairs(shapes_of(sizes)) do inputs[position] = graphs.tensor(shape) end
    graphs.assert_same_tensors({ plain(table.unpack(inputs)) }, { fused(table.unpack(inputs)) },
      "seed " .. seed)
  end
end

describe("attention", function()
  local SIZES = { batch = 1, heads = 2, queries = 30, keys = 21, width = 8, value_width = 20 }

  it("is one step that stores no scores, in each spelling", function()
    for _, spelling in ipairs(SPELLINGS) do
      local module = attention(SIZES, spelling, true)
      local model = relay.build(module)
      local inputs = graphs.random_inputs(module)
      graphs.assert_same_tensors(graphs.interpret(module, inputs),
        { model(table.unpack(inputs)) }, "attention")
      assert.is_true(model.memory.arena < 2 * 30 * 21 * 4)
      assert.is_true(model.step_count <= 2)
    end
  end)

  it("is one group from the operator too", function()
    local q, k = graphs.var("q", { 1, 2, 30, 8 }), graphs.var("k", { 1, 2, 40, 8 })
    local module = graphs.module({ q, k }, nn.attention(q, k, k, { causal = true }))
    local outline = graphs.outline(relay.optimize(module))
    assert.matches("matmul band_mask masked_softmax matmul%)$", outline)
    graphs.assert_compiles(module)
  end)

  it("keeps its weights apart when they are an output too", function()
    local q = graphs.var("q", { 30, 8 })
    local weights = nn.softmax(relay.matmul(q, relay.transpose(q)))
    graphs.assert_compiles(graphs.module({ q }, relay.matmul(weights, q), weights))
    graphs.assert_compiles(graphs.module({ q }, relay.matmul(weights, q)))
  end)

  it("agrees with separate kernels on random sizes, fixed and open", function()
    for seed = 1, 3 do compare(seed) end
  end)

  it("does so by the dozen #heavy", function()
    for seed = 4, 32 do compare(seed) end
  end)
end)
