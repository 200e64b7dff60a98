-- `runtime.load`: from an exported module to a model or a kernel.

local errors = require("tvm.runtime.errors")
local model = require("tvm.runtime.model")
local native = require("tvm.native")

local loading = {}

---What a module says of its parts. An empty table comes back as an empty list.
---@class tvm.ModuleNotes
---@field kind? "model"|"kernel"
---@field results? tvm.Results

---See csrc/lua/loading.c.
---@class tvm.LoadedModule
---@field parts tvm.Part[]
---@field notes tvm.ModuleNotes
---@field variant string
---@field missing_weights? string
---@field with_weights fun(self: tvm.LoadedModule, path: string?, bytes: string?): tvm.LoadedModule

local function kernel_of(parts, notes)
  local kernel = require("tvm.runtime.kernel").new(parts[1], function() return parts[2] end)
  return notes.results and require("tvm.runtime.returning")(kernel, notes.results) or kernel
end

---@param module tvm.LoadedModule
local function instantiate(module)
  local notes = module.notes
  if notes.kind == "kernel" then return kernel_of(module.parts, notes) end
  return model.new(module.parts[1])
end

local function check_string(caller, what, value)
  if type(value) == "string" then return value end
  errors.raise("%s: %s must be a string, not %s", caller, what, errors.describe(value))
end

---The model or kernel that the file holds now. Nothing that happens to the file later changes it.
---@param path string
---@return tvm.Model
function loading.load(path)
  return instantiate(native.open_module(check_string("load", "the path", path)))
end

---The same, from the contents of such a file.
---@param bytes string
---@return tvm.Model
function loading.load_bytes(bytes)
  return instantiate(native.open_module(nil, check_string("load_bytes", "the module", bytes)))
end

---The same, from an exported .o or .c that the host program is linked with.
---@param pointer lightuserdata The address of its `NAME_module`.
---@return tvm.Model
function loading.load_linked(pointer) return instantiate(native.open_linked(pointer)) end

return loading
