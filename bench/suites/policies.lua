-- Game policies, for one agent and for a crowd.

local folders = require("bench.folders")
local inference = require("bench.inference")

local suite = {
  title = "Game policies, by batch",
  peer = "ONNX Runtime",
  is_charted = true,
  means = {
    { name = "batch 1", patterns = { "batch 1$" } },
    { name = "batch 256", patterns = { "batch 256$" } },
  },
}

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  local models, note = folders.stored(settings.models)
  local policies = {}
  for _, model in ipairs(models) do
    local is_policy = model.name:find("^godot_") or model.name:find("^mlagents_")
    if is_policy then policies[#policies + 1] = model end
  end
  return inference.cases(settings, policies, 256, inference.cases(settings, policies, 1)), note
end

return suite
