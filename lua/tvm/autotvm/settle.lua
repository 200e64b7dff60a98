-- The graph tuner: decide in the whole model which of the winners to keep.
--
-- Alone, a kernel finds its weights in the cache and its input where it left it. In the model, an
-- implementation changes what its neighbours fuse with, and a schedule what they find in the cache.
-- So all winners go in at once, those whose steps got slower come out, and what is left must win.

local Journal = require("tvm.autotvm.journal")
local tables = require("tvm.tables")
local tasks = require("tvm.autotvm.tasks")

local settle = {}

---A step must be this much faster in the model for its choices to stay in a second try.
local LEAST_STEP_GAIN = 1.01

---@param choices table<string, tvm.Choices>
---@param chosen tvm.Task[]
---@return table<string, tvm.Choices> choices With the best of each of those.
function settle.with_best(choices, chosen)
  local result = tables.with(choices)
  for _, task in ipairs(chosen) do result[task.key] = task.candidates.best end
  return result
end

local function saving_of(task) return task.seconds * (1 - 1 / task.candidates.gain) end

---The greatest saving first.
---@param run tvm.TuningRun
---@param listed tvm.Task[]
---@return tvm.Task[] winners
---@return number share Of the model's time, which they should save.
function settle.winners(run, listed)
  local winners, saving = {}, 0
  for _, task in ipairs(listed) do
    local own = run.version.choices[task.key] or {}
    if Journal.name_of(task.candidates.best) ~= Journal.name_of(own) then
      winners[#winners + 1], saving = task, saving + saving_of(task)
    end
  end
  table.sort(winners, function(a, b) return saving_of(a) > saving_of(b) end)
  return winners, saving / run.seconds
end

local function refute(run, task)
  run.journal:add(task.key, { choices = task.candidates.best, gain = 1, is_refuted = true })
  task.candidates.best, task.candidates.gain = run.version.choices[task.key] or {}, 1
  task.candidates.knobs = task.knobs
end

---Those whose own steps gained between two profiles.
local function gaining(listed, winners, steps)
  local before, after = tasks.seconds_in(listed, steps[1]), tasks.seconds_in(listed, steps[2])
  local totals, kept = { 0, 0 }, tables.set_of(winners)
  -- The unchanged steps show how the machine's speed moved from one profile to the other.
  for _, task in ipairs(listed) do
    if not kept[task] then totals = { totals[1] + before[task], totals[2] + after[task] } end
  end
  local drift = totals[1] > 0 and totals[2] > 0 and totals[2] / totals[1] or 1
  local passed, failed = {}, {}
  for _, task in ipairs(winners) do
    table.insert(before[task] * drift >= after[task] * LEAST_STEP_GAIN and passed or failed, task)
  end
  return passed, failed
end

---@param run tvm.TuningRun
---@param listed tvm.Task[] Kernels.
function settle.kernels(run, listed)
  local winners = settle.winners(run, listed)
  local outcome = winners[1]
    and run:challenge(settle.with_best(run.version.choices, winners), winners, true)
  if not outcome or outcome.is_win then return end
  local passed, failed = {}, winners
  if outcome.steps then passed, failed = gaining(listed, winners, outcome.steps) end
  for _, task in ipairs(failed) do refute(run, task) end
  -- Gains that are too small to show yet stay, to be tried again with later ones.
  if passed[1] and failed[1] then
    run:challenge(settle.with_best(run.version.choices, passed), passed)
  end
end

---Other implementations make other steps, so the winners are halved until some part wins.
---@param run tvm.TuningRun
---@param listed tvm.Task[] Layers.
---@param deadline number
function settle.layers(run, listed, deadline)
  local groups = { (settle.winners(run, listed)) }
  while groups[1] and groups[1][1] do
    local group = table.remove(groups, 1)
    local outcome = run:challenge(settle.with_best(run.version.choices, group), group)
    if not outcome then return end
    if not outcome.is_win and #group == 1 then refute(run, group[1]) end
    if not run:has_time_for(1, deadline) then return end
    if not outcome.is_win and #group > 1 then
      groups[#groups + 1] = table.move(group, 1, #group // 2, 1, {})
      groups[#groups + 1] = table.move(group, #group // 2 + 1, #group, 1, {})
    end
  end
end

---Try the knobs of the graph's own passes, each in the whole model.
---@param run tvm.TuningRun
---@param task tvm.Task
---@param deadline number
function settle.graph(run, task, deadline)
  local search = task.candidates --[[@as tvm.Candidates]]
  while run:has_time_for(1, deadline) do
    local holder, choices, changes = search.best, search:next()
    if not (choices and changes) or #changes > 1 then return end
    search.best = choices
    local outcome = run:challenge(settle.with_best(run.version.choices, { task }), { task })
    search.best = holder
    if not outcome then return end
    search:report({ holder = holder, challenger = choices }, changes, outcome)
    run.journal:add(task.key, { choices = choices, gain = outcome.ratio or 0 })
  end
end

return settle
