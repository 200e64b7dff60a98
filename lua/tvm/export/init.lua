-- `model:export` and `kernel:export`: lower again for each variant, and pick a writer by extension.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local recipes = require("tvm.export.recipes")
local variants = require("tvm.export.variants")

local export = {}

---@class tvm.ExportOptions
---@field target? tvm.TargetLike By default the one that it was compiled for, if one was named.
---@field weights? string The path of a file for the weights, which the library then lacks.

---@class tvm.PlannedVariant: tvm.Variant
---@field parts tvm.Part[] A model's one; or a kernel's for compact tensors, and for padded rows.

---What a writer gets.
---@class tvm.Export
---@field extension string
---@field recipe tvm.Recipe
---@field notes tvm.ModuleNotes
---@field variants tvm.PlannedVariant[] The fastest first. They have the same weights.
---@field weights? string

local function write_library(made, path) require("tvm.export.library").write(made, path) end

local function write_standalone(made, path)
  local usage = made.recipe.usage or {}
  local source = { executables = {}, links = usage.state or {}, shown = usage.shown or {} }
  for position, variant in ipairs(made.variants) do
    if native.type_of(variant.parts[1]) == "Bytecode" then
      errors.raise("export: '%s' would need the runtime, as it has branches, loops or sizes that "
        .. "depend on data; export to .so", path)
    end
    source.executables[position] = variant.parts[1]
  end
  require("tvm.standalone").write(source, path)
end

local WRITERS = {
  so = write_library,
  dll = write_library,
  dylib = write_library,
  o = write_standalone,
  c = write_standalone,
}

local function extension_of(path)
  if type(path) ~= "string" then
    errors.raise("export: the path must be a string, not %s", errors.describe(path))
  end
  local extension = path:match("%.(%w+)$")
  if WRITERS[extension] then return extension end
  errors.raise("export: '%s' must end with .so, .dll, .dylib, .o or .c", path)
end

---@param compiled tvm.Executable
---@param path string
---@param given? tvm.ExportOptions
---@param notes tvm.ModuleNotes
function export.write(compiled, path, given, notes)
  local extension = extension_of(path)
  local settings = options.check("export", given, { target = "any", weights = "string" })
  local recipe = recipes.of(compiled)
  if not recipe then
    errors.raise("export: %s was loaded from an export; compile its source", compiled.summary.name)
  end
  notes.kind = recipe.kind
  local chosen = variants.planned(variants.choose(settings.target or recipe.target), recipe.plan)
  local made = { extension = extension, recipe = recipe, notes = notes, variants = chosen }
  made.weights = settings.weights
  WRITERS[extension](made, path)
end

return export
