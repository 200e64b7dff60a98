-- lua/tvm/target.lua: naming the machine that code is made for.

local errors = require("tvm.runtime.errors")
local gpu_target = require("tvm.gpu_target")
local lazy = require("tvm.runtime.lazy")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local plugin = require("tvm.plugin")
local presets = require("tvm.presets")

---@class tvm.target
---@field datatype tvm.target.datatype
local target = lazy.module({ datatype = { "tvm.datatype" } })

---@class tvm.Target
---@field kind string "llvm" for LLVM in this process, "c" for C and the system's
---compiler, or the API of a GPU.
---@field gpu? tvm.Gpu With one, the other fields describe its host.
---@field triple string
---@field cpu string
---@field features string Amendments to the CPU's own features, like "+avx2,-fma".
---@field vector_bytes integer
---@field vector_registers integer
---@field has_masks boolean Masked loads and stores of every element width are single instructions.
---@field has_fma boolean
---@field byte_dot string The instructions that `tir.dot_i8` and `tir.dot_u8_i8` become.
---@field l1_bytes integer
---@field l2_bytes integer
---@field with fun(self: tvm.Target, fields: table): tvm.Target A copy with some fields changed.

---@class tvm.TargetOptions: tvm.GpuOptions
---@field kind? string "llvm", "c", a kind of GPU such as "vulkan", or a preset.
---@field mtriple? string
---@field mcpu? string
---@field mattr? string|string[]
---@field l1_bytes? integer
---@field l2_bytes? integer

---@alias tvm.TargetLike string|tvm.TargetOptions|tvm.Target

local OPTION_TYPES = {
  kind = "string",
  mtriple = "string",
  mcpu = "string",
  mattr = "string|table",
  l1_bytes = "integer",
  l2_bytes = "integer",
}

local ALL_OPTION_TYPES = {}
for _, types in ipairs({ OPTION_TYPES, gpu_target.OPTION_TYPES }) do
  for key, option_type in pairs(types) do ALL_OPTION_TYPES[key] = option_type end
end

local TRUTH = { ["0"] = false, ["false"] = false, ["1"] = true, ["true"] = true }

local function read_value(key, text)
  if ALL_OPTION_TYPES[key] == "boolean" and TRUTH[text] ~= nil then return TRUTH[text] end
  return ALL_OPTION_TYPES[key] == "integer" and tonumber(text) or text
end

---Read "llvm -mcpu=haswell -mattr=+a,-b".
---@param text string
---@return tvm.TargetOptions
local function parse(text)
  local kind, rest = text:match("^%s*(%S*)(.*)$")
  local given = { kind = kind }
  for word in rest:gmatch("%S+") do
    local key, value = word:match("^%-%-?([%w_-]+)=(.+)$")
    if not key then errors.raise("target: cannot read '%s'; write -option=value", word) end
    key = key:gsub("-", "_")
    if given[key] ~= nil then errors.raise("target: the option '%s' is given twice", key) end
    given[key] = read_value(key, value)
  end
  return given
end

---@param mattr string|string[]|nil
---@return string
local function join_features(mattr)
  if type(mattr) ~= "table" then return mattr or "" end
  for key, feature in pairs(mattr) do
    if math.type(key) ~= "integer" or key < 1 or key > #mattr or type(feature) ~= "string" then
      errors.raise("target: 'mattr' must be a string or a list of strings")
    end
  end
  return table.concat(mattr, ",")
end

---A preset's options, with the user's in their place. The user's features follow the preset's.
---@param preset string
---@param given tvm.TargetOptions
---@return tvm.TargetOptions
local function amended(preset, given)
  local result = parse("llvm " .. preset)
  local own, added = result.mattr, join_features(given.mattr)
  for key, value in pairs(given) do result[key] = value end
  result.kind = "llvm"
  result.mattr = own and added ~= "" and own .. "," .. added or own or added
  return result
end

local function raise_unknown(kind)
  local names = {}
  for name in pairs(presets) do names[#names + 1] = name end
  table.sort(names)
  local nearest = errors.nearest(kind, names) or errors.nearest(kind, gpu_target.KINDS)
  local advice = nearest and "did you mean '" .. nearest .. "'?"
    or ("choose 'llvm', 'c', '%s' or a preset: %s"):format(table.concat(gpu_target.KINDS, "', '"),
      table.concat(names, ", "))
  errors.raise("target: unknown kind '%s'; %s", kind, advice)
end

---@param given tvm.TargetOptions
---@return tvm.Target
local function from_options(given)
  local is_gpu = gpu_target.is_kind(given.kind)
  given = options.check("target", given, is_gpu and ALL_OPTION_TYPES or OPTION_TYPES)
  local kind = given.kind or "llvm"
  if presets[kind] then return from_options(amended(presets[kind], given)) end
  if kind ~= "llvm" and kind ~= "c" and not is_gpu then raise_unknown(kind) end
  for _, key in ipairs({ "l1_bytes", "l2_bytes" }) do
    if (given[key] or 1) < 1 then errors.raise("target: '%s' must be positive", key) end
  end
  if kind == "rocm" and (given.mcpu or ""):find("^gfx") then
    errors.raise("target: 'mcpu' names the host's processor; write -arch=%s", given.mcpu)
  end
  local host = plugin["codegen.llvm_target"](given.mtriple or "", given.mcpu or "",
    join_features(given.mattr), given.l1_bytes or 0, given.l2_bytes or 0, kind)
  return is_gpu and plugin["ir.with"](host, { gpu = gpu_target.describe(kind, given) }) or host
end

-- Asking LLVM about a processor takes milliseconds, and every build names one.
---@type table<string, tvm.Target>
local by_text = {}

---Describe a machine. With no argument, or "llvm", it is this one.
---@param description? tvm.TargetLike
---@return tvm.Target
function target.create(description)
  if description == nil then description = "llvm" end
  if type(description) == "string" then
    by_text[description] = by_text[description] or from_options(parse(description))
    return by_text[description]
  elseif type(description) == "table" then
    return from_options(description --[[@as tvm.TargetOptions]])
  elseif native.type_of(description) ~= "Target" then
    errors.raise("target: expected a string, a table or a Target, got %s",
      native.type_of(description) or type(description))
  end
  return description --[[@as tvm.Target]]
end

---The same GPU options, for any host of an architecture and any device with the usual limits.
---@param description tvm.TargetLike
---@return tvm.Target
function target.portable(description)
  if native.type_of(description) == "Target" then return target.create(description) end
  local given = {}
  if type(description) == "string" then description = parse(description) end
  for key, value in pairs(description) do given[key] = value end
  given.mtriple = given.mtriple or target.create().triple
  return from_options(given)
end

---The processor alone, without its GPU.
---@param machine tvm.Target
---@return tvm.Target
function target.host(machine)
  return machine.gpu and plugin["codegen.host_target"](machine) or machine
end

---The family of the machine's architecture.
---@param machine tvm.Target
---@return "x86_64"|"aarch64"|"arm"|"riscv"|"hexagon"|"wasm"
function target.family(machine) return plugin["codegen.llvm_family"](machine) end

---The size of an address on the machine.
---@param machine tvm.Target
---@return 4|8
function target.pointer_bytes(machine) return plugin["codegen.llvm_pointer_bytes"](machine) end

---Whether it has no operating system, as a microcontroller has none.
---@param machine tvm.Target
---@return boolean
function target.is_bare(machine) return plugin["codegen.llvm_is_bare"](machine) end

---@type table<tvm.Target, table<string, boolean>>
local answers = setmetatable({}, { __mode = "k" })

---Whether the machine has a feature, such as "dotprod" or "avx512vnni", by its CPU or its `mattr`.
---@param machine tvm.Target
---@param feature string One that LLVM knows for the machine's family.
---@return boolean
function target.has(machine, feature)
  local known = answers[machine] or {}
  answers[machine] = known
  if known[feature] == nil then
    known[feature] = plugin["codegen.llvm_has_feature"](machine, feature)
  end
  return known[feature]
end

return target
