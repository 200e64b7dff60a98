-- The function with which an object file picks its variant, as LLVM IR. It asks an x86-64 processor
-- itself, since the object can count on no library for that.

local plugin = require("tvm.plugin")
local target = require("tvm.target")

local cpuid = {}

---The bits of XCR0 by which the system says that it saves these registers.
local SAVED_BITS = { XMM = 0, YMM = 0x06, ZMM = 0xE6 }
local WORDS = { "BASIC_ECX", "EXTENDED_ECX", "SEVENTH_EBX", "SEVENTH_ECX", "SEVENTH_EDX",
  "SEVENTH_1_EAX", "SEVENTH_1_EDX", "SAVED" }

---A leaf past the processor's last gives another's values, so those count as zeros.
local QUERIES = [[
define internal i32 @tvm_cpuid(i32 %leaf, i32 %part, i32 %register) nounwind noinline {
  %all = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(
    i32 %leaf, i32 %part)
  %registers = alloca { i32, i32, i32, i32 }
  store { i32, i32, i32, i32 } %all, ptr %registers
  %place = getelementptr i32, ptr %registers, i32 %register
  %value = load i32, ptr %place
  ret i32 %value
}

define internal i32 @tvm_choose_variant() nounwind {
start:
  %BASIC_ECX = call i32 @tvm_cpuid(i32 1, i32 0, i32 2)
  %EXTENDED_ECX = call i32 @tvm_cpuid(i32 u0x80000001, i32 0, i32 2)
  %last = call i32 @tvm_cpuid(i32 0, i32 0, i32 0)
  %has_seventh = icmp uge i32 %last, 7
  %mask = sext i1 %has_seventh to i32
  %ebx = call i32 @tvm_cpuid(i32 7, i32 0, i32 1)
  %ecx = call i32 @tvm_cpuid(i32 7, i32 0, i32 2)
  %edx = call i32 @tvm_cpuid(i32 7, i32 0, i32 3)
  %eax = call i32 @tvm_cpuid(i32 7, i32 1, i32 0)
  %edx.1 = call i32 @tvm_cpuid(i32 7, i32 1, i32 3)
  %SEVENTH_EBX = and i32 %ebx, %mask
  %SEVENTH_ECX = and i32 %ecx, %mask
  %SEVENTH_EDX = and i32 %edx, %mask
  %SEVENTH_1_EAX = and i32 %eax, %mask
  %SEVENTH_1_EDX = and i32 %edx.1, %mask
  %osxsave = and i32 %BASIC_ECX, u0x8000000
  %can_ask = icmp ne i32 %osxsave, 0
  br i1 %can_ask, label %ask, label %choose
ask:
  %both = call { i32, i32 } asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %asked = extractvalue { i32, i32 } %both, 0
  br label %choose
choose:
  %SAVED = phi i32 [0, %start], [%asked, %ask]
]]

local ONLY_VARIANT = "define internal i32 @tvm_choose_variant() nounwind {\n  ret i32 0\n}"

---By the names of WORDS.
local function needed_bits(machine)
  local bits = { SAVED = 0 }
  for _, row in ipairs(plugin["codegen.cpuid_bits"]()) do
    local feature, word, bit, registers = row:match("(%S+) (%S+) (%S+) (%S+)")
    if target.has(machine, feature) then
      bits[word] = (bits[word] or 0) | 1 << math.tointeger(bit)
      bits.SAVED = bits.SAVED | SAVED_BITS[registers]
    end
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
    local missing, needed = "0", needed_bits(machine)
    for _, word in ipairs(WORDS) do
      local absent = compute("and i32 %s, %d", compute("xor i32 %%%s, -1", word), needed[word] or 0)
      missing = compute("or i32 %s, %s", missing, absent)
    end
    choice = compute("select i1 %s, i32 %d, i32 %s", compute("icmp eq i32 %s, 0", missing),
      position - 1, choice)
  end
  return table.concat(lines) .. ("  ret i32 %s\n}"):format(choice)
end

return cpuid
