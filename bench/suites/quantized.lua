-- Networks that ONNX Runtime's own tools have quantised: ResNet-50 statically, MiniLM dynamically.

local folders = require("bench.folders")
local inference = require("bench.inference")

---A value on the edge between two integers may fall either way, and later layers spread that. ONNX
---Runtime's outputs move by a fiftieth of the largest when its own optimisations are turned off.
local SCALED_TOLERANCE = 0.05

local suite = {
  title = "Quantised networks",
  peer = "ONNX Runtime",
  second_peer = "OpenVINO",
  is_charted = true,
}

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local models = {
    folders.network("resnet50_int8"),
    folders.network("minilm_int8", 16),
    folders.network("minilm_int8", 128),
  }
  for _, model in ipairs(models) do model.tolerance = SCALED_TOLERANCE end
  return inference.cases(settings, models)
end

return suite
