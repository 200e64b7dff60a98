-- A fleet's worker: it takes one job at a time, and answers it.
--
-- A thread renews its lease, however long a job takes. Once a lease has run out, another worker
-- claims the job.

local Redis = require("tvm.fleet.redis")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local options = require("tvm.runtime.options")
local process = require("tvm.process")
local streams = require("tvm.fleet.streams")

local GROUP, LINGER = streams.GROUP, streams.LINGER_MILLISECONDS
local DEFAULT_LEASE_SECONDS, BEATS_PER_LEASE = 10, 4
local RETRY_SECONDS = 0.25
---A claim starts a job's idle time anew, so of two claims that need this much only one succeeds.
local LEAST_IDLE_MILLISECONDS = 200

---@class tvm.fleet.WorkOptions
---@field url string
---@field handle fun(job: any): any Gives JSON data. If it raises, the result is `{ failure }`.
---@field device? string The kind of jobs that it takes: "cpu" by default.
---@field about? any JSON data, for `queue:workers`.
---@field lease? number How many seconds of silence mean that it has died: 10 by default.
---@field report? fun(text: string) Told of joining, of outages and of failures.

local function heartbeat(self, about)
  local members = streams.key("workers", self.kind)
  return {
    { "SET", streams.key("worker", self.name), about, "PX", math.ceil(1000 * self.lease) },
    { "SADD", members, self.name },
    { "PEXPIRE", members, LINGER },
    { "PEXPIRE", self.key, LINGER },
  }
end

local function join(self)
  self.redis:together(self.heartbeat)
  streams.prepare(self.redis, self.kind)
  -- After an outage the others need time to renew their leases too.
  self.claim_due = self.claim_due and process.now() + self.lease or 0
end

---Try until it is done, and give its result; nil on Ctrl-C.
local function persist(self, action)
  local is_reported = false
  repeat
    local is_complete, result = self.redis:attempt(function(is_new)
      if is_new then join(self) end
      return action()
    end)
    if is_complete then
      if is_reported then self.report(("Redis at %s is back"):format(self.redis.name)) end
      return result
    elseif not is_reported then
      self.report(("waiting for Redis at %s: %s"):format(self.redis.name, self.redis.outage))
    end
    is_reported = true
  until not process.sleep(RETRY_SECONDS) or self.guard:was_interrupted()
end

local function forget_departed(self)
  streams.workers(self.redis, self.kind)
  local rows = self.redis:call_unless("ERR", "XINFO", "CONSUMERS", self.key, GROUP)
  for _, row in ipairs(rows or {}) do
    local consumer = streams.fields(row)
    if consumer.pending == 0 and consumer.idle > LINGER
      and self.redis:call("EXISTS", streams.key("worker", consumer.name)) == 0 then
      self.redis:call("XGROUP", "DELCONSUMER", self.key, GROUP, consumer.name)
    end
  end
end

---A job of its own is one whose delivery an outage cut short, and so is no further attempt.
local function claim(self)
  for _, orphan in ipairs(streams.orphans(self.redis, self.kind, self.name)) do
    local deaths = orphan.attempts - (orphan.worker == self.name and 1 or 0)
    local entries = self.redis:call("XCLAIM", self.key, GROUP, self.name,
      math.max(orphan.idle, LEAST_IDLE_MILLISECONDS), orphan.entry, "RETRYCOUNT", deaths + 1)
    if entries[1] then return entries[1], deaths end
    if entries[1] == false then self.redis:call("XACK", self.key, GROUP, orphan.entry) end
  end
end

---The client's key is watched, since one that returns must find its job either there or gone.
local function is_abandoned(self, task)
  local key = streams.key("client", task.client)
  self.redis:call("WATCH", key)
  if self.redis:call("EXISTS", key) == 0 then
    return self.redis:together(streams.removal(self.kind, task.entry))
  end
  self.redis:call("UNWATCH")
  return false
end

local function take(self)
  local entry, deaths
  if process.now() >= self.claim_due then
    entry, deaths = claim(self)
    if not entry then
      forget_departed(self)
      self.claim_due = process.now() + self.lease / BEATS_PER_LEASE
    end
  end
  if not entry then
    local reply = self.redis:call("XREADGROUP", "GROUP", GROUP, self.name, "COUNT", 1, "BLOCK",
      math.ceil(1000 * streams.BLOCK_SECONDS), "STREAMS", self.key, ">")
    entry = reply and reply[1][2][1]
  end
  if not entry then return nil end
  local fields = streams.fields(entry[2] or {})
  local task = { entry = entry[1], client = fields.client or "", id = fields.id or "",
    text = fields.job, deaths = deaths or 0 }
  return not is_abandoned(self, task) and task or nil
end

local function result_of(self, task)
  if task.deaths >= streams.MOST_ATTEMPTS then
    return streams.encode(streams.deadly(task.deaths), "a result")
  end
  local ok, text = pcall(function()
    local job = streams.decode(task.text)
    if job == nil then errors.raise("the job is not JSON") end
    local result = self.handle(job)
    if result == nil then errors.raise("the handler gave no result") end
    return streams.encode(result, "a result")
  end)
  if ok then return text end
  if not self.guard:was_interrupted() then self.report("a job failed: " .. errors.message(text)) end
  return streams.encode({ failure = errors.message(text) }, "a result")
end

local function deliver(self, task, text)
  local key = streams.key("results", task.client)
  local posting =
    { { "XADD", key, "*", "id", task.id, "result", text }, { "PEXPIRE", key, LINGER } }
  self.redis:together(lists.join(posting, streams.removal(self.kind, task.entry)))
end

---With its lease gone, a job that it was interrupted in is claimed at once.
local function leave(self)
  self.stop_pulse()
  self.redis:attempt(function()
    self.redis:call("DEL", streams.key("worker", self.name))
    self.redis:call("SREM", streams.key("workers", self.kind), self.name)
  end)
  self.redis:close()
end

---Answer jobs until Ctrl-C. Redis must be there at first, and may then come and go.
---@param given tvm.fleet.WorkOptions
return function(given)
  if type(given) ~= "table" or type(given.url) ~= "string" or not given.handle then
    errors.raise("fleet.work: needs the options `url` and `handle`")
  end
  local self = options.check("fleet.work", given, { url = "string", handle = "function",
    device = "string", about = "any", lease = "number", report = "function" })
  self.kind, self.name = streams.checked_kind(self.device), streams.new_name()
  self.key, self.lease = streams.key("jobs", self.kind), self.lease or DEFAULT_LEASE_SECONDS
  if not (self.lease >= 0.1 and self.lease <= 600) then
    errors.raise("fleet.work: the lease must be from 0.1 to 600 seconds")
  end
  self.report = self.report or function(_) end
  self.heartbeat = heartbeat(self, streams.encode(self.about, "`about`"))
  self.redis = Redis.new(self.url)
  self.redis:insist(function() join(self) end)
  self.stop_pulse = self.redis:start_pulse(self.heartbeat, self.lease / BEATS_PER_LEASE)
  local _ <close> = setmetatable({}, { __close = function() leave(self) end })
  local guard <close> = process.catch_interrupt()
  self.guard = guard
  self.report(("%s takes '%s' jobs from Redis at %s"):format(self.name, self.kind, self.redis.name))
  while not guard:was_interrupted() do
    local task = persist(self, function() return take(self) end)
    local text = task and not guard:was_interrupted() and result_of(self, task)
    if text and not guard:was_interrupted() then
      persist(self, function() deliver(self, task, text) end)
    end
  end
end
