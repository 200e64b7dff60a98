-- An export that is linked into a program beside the runtime: the kernels, a module that has no
-- libraries, and the TvmLinked of csrc/runtime/module/module.h, which points to both.

local Workshop = require("tvm.export.workshop")
local c = require("tvm.standalone.c")
local files = require("tvm.runtime.files")
local header = require("tvm.standalone.header")
local names = require("tvm.standalone.names")
local plugin = require("tvm.plugin")
local variants = require("tvm.export.variants")

local linked = {}

local HEADER = [[
/* This export needs the runtime, because
 * $reason.
 * Link with it (pkg-config tvm-runtime), and see tvm/runtime.h for what takes the result. */
extern const TvmLinked $prefix_module;

/* A new instance, which uses the code and the weights where they are. NULL on failure. */
static inline $result *$prefix_load(void) {
    return tvm_$kind_load_linked(&$prefix_module);
}
]]

local IN_C = [[
static TvmEntry *const tvm_kernels[] = {
$entries    0
};

struct TvmLinked { uint64_t size; const void *bytes; TvmEntry *const *kernels; };
extern const struct TvmLinked $prefix_module;
const struct TvmLinked $prefix_module = {$size, &tvm_data, tvm_kernels};
]]

local IN_LLVM = [[
@tvm_data = external constant i8
$declarations
@tvm_kernels = internal constant [$count x ptr] [$entries ptr null]
@$prefix_module = constant { i64, ptr, ptr } { i64 $size, ptr @tvm_data, ptr @tvm_kernels }
]]

---C source needs what its compiler was told to use, whatever target shaped its loops.
local function module_bytes(export)
  local described, first = {}, export.variants[1]
  for position, variant in ipairs(export.variants) do
    local features = export.extension == "c" and {} or variants.features(variant.target)
    described[position] = { variant.name, features, "", variant.parts }
  end
  local workshop <close> = Workshop.new()
  local path = workshop:file("module")
  plugin["codegen.write_module"](path, "linked", export.notes, first.parts, described)
  return files.read(path)
end

local function write_c(export, prefix, module)
  local parts, entries = export.variants[1].parts, {}
  for position, symbol in ipairs(plugin["codegen.bundle_symbols"](parts)) do
    entries[position] = ("    %s,\n"):format(symbol)
  end
  return plugin["codegen.private_kernels"](parts) .. c.data(module)
    .. header.fill(IN_C, prefix, { entries = table.concat(entries), size = #module })
end

local function write_object(export, prefix, module)
  local parts, entries, declarations, is_declared = {}, {}, {}, {}
  for position, variant in ipairs(export.variants) do
    parts[position] = variant.parts
    for _, symbol in ipairs(plugin["codegen.bundle_symbols"](variant.parts)) do
      local name = ("@%s.%d"):format(symbol, position - 1)
      table.insert(entries, ("ptr %s, "):format(name))
      if not is_declared[name] then
        table.insert(declarations, ("declare i32 %s(ptr, ptr, ptr, i64, i64)\n"):format(name))
      end
      is_declared[name] = true
    end
  end
  local text = header.fill(IN_LLVM, prefix, { declarations = table.concat(declarations),
    entries = table.concat(entries), count = #entries + 1, size = #module })
  return plugin["codegen.standalone_object"](text, module, table.unpack(parts))
end

---@param export tvm.Export
---@param prefix string
---@return string code An object file, or C source.
function linked.code(export, prefix)
  return (export.extension == "c" and write_c or write_object)(export, prefix, module_bytes(export))
end

---@param kind "model"|"kernel"
---@param prefix string
---@param machine string What the code is for.
---@param reason string Why it needs the runtime.
---@return string
function linked.header(kind, prefix, machine, reason)
  local body = header.fill(HEADER, prefix, {
    reason = names.comment(reason):gsub("; ", ";\n * "), kind = kind,
    result = kind == "model" and "TvmModel" or "TvmFunction" })
  return header.frame(prefix, machine, "#include <tvm/runtime.h>", body)
end

return linked
