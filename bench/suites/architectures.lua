-- Architectures that no schedule was written for, with random weights.

local folders = require("bench.folders")
local inference = require("bench.inference")

local NAMES = {
  "mobilenet_v2", "mobilenet_v3", "efficientnet_b0", "convnext_atto", "regnet_y", "inception_v3",
  "mobilevit", "swin_tiny", "unet", "yolo", "lraspp", "whisper_encoder", "wav2vec2",
}

local suite = {
  title = "More architectures",
  peer = "ONNX Runtime",
  second_peer = "OpenVINO",
  is_charted = true,
  means = { { name = "all", patterns = { "" } } },
}

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local models = {}
  for position, name in ipairs(NAMES) do
    models[position] = folders.network("architectures/" .. name)
    models[position].name = name
  end
  return inference.cases(settings, models)
end

return suite
