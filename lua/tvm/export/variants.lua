-- The targets that one export holds code for, and what each needs of a processor.

local ir = require("tvm.ir")
local plugin = require("tvm.plugin")
local target = require("tvm.target")

local variants = {}

---The levels of x86-64, fastest first. Every processor of the first two has caches this large.
local X86_LEVELS = {
  { name = "avx512", mcpu = "x86-64-v4" },
  { name = "avx2", mcpu = "x86-64-v3" },
  { name = "baseline", mcpu = "x86-64" },
}

---The feature that multiplies bytes four at a time, for the levels that may have it.
local DOT_PRODUCTS = { avx512 = "avx512vnni", avx2 = "avxvnni" }

---@class tvm.Variant
---@field name string
---@field target tvm.Target

local function names_cpu(description)
  if type(description) == "string" then return description:find("mcpu", 1, true) ~= nil end
  return type(description) ~= "table" or description.mcpu ~= nil
end

---Code for every processor of an architecture, unless the description asks for a particular one.
---@param description? tvm.TargetLike Nil means this machine's architecture.
---@return tvm.Variant[] variants The fastest first.
function variants.choose(description)
  description = description or { mtriple = target.create().triple }
  local machine = target.create(description)
  -- The host does little for a GPU, and each variant would hold the device's code again.
  if machine.gpu then return { { name = machine.kind, target = target.portable(description) } } end
  if machine.cpu ~= "x86-64" or machine.features ~= "" or names_cpu(description) then
    return { { name = machine.cpu, target = machine } }
  end
  local chosen = {}
  for position, level in ipairs(X86_LEVELS) do
    local text = ("%s -mtriple=%s -mcpu=%s"):format(machine.kind, machine.triple, level.mcpu)
    chosen[position] = { name = level.name, target = target.create(text) }
  end
  return chosen
end

local function has_dot_products(parts)
  for _, kernel in ipairs(plugin["codegen.kernels"](parts)) do
    for _, call in ipairs(ir.collect(kernel, "Call")) do
      if call.intrinsic == "dot_u8_i8" then return true end
    end
  end
  return false
end

---The variants with their programs. Where those multiply bytes, each level of x86-64 that may have
---VNNI gets a second variant that uses it.
---@param chosen tvm.Variant[]
---@param plan fun(machine: tvm.Target): any[]
---@return tvm.PlannedVariant[]
function variants.planned(chosen, plan)
  local planned = {}
  for _, variant in ipairs(chosen) do
    local machine, feature = variant.target, #chosen > 1 and DOT_PRODUCTS[variant.name]
    local parts = plan(machine)
    if feature and has_dot_products(parts) then
      local faster = target.create(("%s -mtriple=%s -mcpu=%s -mattr=+%s")
        :format(machine.kind, machine.triple, machine.cpu, feature))
      planned[#planned + 1] = { name = feature, target = faster, parts = plan(faster) }
    end
    planned[#planned + 1] = { name = variant.name, target = machine, parts = parts }
  end
  return planned
end

---@param machine tvm.Target
---@return string architecture
---@return "linux"|"android"|"windows"|"darwin"|nil system Nil if it has no shared libraries.
function variants.platform(machine)
  local triple, family = machine.triple, target.family(machine)
  local architecture = family == "riscv" and triple:match("^%w+") or family
  if triple:find("-apple-", 1, true) then return architecture, "darwin" end
  return architecture, triple:match("android") or triple:match("linux") or triple:match("windows")
end

---Those of csrc/runtime/module/features.def that the machine has.
---@param machine tvm.Target
---@return string[]
function variants.features(machine)
  local own, features = variants.platform(machine), {}
  for _, row in ipairs(plugin["codegen.module_features"]()) do
    local architecture, feature = row:match("(%S+) (%S+)")
    if architecture == own and target.has(machine, feature) then
      features[#features + 1] = feature
    end
  end
  return features
end

return variants
