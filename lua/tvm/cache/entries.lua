-- From an entry of the cache, which is a module with this machine's code, to a model.

local lfs = require("lfs")
local native = require("tvm.native")
local stamps = require("tvm.cache.stamps")
local system = require("tvm.system")

local entries = {}

---@param folder tvm.CacheFolder
---@param key tvm.CacheKey
---@return string
function entries.path(folder, key) return folder:path(system.digest(key.text) .. ".tvm") end

---Gives the model that a miss would have given, and compiles it once while someone holds it.
local function remembered(compile)
  local held = setmetatable({}, { __mode = "v" })
  return function()
    local fresh = held[1] or require("tvm.transform.context").default:run(compile)
    held[1] = fresh
    return fresh
  end
end

local function lend_methods(model, fresh)
  for _, name in ipairs({ "get_source", "export" }) do
    local own = model[name]
    model[name] = function(self, ...)
      if not rawequal(self, model) then return own(self, ...) end
      return own(fresh(), ...)
    end
  end
  local on_clone = model.on_clone
  function model.on_clone(clone)
    if on_clone then on_clone(clone) end
    lend_methods(clone, fresh)
  end
end

---@param folder tvm.CacheFolder
---@param key tvm.CacheKey
---@param accept fun(entry: string, read: tvm.SourceFile[]): function? Nil if the entry is out of
---date. Otherwise what compiles the model, for the things that need more than its code.
---@return tvm.Model?
function entries.load(folder, key, accept)
  local entry = entries.path(folder, key)
  if not lfs.attributes(entry, "mode") then return nil end
  local module = native.open_module(entry)
  local notes = module.notes
  local is_current = notes.key == key.text and stamps.of_sources(notes.sources) == notes.stamp
  local compile = is_current and accept(entry, notes.read)
  if not compile then return nil end
  local model, fresh = require("tvm.runtime.model").new(module.parts[1]), remembered(compile)
  if notes.stretches then
    require("tvm.stretching")(model, function(broken)
      return require("tvm.recipes").of(fresh().executable).without(broken)
    end)
  end
  lend_methods(model, fresh)
  lfs.touch(entry)
  return model
end

return entries
