-- From a model to an entry of the cache, which is a module with this machine's code, and back.

local files = require("tvm.runtime.files")
local keys = require("tvm.cache.key")
local lfs = require("lfs")
local native = require("tvm.native")
local system = require("tvm.system")

local entries = {}

local function path_of(folder, key) return folder:path(system.digest(key.text) .. ".tvm") end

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
  local entry = path_of(folder, key)
  if not lfs.attributes(entry, "mode") then return nil end
  local module = native.open_module(entry)
  local notes = module.notes
  local compile = notes.key == key.text and accept(entry, notes.read)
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

---@param folder tvm.CacheFolder
---@param key tvm.CacheKey
---@param model tvm.Model
---@param read? tvm.SourceFile[]
---@param append? fun(entry: string) Adds those files to it.
function entries.store(folder, key, model, read, append)
  local recipe, bytes = require("tvm.recipes").of(model.executable), model.memory.weights
  for _, file in ipairs(read or {}) do bytes = bytes + file.size end
  if not (recipe and recipe.objects and keys.is_faithful(key)) or bytes > folder.limit then
    return
  end
  -- Another process may lack the functions that it calls.
  if require("tvm.plugin")["codegen.callees"](recipe.parts)[1] then return end
  local entry = path_of(folder, key)
  local notes = { key = key.text, read = read, stretches = recipe.without ~= nil }
  files.replace(entry, function(temporary)
    require("tvm.export.library").write_bare(recipe, notes, temporary)
    if append then append(temporary) end
  end)
  folder:trim(entry)
end

return entries
