-- A fleet's client: it submits jobs, and collects their results.
--
-- It holds each job until its result has come, so whatever Redis forgets is submitted again. A job
-- may thus run twice, and only its first result is given.

local Redis = require("tvm.fleet.redis")
local errors = require("tvm.runtime.errors")
local process = require("tvm.process")
local streams = require("tvm.fleet.streams")

local LINGER = streams.LINGER_MILLISECONDS
local UPKEEP_SECONDS, RESULTS_AT_ONCE = 1, 64
---After an outage every lease may have run out, and workers get this long to renew them.
local REJOINING_SECONDS = 15

---@class tvm.fleet.Queue
---@field name string
---@field package redis tvm.fleet.Redis
---@field package jobs table<integer, { kind: string, text: string, entry: string? }> Unanswered.
---@field package unsent integer[]
---@field package stale string[][] Commands that remove the jobs that are no longer wanted.
---@field package kinds table<string, boolean>
---@field package ready { id: integer, result: any }[]
---@field package count integer
---@field package upkeep_due number
---@field package leases_count_from number
---@field package is_closed? boolean
local Queue = {}
Queue.__index = Queue

local function forget(self, id)
  local job = self.jobs[id]
  self.jobs[id] = nil
  if not (job and job.entry) then return end
  table.move(streams.removal(job.kind, job.entry), 1, 2, #self.stale + 1, self.stale)
end

local function settle(self, id, result)
  if not self.jobs[id] then return end
  forget(self, id)
  table.insert(self.ready, { id = id, result = result })
end

---A job leaves its stream only as its result enters ours, so one that is in neither is lost.
local function find_lost(self)
  for kind in pairs(self.kinds) do streams.prepare(self.redis, kind) end
  self.unsent = {}
  for id, job in pairs(self.jobs) do
    local key = streams.key("jobs", job.kind)
    if job.entry and #self.redis:call("XRANGE", key, job.entry, job.entry) == 0 then
      job.entry = nil
    end
    if not job.entry then table.insert(self.unsent, id) end
  end
  table.sort(self.unsent)
end

---Workers give up such a job too, but none may be left to do so.
local function fail_deadly(self, kind)
  for _, orphan in ipairs(streams.orphans(self.redis, kind)) do
    if orphan.attempts >= streams.MOST_ATTEMPTS
      or orphan.attempts > 1 and #streams.workers(self.redis, kind) == 0 then
      for id, job in pairs(self.jobs) do
        if job.kind == kind and job.entry == orphan.entry then
          settle(self, id, streams.deadly(orphan.attempts))
        end
      end
    end
  end
end

---Gives whether Redis still knew of this client.
local function renew(self)
  local key = streams.key("client", self.name)
  local was_known = self.redis:call("PEXPIRE", key, LINGER) == 1
  if not was_known then self.redis:call("SET", key, 1, "PX", LINGER) end
  self.redis:call("PEXPIRE", streams.key("results", self.name), LINGER)
  for kind in pairs(self.kinds) do self.redis:call("PEXPIRE", streams.key("jobs", kind), LINGER) end
  return was_known
end

local function take_results(self, seconds)
  local key = streams.key("results", self.name)
  local command = { "XREAD", "COUNT", RESULTS_AT_ONCE, "STREAMS", key, 0 }
  if seconds > 0 then
    command = { "XREAD", "BLOCK", math.ceil(1000 * seconds), table.unpack(command, 2) }
  end
  local reply = self.redis:call(table.unpack(command))
  for _, entry in ipairs(reply and reply[1][2] or {}) do
    local fields = streams.fields(entry[2])
    local result = streams.decode(fields.result)
    if result == nil then result = { failure = "the worker's result is not JSON" } end
    settle(self, math.tointeger(tonumber(fields.id)) or 0, result)
    self.redis:call("XDEL", key, entry[1])
  end
  return reply and #reply[1][2] == RESULTS_AT_ONCE
end

local function send_unsent(self)
  for _, id in ipairs(self.unsent) do
    local job = self.jobs[id]
    if job and not job.entry then
      if not self.kinds[job.kind] then streams.prepare(self.redis, job.kind) end
      self.kinds[job.kind] = true
      job.entry = self.redis:call("XADD", streams.key("jobs", job.kind), "*", "client", self.name,
        "id", id, "job", job.text)
    end
  end
  self.unsent = {}
end

---Bring Redis up to date. It may be cut short anywhere, and done again.
local function synchronize(self, is_new)
  local is_due = is_new or process.now() >= self.upkeep_due
  if is_due and (not renew(self) or is_new) then
    find_lost(self)
    repeat until not take_results(self, 0)
  end
  if is_new and next(self.jobs) then self.leases_count_from = process.now() + REJOINING_SECONDS end
  if is_due and process.now() >= self.leases_count_from then
    for kind in pairs(self.kinds) do fail_deadly(self, kind) end
  end
  if is_due then self.upkeep_due = process.now() + UPKEEP_SECONDS end
  if self.stale[1] then self.redis:together(self.stale) end
  self.stale = {}
  send_unsent(self)
end

local function attempt(self, action)
  if self.is_closed then errors.raise("fleet: the queue is closed") end
  return self.redis:attempt(function(is_new)
    synchronize(self, is_new)
    return action and action()
  end)
end

---Give a job to the workers of a kind. While Redis is away, it waits here.
---@param kind? string "cpu" by default.
---@param job any JSON data.
---@return integer id
function Queue:submit(kind, job)
  if job == nil then errors.raise("fleet: submit takes a kind of device and a job") end
  local held = { kind = streams.checked_kind(kind), text = streams.encode(job, "a job") }
  self.count = self.count + 1
  self.jobs[self.count] = held
  table.insert(self.unsent, self.count)
  if not self.redis.outage or self.is_closed then attempt(self) end
  return self.count
end

---Wait for any job to end. A job whose handler raised, or on which the workers died, has the result
---`{ failure = message }`.
---@param seconds? number No limit by default.
---@return integer? id
---@return any result Or, with no id: "timeout", "interrupted", or "empty" if no job is unanswered.
function Queue:next_result(seconds)
  if seconds ~= nil and (type(seconds) ~= "number" or seconds ~= seconds) then
    errors.raise("fleet: next_result takes a number of seconds, not %s", errors.describe(seconds))
  end
  local deadline = process.now() + (seconds or math.huge)
  while not self.ready[1] do
    if not (next(self.jobs) or self.is_closed) then return nil, "empty" end
    local wait = math.max(0, math.min(streams.BLOCK_SECONDS, deadline - process.now()))
    local is_up = attempt(self, function() take_results(self, self.ready[1] and 0 or wait) end)
    if self.ready[1] then break end
    if not process.sleep(is_up and 0 or wait) then return nil, "interrupted" end
    if process.now() >= deadline then return nil, "timeout" end
  end
  local first = table.remove(self.ready, 1)
  return first.id, first.result
end

---The living workers of a kind, each with what it said `about` itself. None while Redis is away.
---@param kind? string
---@return { name: string, about: any }[]
function Queue:workers(kind)
  kind = streams.checked_kind(kind)
  local function list() return streams.workers(self.redis, kind) end
  -- The first attempt may only find that the server has restarted.
  return select(2, attempt(self, list)) or select(2, attempt(self, list)) or {}
end

---Take back every job whose result has not been given. A worker that has begun one finishes it.
function Queue:withdraw()
  for id in pairs(self.jobs) do forget(self, id) end
  self.ready = {}
  attempt(self)
end

---Withdraw the jobs, and leave nothing in Redis.
function Queue:close()
  if self.is_closed then return end
  local _ <close> = self.redis
  for id in pairs(self.jobs) do forget(self, id) end
  self.ready, self.is_closed = {}, true
  table.insert(self.stale,
    { "DEL", streams.key("client", self.name), streams.key("results", self.name) })
  local function leave() self.redis:together(self.stale) end
  if not self.redis:attempt(leave) then self.redis:attempt(leave) end
end
Queue.__close = Queue.close

---A queue of jobs on a Redis server, which must be there at this moment.
---@param url string
---@return tvm.fleet.Queue
function Queue.connect(url)
  local self = setmetatable({ redis = Redis.new(url), name = streams.new_name(), jobs = {},
    unsent = {}, stale = {}, kinds = {}, ready = {}, count = 0, upkeep_due = 0,
    leases_count_from = 0 }, Queue)
  self.redis:insist(function() synchronize(self, true) end)
  return self
end

return Queue
