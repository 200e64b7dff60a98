-- How far the worst slice of a run by `model:steps` overruns its budget.

local folders = require("bench.folders")
local native = require("tvm.native")
local timer = require("tvm.runtime.timer")
local turns = require("bench.turns")
local tvm = require("tvm")

local BUDGET_SECONDS = 0.001
local RUNS_PER_ROUND = 3

local function worst_overrun(job, first_budget)
  local worst, budget = 0, first_budget
  repeat
    local start = native.seconds()
    local is_complete = job:advance(budget)
    worst, budget = math.max(worst, native.seconds() - start - budget), BUDGET_SECONDS
  until is_complete
  return worst
end

local function prepare(settings, path)
  local model = tvm.compile(path)
  local input = model.inputs[1]
  local inputs = { [input.name] = tvm.nd.random(input.shape, { seed = 1 }) }
  local name, out = model.outputs[1].name, model:new_outputs(inputs)
  local expected = model:run(inputs)[name]:tobytes()
  return function()
    local samples, runs = {}, RUNS_PER_ROUND * turns.rounds(settings)
    for run = 1, runs do
      -- Each run starts with another budget, so that its slices end in other places.
      out[name]:fill(0)
      samples[run] = worst_overrun(model:steps(inputs, out), BUDGET_SECONDS * run / runs)
      assert(out[name]:tobytes() == expected, "slices gave another result than a whole run")
    end
    return { ours = timer.summarize(samples) }
  end
end

local suite = { title = "The overrun of a time slice" }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local cases = {}
  for position, network in ipairs(folders.resnets()) do
    cases[position] = {
      name = network.name,
      prepare = function() return prepare(settings, network.locate()) end,
    }
  end
  return cases
end

return suite
