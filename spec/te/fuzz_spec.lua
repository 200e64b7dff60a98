-- Random schedules of random computes. TVM_FUZZ_SEEDS sets how many, and TVM_FUZZ_FIRST the first.
-- All are interpreted, and TVM_FUZZ_COMPILE_EVERY says which share is compiled too.

local choices = require("spec.support.choices")
local fuzzer = require("spec.support.schedule_fuzzer")
local random_compute = require("spec.support.random_compute")
local random_schedule = require("spec.support.random_schedule")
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
  it("use every primitive", function()
    local unused = {}
    for name in ([[split tile fuse reorder unroll vectorize parallel partition accumulate_at
      compute_inline compute_at compute_root store_at store_root reorder_storage storage_align
      prefetch pragma tensorize cache_read cache_write rfactor]]):gmatch("%S+") do
      unused[name] = true
    end
    for seed = 1, 200 do
      math.randomseed(seed)
      for _, step in ipairs(select(2, random_schedule(random_compute().outputs))) do
        if not step.refusal then unused[step.text:match(": (%S+)")] = nil end
      end
    end
    assert.are.same({}, unused)
  end)

  it("compute what the plain schedule does", function()
    local first, count = choices.seeds(400)
    check_seeds(first, count, math.tointeger(tonumber(os.getenv("TVM_FUZZ_COMPILE_EVERY"))) or 4)
  end)

  it("do so for many more seeds #heavy", function() check_seeds(100001, 3000, 3) end)

  it("do so through the C back end #heavy", function() check_seeds(200001, 150, 1, "c") end)
end)
