-- The translation of each ONNX operator.

local families = require("tvm.frontend.common.families")

local translations = {}

---@class tvm.OnnxTranslation: tvm.Translation
---@field has_one_version? boolean So it is the same before the oldest supported opset.
---@field translate fun(node: tvm.OnnxCall, ...: tvm.Value?): tvm.Value, tvm.Value?, ...

local FAMILIES = {
  "arithmetic",
  "classical",
  "constant",
  "containers",
  "control",
  "fused",
  "fused_attention",
  "indexing",
  "layers",
  "norms",
  "preview",
  "quantized",
  "random",
  "recurrent",
  "reduce",
  "resize",
  "shape",
  "signal",
  "slice",
  "spatial",
  "text",
  "transformer",
}
local OLDEST_OPSET = 6

---@type table<string, tvm.OnnxTranslation>
translations.by_name = families.gather("tvm.frontend.onnx.operators.", FAMILIES)

translations.by_name.MatMul.broadcasts = 2
for name in ([[
  Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less
  LessOrEqual Max Mean Min Mod Mul Or PRelu Pow Sub Sum Where Xor
]]):gmatch("%w+") do
  translations.by_name[name].broadcasts = 0
end

local function depends_on_opset(model)
  for _, node in ipairs(model.nodes) do
    if not (translations.by_name[node.op] or {}).has_one_version then return true end
  end
end

---@param model tvm.OnnxModel
---@return string? problem If the model is older than its operators' translations.
function translations.opset_problem(model)
  if model.opset and model.opset < OLDEST_OPSET and depends_on_opset(model) then
    return ("opset %d (the oldest supported is %d)"):format(model.opset, OLDEST_OPSET)
  end
end

return translations
