-- Random networks with every pass and schedule, against a kernel for each of their operators.

local choices = require("spec.support.choices")
local compare_network = require("spec.support.compare_network")
local tvm = require("tvm")

local relay = tvm.relay

---A fused kernel rounds to float16 less often, and each rounding is up to 5e-4.
local TOLERANCES = { float32 = 1e-5, float16 = 1e-2 }

local function compare(seed) compare_network(seed, relay.build, TOLERANCES) end

describe("a random network", function()
  local first, count = choices.seeds(60)
  for seed = first, first + count - 1 do
    local tag = seed < first + 8 and "" or " #heavy"
    it(("keeps its values, for seed %d%s"):format(seed, tag), function() compare(seed) end)
  end
end)
