-- What all tuners of templates share. Each differs only in the points that it proposes.
--
-- Every trial is a duel with the best so far, so speeds stay comparable while the machine's drifts.

local Journal = require("tvm.autotvm.journal")
local Random = require("tvm.autotvm.random")
local errors = require("tvm.runtime.errors")
local options = require("tvm.runtime.options")
local process = require("tvm.process")
local record_sources = require("tvm.records.sources")
local records = require("tvm.records")
local tasks = require("tvm.autotvm.task")
local venue = require("tvm.autotvm.venue")

---@class tvm.Tuner
---@field task tvm.TemplateTask
---@field space tvm.Space
---@field random tvm.Random
---@field visited table<integer, boolean> The points that were proposed, in this run or another.
---@field visit_count integer
---@field measured { point: integer, speed: number }[] Speeds are relative; 0 is a failure.
---@field best? { point: integer, speed: number, choices: tvm.Choices }
---@field propose fun(self: tvm.Tuner): integer A point that is not visited. There is one.
local Tuner = {}

---@class tvm.TunerOptions: tvm.VenueOptions
---@field n_trial? integer By default until the space or the time is used up.
---@field seconds? number
---@field early_stopping? integer Stop after so many trials without a new best.
---@field records? string|false The file to add to. By default the user's own.
---@field callback? fun(choices: tvm.Choices, outcome: tvm.Outcome) After each trial.

local OPTIONS = venue.with_options({ n_trial = "integer", seconds = "number",
  early_stopping = "integer", records = "string|boolean", callback = "function" })

---@param class table Its own methods.
---@param name string
---@param types table<string, string> Its options, besides `seed`.
---@return fun(task: tvm.TemplateTask, given?: table): tvm.Tuner constructor
function Tuner.define(class, name, types)
  class.__index, types.seed = class, "integer"
  setmetatable(class, { __index = Tuner })
  return function(task, given)
    if not tasks.is_task(task) then
      errors.raise("%s: expected a task from task.create, not %s", name, errors.describe(task))
    end
    local self = setmetatable(options.check(name, given, types), class)
    for option in pairs(types) do
      if option ~= "seed" and self[option] <= 0 then
        errors.raise("%s: `%s` must be positive", name, option)
      end
    end
    self.task, self.space, self.random = task, task.config_space, Random.new(self.seed or 0)
    self.visited, self.visit_count, self.measured = {}, 0, {}
    return self
  end
end

---@return integer point Any that is not visited. There must be one.
function Tuner:random_point()
  local point = self.random:below(self.space.size)
  for _ = 1, 100 do
    if self.visited[point] then point = self.random:below(self.space.size) end
  end
  while self.visited[point] do point = (point + 1) % self.space.size end
  return point
end

---@return { point: integer, speed: number }[] measured The fastest first.
function Tuner:ranked()
  local ranked = table.move(self.measured, 1, #self.measured, 1, {})
  table.sort(ranked, function(a, b)
    return a.speed > b.speed or a.speed == b.speed and a.point < b.point
  end)
  return ranked
end

---@param point integer
function Tuner:visit(point)
  if not self.visited[point] then self.visit_count = self.visit_count + 1 end
  self.visited[point] = true
end

---@param point integer
---@param speed number
---@param is_win? boolean
function Tuner:learn(point, speed, is_win)
  self:visit(point)
  table.insert(self.measured, { point = point, speed = speed })
  if is_win then
    self.best = { point = point, speed = speed, choices = self.space:choices(point) }
  end
end

---Whatever replaces the latest record must have beaten it, so that is the best.
---@return boolean is_recorded False if the best so far is only in the journal.
local function resume(self, journal, key)
  for _, entry in ipairs(journal:of(key)) do
    local point = self.space:find(entry.choices)
    if point and not self.visited[point] then self:learn(point, entry.gain, entry.is_win) end
  end
  local choices = journal:recorded_for(self.task.workload.key)
  local point = choices and self.space:find(choices)
  if point and not (self.best and self.best.point == point) then
    self:learn(point, self.best and self.best.speed or 1, true)
  end
  return point ~= nil or not self.best
end

---Until some point has run, a trial is a duel with itself, and only one is under way.
local function submit(self, judge)
  local point = not self.best and not self.visited[0] and 0 or self:propose()
  local choices = self.space:choices(point)
  self:visit(point)
  judge:submit({ workload = self.task.workload, challenger = choices, point = point,
    holder = self.best and self.best.choices or choices, against = self.best })
end

local function take_outcome(self, trial, outcome, keep)
  local against = trial.against
  local speed = outcome.failure and 0 or against and against.speed * outcome.ratio or 1
  local is_win = speed > 0 and not self.best or outcome.is_win and speed > self.best.speed
  self:learn(trial.point, speed, is_win)
  if not outcome.is_mishap then
    keep({ choices = trial.challenger, gain = speed, is_win = is_win or nil })
  end
  return is_win
end

local function search(self, judge, given, keep)
  local guard <close> = process.catch_interrupt()
  local deadline = process.now() + (given.seconds or math.huge)
  local report = { trials = 0, failures = {} }
  local left, running, misses = given.n_trial or math.huge, 0, 0
  while not guard:was_interrupted() and misses < (given.early_stopping or math.huge) do
    while left > 0 and running < (self.best and judge.width or 1)
      and self.visit_count < self.space.size do
      submit(self, judge)
      left, running = left - 1, running + 1
    end
    local trial, outcome
    if running > 0 then trial, outcome = judge:collect(deadline) end
    if not (trial and outcome) then break end
    running, report.trials = running - 1, report.trials + 1
    misses = take_outcome(self, trial, outcome, keep) and 0 or misses + 1
    -- A loser's time and ratio give those of the best.
    report.seconds = outcome.seconds and outcome.seconds * (misses == 0 and 1 or outcome.ratio)
      or report.seconds
    report.failures[#report.failures + 1] = outcome.failure
    if given.callback then given.callback(trial.challenger, outcome) end
  end
  report.was_interrupted = guard:was_interrupted()
  return report
end

---Try points until a limit is reached. Each new best is recorded at once.
---@param given? tvm.TunerOptions
---@return tvm.Choices best
---@return table report With `trials`, `seconds`, `failures` and `was_interrupted`.
function Tuner:tune(given)
  if type(self) ~= "table" or not self.space then
    errors.raise("write tuner:tune(...), with a colon")
  end
  given = options.check("tune", given, OPTIONS)
  local task, path = self.task, record_sources.destination("tune", given.records)
  local place = records.place(task.ring.target, task.ring.threads)
  local journal, key = Journal.open(path, place), task:trials_key()
  local function record(choices, gain)
    if not path then return end
    records.append(path, place,
      { { workload = task.workload.key, about = task.about, choices = choices, gain = gain } })
  end
  if not resume(self, journal, key) then record(self.best.choices, self.best.speed) end
  local judge <close> = venue.open("tune", given, task.ring)
  local report = search(self, judge, given, function(entry)
    journal:add(key, entry)
    if entry.is_win then record(entry.choices, entry.gain) end
  end)
  if not self.best then
    errors.raise("tune: no configuration of %s has run%s", task.about,
      report.failures[1] and "; the first failed: " .. report.failures[1] or "")
  end
  return self.best.choices, report
end

return Tuner
