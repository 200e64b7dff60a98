-- Tuning from poor parameters: every knob's default is replaced by its least likely value.

local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local tuning = require("bench.tuning")
local tvm = require("tvm")

local MODELS = { mnist = true, mlagents_crawler = true, super_resolution = true }

local suite = {
  title = "A minute of tuning, from poor parameters",
  peer = "The defaults",
  choice = "Ratio at the start",
}

local choose = knobs.choose

---The true default stays among the alternatives, as the last.
local function choose_poorly(name, default, alternatives)
  local values = type(alternatives) == "function" and alternatives() or alternatives
  local others = {}
  for _, value in ipairs(values) do
    if value ~= default then others[#others + 1] = value end
  end
  if not others[1] then return default end
  return choose(name, table.remove(others), lists.join(others, { default }))
end

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  return tuning.cases(settings, function(name) return MODELS[name] end, function(tune, path)
    local _ <close> = setmetatable({}, { __close = function() knobs.choose = choose end })
    knobs.choose = choose_poorly
    local tuned, report = tune(knobs.under({ choices = {} }, tvm.compile, path))
    return tuned, ("%.2fx of the end"):format(1 / report.gain)
  end)
end

return suite
