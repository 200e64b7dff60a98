-- Transformers: a sentence encoder, an image classifier, and a decoder's step after 128 tokens.

local folders = require("bench.folders")
local inference = require("bench.inference")

local suite = {
  title = "Transformers",
  peer = "ONNX Runtime",
  second_peer = "OpenVINO",
  is_charted = true,
  means = { { name = "all", patterns = { "" } } },
}

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  return inference.cases(settings, {
    folders.network("minilm", 16),
    folders.network("minilm", 128),
    folders.network("vit"),
    folders.network("distilgpt2", 128),
  })
end

return suite
