-- One run of `tvm.tune`: its clock, the best version of the model so far, and what it reports.

local Journal = require("tvm.autotvm.journal")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local process = require("tvm.process")
local records = require("tvm.records")
local workloads = require("tvm.autotvm.workloads")

---Timing a model twice over, and profiling both sides, beyond the compile.
local JUDGING_SECONDS, JUDGING_RUNS = 1.2, 60

---@class tvm.TuningReport
---@field gain number The given model's time over the returned one's.
---@field seconds? number Of one run now.
---@field trials integer
---@field failures string[] Why candidates failed.
---@field changes { about: string, choices: tvm.Choices, gain: number }[]
---@field was_interrupted boolean
---@field records? string The file that has them.

---@class tvm.TuningRun
---@field subject tvm.Subject
---@field judge tvm.Judge
---@field journal tvm.Journal
---@field version tvm.Version
---@field steps [string, number][] Its profile.
---@field seconds number Their sum.
---@field report tvm.TuningReport
---@field started number
---@field deadline number
---@field stage string
---@field private place tvm.Place
---@field private guard tvm.process.Guard
---@field private progress tvm.Progress
---@field private challenge_seconds number
---@field private whole? tvm.Workload
local Run = {}
Run.__index = Run

---@param fields table Its subject, judge, guard, progress, start and deadline.
---@param path? string Of the records.
---@return tvm.TuningRun
function Run.new(fields, path)
  local self = setmetatable(fields, Run)
  self.place = records.place(self.subject.ring.target, self.subject.ring.threads)
  self.journal, self.stage = Journal.open(path, self.place), "compiling"
  self.journal:count_records_as_wins()
  self.report = { gain = 1, trials = 0, failures = {}, changes = {}, records = path,
    was_interrupted = false }
  return self
end

---@return boolean
function Run:is_interrupted()
  if self.guard:was_interrupted() and not self.report.was_interrupted then
    -- If no wait has given up for it yet, the next would, and that one settles the winners.
    process.sleep(0)
    self.report.was_interrupted = true
  end
  return self.report.was_interrupted
end

function Run:show()
  self.progress(self.stage,
    math.min((process.now() - self.started) / (self.deadline - self.started), 1))
end

---The moment by which so many more challenges must have begun.
---@param count number
---@return number
function Run:before_challenges(count) return self.deadline - count * self.challenge_seconds end

---@param count number Of challenges.
---@param deadline number
---@return boolean
function Run:has_time_for(count, deadline)
  return not self:is_interrupted() and process.now() + count * self.challenge_seconds < deadline
end

---@private
function Run:count_trial(about, outcome)
  self.report.trials = self.report.trials + 1
  if outcome.failure then table.insert(self.report.failures, about .. ": " .. outcome.failure) end
end

---@param task tvm.Task
---@param entry tvm.JournalEntry
---@param outcome tvm.Outcome
function Run:note_trial(task, entry, outcome)
  if not outcome.is_mishap then self.journal:add(task.key, entry) end
  self:count_trial(task.about, outcome)
  self:show()
end

---@param choices table<string, tvm.Choices>
---@return tvm.Version? version
---@return string? failure Why there is none, unless the time ran out.
function Run:compile(choices)
  local is_showing = false
  local ok, result = pcall(self.subject.version, self.subject, choices, function()
    if process.now() > self.deadline then error("the time is up") end
    is_showing = true
    self:show()
    is_showing = false
  end)
  if ok then return result end
  if is_showing then error(result, 0) end -- the user's own function has raised
  return nil, process.now() <= self.deadline and errors.message(result) or nil
end

---@private
function Run:try(challenger, wants_steps)
  local codes = { [self.version.choices] = self.version.code }
  if challenger then codes[challenger.choices] = challenger.code end
  self.judge:submit({ workload = self.whole, holder = self.version.choices, codes = codes,
    challenger = challenger and challenger.choices, wants_steps = wants_steps })
  local _, outcome = self.judge:collect(self.deadline)
  if not outcome then self.judge:withdraw() end
  return outcome
end

---@private
function Run:set_steps(steps)
  self.steps, self.seconds = steps, 0
  for _, step in ipairs(steps) do self.seconds = self.seconds + step[2] end
  self.report.seconds = self.seconds
end

---Profile the best version so far.
---@return boolean is_done
---@return string? failure Why not, unless the time ran out.
function Run:profile()
  local outcome = self:try()
  if not (outcome and outcome.steps) then return false, outcome and outcome.failure end
  self:set_steps(outcome.steps[1])
  return true
end

---@private
function Run:refuse(failure)
  local advice = "; its inputs were random, so try `inputs` or --input"
  errors.raise("tvm.tune: cannot run %s: %s%s", self.subject.model.name, failure,
    self.subject.are_samples_random and advice or "")
end

---Compile and profile the model as it is.
---@param is_shared boolean Its trials go to workers.
---@return boolean is_done
function Run:begin(is_shared)
  local started = process.now()
  local version, failure = self:compile(self.subject.choices)
  local is_done = false
  if version and not self:is_interrupted() then
    self.version = version
    self.whole = is_shared and workloads.of_model(version) or { key = "model", kind = "graph" }
    is_done, failure = self:profile()
  end
  if failure then self:refuse(failure) end
  if not is_done then return false end
  self.challenge_seconds = process.now() - started + JUDGING_SECONDS + JUDGING_RUNS * self.seconds
  return true
end

---@private
function Run:adopt(version, changed, outcome)
  local found = lists.map(changed, function(task)
    return { workload = task.key, about = task.about, choices = version.choices[task.key],
      gain = task.kind == "graph" and outcome.ratio or task.candidates.gain }
  end)
  if self.report.records then records.append(self.report.records, self.place, found) end
  self.version, self.report.gain = version, self.report.gain * outcome.ratio
  self.report.changes, self.report.seconds = lists.join(self.report.changes, found), outcome.seconds
  for _, task in ipairs(changed) do
    task.seconds, task.candidates.gain = task.seconds / task.candidates.gain, 1
  end
end

---Set the whole model with other choices against the best so far. If it wins, it is the best, and
---its choices are recorded.
---@param choices table<string, tvm.Choices>
---@param changed tvm.Task[]
---@param wants_steps? boolean
---@return tvm.Outcome? outcome Nil if there is no verdict: the time ran out, or the device went.
function Run:challenge(choices, changed, wants_steps)
  local started = process.now()
  local version, failure = self:compile(choices)
  local outcome = version and self:try(version, wants_steps) or failure and { failure = failure }
  if not outcome then return nil end
  self:count_trial("the model", outcome)
  if outcome.is_mishap then return nil end
  self.challenge_seconds = math.max(self.challenge_seconds, process.now() - started)
  if outcome.is_win then self:adopt(version, changed, outcome) end
  return outcome
end

return Run
