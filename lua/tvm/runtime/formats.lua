-- Choosing a tensor file's format by its extension.

local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local tree = require("tvm.runtime.tree")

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

local function decode(format, path)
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

local function check_tensor(caller, value, name)
  if native.type_of(value) == "Tensor" then return end
  errors.raise("%s: expected a tensor%s, not %s", caller, name and (" for '%s'"):format(name) or "",
    errors.describe(value))
end

---The tensors of nested tables, by their paths.
local function by_name(caller, tensors)
  if type(tensors) ~= "table" then
    errors.raise("%s: expected a table of tensors by name, not %s", caller,
      errors.describe(tensors))
  end
  local named = tree.flatten(caller, tensors)
  for name, tensor in pairs(named) do check_tensor(caller, tensor, name) end
  return named
end

local function layout_of(tensor)
  return tensor and tensor.dtype .. " " .. tostring(tensor.shape) or "missing"
end

---All or none of the tensors are filled.
local function fill(path, into, loaded)
  local targets = by_name("nd.load", into)
  for _, names in ipairs({ targets, loaded }) do
    for name in pairs(names) do
      if layout_of(loaded[name]) ~= layout_of(targets[name]) then
        errors.raise("cannot load '%s': '%s' is %s in the file, and %s in `into`", path, name,
          layout_of(loaded[name]), layout_of(targets[name]))
      end
    end
  end
  for name, target in pairs(targets) do target:copyfrom(loaded[name]) end
  return into
end

---@param path string
---@param given? { nested: boolean?, into: table? }
---@return any
---@return integer? rate
function formats.load(path, given)
  local format = format_of("nd.load", path)
  given = options.check("nd.load", given,
    format.holds_many and { nested = "boolean", into = "table" } or {})
  if given.into then return fill(path, given.into, (decode(format, path))) end
  if given.nested then return tree.unflatten("nd.load", (decode(format, path))) end
  return decode(format, path)
end

---@param path string
---@param value tvm.NDArray|tvm.Tensors
---@param given? table
function formats.save(path, value, given)
  local format = format_of("nd.save", path)
  if format.holds_many then
    value = by_name("nd.save", value)
    for name, tensor in pairs(value) do value[name] = tensor:to("cpu") end
  else
    check_tensor("nd.save", value)
    value = value:to("cpu")
  end
  given = options.check("nd.save", given, format.options or {})
  given.extension = extension_of(path)
  files.write(path, (results_or_raise("save", path, pcall(format.encode, value, given))))
end

return formats
