-- Exports that the runtime loads: a module, inside a shared library of the target's system.

local Linker = require("tvm.export.linker")
local files = require("tvm.runtime.files")
local native = require("tvm.native")
local plugin = require("tvm.plugin")
local target = require("tvm.target")
local variants = require("tvm.export.variants")

local library = {}

local function machine_name(machine) return table.concat({ variants.platform(machine) }, "-") end

---The library's own code, and the names by which tvm-ffi finds it. Only this machine's runtime is
---at hand, so a library for another has no such names.
local function entry_for(machine, name)
  if machine_name(machine) ~= machine_name(target.create()) then
    return plugin["codegen.empty_object"](machine)
  end
  local is_alias = name:find("^[A-Za-z0-9_]+$") and name ~= "main" and name ~= "reset"
  return plugin["codegen.ffi_object"](), is_alias and name or nil
end

---A module tells its scales whatever weights it is given, so those must have come with the same.
local function scales_text(recipe, part)
  local scales, words = recipe.usage and recipe.usage.scales or {}, {}
  for _, port in ipairs(native.type_of(part) == "Bytecode" and part.signature or part.params) do
    local own = scales[port.name]
    words[#words + 1] = own and (" %q %q"):format(own.scale + 0.0, own.zero_point)
  end
  return table.concat(words)
end

---@param export tvm.Export
---@param path string
function library.write(export, path)
  local first = export.variants[1]
  local linker <close> = Linker.new(first.target, export.extension)
  local linked = {}
  for position, variant in ipairs(export.variants) do
    local code = linker:kernels(plugin["codegen.objects"](variant.parts))
    linked[position] = { variant.name, variants.features(variant.target), code, variant.parts }
  end
  local module, machine = linker:file("module"), machine_name(first.target)
  local recipe, part = export.recipe, first.parts[1]
  local network = export.weights and recipe.network(scales_text(recipe, part))
  local notes = export.notes
  notes.calls = plugin["codegen.callees"](first.parts)
  plugin["codegen.write_module"](module, machine, notes, first.parts, linked, network,
    export.weights and export.weights:match("[^/]*$"))
  if native.type_of(part) == "Bytecode" then part = part.tables[1] end
  files.replace(path, function(temporary)
    local object, alias = entry_for(first.target, export.name or part.summary.name)
    linker:carrier(object, alias, module, temporary)
    if not export.weights then return end
    files.replace(export.weights, function(weights)
      plugin["codegen.write_module"](weights, "", { kind = "weights" }, first.parts, {}, network)
    end)
  end)
end

---Write a module, with no library around it, of the code that a model runs here.
---@param recipe tvm.Recipe
---@param notes table With its `calls`, if it makes any.
---@param path string
function library.write_bare(recipe, notes, path)
  local machine = target.create(recipe.target)
  local linker <close> = Linker.new(machine)
  local variant = { machine.cpu, {}, linker:kernels(recipe.objects), recipe.parts }
  plugin["codegen.write_module"](path, machine_name(machine), notes, recipe.parts, { variant })
end

return library
