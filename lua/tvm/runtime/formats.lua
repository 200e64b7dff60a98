-- Choosing a tensor file's format by its extension.

local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local native = require("tvm.native")
local options = require("tvm.runtime.options")

local formats = {}

-- Each module has encode(value, options), which gives a string, and decode(string) or load(path).
local MODULES = {
  [".jpeg"] = "tvm.formats.image",
  [".jpg"] = "tvm.formats.image",
  [".npy"] = "tvm.runtime.npy",
  [".npz"] = "tvm.formats.npz",
  [".pb"] = "tvm.frontend.onnx.tensor_file",
  [".png"] = "tvm.formats.image",
  [".safetensors"] = "tvm.formats.safetensors",
  [".wav"] = "tvm.formats.wav",
}

local function extension_of(path) return path:lower():match("%.[^./\\]*$") end

local function format_of(caller, path)
  if type(path) ~= "string" then
    errors.raise("%s: the path must be a string, not %s", caller, errors.describe(path))
  end
  local module = MODULES[extension_of(path)]
  if not module then
    local supported = {}
    for extension in pairs(MODULES) do supported[#supported + 1] = extension end
    table.sort(supported)
    errors.raise("%s: '%s' has no supported extension; choose one of: %s", caller, path,
      table.concat(supported, ", "))
  end
  return require(module)
end

local function results_or_raise(action, path, succeeded, result, ...)
  if succeeded then return result, ... end
  errors.raise("cannot %s '%s': %s", action, path, errors.message(result))
end

---@param path string
---@return any
---@return integer? rate
function formats.load(path)
  local format = format_of("nd.load", path)
  if format.load then return (format.load(path)) end
  return results_or_raise("load", path, pcall(format.decode, files.read(path)))
end

---Whether the file's format holds a table of tensors by name.
---@param path string
---@return boolean
function formats.holds_many(path)
  local module = MODULES[extension_of(path)]
  return module and require(module).holds_many or false
end

local function check_tensor(value, name)
  if native.type_of(value) == "Tensor" then return end
  errors.raise("nd.save: expected a tensor%s, not %s", name and (" for '%s'"):format(name) or "",
    errors.describe(value))
end

local function check_tensors(tensors)
  if type(tensors) ~= "table" then
    errors.raise("nd.save: expected a table of tensors by name, not %s", errors.describe(tensors))
  end
  for name, tensor in pairs(tensors) do
    if type(name) ~= "string" then
      errors.raise("nd.save: a tensor's name must be a string, not %s", errors.describe(name))
    end
    check_tensor(tensor, name)
  end
end

---@param path string
---@param value tvm.NDArray|tvm.Tensors
---@param given? table
function formats.save(path, value, given)
  local format = format_of("nd.save", path)
  if format.holds_many then check_tensors(value) else check_tensor(value) end
  given = options.check("nd.save", given, format.options or {})
  given.extension = extension_of(path)
  files.write(path, (results_or_raise("save", path, pcall(format.encode, value, given))))
end

return formats
