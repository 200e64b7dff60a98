-- Random scripts. TVM_FUZZ_SEEDS sets how many, and TVM_FUZZ_FIRST the first.

local choices = require("spec.support.choices")
local plain_lua = require("spec.support.plain_lua")
local random_script = require("spec.support.random_script")
local sampled_target = require("spec.support.codegen").sampled_target
local tvm = require("tvm")

---Returns whether the script ran to its end.
local function check(seed)
  local text, arguments, env = random_script.new(seed)
  local script = tvm.script(text, { env = env, target = sampled_target(seed) })
  local agrees, outcome = pcall(plain_lua.compare, script, text, arguments, env)
  if agrees then return outcome end
  if tostring(outcome):find("trips of the parallel loop", 1, true) then return false end
  error(("seed %d: %s\n%s"):format(seed, outcome, text), 0)
end

local function check_seeds(first, count)
  local completed = 0
  for seed = first, first + count - 1 do
    if check(seed) then completed = completed + 1 end
  end
  assert.is_true(completed >= 0.6 * count - 1, ("only %d of %d ran"):format(completed, count))
end

describe("random scripts", function()
  it("compute exactly what the Lua interpreter does", function()
    check_seeds(choices.seeds(80))
  end)

  it("do so for many more seeds #heavy", function() check_seeds(100001, 1000) end)
end)
