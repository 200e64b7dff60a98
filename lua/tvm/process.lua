-- Child processes that are spoken to through pipes, and catching Ctrl-C.
--
-- Whatever waits takes a limit in seconds (none by default), and when it gives up returns nil and
-- "timeout", "closed" or "interrupted".

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local options = require("tvm.runtime.options")

native.open_library(assert(package.searchpath("tvm.processes", package.cpath)))

---@type table<string, function>
local system = setmetatable({}, {
  __index = function(found, name)
    found[name] = native.find_function("process." .. name)
    return rawget(found, name)
  end,
})

---@alias tvm.process.Reason "timeout"|"closed"|"interrupted"
local REASONS = { [-1] = "timeout", [-2] = "closed", [-3] = "interrupted" }
local WRITE_SIZE = 1 << 18

local process = {}

---Seconds on a clock that never goes back.
---@return number
function process.now()
  return system.now()
end

local function deadline_after(seconds)
  return system.now() + (seconds or math.huge)
end

---@param seconds number
---@return true? is_complete
---@return tvm.process.Reason?
function process.sleep(seconds)
  local deadline = deadline_after(seconds)
  repeat
    if REASONS[system.sleep_until(deadline)] == "interrupted" then return nil, "interrupted" end
  until system.now() >= deadline
  return true
end

---@class tvm.process.Child
---@field id integer
---@field package name string
---@field package handle userdata
---@field package buffer string What has arrived, of which the bytes from `position` are unread.
---@field package position integer
local Child = {}
Child.__index = Child

---Wait for more output, and give it.
local function receive(child, deadline)
  repeat
    local got = system.read_some(child.handle, deadline)
    if type(got) == "string" then return got end
    if REASONS[got] ~= "timeout" then return nil, REASONS[got] end
  until system.now() >= deadline
  return nil, "timeout"
end

---Add to the buffer until `is_enough(newest piece, unread size)`. Nothing is lost on giving up.
local function fill(child, seconds, is_enough)
  local deadline, pieces = deadline_after(seconds), { child.buffer:sub(child.position) }
  local size, reason = #pieces[1], nil
  while not reason and not is_enough(pieces[#pieces], size) do
    local piece
    if #pieces > 1 and system.now() > deadline + 0.1 then
      reason = "timeout" -- a child that never pauses must not outlast the limit
    else
      piece, reason = receive(child, deadline)
    end
    pieces[#pieces + 1], size = piece, size + (piece and #piece or 0)
  end
  child.buffer, child.position = table.concat(pieces), 1
  return reason
end

local function take(child, count)
  local first = child.position
  child.position = first + count
  return child.buffer:sub(first, first + count - 1)
end

---Exactly `count` bytes of its output. Those of a read that gave up stay for the next.
---@param count integer
---@param seconds number?
---@return string?
---@return tvm.process.Reason?
function Child:read(count, seconds)
  if #self.buffer - self.position + 1 < count then
    local reason = fill(self, seconds, function(_, size) return size >= count end)
    if reason then return nil, reason end
  end
  return take(self, count)
end

---Whatever output has arrived: at least one byte.
---@param seconds number?
---@return string?
---@return tvm.process.Reason?
function Child:read_some(seconds)
  if self.position > #self.buffer then return receive(self, deadline_after(seconds)) end
  return take(self, #self.buffer - self.position + 1)
end

---The next line, without its end. A last line that has no end is not given.
---@param seconds number?
---@return string?
---@return tvm.process.Reason?
function Child:read_line(seconds)
  local stop = self.buffer:find("\n", self.position, true)
  if not stop then
    local reason = fill(self, seconds, function(piece) return piece:find("\n", 1, true) end)
    if reason then return nil, reason end
    stop = self.buffer:find("\n", 1, true)
  end
  return take(self, stop - self.position + 1):sub(1, -2)
end

---Write to its input, keeping what it prints meanwhile. `seconds` limits each pause in its reading.
---@param bytes string
---@param seconds number?
---@return true? is_written
---@return tvm.process.Reason?
function Child:try_write(bytes, seconds)
  local done, deadline, arrived, is_open, reason = 0, deadline_after(seconds), {}, true, nil
  while done < #bytes and not reason do
    local piece = bytes:sub(done + 1, done + WRITE_SIZE)
    local count = system.write_some(self.handle, piece, deadline, is_open)
    if count > 0 then
      done, deadline = done + count, deadline_after(seconds)
    elseif count < 0 and REASONS[count] ~= "timeout" then
      reason = REASONS[count]
    elseif system.now() >= deadline then
      reason = "timeout"
    end
    if count < #piece and is_open and not reason then
      local output, why = receive(self, 0.0)
      arrived[#arrived + 1], is_open = output, why ~= "closed"
      if why == "interrupted" then reason = why end
    end
  end
  if arrived[1] then
    self.buffer, self.position = self.buffer:sub(self.position) .. table.concat(arrived), 1
  end
  return not reason or nil, reason
end

---The same, but a child that no longer reads is an error.
---@param bytes string
---@param seconds number?
---@return true? is_written
---@return tvm.process.Reason?
function Child:write(bytes, seconds)
  local is_written, reason = self:try_write(bytes, seconds)
  if reason == "closed" then errors.raise("cannot write to '%s': it has ended", self.name) end
  return is_written, reason
end

---Let it see the end of its input.
function Child:close_input()
  system.close_pipes(self.handle, false)
end

---Wait for its end, which also ends the rest of its group.
---@param seconds number?
---@return integer? status Its exit code, or minus the signal that ended it.
---@return tvm.process.Reason?
function Child:wait(seconds)
  local deadline, pause = deadline_after(seconds), 0.001
  while true do
    local status = system.reap(self.handle, false)
    if status then return status end
    local left = deadline - system.now()
    if left <= 0 then return nil, "timeout" end
    if not process.sleep(math.min(pause, left)) then return nil, "interrupted" end
    pause = math.min(2 * pause, 0.02)
  end
end

---End it and its group at once, and close the pipes. Collecting it does the same.
---@return integer status As `wait` gives it.
function Child:kill()
  local status = system.reap(self.handle, true)
  system.close_pipes(self.handle, true)
  return status
end
Child.__close = Child.kill

local function check_text(text, what)
  if type(text) ~= "string" or text:find("\0", 1, true) then
    errors.raise("spawn: %s must be a string with no zero byte, not %s", what,
      errors.describe(text))
  end
  return text
end

local function variables_with(changes)
  local variables = {}
  for _, variable in ipairs(system.list_variables()) do
    if changes[variable:match("^[^=]*")] == nil then variables[#variables + 1] = variable end
  end
  for name, value in pairs(changes) do
    if value then variables[#variables + 1] = name .. "=" .. check_text(value, name) end
  end
  return variables
end

---@class tvm.process.Options
---@field env? table<string, string|false> Changes to this process's variables; false removes one.
---@field log? string A file to which its standard error is added, in place of ours.
---@field foreground? boolean Stay in our group: it may ask at the terminal, and gets Ctrl-C.

---Start a program, found by PATH, in a process group of its own. No shell reads the words.
---@param words string[]
---@param given tvm.process.Options?
---@return tvm.process.Child
function process.spawn(words, given)
  local types = { env = "table", log = "string", foreground = "boolean" }
  local settings = options.check("spawn", given, types)
  if type(words) ~= "table" or #words == 0 then
    errors.raise("spawn: expected a list of the program and its arguments")
  end
  local copy = {}
  for i = 1, #words do copy[i] = check_text(words[i], "word " .. i) end
  local is_started, handle = pcall(system.spawn, copy, variables_with(settings.env or {}),
    not settings.foreground, settings.log)
  if not is_started then errors.raise("cannot start '%s': %s", copy[1], errors.message(handle)) end
  local child = { name = copy[1], handle = handle, buffer = "", position = 1 }
  child.id = system.get_id(handle)
  return setmetatable(child, Child)
end

---@class tvm.process.Guard
---@field package count integer Of the interrupts before it.
---@field package is_closed boolean?
local Guard = {}
Guard.__index = Guard

---@return boolean
function Guard:was_interrupted()
  return system.count_interrupts() > self.count
end

function Guard:close()
  if not self.is_closed then system.guard(false) end
  self.is_closed = true
end
Guard.__close, Guard.__gc = Guard.close, Guard.close

---Until the guard is closed, Ctrl-C stops nothing. Each one makes one wait, the current or else the
---next, give up as "interrupted". Guards may nest.
---@return tvm.process.Guard
function process.catch_interrupt()
  local guard = setmetatable({ count = system.count_interrupts() }, Guard)
  system.guard(true)
  return guard
end

return process
