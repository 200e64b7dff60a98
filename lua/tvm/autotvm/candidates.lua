-- The search among one workload's knobs: from the best choices so far, change one knob at a time,
-- the likelier values first, and then two.

local Journal = require("tvm.autotvm.journal")
local tables = require("tvm.tables")

---@class tvm.Candidates
---@field best tvm.Choices
---@field gain number Of `best`, over the choices that the model has now.
---@field misses integer Since the last win.
---@field knobs tvm.Knob[] Those that `best` leads to.
---@field private tried table<string, boolean>
---@field private losses table<string, number> For each knob's value, how badly it has done.
local Candidates = {}
Candidates.__index = Candidates

---A change that lost by this factor is as unlikely as one that is a place further down its list.
local LOSS_PER_RANK = 1.03
local PAIR_PENALTY, FAILURE_PENALTY, MOST_PAIRED = 4, 50, 12

---@param choices tvm.Choices
---@param knobs tvm.Knob[]
---@param history tvm.JournalEntry[]
---@return tvm.Candidates
function Candidates.new(choices, knobs, history)
  local self = setmetatable({ best = choices, gain = 1, misses = 0, knobs = knobs, losses = {},
    tried = { [Journal.name_of(choices)] = true } }, Candidates)
  for _, entry in ipairs(history) do
    self.tried[Journal.name_of(entry.choices)] = true
    self.misses = entry.is_win and 0 or self.misses + 1
  end
  return self
end

local function name_of(change) return change.knob.name .. "=" .. tostring(change.value) end

---@private
function Candidates:changes()
  local changes = {}
  for _, knob in ipairs(self.knobs) do
    local current = self.best[knob.name]
    if current == nil then current = knob.default end
    for rank, value in ipairs(knob.alternatives) do
      if value ~= current then
        local change = { knob = knob, value = value, order = #changes }
        change.doubt, changes[#changes + 1] = rank + (self.losses[name_of(change)] or 0), change
      end
    end
  end
  table.sort(changes, function(a, b)
    return a.doubt < b.doubt or a.doubt == b.doubt and a.order < b.order
  end)
  return changes
end

---A knob at its default is left out, so that it follows a later release's.
local function changed(choices, ...)
  local result = tables.with(choices)
  for _, change in ipairs({ ... }) do
    result[change.knob.name] = change.value
    if change.value == change.knob.default then result[change.knob.name] = nil end
  end
  return result
end

---@return tvm.Choices? choices Nil when all that is near the best has been tried.
---@return table[]? changes For `report`.
function Candidates:next()
  local changes, best, least, made = self:changes(), nil, math.huge, nil
  local function consider(doubt, ...)
    local choices = doubt < least and changed(self.best, ...)
    if choices and not self.tried[Journal.name_of(choices)] then
      best, least, made = choices, doubt, { ... }
    end
  end
  for position, change in ipairs(changes) do
    consider(change.doubt, change)
    for earlier = 1, position <= MOST_PAIRED and position - 1 or 0 do
      local other = changes[earlier]
      if other.knob ~= change.knob then
        consider(PAIR_PENALTY + change.doubt + other.doubt, change, other)
      end
    end
  end
  if best then self.tried[Journal.name_of(best)] = true end
  return best, made
end

---@param trial { holder: table, challenger: table? }
---@param changes table[]
---@param outcome tvm.Outcome
---@return boolean is_new_best
function Candidates:report(trial, changes, outcome)
  -- With several workers, the best may have changed while this one was timed.
  if outcome.is_win and trial.holder ~= self.best then
    self.tried[Journal.name_of(changed(self.best, table.unpack(changes)))] = nil
  elseif outcome.is_win then
    self.best, self.gain, self.misses = trial.challenger, self.gain * outcome.ratio, 0
    return true
  elseif #changes == 1 then
    self.losses[name_of(changes[1])] =
      outcome.ratio and 2 - math.log(outcome.ratio, LOSS_PER_RANK) or FAILURE_PENALTY
  end
  self.misses = self.misses + 1
  return false
end

return Candidates
