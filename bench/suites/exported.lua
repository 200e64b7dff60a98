-- An export that runs on any x86-64 processor, against the code that is compiled for this one.

local exports = require("bench.exports")
local turns = require("bench.turns")
local tvm = require("tvm")

local suite = {
  title = "An export against the JIT's code",
  peer = "JIT",
  means = { { name = "all", patterns = { "" } } },
}

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  return exports.cases(settings, function(export)
    return turns.measure(settings, turns.runs_of(tvm.runtime.load(export.path), export.own_inputs),
      turns.runs_of(export.compiled, export.own_inputs))
  end)
end

return suite
