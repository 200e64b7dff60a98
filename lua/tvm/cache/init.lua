-- `tvm.compile`, behind the disk cache. An entry is a module with this machine's code, so a hit
-- loads neither LLVM nor the compiler's Lua. Whatever goes wrong with the cache is only a miss.

local Folder = require("tvm.cache.folder")
local errors = require("tvm.runtime.errors")
local keys = require("tvm.cache.key")
local lfs = require("lfs")
local native = require("tvm.native")
local registry = require("tvm.runtime.registry")
local system = require("tvm.cache.system")

local MOST_BYTES_UNCOLLECTED = 4 << 20

---The file's own weights are dead by now, and a program that only runs its model would keep them.
local function compile(path, given)
  local model = require("tvm.compile")(path, given)
  if model.memory.weights > MOST_BYTES_UNCOLLECTED then collectgarbage() end
  return model
end

local function beside(path, name) return path:match("^(.-)[^/]*$") .. name end

---@param digests table<string, string> Of the files that the model's file names.
local function are_unchanged(path, digests)
  for name, digest in pairs(digests) do
    if system.digest_file(beside(path, name)) ~= digest then return false end
  end
  return true
end

-- Hits ------------------------------------------------------------------------------------------

---Gives the model that a miss would have given, for as long as someone holds it.
local function compiler_for(path, key, digests)
  local held = setmetatable({}, { __mode = "v" })
  path = path:find("^/") and path or lfs.currentdir() .. "/" .. path
  return function()
    local fresh = held[1]
    if fresh then return fresh end
    if system.digest_file(path) ~= key.content or not are_unchanged(path, digests) then
      errors.raise("the model came from the cache, and this needs '%s', which has changed since; "
        .. "compile it again", path)
    end
    fresh = require("tvm.transform.context").default:run(compile, path, key.options)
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

local function look_up(entry, path, key)
  if not lfs.attributes(entry, "mode") then return nil end
  local module = native.open_module(entry)
  local notes = module.notes
  if notes.key ~= key.text or not are_unchanged(path, notes.files) then return nil end
  local model = require("tvm.runtime.model").new(module.parts[1])
  local fresh = compiler_for(path, key, notes.files)
  if notes.stretches then
    require("tvm.stretching")(model, function(broken)
      return require("tvm.export.recipes").of(fresh().executable).without(broken)
    end)
  end
  lend_methods(model, fresh)
  lfs.touch(entry)
  return model
end

-- Misses ----------------------------------------------------------------------------------------

---Whether the compiler that ran is the one that the key names: its files have not changed since
---before any was loaded, and no function of the user's stood in for one of its own.
local function is_faithful(key)
  local build, changed = keys.build()
  for name in pairs(registry.own_names) do
    if rawget(require("tvm.plugin"), name) then return false end
  end
  return build == key.build and changed < registry.loaded_at
end

local function store(folder, entry, model, job)
  local recipe = model.executable and require("tvm.export.recipes").of(model.executable)
  if not (recipe and recipe.objects and is_faithful(job.key)) then return end
  local notes = { key = job.key.text, files = {}, stretches = recipe.without ~= nil }
  for _, name in ipairs(recipe.files or {}) do
    local path = beside(job.path, name)
    notes.files[name] = system.digest_file(path)
    if not notes.files[name] or system.stamp(path)[2] >= job.started then return end
  end
  if model.memory.weights > folder.limit or system.digest_file(job.path) ~= job.key.content then
    return
  end
  require("tvm.export.library").write_bare(recipe, notes, entry)
  folder:trim(entry)
end

---@param path string|function
---@param given? tvm.CompileOptions
---@return tvm.Model
return function(path, given)
  local is_plain = type(path) == "string" and (given == nil or type(given) == "table")
  local folder <close> = is_plain and Folder.read_limit() > 0 and Folder.open()
  if not folder then return compile(path, given) end
  local is_keyed, key = pcall(keys.of, path, given or {})
  if not (is_keyed and key) then return compile(path, given) end
  local entry = folder:path(system.digest(key.text) .. ".tvm")
  local is_read, cached = pcall(look_up, entry, path, key)
  if is_read and cached then return cached end
  local job = { path = path, key = key, started = system.now() }
  local model = compile(path, given)
  pcall(store, folder, entry, model, job)
  return model
end
