-- Reads a module of PTX, and writes it as C: for each kernel, a Function of thread.h.

local instruction = dofile((arg[0]:gsub("translate.lua$", "instruction.lua")))

local FUNCTION = [[
#undef IS_SHARED
#define IS_SHARED(address, bytes) (%s)
static void run_%s(const Thread *thread) {
%s
}
Function %s = {run_%s, "%s", %s};
]]

local function registers(name)
  local stem, count = name:gsub("%%", "_"):match("^([%w_]+)<?(%d*)")
  local names = { stem }
  for number = 1, tonumber(count) or 0 do names[number] = stem .. number - 1 end
  return ("Word %s;"):format(table.concat(names, ", "))
end

-- A block's first thread runs first, and fills shared memory with NaNs.
local function array(text, ranges)
  local space, alignment, name, size = text:match("^%.(%a+) %.align (%d+) %.b8 (%S+)%[(%d+)%]$")
  local declaration = ("_Alignas(%s) char %s[%s];"):format(alignment, name, size)
  if space == "local" then return declaration end
  assert(space == "shared", text)
  ranges[#ranges + 1] = ("is_within(address, bytes, %s, %s)"):format(name, size)
  return ("static %s if (!thread->tid[0] && !thread->tid[1] && !thread->tid[2]) "
    .. "memset(%s, 0xFF, %s);"):format(declaration, name, size)
end

local function statement(text, ranges)
  if text == "" or text:find("^%.pragma") then return "" end
  if text:find(":$") then return text .. ";" end
  if text:find("^%.reg") then return registers(text:match("%S+$")) end
  return text:find("^%.") and array(text, ranges) or instruction(text)
end

local module = io.read("a"):gsub("//[^\n]*", "")
print('#include "instructions.h"')
for name, parameters, limits, body in module:gmatch("%.entry (%S+)(%b())(.-)(%b{})") do
  local lines, sizes = {}, {}
  local ranges = { "is_within(address, bytes, thread->dynamic_shared, thread->dynamic_bytes)" }
  for bits in parameters:gmatch("%.param %.%a(%d+)") do sizes[#sizes + 1] = tonumber(bits) // 8 end
  for text in (body:gsub("\n($[%w_]+:)", "%1;"):gsub("%s+", " ") .. ";"):gmatch("([^;]*);") do
    local braces, rest = text:match("^([{} ]*)(.-) ?$")
    lines[#lines + 1] = braces .. statement(rest, ranges)
  end
  io.write(FUNCTION:format(table.concat(ranges, " || "), name, table.concat(lines, "\n"), name,
    name, table.concat(sizes), (limits:match("%.maxntid ([^\n]*)"):gsub(",", " *"))))
end
