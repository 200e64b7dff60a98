-- Linking with lld: a variant's kernels into a library, and a module into the library that carries
-- it. Neither needs any file of the system that it is for.

local Workshop = require("tvm.export.workshop")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local plugin = require("tvm.plugin")
local variants = require("tvm.export.variants")

local ALIGNMENT = 64

---@class tvm.Linker: tvm.Workshop
---@field private machine tvm.Target
---@field private system table
local Linker = setmetatable({ __close = Workshop.__close }, Workshop)
Linker.__index = Linker

local function is_ours(name) return name == "" or name == "tvm" or name:find("^[@.$]") end

---What the objects call and do not define, in order.
local function imports_of(objects)
  local names, seen = {}, {}
  for _, object in ipairs(objects) do
    for _, name in ipairs(plugin["codegen.object_imports"](object)) do
      if not seen[name] and not is_ours(name) then names[#names + 1], seen[name] = name, true end
    end
  end
  table.sort(names)
  return names
end

-- ELF -------------------------------------------------------------------------------------------

local elf = { extension = "so" }

-- If it maps its output, a full disk is a crash that gives no reason.
local ELF = { "-flavor", "gnu", "-shared", "-s", "-Bsymbolic", "--eh-frame-hdr", "--threads=1",
  "--no-mmap-output-file" }

---A library is needed by its name alone, so any library with that name stands in for it.
local function stand_in(self, name, object)
  local path = self:file("so")
  self:run_lld(ELF, { "-soname", name, object, "-o", path })
  return path
end

---Android's linker finds a symbol only in the libraries that are named, and its pages may be large.
function elf.kernels(self, paths, imports, output)
  local is_android = self.machine.triple:find("android")
  local words = { "-z", "norelro", "-o", output }
  for _, name in ipairs(imports) do
    if not name:find("^mem") then
      words[#words + 1] = stand_in(self, is_android and "libm.so" or "libm.so.6", paths[1])
      break
    end
  end
  if is_android and imports[1] then words[#words + 1] = stand_in(self, "libc.so", paths[1]) end
  self:run_lld(ELF, is_android and { "-z", "max-page-size=16384" } or {}, paths, words)
end

local CARRIED = [[
SECTIONS {
  .tvm : ALIGN(%d) { tvm_carried = .; KEEP(*.module(.data)) tvm_carried_end = .; }
} INSERT AFTER .dynsym;
]]

local EXPORTED = "{ global: __tvm_ffi_*; __TVMFFI*; local: *; };"

---It stays loaded, since the workers that it starts for tvm-ffi do.
function elf.carrier(self, object, alias, module, output)
  self:run_lld(ELF, alias and { ("--defsym=__tvm_ffi_%s=__tvm_ffi_main"):format(alias) } or {},
    { "--gc-sections", "-z", "nodelete", "--version-script", self:file("map", EXPORTED), "-T",
      self:file("lds", CARRIED:format(ALIGNMENT)), object, "-b", "binary", module, "-o", output })
  plugin["codegen.seal_carrier"](output)
end

-- Windows ---------------------------------------------------------------------------------------

local windows = { extension = "dll" }

local function windows_words(self)
  local is_x86 = variants.platform(self.machine) == "x86_64"
  return { "-flavor", "link", "/nologo", "/Brepro", "/machine:" .. (is_x86 and "x64" or "arm64") }
end

local function import_library(self, name, symbols)
  local path = self:file("lib")
  local definitions = ("LIBRARY %s\nEXPORTS\n%s\n"):format(name, table.concat(symbols, "\n"))
  self:run_lld(windows_words(self), { "/def:" .. self:file("def", definitions), "/out:" .. path })
  return path
end

local function link_dll(self, paths, words, output)
  self:run_lld(windows_words(self), paths, words, { "/dll", "/noentry", "/nodefaultlib",
    "/lldmingw", "/implib:" .. self:file("lib"), "/out:" .. output })
end

function windows.kernels(self, paths, imports, output)
  local words, from_c = { "/export-all-symbols" }, {}
  for _, name in ipairs(imports) do
    if name:find("chkstk") then
      words[#words + 1] = import_library(self, "ntdll.dll", { "__chkstk" })
      words[#words + 1] = "/alternatename:___chkstk_ms=__chkstk"
    elseif name == "_fltused" then
      words[#words + 1] = "/alternatename:_fltused=__ImageBase"
    else
      from_c[#from_c + 1] = name
    end
  end
  if from_c[1] then words[#words + 1] = import_library(self, "ucrtbase.dll", from_c) end
  link_dll(self, paths, words, output)
end

---Windows leaves what follows a library's sections alone, and so does signing.
function windows.carrier(self, object, _, module, output)
  local library = self:file("dll")
  link_dll(self, { object }, {}, library)
  local start = files.read(library)
  files.write(output, start .. ("\0"):rep(-#start % ALIGNMENT) .. files.read(module))
end

-- Apple -----------------------------------------------------------------------------------------

local darwin = { extension = "dylib" }

local function link_dylib(self, paths, words, output)
  local triple = self.machine.triple
  local system = triple:find("ios") and "ios" or "macos"
  local version = triple:match("%-%a+([%d.]+)", #triple:match("^[^-]*") + 1) or "11"
  local architecture = variants.platform(self.machine) == "x86_64" and "x86_64" or "arm64"
  self:run_lld({ "-flavor", "darwin", "-dylib", "-arch", architecture, "-platform_version", system,
    version, version, "-undefined", "dynamic_lookup", "-install_name", "tvm.dylib", "-o", output },
    paths, words)
end

function darwin.kernels(self, paths, _, output) link_dylib(self, paths, {}, output) end

function darwin.carrier(self, object, _, module, output)
  link_dylib(self, { object }, { "-sectcreate", "__TEXT", "__tvm", module, "-sectalign", "__TEXT",
    "__tvm", ("%x"):format(ALIGNMENT) }, output)
end

local SYSTEMS = { linux = elf, android = elf, windows = windows, darwin = darwin }

---A library that exports each kernel.
---@param objects string[]
---@return string
function Linker:kernels(objects)
  local paths, output = {}, self:file(self.system.extension)
  for position, object in ipairs(objects) do paths[position] = self:file("o", object) end
  self.system.kernels(self, paths, imports_of(objects), output)
  return files.read(output)
end

---Write a library that holds a module.
---@param object string The library's own code.
---@param alias? string A second name for its entry for tvm-ffi.
---@param module string The path of a file from `linker:file("module")`.
---@param output string
function Linker:carrier(object, alias, module, output)
  -- lld makes a temporary file beside its output, with a random digit for each % in the whole path.
  local linked = output:find("%", 1, true) and self:file(self.system.extension) or output
  self.system.carrier(self, self:file("o", object), alias, module, linked)
  if linked ~= output then files.write(output, files.read(linked)) end
end

---@param machine tvm.Target
---@param extension? string The one that the user chose, which must be the system's.
---@return tvm.Linker
function Linker.new(machine, extension)
  local system = SYSTEMS[select(2, variants.platform(machine))]
  if not system then
    errors.raise("export: %s has no shared libraries; export to .o or .c", machine.triple)
  elseif extension and extension ~= system.extension then
    errors.raise("export: a library for %s ends with .%s, not .%s; for another system, name a "
      .. "target", machine.triple, system.extension, extension)
  end
  local self = setmetatable(Workshop.new(), Linker) --[[@as tvm.Linker]]
  self.machine, self.system = machine, system
  return self
end

return Linker
