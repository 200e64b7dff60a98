-- `tvm.compile`, behind the disk cache. A hit loads neither LLVM nor the compiler's Lua. Whatever
-- goes wrong with the cache is only a miss.

local Folder = require("tvm.cache.folder")
local entries = require("tvm.cache.entries")
local keys = require("tvm.cache.key")
local main_file = require("tvm.frontend.main_file")
local origins = require("tvm.origins")
local sources = require("tvm.cache.sources")
local system = require("tvm.system")

local MOST_BYTES_UNCOLLECTED = 4 << 20

---The file's own weights are dead by now, and a program that only runs its model would keep them.
local function compile(path, given)
  local model = require("tvm.compile")(path, given)
  if model.memory.weights > MOST_BYTES_UNCOLLECTED then collectgarbage() end
  return model
end

---@return any result Nil if it raised.
local function try(action, ...)
  local ok, result = pcall(action, ...)
  return ok and result or nil
end

local function look_up(folder, key, path)
  return entries.load(folder, key, function(entry, read)
    if not sources.are_unchanged(path, read) then return nil end
    local with_copy = sources.hold(entry, read)
    return function() return with_copy(compile, key.options) end
  end)
end

local function find_or_compile(path, given, description)
  local folder <close> = Folder.open()
  local key = folder and try(keys.of, path, given, description)
  if not key then return compile(path, given) end
  local cached = try(look_up, folder, key, path)
  if cached then return cached end
  local started = system.now()
  local model = compile(path, given)
  try(require("tvm.cache.store"), folder, key, path, model, started)
  return model
end

---Compile a model's file, or a function of graph values. A file's model is kept in the disk cache.
---@param path string|function
---@param given? tvm.CompileOptions
---@return tvm.Model
return function(path, given)
  if given == nil then given = {} end
  if type(path) ~= "string" or type(given) ~= "table" then return compile(path, given) end
  local main, description = main_file(path)
  return origins.keep(find_or_compile(main, given, description), main, given)
end
