-- Trials on a fleet's workers, behind the methods of a judge. A job is a trial's plain data.

local errors = require("tvm.runtime.errors")
local fleet = require("tvm.fleet")
local ir = require("tvm.ir")
local process = require("tvm.process")
local records = require("tvm.records")

local ANSWER_SECONDS = 30

---@class tvm.FleetJudge: tvm.Judge
---@field private queue table
---@field private device string
---@field private trials table<string, tvm.Trial> Those with no outcome yet, by their jobs' ids.
local Fleet = { JOB_VERSION = 1 }
Fleet.__index = Fleet

---@param given tvm.VenueOptions
local function connect(given)
  local device, queue = given.device or fleet.DEFAULT_DEVICE, fleet.connect(given.redis)
  local count = #queue:workers(device)
  if count > 0 then return queue, device, count end
  queue:close()
  errors.raise("no worker of the kind '%s' has joined; start one with `tvm worker`", device)
end

---Ask a worker for its processor.
---@param given tvm.VenueOptions
---@return tvm.Target
function Fleet.target(given)
  local queue <close>, device = connect(given)
  queue:submit(device, { version = Fleet.JOB_VERSION })
  local id, answer = queue:next_result(ANSWER_SECONDS)
  if not (id and type(answer.target) == "string") then
    errors.raise("no worker of the kind '%s' has named its processor: %s", device,
      id and tostring(answer.failure) or answer)
  end
  return ir.load_json(answer.target)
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
  local queue, device, width = connect(given)
  return setmetatable({ ring = ring, queue = queue, device = device, width = width, trials = {} },
    Fleet)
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

function Fleet:withdraw() self.trials = {} end

local function is_outcome(answer)
  if type(answer) ~= "table" then return false end
  return type(answer.failure) == "string" or type(answer.steps) == "table"
    or type(answer.ratio) == "number"
end

function Fleet:collect(deadline)
  while next(self.trials) and process.now() < deadline do
    local id, answer = self.queue:next_result(deadline - process.now())
    if not id then break end
    local trial = self.trials[id]
    self.trials[id], self.width = nil, math.max(#self.queue:workers(self.device), 1)
    if trial then return trial, is_outcome(answer) and answer or { failure = "no outcome came" } end
  end
end

return Fleet
