-- Spend a span of time on trials of single kernels or layers, each where it promises most.

local process = require("tvm.process")
local workloads = require("tvm.autotvm.workloads")

---Parts that take less of a run than this cannot show in its time.
local LEAST_SHARE = 0.002
---After so many misses in a row, a task promises half as much.
local PATIENCE = 4
local MOST_FAILURES = 4
local FIRST_TRIAL_SECONDS = 0.1

local function promise_of(task)
  local search = task.candidates
  local trial_seconds = (task.spent + FIRST_TRIAL_SECONDS) / (task.trials + 1)
  local at_stake = task.seconds / search.gain * task.room
  local weariness = (1 + (search.misses + task.running) / PATIENCE) ^ 2
  return at_stake / math.sqrt(trial_seconds) / weariness
end

---@return tvm.TuningTrial?
local function next_trial(open)
  while open[1] do
    local best = 1
    for position, task in ipairs(open) do
      if promise_of(task) > promise_of(open[best]) then best = position end
    end
    local task = open[best]
    local choices, changes = task.candidates:next()
    -- If nothing has run, the kernel itself refuses made-up arguments.
    if choices and (task.has_run or task.trials < MOST_FAILURES) then
      task.running = task.running + 1
      return { workload = task.workload, holder = task.candidates.best, challenger = choices,
        task = task, changes = changes, started = process.now() }
    end
    table.remove(open, best)
  end
end

---@param run tvm.TuningRun
local function take_outcome(run, trial, outcome)
  local task = trial.task
  local search, gain_before = task.candidates, task.candidates.gain
  task.running, task.trials = task.running - 1, task.trials + 1
  task.spent = task.spent + process.now() - trial.started
  task.has_run = task.has_run or not outcome.failure
  local is_win = search:report(trial, trial.changes, outcome)
  -- Other choices lead to other knobs.
  if is_win and task.kind == "kernel" then
    search.knobs = workloads.make(task.workload, search.best, run.judge.ring).knobs
  end
  local gain = gain_before * (outcome.ratio or 0)
  run:note_trial(task, { choices = trial.challenger, gain = gain, is_win = is_win or nil }, outcome)
end

---@param run tvm.TuningRun
---@param listed tvm.Task[]
---@param deadline number
---@return boolean is_exhausted Nothing is left to try.
return function(run, listed, deadline)
  local open, running = {}, 0
  for _, task in ipairs(listed) do
    local is_worthwhile = task.seconds >= LEAST_SHARE * run.seconds and not task.is_closed
    if is_worthwhile then open[#open + 1] = task end
    task.running = 0
  end
  while not run:is_interrupted() do
    while running < run.judge.width do
      local trial = next_trial(open)
      if not trial then break end
      run.judge:submit(trial)
      running = running + 1
    end
    if running == 0 then return true end
    local trial, outcome = run.judge:collect(deadline)
    if not trial then break end
    running = running - 1
    take_outcome(run, trial, outcome)
  end
  run.judge:withdraw()
  return false
end
