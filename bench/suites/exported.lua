-- An export that runs on any x86-64 processor, against the code that is compiled for this one.

local exports = require("bench.exports")
local turns = require("bench.turns")
local tvm = require("tvm")

local suite = {
  title = "An export against the JIT's code",
  peer = "JIT",
  means = { { name = "all", patterns = { "" } } },
}

local function side_of(model, inputs)
  local out = model:new_outputs(inputs)
  return function(repeats)
    for _ = 1, repeats do model:run(inputs, out) end
  end
end

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  return exports.cases(settings, function(export)
    return turns.measure(settings, side_of(tvm.runtime.load(export.path), export.own_inputs),
      side_of(export.compiled, export.own_inputs))
  end)
end

return suite
