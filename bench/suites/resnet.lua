-- ResNet-18 and ResNet-50, as PyTorch exports them, on one 224x224 image.

local folders = require("bench.folders")
local inference = require("bench.inference")

local suite = {
  title = "ResNets",
  peer = "ONNX Runtime",
  second_peer = "OpenVINO",
  is_charted = true,
}

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings) return inference.cases(settings, folders.resnets()) end

return suite
