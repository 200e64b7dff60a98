-- `runtime.load`: from an exported module to a model or a kernel, and other weights for a model.

local errors = require("tvm.runtime.errors")
local model = require("tvm.runtime.model")
local native = require("tvm.native")

local loading = {}

---What a module says of its parts.
---@class tvm.ModuleNotes
---@field kind? "model"|"kernel"
---@field calls? string[] The registered functions that they call.
---@field results? tvm.Results

---See csrc/lua/loading.c.
---@class tvm.LoadedModule
---@field parts tvm.Part[]
---@field notes tvm.ModuleNotes
---@field variant string
---@field missing_weights? string
---@field with_weights fun(self: tvm.LoadedModule, path: string?, bytes: string?): tvm.LoadedModule

local function check_string(caller, what, value)
  if type(value) == "string" then return value end
  errors.raise("%s: %s must be a string, not %s", caller, what, errors.describe(value))
end

local function kernel_of(module)
  local parts, results = module.parts, module.notes.results
  local kernel = require("tvm.runtime.kernel").new(parts[1], function() return parts[2] end)
  kernel.variant = module.variant
  return results and require("tvm.runtime.returning")(kernel, results) or kernel
end

local function mark(built, module)
  built.module, built.variant = module, module.variant
  function built.on_clone(clone) mark(clone, module) end
  return built
end

---It has a model's signature, and can do nothing but get its weights.
local function without_weights(whole, module)
  local function refuse()
    errors.raise("%s has no weights: '%s' was not beside it; call load_weights", whole.name,
      module.missing_weights)
  end
  local self = { module = module }
  for _, key in ipairs({ "name", "inputs", "outputs", "state", "variant", "kernel_count",
    "step_count", "memory", "load_weights", "load_weights_bytes" }) do
    self[key] = whole[key]
  end
  return setmetatable(self, {
    __index = function(_, key) return type(whole[key]) == "function" and refuse or nil end,
    __call = refuse,
    __tostring = function() return tostring(whole) end,
  })
end

local function is_list_of(list, is_item)
  if type(list) ~= "table" then return false end
  for position = 1, #list do
    if not is_item(list[position]) then return false end
  end
  return true
end

local function is_text(value) return type(value) == "string" end

local function is_param(param)
  return type(param) == "table" and is_text(param.name) and is_text(param.dtype or "")
end

local function is_whole_up_to(value, most)
  return type(value) == "number" and value % 1 == 0 and value >= 0 and value <= most
end

local function are_results(results, kernel)
  if type(results) ~= "table" or not is_whole_up_to(results.count, #kernel.params) then
    return false
  end
  return is_list_of(results.list, function(result)
    return type(result) == "table" and is_whole_up_to(result.value or 0, results.count)
      and is_whole_up_to(result.when or 0, results.count)
  end)
end

---The loader checks the tables. What is said of them, for hosts, it takes as any value.
local function is_described(notes, part)
  if not is_list_of(notes.calls or {}, is_text) then return false end
  if native.type_of(part) == "Bytecode" then
    return notes.kind ~= "kernel" and is_list_of(part.signature, is_param)
  end
  return not notes.results or are_results(notes.results, part)
end

---@param module tvm.LoadedModule
---@return any loaded A model or a kernel.
local function instantiate(module)
  local notes = module.notes
  if not is_described(notes, module.parts[1]) then
    errors.raise("cannot load the module: it is damaged: its notes do not fit its parts")
  end
  -- Those of the compiler's library are known once it is loaded.
  for _, name in ipairs(notes.calls or {}) do require("tvm.runtime.registry").find(name) end
  if notes.kind == "kernel" then return kernel_of(module) end
  local built = mark(model.new(module.parts[1]), module)
  return module.missing_weights and without_weights(built, module) or built
end

---The model or kernel that the file holds now. Nothing that happens to the file later changes it.
---@param path string
---@return tvm.Model
function loading.load(path)
  return instantiate(native.open_module(check_string("load", "the path", path)))
end

---As `load`, from the contents of such a file.
---@param bytes string
---@return tvm.Model
function loading.load_bytes(bytes)
  return instantiate(native.open_module(nil, check_string("load_bytes", "the module", bytes)))
end

---As `load`, from an exported .o or .c that the host program is linked with.
---@param pointer lightuserdata The address of its `NAME_module`.
---@return tvm.Model
function loading.load_linked(pointer) return instantiate(native.open_linked(pointer)) end

---Make `self` a model with the same code and state, and other weights. A failure changes nothing.
---@param self any
---@param caller string
---@param source any A path, or the contents of the file.
---@param is_path boolean
function loading.replace_weights(self, caller, source, is_path)
  if type(self) ~= "table" then
    errors.raise("%s is a method; write model:%s(...)", caller, caller)
  end
  check_string(caller, is_path and "the path" or "the weights", source)
  if not self.module then
    errors.raise("%s: this model's weights are fixed; export it with the option `weights`, and "
      .. "load that", caller)
  end
  local state = not self.module.missing_weights and self:get_state("bytes")
  local other = instantiate(self.module:with_weights(is_path and source or nil,
    not is_path and source or nil))
  if state then other:set_state(state) end
  rawset(self, "memory", nil)
  for key, value in pairs(other) do rawset(self, key, value) end
  setmetatable(self, getmetatable(other))
end

return loading
