-- All that a compile's result depends on, as text; or nothing, if some of it has no such form.

local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local record_sources = require("tvm.records.sources")
local registry = require("tvm.runtime.registry")
local stamps = require("tvm.cache.stamps")
local system = require("tvm.system")

local key = {}

---The options that are only data. Any other, such as one that names a user's function, is not.
local KEYED = {
  shapes = true,
  dtypes = true,
  constants = true,
  outputs = true,
  dims = true,
  state = true,
  operators = true,
  signature = true,
  variables = true,
  target = true,
  threads = true,
  exact = true,
  realtime = true,
  padded = true,
  records = true,
}

local DEEPEST_OPTION = 24

---A value's text, and a copy that later changes to it do not reach; nil if it is not plain data.
---@return string? text
---@return any copy
local function freeze(value, depth)
  local kind = native.type_of(value) or type(value)
  if kind == "string" or kind == "number" or kind == "boolean" then
    return ("%q"):format(value), value
  elseif kind == "Tensor" then
    local text = ("%s%s%s"):format(value.dtype, value.shape, system.digest(value:tobytes()))
    return text, value:copy()
  elseif kind ~= "table" or depth > DEEPEST_OPTION then
    return nil
  end
  local fields, copy = {}, {}
  for name, item in pairs(value) do
    local name_text = type(name) ~= "table" and freeze(name, depth)
    local item_text, item_copy = freeze(item, depth + 1)
    if not (name_text and item_text) then return nil end
    fields[#fields + 1], copy[name] = name_text .. "=" .. item_text, item_copy
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ",") .. "}", copy
end

local function freeze_options(given)
  local keyed = {}
  for name, value in pairs(given) do
    if KEYED[name] then
      keyed[name] = value
    elseif not (name == "progress" and type(value) == "function") then
      return nil
    end
  end
  return freeze(keyed, 0)
end

---Whoever watches the passes, or the code, wants them to be made here.
local function is_observed()
  local context = package.loaded["tvm.transform.context"]
  if context and context.current() ~= context.default then return true end
  local knobs = package.loaded["tvm.schedule.knobs"]
  if knobs and knobs.tuning() then return true end
  for _, variable in ipairs({ "TVM_PERF", "TVM_LINE_TABLES" }) do
    if (system.variable(variable) or "0") ~= "0" then return true end
  end
  return false
end

---A file or an option may name a custom type, whose lowerings are functions, and so have no text.
local function has_custom_types()
  local types = package.loaded["tvm.datatype.registry"]
  return types and not types.is_empty()
end

---A GPU's target takes its limits from the device.
local function device_text(target)
  local kind = type(target) == "string" and target:match("%S+") or target and target.kind
  if not kind then return "" end
  local gpu_target = require("tvm.gpu_target")
  return gpu_target.is_kind(kind) and freeze(gpu_target.local_device(kind) or {}, 0) or ""
end

local machine_and_libraries

---@class tvm.CacheKey
---@field text string
---@field libraries integer Their stamp.
---@field content string The digest of the model's file.
---@field options tvm.CompileOptions A copy of those that count.

---@param path string
---@param given tvm.CompileOptions
---@param description? string The name of the file that says what these weights are for.
---@return tvm.CacheKey?
function key.of(path, given, description)
  if is_observed() or has_custom_types() or path:find("\0", 1, true) then return nil end
  local options_text, options = freeze_options(given)
  if not options then return nil end
  local content = system.digest_file(path)
  if not content then return nil end
  options.records = record_sources.files(given.records, path)
  machine_and_libraries = machine_and_libraries
    or { system.processor(), (stamps.of_libraries()) }
  -- One of a user's functions may stand in for the compiler's. See store.lua.
  local text = table.concat({ path:match("[^/]*$"), description or "", content, options_text,
    device_text(options.target),
    table.concat(lists.map(options.records, system.digest_file), " "),
    table.concat(machine_and_libraries, " "), (freeze(registry.own_names, 0)) }, "\n")
  return { text = text, libraries = machine_and_libraries[2], content = content, options = options }
end

---The key of something that also depends on this data.
---@param base tvm.CacheKey
---@param more table
---@return tvm.CacheKey?
function key.extended(base, more)
  local text = not is_observed() and freeze({ more, registry.own_names }, 0)
  return text and require("tvm.tables").with(base, { text = base.text .. "\n" .. text }) or nil
end

return key
