-- Every model in the models' folder, on its stored inputs.

local folders = require("bench.folders")
local inference = require("bench.inference")

local suite = {
  title = "Trained models",
  peer = "ONNX Runtime",
  second_peer = "OpenVINO",
  is_charted = true,
  means = {
    { name = "all", patterns = { "" } },
    { name = "game policies", patterns = { "^godot_", "^mlagents_" } },
    { name = "audio", patterns = { "^silero_vad$", "^dtln_1$", "^gtcrn$", "^basic_pitch$" } },
    {
      name = "float vision",
      patterns = {
        "^mnist$",
        "^ultraface_rfb320$",
        "^yunet_n_320$",
        "^super_resolution$",
        "^squeezenet_fp16$",
      },
    },
  },
}

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  local models, note = folders.stored(settings.models)
  return inference.cases(settings, models), note
end

return suite
