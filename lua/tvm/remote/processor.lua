-- From what a server says of its processor to the target that makes the most of it.

local errors = require("tvm.runtime.errors")

local TRIPLES = {
  ["x86_64-linux"] = "x86_64-linux-gnu",
  ["x86_64-windows"] = "x86_64-w64-windows-gnu",
  ["x86_64-android"] = "x86_64-linux-android21",
  ["aarch64-linux"] = "aarch64-linux-gnu",
  ["aarch64-android"] = "aarch64-linux-android21",
  ["riscv64-linux"] = "riscv64-linux-gnu",
}

---Each level of x86-64, with what it adds to the one before.
local X86_LEVELS = {
  { "x86-64-v2", "sse3 ssse3 sse4.1 sse4.2 popcnt" },
  { "x86-64-v3", "avx avx2 bmi bmi2 f16c fma lzcnt movbe" },
  { "x86-64-v4", "avx512f avx512bw avx512cd avx512dq avx512vl" },
}

---Arm's own cores, by the part number in their main ID register. LLVM orders instructions by it.
local ARM_IMPLEMENTER = 0x41
local ARM_CORES = {
  [0xd03] = "cortex-a53", [0xd04] = "cortex-a35", [0xd05] = "cortex-a55", [0xd07] = "cortex-a57",
  [0xd08] = "cortex-a72", [0xd09] = "cortex-a73", [0xd0a] = "cortex-a75", [0xd0b] = "cortex-a76",
  [0xd0c] = "neoverse-n1", [0xd0d] = "cortex-a77", [0xd40] = "neoverse-v1",
  [0xd41] = "cortex-a78", [0xd44] = "cortex-x1", [0xd47] = "cortex-a710", [0xd48] = "cortex-x2",
  [0xd49] = "neoverse-n2",
}

local function x86_level(features)
  local cpu = "x86-64"
  for _, level in ipairs(X86_LEVELS) do
    for feature in level[2]:gmatch("%S+") do
      if not features[feature] then return cpu end
    end
    cpu = level[1]
  end
  return cpu
end

local function cpu_of(machine)
  if machine.architecture == "x86_64" then return x86_level(machine.features) end
  local id = machine.processor_id
  return id >> 24 & 0xFF == ARM_IMPLEMENTER and ARM_CORES[id >> 4 & 0xFFF] or nil
end

---What the system hides is taken away from the core's own features, after the rest is added.
local function amendments(machine)
  local words = {}
  for feature, is_present in pairs(machine.features) do
    if is_present or machine.architecture == "aarch64" then
      words[#words + 1] = (is_present and "+" or "-") .. feature
    end
  end
  table.sort(words, function(a, b)
    if a:byte() ~= b:byte() then return a:byte() < b:byte() end
    return a:sub(2) < b:sub(2)
  end)
  return words
end

---@param machine table The reply to "hello".
---@return string target
return function(machine)
  if machine.is_bare then return machine.target end
  local name = machine.architecture .. "-" .. machine.system
  if not TRIPLES[name] then
    errors.raise("remote: the device is %s, where the runtime loads no modules; serve a "
      .. "standalone export instead", name)
  end
  local words = { "llvm -mtriple=" .. TRIPLES[name] }
  local cpu, features = cpu_of(machine), amendments(machine)
  words[#words + 1] = cpu and "-mcpu=" .. cpu
  words[#words + 1] = features[1] and "-mattr=" .. table.concat(features, ",")
  words[#words + 1] = machine.l1_bytes > 0 and "-l1-bytes=" .. machine.l1_bytes or nil
  words[#words + 1] = machine.l2_bytes > 0 and "-l2-bytes=" .. machine.l2_bytes or nil
  return table.concat(words, " ")
end
