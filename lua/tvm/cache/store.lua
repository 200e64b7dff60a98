-- After a miss: keeping the model as an entry of the cache.

local Folder = require("tvm.cache.folder")
local entries = require("tvm.cache.entries")
local files = require("tvm.runtime.files")
local keys = require("tvm.cache.key")
local lfs = require("lfs")
local library = require("tvm.export.library")
local plugin = require("tvm.plugin")
local recipes = require("tvm.recipes")
local registry = require("tvm.runtime.registry")
local sources = require("tvm.cache.sources")
local stamps = require("tvm.cache.stamps")
local system = require("tvm.system")

local BLOCK_BYTES = 1 << 20

---@param path string
---@param content string The digest that it had before the compile.
---@param others string[]
---@param started number When the compile did.
---@return tvm.SourceFile[]? read Nil if one may have changed since then.
local function describe_files(path, content, others, started)
  local read = {}
  for position, name in ipairs({ path:match("[^/]*$"), table.unpack(others) }) do
    local own = sources.beside(path, name)
    local digest = system.digest_file(own)
    local is_steady = position == 1 and digest == content
      or position > 1 and system.stamp(".", own)[2] < started
    if not (digest and is_steady) then return nil end
    read[position] = { name = name, digest = digest, size = lfs.attributes(own, "size") }
  end
  return read
end

---@param entry string
---@param path string
---@param read tvm.SourceFile[]
local function append_files(entry, path, read)
  local output <close> = assert(io.open(entry, "ab"))
  for _, file in ipairs(read) do
    local input <close> = assert(io.open(sources.beside(path, file.name), "rb"))
    for block in input:lines(BLOCK_BYTES) do assert(output:write(block)) end
  end
  assert(output:flush())
  assert(sources.are_unchanged(path, read, 1))
end

---Whether the compiler that ran is the one that an entry would name: its files have not changed
---since before any was loaded, and no function of the user's stood in for one of its own.
local function is_faithful(key, sources_changed)
  for name in pairs(registry.own_names) do
    if rawget(plugin, name) then return false end
  end
  local libraries, changed = stamps.of_libraries()
  return libraries == key.libraries and math.max(changed, sources_changed) < registry.loaded_at
end

---@param folder tvm.CacheFolder
---@param key tvm.CacheKey
---@param model tvm.Model
---@param read? tvm.SourceFile[]
---@param append? fun(entry: string) Adds those files to it.
local function write_entry(folder, key, model, read, append)
  local recipe, bytes = recipes.of(model.executable), model.memory.weights
  for _, file in ipairs(read or {}) do bytes = bytes + file.size end
  if not (recipe and recipe.objects) or bytes > folder.limit then return end
  -- Another process may lack the functions that it calls.
  if plugin["codegen.callees"](recipe.parts)[1] then return end
  local loaded = stamps.loaded_sources()
  local stamp, changed = stamps.of_sources(loaded)
  if not is_faithful(key, changed) then return end
  local entry = entries.path(folder, key)
  local notes = { key = key.text, read = read, stretches = recipe.without ~= nil,
    sources = loaded, stamp = stamp }
  files.replace(entry, function(temporary)
    library.write_bare(recipe, notes, temporary)
    if append then append(temporary) end
  end)
  folder:trim(entry)
end

---Of a model that compiles on first use, each version is an entry. They need no copy of the files,
---which the model has in memory.
---@param family tvm.Family
---@param key tvm.CacheKey
---@param read tvm.SourceFile[]
local function cache_versions(family, key, read)
  local compile_version = family.compile
  function family.compile(facts)
    local folder <close> = Folder.open()
    local own_key = folder and keys.extended(key, { read, facts })
    if not own_key then return compile_version(facts) end
    local is_read, cached = pcall(entries.load, folder, own_key,
      function() return function() return (compile_version(facts)) end end)
    if is_read and cached then return cached end
    local model, demands = compile_version(facts)
    if model then pcall(write_entry, folder, own_key, model) end
    return model, demands
  end
end

---@param folder tvm.CacheFolder
---@param key tvm.CacheKey
---@param path string
---@param model tvm.Model
---@param started number When its compile did.
return function(folder, key, path, model, started)
  local family = rawget(model, "family")
  local origin = family or recipes.of(model.executable)
  local read = describe_files(path, key.content, origin.files or {}, started)
  if not read then return end
  if family then return cache_versions(family, key, read) end
  write_entry(folder, key, model, read, function(entry) append_files(entry, path, read) end)
end
