-- Exports that the runtime loads: a module, inside a shared library of the target's system.

local Linker = require("tvm.export.linker")
local files = require("tvm.runtime.files")
local plugin = require("tvm.plugin")
local variants = require("tvm.export.variants")

local library = {}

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
  local module = linker:file("module")
  local machine = table.concat({ variants.platform(first.target) }, "-")
  plugin["codegen.write_module"](module, machine, export.notes, first.parts, linked)
  files.replace(path, function(temporary)
    linker:carrier(plugin["codegen.empty_object"](first.target), module, {}, temporary)
  end)
end

return library
