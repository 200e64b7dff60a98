-- What the suites on tuning share: a stored model, tuned for a minute, beside its default.

local folders = require("bench.folders")
local onnx = require("tvm.frontend.onnx")
local outputs = require("bench.outputs")
local turns = require("bench.turns")
local tvm = require("tvm")

local SECONDS, QUICK_SECONDS = 60, 10

local tuning = {}

local function stored_inputs(source)
  local inputs = {}
  for position, declared in ipairs(onnx.describe(source.locate()).inputs) do
    inputs[declared.name] = source.read_input(position, declared)
  end
  return inputs
end

---@param settings bench.Settings
---@param is_wanted fun(name: string): any
---@param around fun(tune: function, path: string): tvm.Model, string Calls `tune` on a model.
---@return bench.Case[]
---@return string? note
function tuning.cases(settings, is_wanted, around)
  local cases, stored, note = {}, folders.stored(settings.models)
  for _, source in ipairs(stored) do
    local function measure()
      local path, inputs = source.locate(), stored_inputs(source)
      local default = tvm.compile(path)
      local tuned, remark = around(function(model)
        return tvm.tune(model, { seconds = settings.quick and QUICK_SECONDS or SECONDS,
          inputs = inputs, records = false })
      end, path)
      local expected, tolerance = default:run(inputs), source.name:find("fp16") and 1e-2 or nil
      for name, tensor in pairs(tuned:run(inputs)) do
        outputs.check(name, tensor, outputs.elements(expected[name]), tolerance)
      end
      local result = turns.measure(settings, turns.runs_of(tuned, inputs),
        turns.runs_of(default, inputs))
      result.choice = remark
      return result
    end
    cases[#cases + 1] = is_wanted(source.name)
      and { name = source.name, prepare = function() return measure end } or nil
  end
  return cases, note
end

return tuning
