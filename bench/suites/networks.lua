-- Large convolutional networks with random weights, on one 224x224 image.

local folders = require("bench.folders")
local inference = require("bench.inference")

local suite = {
  title = "Other large networks",
  peer = "ONNX Runtime",
  second_peer = "OpenVINO",
  is_charted = true,
}

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  return inference.cases(settings, {
    folders.network("vgg19"),
    folders.network("densenet121"),
    folders.network("shufflenet"),
  })
end

return suite
