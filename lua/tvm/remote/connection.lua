-- Requests to a server, over a child's standard input and output.
--
-- A request that the server refuses is an error, and the connection goes on. Anything wrong with
-- the line ends the connection and the child, since what the device has done is then not known.

local errors = require("tvm.runtime.errors")
local frames = require("tvm.remote.frames")
local process = require("tvm.process")
local replies = require("tvm.remote.replies")
local wire = require("tvm.remote.wire")

local KIND = frames.KIND
local PROBE_SECONDS, FAREWELL_SECONDS = 1, 0.25
local MOST_BANNER_BYTES, QUOTED_BYTES = 1 << 20, 200

---@class tvm.remote.Connection
---@field timeout number
---@field failure? string Why it has ended.
---@field package child tvm.process.Child
---@field package receiver tvm.remote.Receiver
---@field package show fun(text: string)
---@field package sequence integer
---@field package noise string The latest that was not in a frame.
---@field package banner_bytes? integer Nil once the server has answered.
---@field package is_waiting? boolean
---@field package released integer[] Handles that the server has yet to hear of.
local Connection = {}
Connection.__index = Connection

---A device's text must not steer the terminal.
local function printable(text, pattern)
  return (text:gsub(pattern, function(byte) return ("\\%03d"):format(byte:byte()) end))
end

local CONTROLS, ALL_BUT_ASCII = "[\0-\8\11-\31\127]", "[^ -~]"

local function hear_noise(self, text)
  self.noise = (self.noise .. text):sub(-QUOTED_BYTES)
  if not self.banner_bytes then
    self.show(printable(text:gsub("\r\n", "\n"), CONTROLS))
    return false
  end
  self.banner_bytes = self.banner_bytes + #text
  return self.banner_bytes > MOST_BANNER_BYTES
end

---End the connection, and raise why.
---@param format string
---@param ... any
function Connection:fail(format, ...)
  self.child:kill()
  self.failure = format:format(...)
  errors.raise("remote: %s", self.failure)
end

local function describe_end(self)
  local status = self.child:wait(FAREWELL_SECONDS)
  if not status then return "closed its output" end
  return status < 0 and ("was killed by signal %d"):format(-status)
    or ("ended with status %d"):format(status)
end

local function fail_line(self, reason, doing)
  local noise = self.noise:gsub("# tvm%-server[^\n]*\n", ""):match("^%s*(.-)%s*$")
  local last = noise == "" and ""
    or ("; it last printed '%s'"):format(printable(noise, ALL_BUT_ASCII))
  if reason == "closed" then self:fail("the command %s %s%s", describe_end(self), doing, last) end
  if reason == "timeout" then
    self:fail("no answer came within %g s %s%s", self.timeout, doing, last)
  end
  if reason == "noise" then self:fail("the command prints much, but is no tvm-server%s", last) end
  if reason == "interrupted" then self:fail("interrupted!") end
  self:fail("a frame was damaged %s; the line must carry all bytes unchanged", doing)
end

---A server that starts now announces itself. One that has been running answers the probe.
local function await_server(self)
  local deadline, next_probe = process.now() + self.timeout, 0
  while process.now() < deadline do
    if process.now() >= next_probe then
      local _, reason = self.child:try_write(frames.PROBE, 0)
      if reason == "interrupted" then return reason end
      next_probe = process.now() + PROBE_SECONDS
    end
    local frame, reason = self.receiver:next(math.min(next_probe, deadline) - process.now())
    if frame and frame.version ~= frames.VERSION then
      self:fail("the server speaks version %d of the protocol, and this tvm version %d; build "
        .. "both from one source", frame.version, frames.VERSION)
    elseif frame and (frame.kind == KIND.started or frame.kind == KIND.present) then
      return nil
    elseif reason and reason ~= "timeout" and reason ~= "damaged" then
      return reason
    end
  end
  return "timeout"
end

---@param child tvm.process.Child It is the connection's from now on.
---@param timeout number
---@param show fun(text: string) Gets what the device prints between frames.
---@return tvm.remote.Connection
function Connection.open(child, timeout, show)
  local self = { child = child, timeout = timeout, sequence = 0, noise = "", released = {} }
  self.banner_bytes, self.show = 0, show
  self.receiver = frames.receiver(child, function(text) return hear_noise(self, text) end)
  local reason = await_server(setmetatable(self, Connection))
  if reason then fail_line(self, reason, "before tvm-server had started") end
  self.banner_bytes, self.noise = nil, ""
  return self
end

local function await_reply(self, doing)
  local deadline = process.now() + self.timeout
  repeat
    local frame, reason = self.receiver:next(self.timeout)
    if not frame then return fail_line(self, reason, doing) end
    if frame.kind == KIND.started then self:fail("the device restarted %s", doing) end
    if frame.kind == KIND.damaged then fail_line(self, "damaged", doing) end
    if frame.kind ~= KIND.present then
      if frame.sequence == self.sequence then return frame end
      self:fail("the device answered another request %s; does a second program use it?", doing)
    end
  until process.now() > deadline
  fail_line(self, "timeout", doing)
end

local function exchange(self, operation, payload)
  local doing = ("during '%s'"):format(operation)
  if #payload > frames.MOST_PAYLOAD_BYTES then errors.raise("remote: a request is over 8 GiB") end
  self.sequence, self.is_waiting = self.sequence % 0xFFFF + 1, true
  local header = frames.header(frames.REQUEST_MAGIC, KIND.request, self.sequence, payload)
  for _, bytes in ipairs(#payload < 4096 and { header .. payload } or { header, payload }) do
    local _, reason = self.child:try_write(bytes, self.timeout)
    if reason and reason ~= "closed" then fail_line(self, reason, doing) end
  end
  local frame = await_reply(self, doing) --[[@as tvm.remote.Frame]]
  self.is_waiting = false
  if frame.kind == KIND.failure then errors.raise("%s", printable(frame.payload, CONTROLS)) end
  local is_sound, result = pcall(wire.decode, frame.payload)
  if not is_sound then self:reject(errors.message(result)) end
  if frame.kind == KIND.result and replies.fits(operation, result) then return result end
  self:reject(("it is no answer to '%s'"):format(operation))
end

---End the connection over a reply that makes no sense.
---@param why string
function Connection:reject(why)
  self:fail("the device's reply is malformed: %s", printable(why, ALL_BUT_ASCII))
end

---@param operation string
---@param ... any
---@return any result
function Connection:request(operation, ...)
  if self.failure then errors.raise("remote: the connection has ended: %s", self.failure) end
  if self.is_waiting then self:fail("an earlier request was interrupted") end
  local payload = wire.encode(wire.list(operation, ...), self)
  if self.released[1] then
    local handles = self.released
    self.released = {}
    exchange(self, "release", wire.encode({ "release", handles }))
  end
  return exchange(self, operation, payload)
end

---@param may_linger boolean Whether the server will end by itself at the end of its input.
function Connection:close(may_linger)
  if may_linger and not (self.failure or self.is_waiting) then
    self.child:close_input()
    self.child:wait(FAREWELL_SECONDS)
  end
  self.child:kill()
  self.failure = self.failure or "it was closed"
end

---Something that the device keeps, until this is released or collected.
---@class tvm.remote.Held
---@field connection tvm.remote.Connection
---@field package number? integer
---@field package is_permanent? boolean
local Held = {}
Held.__index = Held

function Held:release()
  if self.number and not self.is_permanent then
    table.insert(self.connection.released, self.number)
  end
  self.number = nil
end
Held.__gc = Held.release

---@param connection tvm.remote.Connection
---@return integer
function Held:number_for(connection)
  if connection ~= self.connection then errors.raise("remote: that is on another device") end
  return self.number or errors.raise("remote: that has been freed") --[[@as integer]]
end

---@param number any As the server gave it.
---@param is_permanent? boolean The server cannot let go of it.
---@return tvm.remote.Held
function Connection:hold(number, is_permanent)
  if math.type(number) ~= "integer" then self:reject("a handle is not a number") end
  return setmetatable({ connection = self, number = number, is_permanent = is_permanent }, Held)
end

return Connection
