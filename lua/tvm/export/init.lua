-- `model:export` and `kernel:export`: lower again for each variant, and pick a writer by extension.

local ascii = require("tvm.runtime.ascii")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local options = require("tvm.runtime.options")
local recipes = require("tvm.recipes")
local variants = require("tvm.export.variants")

local export = {}

---@class tvm.ExportOptions
---@field target? tvm.TargetLike By default the one that it was compiled for, if one was named.
---@field weights? string The path of a file for the weights, which the library then lacks.
---@field name? string What the C names of a .o or .c start with; by default the file's name.
---Of a .so, the name of its function for tvm-ffi; by default the model's or the kernel's.
---@field runtime? boolean Whether a .o or .c is linked with the runtime. By default, if need be.
---@field stretch? boolean Export the slower code, in which an open dimension may stretch from 1.

---@class tvm.PlannedVariant: tvm.Variant
---@field parts tvm.Part[] A model's one; or a kernel's for compact tensors, and for padded rows.

---What a writer gets.
---@class tvm.Export
---@field extension string
---@field recipe tvm.Recipe
---@field notes tvm.ModuleNotes
---@field variants tvm.PlannedVariant[] The fastest first. They have the same weights.
---@field weights? string
---@field name? string
---@field runtime? boolean

local function write_library(made, path) require("tvm.export.library").write(made, path) end

local function write_standalone(made, path) require("tvm.standalone").write(made, path) end

local WRITERS = {
  so = write_library,
  dll = write_library,
  dylib = write_library,
  o = write_standalone,
  c = write_standalone,
  wasm = write_standalone,
}

local function extension_of(path)
  if type(path) ~= "string" then
    errors.raise("export: the path must be a string, not %s", errors.describe(path))
  end
  local extension = ascii.extension(path)
  if WRITERS[extension] then return extension end
  errors.raise("export: '%s' must end with .so, .dll, .dylib, .o, .c or .wasm", path)
end

---Raise unless there can be such an export.
---@param path string
---@param given? tvm.ExportOptions
---@return string extension
---@return tvm.ExportOptions settings
function export.check(path, given)
  local extension = extension_of(path)
  local settings = options.check("export", given,
    { target = "any", weights = "string", name = "string", runtime = "boolean",
      stretch = "boolean" })
  if settings.weights and WRITERS[extension] ~= write_library then
    errors.raise("export: only the runtime can load `weights`; export to .so, .dll or .dylib")
  elseif settings.weights and settings.weights:match("[^/]*$") == path:match("[^/]*$") then
    errors.raise("export: `weights` must have a name of its own, not '%s'", settings.weights)
  elseif settings.weights then
    files.expect_ours(settings.weights, files.MODULE_MARK, "an export's weights")
  end
  return extension, settings
end

---The recipe of the version that assumes least about open extents; see stretching.lua.
local function most_general(recipe)
  for _, assumption in ipairs({ "names", "broadcast", "reshape" }) do
    local second = recipe.without and recipe.without(assumption)
    recipe = second and recipes.of(second.executable) or recipe
  end
  return recipe
end

---@param compiled tvm.Executable
---@param path string
---@param given? tvm.ExportOptions
---@param notes tvm.ModuleNotes
function export.write(compiled, path, given, notes)
  local extension, settings = export.check(path, given)
  local recipe = recipes.of(compiled)
  if not recipe then
    errors.raise("export: %s was loaded from an export; compile its source", compiled.summary.name)
  elseif settings.weights and recipe.kind == "kernel" then
    errors.raise("export: a kernel has no `weights`")
  end
  if settings.stretch then recipe = most_general(recipe) end
  ---@cast recipe -?
  notes.kind = recipe.kind
  local chosen = variants.choose(settings.target or recipe.target)
  if chosen[1].target.gpu and WRITERS[extension] ~= write_library then
    errors.raise("export: only the runtime can drive a GPU; export to .so, .dll or .dylib")
  end
  if extension == "c" then chosen = { chosen[#chosen] } end -- it cannot pick, so needs the least
  chosen = variants.planned(chosen,
    function(machine) return recipe.plan(machine, settings.weights ~= nil) end)
  local made = { extension = extension, recipe = recipe, notes = notes, variants = chosen }
  made.weights, made.name, made.runtime = settings.weights, settings.name, settings.runtime
  WRITERS[extension](made, path)
end

return export
