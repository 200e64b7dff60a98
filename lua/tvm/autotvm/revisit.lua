-- With the time that is left, give each layer's losing implementations a second chance. They lost
-- with untuned kernels, so theirs are tuned now, and both go into the model together.

local Journal = require("tvm.autotvm.journal")
local lists = require("tvm.runtime.lists")
local search = require("tvm.autotvm.search")
local settle = require("tvm.autotvm.settle")
local tasks = require("tvm.autotvm.tasks")

---Of the model's time; and of the speed of the layer's best implementation.
local LEAST_SHARE, LEAST_RELATIVE_SPEED = 0.05, 0.4
---A compile, a search and a challenge, with the last one's time to spare.
local CHALLENGES_NEEDED = 3

---@return { layer: tvm.Task, choices: tvm.Choices, promise: number }[] The most promising first.
local function runners_up(run, layers)
  local found = {}
  for _, layer in ipairs(layers) do
    local history, best = run.journal:of(layer.key), 1
    for _, entry in ipairs(history) do best = math.max(best, entry.gain) end
    for _, entry in ipairs(layer.seconds >= LEAST_SHARE * run.seconds and history or {}) do
      if not entry.is_refuted and entry.gain >= LEAST_RELATIVE_SPEED * best then
        local promise = layer.seconds * entry.gain / best
        found[#found + 1] = { layer = layer, choices = entry.choices, promise = promise }
      end
    end
  end
  table.sort(found, function(a, b) return a.promise > b.promise end)
  return found
end

---The kernels that only the other version has.
local function new_kernels(run, version, layer, sizes)
  local is_known, found = {}, {}
  for _, site in ipairs(run.version.sites) do is_known[site.key] = true end
  for _, task in ipairs(tasks.kernels(version, {}, sizes)) do
    if not is_known[task.key] then found[#found + 1], task.seconds = task, layer.seconds end
  end
  tasks.begin(found, version.choices, run.journal)
  return found
end

local function try(run, layer, choices, sizes)
  layer.candidates.best, layer.candidates.gain = choices, 1
  local version = run:compile(settle.with_best(run.version.choices, { layer }))
  if not version then return end
  local kernels = new_kernels(run, version, layer, sizes)
  search(run, kernels, run:before_challenges(1))
  local winners = settle.winners(run, kernels)
  if not winners[1] then return end
  local changed = lists.join({ layer }, winners)
  run:challenge(settle.with_best(run.version.choices, changed), changed)
end

---@param run tvm.TuningRun
---@param layers tvm.Task[]
---@param sizes table<string, integer>[]
return function(run, layers, sizes)
  for _, loser in ipairs(runners_up(run, layers)) do
    if not run:has_time_for(CHALLENGES_NEEDED, run.deadline) then return end
    local current = run.version.choices[loser.layer.key] or {}
    if Journal.name_of(loser.choices) ~= Journal.name_of(current) then
      try(run, loser.layer, loser.choices, sizes)
    end
  end
end
