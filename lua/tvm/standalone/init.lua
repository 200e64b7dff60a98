-- Exports that need no loader of libraries: an object file or C source with its header, and
-- WebAssembly with its JavaScript.

local driver = require("tvm.standalone.driver")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local header = require("tvm.standalone.header")
local lfs = require("lfs")
local linked = require("tvm.standalone.linked")
local names = require("tvm.standalone.names")
local native = require("tvm.native")
local plugin = require("tvm.plugin")
local target = require("tvm.target")

local standalone = {}

local function prefix_for(stem, name)
  local word = names.word(name or stem:match("[^/]*$"))
  local prefix = word:find("^%d") and "model_" .. word or word
  if name and name ~= prefix then
    errors.raise("export: `name` must be a C identifier of up to 48 characters, like '%s'", prefix)
  end
  return prefix
end

---@return tvm.DriverSource
local function source_of(export)
  local usage = export.recipe.usage or {}
  local source = { executables = {}, links = usage.state or {}, shown = usage.shown or {} }
  source.scales = usage.scales or {}
  for _, variant in ipairs(export.variants) do
    table.insert(source.executables, 1, variant.parts[1])
  end
  return source
end

local function open_input(executable)
  for _, param in ipairs(executable.params) do
    if not driver.element_count(param) then
      return ("'%s' has the open shape %s, which the option `shapes` can fix"):format(param.name,
        tostring(param.shape))
    end
  end
end

---Why the export is to be linked with the runtime; nil if it is not.
local function reason_for_runtime(export, source, may_have_runtime)
  local first = source.executables[1]
  if export.runtime then return "the option `runtime` asks for it" end
  if native.type_of(first) == "Bytecode" then
    return "it has branches, loops or sizes that depend on data"
  end
  local obstacle = driver.obstacle(source)
  local openness = export.notes.kind == "model" and open_input(first)
  if obstacle and openness then return obstacle .. "; " .. openness end
  return obstacle or may_have_runtime and openness or nil
end

local function shared_weights(source)
  local weights = plugin["codegen.weight_bytes"](source.executables[1])
  for position = 2, #source.executables do
    if plugin["codegen.weight_bytes"](source.executables[position]) ~= weights then
      errors.raise("export: the variants do not share their weights; name one target")
    end
  end
  return weights
end

---The contents of the file, and of the one beside it.
local function without_runtime(export, made, weights, path, machine)
  local code = require(export.extension == "c" and "tvm.standalone.c" or "tvm.standalone.llvm")
    .write(made, weights)
  if export.extension ~= "wasm" then
    return code, header.write(made, machine, export.notes.kind == "model")
  end
  local wasm = require("tvm.standalone.wasm")
  return wasm.link(made, code), wasm.loader(made, path:match("[^/]*$"))
end

local function holds(path, content)
  local is_read, found = pcall(files.read, path)
  return is_read and found == content
end

---Old code must never lie beside a new header, whose arena it might overrun. So once both new files
---are whole it steps aside, and comes back if the header cannot be replaced.
local function write_pair(path, code, companion_path, companion)
  if holds(companion_path, companion) then return files.write(path, code) end
  files.expect_ours(companion_path, "Made by tvm", "part of an export")
  files.replace(path, function(new_code)
    files.write(new_code, code)
    local aside = new_code:gsub("tmp$", "old.tmp")
    local is_written, failure = pcall(files.replace, companion_path, function(new_companion)
      files.write(new_companion, companion)
      if lfs.attributes(path, "mode") == "file" then os.rename(path, aside) end
    end)
    if not is_written then
      os.rename(aside, path)
      error(failure, 0)
    end
    os.remove(aside)
  end)
end

---Write `path`, and beside it a header or a loader.
---@param export tvm.Export
---@param path string
function standalone.write(export, path)
  local stem, machine = path:match("^(.*)%."), export.variants[1].target
  if export.extension == "wasm" and target.family(machine) ~= "wasm" then
    errors.raise("export: for '%s', compile it with the target 'wasm'", path)
  end
  local prefix, source = prefix_for(stem, export.name), source_of(export)
  local may_have_runtime =
    export.runtime ~= false and not target.is_bare(machine) and target.family(machine) ~= "wasm"
  local reason = reason_for_runtime(export, source, may_have_runtime)
  local users = export.extension == "c" and "any C99 compiler" or machine.triple
  local code, companion
  if not reason then
    code, companion =
      without_runtime(export, driver.new(source, prefix), shared_weights(source), path, users)
  elseif may_have_runtime then
    code, companion =
      linked.code(export, prefix), linked.header(export.notes.kind, prefix, users, reason)
  else
    errors.raise("export: '%s' must do without the runtime, but %s", path, reason)
  end
  write_pair(path, code, stem .. (export.extension == "wasm" and ".mjs" or ".h"), companion)
end

return standalone
