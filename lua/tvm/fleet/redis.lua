-- A connection to Redis that outlasts the server's restarts.
--
-- Commands are given inside `attempt`, which connects if need be. An outage ends the attempt, and
-- any other refusal is an error.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local plugin = require("tvm.plugin")
local read_url = require("tvm.fleet.url")

---Refusals that pass: the server is starting or changing roles, or has lost a stream or its group.
local PASSING = { LOADING = true, BUSY = true, TRYAGAIN = true, READONLY = true, MASTERDOWN = true,
  NOGROUP = true, UNBLOCKED = true }

---@class tvm.fleet.Redis
---@field name string The server's, for messages.
---@field outage? string What ended the latest attempt.
---@field package server tvm.fleet.Server
---@field package connection userdata
---@field package is_connected? boolean
local Redis = {}
Redis.__index = Redis

local Outage = {}

local function cut_short(why) error(setmetatable({ why = why }, Outage)) end

local function words_of(command) return lists.map(command, tostring) end

---@return any reply
---@return string? refusal Unless it passes.
local function send(self, command)
  local reply = plugin["redis.command"](self.connection, words_of(command))
  if type(reply) ~= "table" then return reply end
  if reply.lost then cut_short(reply.lost) end
  if reply.refusal and PASSING[reply.refusal:match("^%u*")] then cut_short(reply.refusal) end
  return reply, reply.refusal
end

---@param ... string|integer
---@return any reply Redis's nil is false.
function Redis:call(...)
  local reply, refusal = send(self, { ... })
  if not refusal then return reply end
  if refusal:find("^NOAUTH") then
    errors.raise("fleet: Redis at %s wants a password; put it in TVM_REDIS_PASSWORD or the URL",
      self.name)
  end
  errors.raise("fleet: Redis at %s refuses %s: %s", self.name, (...), refusal:sub(1, 200))
end

---As `call`, but a refusal that starts with this word gives nil.
---@param word string
---@param ... string|integer
---@return any
function Redis:call_unless(word, ...)
  local reply, refusal = send(self, { ... })
  if not refusal then return reply end
  return refusal:sub(1, #word) ~= word and self:call(...) or nil
end

---All of the commands, or none.
---@param commands (string|integer)[][]
---@return any[]|false replies False if a watched key has changed.
function Redis:together(commands)
  self:call("MULTI")
  for _, command in ipairs(commands) do self:call(table.unpack(command)) end
  local replies = self:call("EXEC")
  for position, reply in ipairs(replies or {}) do
    if type(reply) == "table" and reply.refusal then
      errors.raise("fleet: Redis at %s refuses %s: %s", self.name, commands[position][1],
        reply.refusal)
    end
  end
  return replies
end

---The server's own words for a failed AUTH may quote its arguments.
local function connect(self)
  local failure = plugin["redis.connect"](self.connection)
  if failure then cut_short(failure) end
  for _, command in ipairs(self.server.login) do
    if command[1] ~= "AUTH" then
      self:call(table.unpack(command))
    elseif select(2, send(self, command)) then
      errors.raise("fleet: Redis at %s does not accept the user or the password", self.name)
    end
  end
  self:call("PING")
end

---Call `action(is_new)`, where `is_new` says that the server may have forgotten anything.
---@param action fun(is_new: boolean): any
---@return boolean is_complete False after an outage, when the action may be half done.
---@return any result
function Redis:attempt(action)
  local is_new = not self.is_connected
  self.is_connected = false -- after any error it may be inside a transaction
  local ok, result = pcall(function()
    if is_new then connect(self) end
    return action(is_new)
  end)
  if not ok and getmetatable(result) ~= Outage then error(result, 0) end
  self.is_connected, self.outage = ok, not ok and result.why or nil
  return ok, ok and result or nil
end

---The same, but an outage is an error. For the first contact, which shows a wrong address.
---@param action fun(is_new: boolean): any
---@return any result
function Redis:insist(action)
  local is_complete, result = self:attempt(action)
  if is_complete then return result end
  errors.raise("fleet: cannot reach Redis at %s: %s", self.name, self.outage)
end

---Have a thread send the commands every so often, on a connection of its own.
---@param commands (string|integer)[][]
---@param seconds number
---@return fun() stop
function Redis:start_pulse(commands, seconds)
  local pulse = plugin["redis.start_pulse"](self.server.address, self.server.login,
    lists.map(commands, words_of), math.ceil(1000 * seconds))
  return function() plugin["redis.close"](pulse) end
end

function Redis:close()
  plugin["redis.close"](self.connection)
  self.is_connected = false
end
Redis.__close = Redis.close

---@param url string
---@return tvm.fleet.Redis
function Redis.new(url)
  local server = read_url(url)
  local connection = plugin["redis.new_connection"](server.address)
  return setmetatable({ name = server.name, server = server, connection = connection }, Redis)
end

return Redis
