-- Functions by name: the runtime's, the compiler's, and those that this Lua state registers.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local options = require("tvm.runtime.options")

local registry = {}

---The names that this Lua state has registered.
---@type table<string, boolean>
registry.own_names = {}
---No part of the compiler ran before this second.
registry.loaded_at = os.time()

local is_compiler_loaded = false

---Load the compiler's library if it is installed, and tell whether it is.
---@return boolean
function registry.has_compiler()
  if native.is_alone then return false end
  local path = not is_compiler_loaded and package.searchpath("tvm.compiler", package.cpath)
  if path then
    native.open_library(path)
    is_compiler_loaded = true
  end
  return is_compiler_loaded
end

---The compiler is loaded only for a name that is not known without it.
---@param name string
---@return function?
function registry.find(name)
  local found = native.find_function(name)
  if not found and registry.has_compiler() then found = native.find_function(name) end
  return found
end

local function check_name(caller, name)
  if type(name) ~= "string" then
    errors.raise("%s: the name must be a string, not %s", caller, errors.describe(name))
  end
end

---Offer a function, by name, to C code and generated code that this Lua state calls.
---@param name string
---@param fn function|tvm.Kernel
---@param given? { override?: boolean } `override` replaces an earlier function of that name.
function registry.register_func(name, fn, given)
  local override = options.check("register_func", given, { override = "boolean" }).override
  check_name("register_func", name)
  if not override and native.find_function(name) then
    errors.raise("register_func: '%s' is already registered; use { override = true }", name)
  end
  native.register_function(name, fn)
  registry.own_names[name] = true
end

---The function that Lua or C has registered under a name.
---@param name string
---@param given? { allow_missing?: boolean } `allow_missing` gives nil in place of an error.
---@return function
function registry.get_global_func(name, given)
  local settings = options.check("get_global_func", given, { allow_missing = "boolean" })
  check_name("get_global_func", name)
  local found = registry.find(name)
  if not found and not settings.allow_missing then
    errors.raise("get_global_func: no function '%s' is registered", name)
  end
  return found --[[@as function]]
end

return registry
