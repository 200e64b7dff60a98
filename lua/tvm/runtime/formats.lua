-- Choosing a tensor file's format by its extension.

local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local native = require("tvm.native")

local formats = {}

-- Each module has load(path), which gives a tensor, and encode(tensor), which gives a string.
local MODULES = {
  [".npy"] = "tvm.runtime.npy",
  [".pb"] = "tvm.frontend.onnx.tensor_file",
}

local function format_of(caller, path)
  if type(path) ~= "string" then
    errors.raise("%s: the path must be a string, not %s", caller, errors.describe(path))
  end
  local module = MODULES[path:lower():match("%.[^./\\]*$")]
  if not module then
    local supported = {}
    for extension in pairs(MODULES) do supported[#supported + 1] = extension end
    table.sort(supported)
    errors.raise("%s: '%s' has no supported extension; choose one of: %s", caller, path,
      table.concat(supported, ", "))
  end
  return require(module)
end

---@param path string
---@return tvm.NDArray
function formats.load(path)
  return (format_of("nd.load", path).load(path))
end

---@param path string
---@param tensor tvm.NDArray
function formats.save(path, tensor)
  local format = format_of("nd.save", path)
  if native.type_of(tensor) ~= "Tensor" then
    errors.raise("nd.save: expected a tensor, not %s", errors.describe(tensor))
  end
  files.write(path, format.encode(tensor))
end

return formats
