local graphs = require("spec.support.graphs")
local random_graph = require("spec.support.random_graph")
local relay = require("tvm").relay

local transform = relay.transform

local rewrites = transform.Sequential({
  transform.SimplifyExpr(),
  transform.SimplifyInference(),
  transform.FoldScaleAxis(),
  transform.ConvertLayout(),
  transform.SinkReshapes(),
  transform.EliminateCommonSubexpr(),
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

describe("random graphs", function()
  it("keep their values through the passes", function() check_rewrites(1, 30) end)
  it("compile to the interpreter's values", function() check_models(1, 6) end)
  it("do so with `exact`", function() check_models(7, 8, { exact = true }) end)
  it("do so with no pass", function() check_models(1, 2, { opt_level = 0 }) end)

  it("do all that by the hundred #heavy", function()
    check_rewrites(31, 500)
    check_models(9, 150)
    check_models(3, 20, { opt_level = 0 })
  end)
end)
