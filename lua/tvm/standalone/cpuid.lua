-- The function with which an object file picks its variant, as LLVM IR. It asks an x86-64 processor
-- itself, since the object can count on no library for that.

local target = require("tvm.target")

local cpuid = {}

---The features that LLVM uses unasked, and those that our intrinsics need, by where CPUID has them.
local FEATURES = {
  { "%basic.ecx", { sse3 = 0, ssse3 = 9, fma = 12, ["sse4.1"] = 19, ["sse4.2"] = 20, movbe = 22,
    popcnt = 23, avx = 28, f16c = 29 } },
  { "%extended.ecx", { lzcnt = 5, sse4a = 6, xop = 11, fma4 = 16, tbm = 21 } },
  { "%seventh.ebx", { bmi = 3, avx2 = 5, bmi2 = 8, avx512f = 16, avx512dq = 17, avx512ifma = 21,
    avx512cd = 28, avx512bw = 30, avx512vl = 31 } },
  { "%seventh.ecx", { avx512vbmi = 1, avx512vbmi2 = 6, gfni = 8, avx512vnni = 11, avx512bitalg = 12,
    avx512vpopcntdq = 14 } },
  { "%seventh.edx", { avx512fp16 = 23 } },
  { "%later.eax", { avxvnni = 4, avx512bf16 = 5 } },
  -- The system must also save the registers.
  { "%saved", { avx = 2, avx512f = 7 } },
}

---A leaf past the processor's last gives another's values, so those count as zeros.
local QUERIES = [[
define internal i32 @tvm_cpuid(i32 %leaf, i32 %part, i32 %register) nounwind noinline {
  %all = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 %leaf, i32 %part)
  %registers = alloca { i32, i32, i32, i32 }
  store { i32, i32, i32, i32 } %all, ptr %registers
  %place = getelementptr i32, ptr %registers, i32 %register
  %value = load i32, ptr %place
  ret i32 %value
}

define internal i32 @tvm_choose_variant() nounwind {
start:
  %basic.ecx = call i32 @tvm_cpuid(i32 1, i32 0, i32 2)
  %extended.ecx = call i32 @tvm_cpuid(i32 u0x80000001, i32 0, i32 2)
  %last = call i32 @tvm_cpuid(i32 0, i32 0, i32 0)
  %has_seventh = icmp uge i32 %last, 7
  %mask = sext i1 %has_seventh to i32
  %ebx = call i32 @tvm_cpuid(i32 7, i32 0, i32 1)
  %ecx = call i32 @tvm_cpuid(i32 7, i32 0, i32 2)
  %edx = call i32 @tvm_cpuid(i32 7, i32 0, i32 3)
  %eax = call i32 @tvm_cpuid(i32 7, i32 1, i32 0)
  %seventh.ebx = and i32 %ebx, %mask
  %seventh.ecx = and i32 %ecx, %mask
  %seventh.edx = and i32 %edx, %mask
  %later.eax = and i32 %eax, %mask
  %osxsave = and i32 %basic.ecx, u0x8000000
  %can_ask = icmp ne i32 %osxsave, 0
  br i1 %can_ask, label %ask, label %choose
ask:
  %both = call { i32, i32 } asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %asked = extractvalue { i32, i32 } %both, 0
  br label %choose
choose:
  %saved = phi i32 [0, %start], [%asked, %ask]
]]

local ONLY_VARIANT = "define internal i32 @tvm_choose_variant() nounwind {\n  ret i32 0\n}"

local function needed_bits(machine, features)
  local bits = 0
  for feature, bit in pairs(features) do
    if target.has(machine, feature) then bits = bits | 1 << bit end
  end
  return bits
end

---Defines `i32 @tvm_choose_variant()`: the last that the processor can run, from 0, or else -1.
---@param machines tvm.Target[]
---@return string
function cpuid.chooser(machines)
  if target.family(machines[1]) ~= "x86_64" then return ONLY_VARIANT end
  local lines, choice = { QUERIES }, "-1"
  local function compute(format, ...)
    table.insert(lines, ("  %%t%d = %s\n"):format(#lines, format:format(...)))
    return "%t" .. #lines - 1
  end
  for position, machine in ipairs(machines) do
    local missing = "0"
    for _, word in ipairs(FEATURES) do
      local absent = compute("and i32 %s, %d", compute("xor i32 %s, -1", word[1]),
        needed_bits(machine, word[2]))
      missing = compute("or i32 %s, %s", missing, absent)
    end
    choice = compute("select i1 %s, i32 %d, i32 %s", compute("icmp eq i32 %s, 0", missing),
      position - 1, choice)
  end
  return table.concat(lines) .. ("  ret i32 %s\n}"):format(choice)
end

return cpuid
