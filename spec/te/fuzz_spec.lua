-- Random schedules of random computes. TVM_FUZZ_SEEDS sets how many, and TVM_FUZZ_FIRST the first.
-- All are interpreted, and TVM_FUZZ_COMPILE_EVERY says which share is compiled too.

local choices = require("spec.support.choices")
local fuzzer = require("spec.support.schedule_fuzzer")
local sampled_target = require("spec.support.codegen").sampled_target

local function check_seeds(first, count, compile_every, target)
  local accepted = 0
  for seed = first, first + count - 1 do
    local machine = seed % compile_every == 0 and (target or sampled_target(seed // compile_every))
    if fuzzer.check(seed, machine or nil) then accepted = accepted + 1 end
  end
  assert.is_true(accepted >= 0.85 * count - 1,
    ("only %d of %d were accepted"):format(accepted, count))
end

describe("random schedules", function()
  it("compute what the plain schedule does", function()
    local first, count = choices.seeds(400)
    check_seeds(first, count, math.tointeger(tonumber(os.getenv("TVM_FUZZ_COMPILE_EVERY"))) or 4)
  end)

  it("do so for many more seeds #heavy", function() check_seeds(100001, 3000, 3) end)

  it("do so through the C back end #heavy", function() check_seeds(200001, 150, 1, "c") end)
end)
