-- What a minute of `tvm.tune` gains on each stored model.

local json = require("tvm.formats.json")
local tuning = require("bench.tuning")
local tvm = require("tvm")

local suite = {
  title = "A minute of tuning",
  peer = "Untuned",
  choice = "Trials, changes",
  means = { { name = "all", patterns = { "." } } },
}

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  return tuning.cases(settings, function() return true end, function(tune, path)
    local tuned, report = tune(tvm.compile(path))
    for _, change in ipairs(report.changes) do
      io.stderr:write(("  %.2fx %s %s\n"):format(change.gain, change.about,
        json.encode(change.choices)))
    end
    return tuned, ("%d, %d"):format(report.trials, #report.changes)
  end)
end

return suite
