-- Trials on a fleet's workers, behind the methods of a judge. A job is a trial's plain data.

local errors = require("tvm.runtime.errors")
local fleet = require("tvm.fleet")
local ir = require("tvm.ir")
local process = require("tvm.process")
local records = require("tvm.records")

---@class tvm.FleetJudge: tvm.Judge
---@field private queue tvm.fleet.Queue
---@field private device? string
---@field private trials table<integer, tvm.TuningTrial> Those with no outcome yet, by job.
local Fleet = { JOB_VERSION = 1 }
Fleet.__index = Fleet

---@return tvm.Target machine That of every worker of the kind.
local function survey(queue, device)
  local workers = queue:workers(device)
  if not workers[1] then
    errors.raise("no worker of the kind '%s' has joined; start one with `tvm worker`",
      device or "cpu")
  end
  for _, worker in ipairs(workers) do
    if type(worker.about) ~= "table" or worker.about.version ~= Fleet.JOB_VERSION then
      errors.raise("the worker %s is of another release", worker.name)
    elseif worker.about.processor ~= workers[1].about.processor then
      errors.raise("workers of one kind have the processors '%s' and '%s'; give each its own "
        .. "--device", workers[1].about.processor, worker.about.processor)
    end
  end
  return ir.load_json(workers[1].about.target)
end

---@param given tvm.VenueOptions
---@return tvm.Target machine The workers'.
function Fleet.target(given)
  local queue <close> = fleet.connect(given.redis)
  return survey(queue, given.device)
end

---@param ring tvm.Ring
---@param given tvm.VenueOptions
---@return tvm.FleetJudge
function Fleet.new(ring, given)
  local own, theirs = records.place(ring.target), records.place(Fleet.target(given))
  if own.processor ~= theirs.processor then
    errors.raise("the workers have the processor '%s', but the target is '%s'", theirs.processor,
      own.processor)
  end
  local queue = fleet.connect(given.redis)
  local width = math.max(#queue:workers(given.device), 1)
  return setmetatable(
    { ring = ring, queue = queue, device = given.device, width = width, trials = {} }, Fleet)
end

function Fleet:__close() self.queue:close() end

function Fleet:submit(trial)
  local id = self.queue:submit(self.device, {
    version = Fleet.JOB_VERSION,
    processor = records.place(self.ring.target).processor,
    threads = self.ring.threads,
    workload = trial.workload,
    holder = trial.holder,
    challenger = trial.challenger,
    wants_steps = trial.wants_steps,
  })
  self.trials[id] = trial
end

function Fleet:withdraw()
  self.trials = {}
  self.queue:withdraw()
end

---Only a worker's judge can find fault with a candidate.
---@return tvm.Outcome
local function outcome_in(answer)
  answer = type(answer) == "table" and answer or {}
  local outcome = type(answer.outcome) == "table" and answer.outcome or {}
  if type(outcome.failure) == "string" or type(outcome.steps) == "table"
    or type(outcome.ratio) == "number" then
    return outcome
  end
  return { failure = tostring(answer.failure or "no outcome came"), is_mishap = true }
end

function Fleet:collect(deadline)
  local id, answer = self.queue:next_result(math.max(deadline - process.now(), 0))
  if not id then return nil end
  local trial = self.trials[id]
  self.trials[id], self.width = nil, math.max(#self.queue:workers(self.device), 1)
  return trial, outcome_in(answer)
end

return Fleet
