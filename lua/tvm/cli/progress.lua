-- Progress on stderr. A terminal has one line, which is redrawn and at last erased. A log has a
-- plain line for each stage, and only once the work has proved slow.

local console = require("tvm.cli.console")
local native = require("tvm.native")
local term = require("term")

local progress = {}

local REDRAW_SECONDS = 0.1
local SLOW_SECONDS = 2
local ERASE_LINE = "\r\27[K"

---Call it with a stage's name and how much of the stage is done; close it at the end.
---@class tvm.ProgressMeter
---@overload fun(stage: string, fraction?: number)

---A stage is drawn as it begins, however early: it may be one long call that reports nothing more.
---The subject is left out, because a line that wraps cannot be erased.
local function draw(self, stage, fraction)
  local now = native.seconds()
  if stage == self.stage and now < self.drawn + REDRAW_SECONDS then return end
  self.stage, self.drawn = stage, now
  local done = fraction and fraction > 0 and (" %.0f%%"):format(100 * fraction) or ""
  io.stderr:write(ERASE_LINE, stage, "...", done)
end

local function erase(self)
  if self.stage then io.stderr:write(ERASE_LINE) end
end

local function log(self, stage, fraction)
  local elapsed = native.seconds() - self.started
  if elapsed < SLOW_SECONDS or stage == self.stage or fraction == 1 then return end
  self.stage = stage
  console.note(("%s: %s (%.0f s so far)"):format(self.subject, stage, elapsed))
end

local TERMINAL = { __call = draw, __close = erase }
local LOG = { __call = log, __close = function() end }

---@param subject string What is being worked on.
---@return tvm.ProgressMeter
function progress.start(subject)
  local state = { subject = subject, started = native.seconds() }
  return setmetatable(state, term.isatty(io.stderr) and TERMINAL or LOG)
end

---Give the result of `action(...)`, showing a stage while it runs.
---@param subject string
---@param stage string
---@param action function
---@param ... any
---@return any
function progress.during(subject, stage, action, ...)
  local meter <close> = progress.start(subject)
  meter(stage)
  return action(...)
end

return progress
