-- A standalone export as a WebAssembly module, and the JavaScript that loads it.

local Workshop = require("tvm.export.workshop")
local driver = require("tvm.standalone.driver")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local json = require("tvm.formats.json")

local wasm = {}

---Kernels take at most 32 KiB each, and a parallel loop inside one takes as much again.
local STACK_BYTES = 128 << 10

---@param self tvm.Driver
---@param object string
---@return string module
function wasm.link(self, object)
  local options = { "-flavor", "wasm", "--no-entry", "--import-undefined", "--export=__heap_base",
    "--stack-first", "-z", "stack-size=" .. STACK_BYTES, "--strip-debug" }
  for _, name in ipairs({ "init", "seed", "run" }) do
    table.insert(options, ("--export=%s_%s"):format(self.prefix, name))
  end
  local workshop <close> = Workshop.new()
  local output = workshop:file("wasm")
  workshop:run_lld(options, { workshop:file("o", object), "-o", output })
  return files.read(output)
end

---The loader makes room for tensors, so it must know each extent as a number or as an argument.
local function describe_arguments(self)
  local arguments, is_number = {}, {}
  for _, argument in ipairs(self.arguments) do is_number[argument.name] = not argument.shape end
  for position, argument in ipairs(self.arguments) do
    local shape = argument.shape and {}
    for axis, dim in ipairs(argument.shape or {}) do
      if type(dim) == "string" and not is_number[dim] then
        errors.raise("export: for WebAssembly, the extent %s of '%s' must be a number or a name",
          dim, argument.name)
      end
      shape[axis] = dim
    end
    arguments[position] =
      { name = argument.name, role = argument.role, dtype = argument.dtype, shape = shape }
  end
  return arguments
end

---@param self tvm.Driver
---@param file string The module's name, in the loader's folder.
---@return string
function wasm.loader(self, file)
  local description = json.encode({
    name = file, prefix = self.prefix, alignment = driver.ALIGNMENT,
    file = "./" .. file:gsub("[^A-Za-z0-9._-]", function(byte)
      return ("%%%02X"):format(byte:byte())
    end),
    arenaBytes = self.arena_bytes, stateBytes = self.state_bytes,
    arguments = describe_arguments(self),
  }, { "name", "file", "prefix", "alignment", "arenaBytes", "stateBytes" })
  local folder = debug.getinfo(1, "S").source:match("^@(.*)wasm%.lua$")
  local template = files.read(folder .. "loader.mjs")
  return (template:gsub("%$description", function() return description end))
end

return wasm
