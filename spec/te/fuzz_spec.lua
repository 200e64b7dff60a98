-- Random schedules of random computes. TVM_FUZZ_SEEDS sets how many, and TVM_FUZZ_FIRST the first.

local choices = require("spec.support.choices")
local fuzzer = require("spec.support.schedule_fuzzer")
local sampled_target = require("spec.support.codegen").sampled_target

local function check_seeds(first, count, target)
  local accepted = 0
  for seed = first, first + count - 1 do
    if fuzzer.check(seed, target or sampled_target(seed)) then accepted = accepted + 1 end
  end
  assert.is_true(accepted >= 0.85 * count - 1,
    ("only %d of %d were accepted"):format(accepted, count))
end

describe("random schedules", function()
  it("compute what the plain schedule does", function()
    check_seeds(choices.seeds(200))
  end)

  it("do so for many more seeds #heavy", function() check_seeds(100001, 1500) end)

  it("do so through the C back end #heavy", function() check_seeds(200001, 150, "c") end)
end)
