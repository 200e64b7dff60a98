-- The ONNX importer: a file becomes a relay module and its weights.

local describe = require("tvm.frontend.common.describe")
local errors = require("tvm.runtime.errors")
local model_file = require("tvm.frontend.onnx.model_file")
local translations = require("tvm.frontend.onnx.translations")

---@class tvm.OnnxImporter: tvm.Importer
local onnx = {
  read = model_file.read,
  translations = translations.by_name,
  lacks = translations.opset_problem,
  Call = require("tvm.frontend.onnx.call"),
}

local function has_only_other_domains(model)
  for _, node in ipairs(model.nodes) do
    if not node.op:find("::") then return false end
  end
  return #model.nodes > 0
end

function onnx.check(model, path)
  if not model.opset and not has_only_other_domains(model) then
    errors.raise("%s is incomplete: it names no ONNX opset", path)
  end
end

---What a model holds. It works for a model that cannot be imported, too.
---@param path string
---@param operators? table<string, function>
---@return tvm.FileDescription
function onnx.describe(path, operators) return describe(onnx, path, { operators = operators }) end

return onnx
