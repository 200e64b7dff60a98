-- Which importer reads a file.

local ascii = require("tvm.runtime.ascii")
local companions = require("tvm.frontend.companions")
local errors = require("tvm.runtime.errors")
local locate = require("tvm.frontend.tensorflow.locate")
local unread = require("tvm.frontend.unread")

local importers = {}

---A file that has none of these marks, nor their extensions, is read as ONNX, which has no mark.
local MARKED_FORMATS = {
  { mark = "^....TFL3", extension = "tflite", module = "tvm.frontend.tflite" },
  { mark = "^\137HDF\r\n", extension = "h5", module = "tvm.frontend.keras" },
  { mark = "^PK.*metadata%.json", extension = "keras", module = "tvm.frontend.keras" },
  -- A graph starts with a node, and that with its name.
  { mark = "^\n[\128-\255]*[\1-\127]\n", module = "tvm.frontend.tensorflow" },
  -- PyTorch's own zip writer, whose flags lack one bit if the first entry is empty; the old format
  -- of torch.save; and .safetensors, to say what they are.
  { mark = "^PK\3\4%z%z[%z\8]\8", extension = "pt2", module = "tvm.frontend.pytorch" },
  { mark = "^\128\2\138\n\108\252", extension = "pt", module = "tvm.frontend.pytorch" },
  { mark = '^....%z%z%z%z{"', extension = "pth", module = "tvm.frontend.pytorch" },
}
local CORE_ML_EXTENSIONS = { mlmodel = true, mlpackage = true, mlmodelc = true }

---@param caller string For messages.
---@param path any
---@return tvm.Importer
function importers.for_file(caller, path)
  if type(path) ~= "string" then
    errors.raise("%s: expected the path of a model, not %s", caller, errors.describe(path))
  end
  local paired = companions.importer(path)
  if paired then return (require("tvm.frontend." .. paired)) end
  local start, extension = locate.start_of(path), ascii.extension(path)
  if CORE_ML_EXTENSIONS[ascii.extension(path:match("^(.*[^/])") or "")] then
    return (require("tvm.frontend.coreml"))
  end
  for _, known in ipairs(MARKED_FORMATS) do
    local is_known = start:find(known.mark) or extension and extension == known.extension
    if is_known then return (require(known.module)) end
  end
  if locate.is_tensorflows(path) then return (require("tvm.frontend.tensorflow")) end
  unread.refuse_format(caller, path, start)
  return (require("tvm.frontend.onnx"))
end

return importers
