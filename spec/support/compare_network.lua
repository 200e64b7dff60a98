-- Compares a seeded random network, as `build` compiles it, with a kernel for each operator.

local codegen = require("spec.support.codegen")
local graphs = require("spec.support.graphs")
local random_network = require("spec.support.random_network")
local relay = require("tvm").relay

return function(seed, build, tolerances)
  math.randomseed(seed)
  graphs.seed(seed)
  local module, shapes, dtype = random_network()
  local options = { target = codegen.sampled_target(seed), threads = math.random(2) }
  local plain, optimized = relay.build(module, { opt_level = 0 }), build(module, options)
  for _, shape in ipairs(shapes) do
    local input = graphs.tensor(shape)
    graphs.assert_same_tensors({ plain(input) }, { optimized(input) }, table.concat(shape, "x"),
      tolerances[dtype])
  end
end
