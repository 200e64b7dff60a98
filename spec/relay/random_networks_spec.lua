-- Random networks with every pass and schedule, against a kernel for each of their operators.

local choices = require("spec.support.choices")
local codegen = require("spec.support.codegen")
local graphs = require("spec.support.graphs")
local random_network = require("spec.support.random_network")
local tvm = require("tvm")

local relay = tvm.relay

---A fused kernel rounds to float16 less often, and each rounding is up to 5e-4.
local TOLERANCES = { float32 = 1e-5, float16 = 1e-2 }

local function compare(seed)
  math.randomseed(seed)
  graphs.seed(seed)
  local module, shapes, dtype = random_network()
  local options = { target = codegen.sampled_target(seed), threads = math.random(2) }
  local plain, optimized = relay.build(module, { opt_level = 0 }), relay.build(module, options)
  for _, shape in ipairs(shapes) do
    local input = graphs.tensor(shape)
    graphs.assert_same_tensors({ plain(input) }, { optimized(input) }, table.concat(shape, "x"),
      TOLERANCES[dtype])
  end
end

describe("a random network", function()
  local first, count = choices.seeds(60)
  for seed = first, first + count - 1 do
    local tag = seed < first + 8 and "" or " #heavy"
    it(("keeps its values, for seed %d%s"):format(seed, tag), function() compare(seed) end)
  end
end)
