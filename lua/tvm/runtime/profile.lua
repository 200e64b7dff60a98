-- Where a model's time goes, step by step.

local timer = require("tvm.runtime.timer")

local profile = {}

local MOST_SAMPLES = 1000

---A row for each step that ran, in order.
---@class tvm.Profile
---@field [integer] { name: string, seconds: number } The median over several runs.
---@field total number The sum of the rows.
local Profile = {}

function Profile:__tostring()
  local function line(seconds, name)
    local share = self.total > 0 and 100 * seconds / self.total or 0
    return ("%9s  %5.1f%%  "):format(timer.format(seconds), share) .. name
  end
  local lines = { "     time   share  step" }
  for _, row in ipairs(self) do lines[#lines + 1] = line(row.seconds, row.name) end
  lines[#lines + 1] = line(self.total, "total")
  return table.concat(lines, "\n")
end

---@param instance tvm.ModelInstance
---@param names string[] Of the steps.
---@param args any[] The inputs, and then the outputs.
---@return tvm.Profile
function profile.measure(instance, names, args)
  instance:call(args)
  local runs = {}
  for sample in timer.samples() do
    runs[sample] = instance:time_steps(args)
    if sample == MOST_SAMPLES then break end
  end
  return profile.summarize(names, runs)
end

---@param names string[] Of the steps.
---@param runs (number|false)[][] For each run, each step's seconds; false if it was skipped.
---@return tvm.Profile
function profile.summarize(names, runs)
  local rows = setmetatable({ total = 0 }, Profile)
  for step, name in ipairs(names) do
    if runs[1][step] then
      local samples = {}
      for run, seconds in ipairs(runs) do samples[run] = seconds[step] or 0 end
      rows[#rows + 1] = { name = name, seconds = timer.summarize(samples).median }
      rows.total = rows.total + rows[#rows].seconds
    end
  end
  return rows
end

return profile
