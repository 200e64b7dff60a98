-- What a fleet keeps in Redis, as its clients and its workers both see it. docs/remote.md lists
-- the keys. Every key expires unless someone who lives renews it.

local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local json = require("tvm.formats.json")
local lists = require("tvm.runtime.lists")

local streams = {
  GROUP = "workers",
  ---Of what nobody renews.
  LINGER_MILLISECONDS = 10 * 60 * 1000,
  ---A wait is cut into these, between which Ctrl-C is noticed.
  BLOCK_SECONDS = 0.2,
  ---So many workers may die on a job before it is a failure.
  MOST_ATTEMPTS = 3,
}

local DEFAULT_KIND = "cpu"
local MOST_BYTES = 256 << 20
local MOST_LISTED = 1000

---@param family "jobs"|"results"|"client"|"worker"|"workers"
---@param name string
---@return string
function streams.key(family, name) return "tvm:1:" .. family .. ":" .. name end

---@param kind any
---@return string
function streams.checked_kind(kind)
  if kind == nil then return DEFAULT_KIND end
  if type(kind) ~= "string" or not kind:find("^[A-Za-z0-9._-]+$") or #kind > 64 then
    errors.raise("fleet: a kind of device is 1 to 64 letters, digits, '.', '_' or '-'")
  end
  return kind
end

---A name for this client or worker, which no other has or will have.
---@return string
function streams.new_name()
  return files.read("/proc/sys/kernel/hostname"):match("[%w._-]*") .. "-"
    .. files.read("/proc/sys/kernel/random/uuid"):match("%x+%s*$"):match("%x+")
end

---@param value any
---@param what string
---@return string
function streams.encode(value, what)
  local ok, text = pcall(json.encode, value)
  if not ok then errors.raise("fleet: %s must be JSON data: %s", what, errors.message(text)) end
  if #text > MOST_BYTES then errors.raise("fleet: %s is over 256 MiB", what) end
  return text --[[@as string]]
end

---@param text any
---@return any value Nil unless it is JSON.
function streams.decode(text)
  local ok, value, after = pcall(json.decode, text)
  if ok and value ~= nil and not text:find("%S", after) then return value end
end

---@param list string[] Names and values in turn, as Redis gives them.
---@return table
function streams.fields(list)
  local fields = {}
  for i = 1, #list - 1, 2 do fields[list[i]] = list[i + 1] end
  return fields
end

---Make the stream of a kind's jobs and its group, unless they exist.
---@param redis tvm.fleet.Redis
---@param kind string
function streams.prepare(redis, kind)
  local key = streams.key("jobs", kind)
  redis:call_unless("BUSYGROUP", "XGROUP", "CREATE", key, streams.GROUP, 0, "MKSTREAM")
  redis:call("PEXPIRE", key, streams.LINGER_MILLISECONDS)
end

---The commands that take a job out of its stream.
---@param kind string
---@param entry string
---@return string[][]
function streams.removal(kind, entry)
  local key = streams.key("jobs", kind)
  return { { "XACK", key, streams.GROUP, entry }, { "XDEL", key, entry } }
end

---The jobs that a worker took, and whose worker has died or is `self`.
---@param redis tvm.fleet.Redis
---@param kind string
---@param self? string
---@return { entry: string, worker: string, idle: integer, attempts: integer }[]
function streams.orphans(redis, kind, self)
  local orphans = {}
  local pending = redis:call("XPENDING", streams.key("jobs", kind), streams.GROUP, "-", "+",
    MOST_LISTED)
  for _, row in ipairs(pending) do
    if row[2] == self or redis:call("EXISTS", streams.key("worker", row[2])) == 0 then
      orphans[#orphans + 1] = { entry = row[1], worker = row[2], idle = row[3], attempts = row[4] }
    end
  end
  return orphans
end

---@param attempts integer
---@return { failure: string }
function streams.deadly(attempts) return { failure = attempts .. " workers died on this job" } end

---Those that live, by name. The dead are struck off.
---@param redis tvm.fleet.Redis
---@param kind string
---@return { name: string, about: any }[]
function streams.workers(redis, kind)
  local key, workers = streams.key("workers", kind), {}
  local names = lists.map(redis:call("SMEMBERS", key), tostring)
  table.sort(names)
  for _, name in ipairs(names) do
    local about = redis:call("GET", streams.key("worker", name))
    if about then
      workers[#workers + 1] = { name = name, about = streams.decode(about) }
    else
      redis:call("SREM", key, name)
    end
  end
  return workers
end

return streams
