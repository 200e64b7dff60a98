local graphs = require("spec.support.graphs")
local random_graph = require("spec.support.random_graph")
local relay = require("tvm").relay

local transform = relay.transform

local rewrites = transform.Sequential({
  transform.SimplifyExpr(),
  transform.SimplifyInference(),
  transform.FoldScaleAxis(),
  transform.ForwardFoldScaleAxis(),
  transform.PoolBeforeLayers(),
  transform.ConvertLayout(),
  transform.FoldShuffles(),
  transform.SinkReshapes(),
  transform.EliminateCommonSubexpr(),
  transform.CombineParallelLayers(),
})

local function check_rewrites(first, last)
  for seed = first, last do
    local ok, failure = pcall(graphs.after, rewrites, random_graph(seed, 10))
    assert(ok, ("seed %d: %s"):format(seed, failure))
  end
end

local function check_models(first, last, options)
  for seed = first, last do
    local ok, failure = pcall(graphs.assert_compiles, random_graph(seed, 10), options)
    assert(ok, ("seed %d: %s"):format(seed, failure))
  end
end

local function compare_open_model(seed)
  local module = random_graph(seed, 8, true)
  local plain, optimized = relay.build(module, { opt_level = 0 }), relay.build(module)
  local channels = module.functions.main.params[1]:dim(1)
  for _, shape in ipairs({ { 1, channels, 1, 1 }, { 2, channels, 4, 7 }, { 3, channels, 6, 2 } }) do
    local a, b = graphs.tensor(shape), graphs.tensor(shape)
    graphs.assert_same_tensors({ plain(a, b) }, { optimized(a, b) }, "open model")
  end
end

local function check_open_models(first, last)
  for seed = first, last do
    local ok, failure = pcall(compare_open_model, seed)
    assert(ok, ("seed %d: %s"):format(seed, failure))
  end
end

describe("random graphs", function()
  it("keep their values through the passes", function() check_rewrites(1, 30) end)
  it("compile to the interpreter's values", function() check_models(1, 6) end)
  it("do so with `exact`", function() check_models(7, 8, { exact = true }) end)
  it("do so with no pass", function() check_models(1, 2, { opt_level = 0 }) end)
  it("with open sizes agree with passes on and off", function() check_open_models(1, 3) end)

  it("do all that by the hundred #heavy", function()
    check_rewrites(31, 500)
    check_models(9, 150)
    check_open_models(4, 60)
    check_models(3, 20, { opt_level = 0 })
  end)
end)
