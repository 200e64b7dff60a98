-- Usage: lua5.4 spec/coverage/report.lua BUILD
--
-- Prints the share of lines that the specs ran, and the files with the most that they did not.
-- BUILD/missed.txt lists every such line. Fails if either language is at or below the floor.

local shell = require("spec.support.shell")

local FLOOR, FILES_SHOWN = 90, 12
local build = arg[1]

-- Each of these two gives a table from a line that has code to whether it ran.
local function c_lines(path)
  local lines = {}
  local listing = shell.run("gcov --stdout %s", build .. "/" .. path:gsub("c$", "o"))
  local own = (listing .. ":Source:"):match(":Source:" .. path:gsub("%p", "%%%0") .. "(.-):Source:")
  for count, line in (own or ""):gmatch("\n *([%d#=]+)%*?: *(%d+):") do
    lines[tonumber(line)] = tonumber(count) ~= nil
  end
  return lines
end

local function lua_lines(path)
  local file <close> = io.open(build .. "/marks/" .. path:gsub("/", "+"), "rb")
  local marks, lines = file and file:read("a") or "", {}
  local listing = shell.run("luac5.4 -l -p %s", path)
  for count, code in (listing .. "\n"):gmatch("%((%d+) instructions? at[^\n]*(.-\n)\n") do
    for position, line, opcode in code:gmatch("\t(%d+)\t%[(%d+)%]\t(%w+)") do
      -- The last is a return that Lua adds even after another, and no hook sees the preamble.
      if position ~= count and opcode ~= "VARARGPREP" then
        lines[tonumber(line)] = marks:byte(line + 1) == 1
      end
    end
  end
  return lines
end

local function measure(path, find_lines)
  local file = { path = path, total = 0, missed = {} }
  for line, has_run in pairs(find_lines(path)) do
    file.total = file.total + 1
    if not has_run then file.missed[#file.missed + 1] = line end
  end
  table.sort(file.missed)
  return file
end

local function report(language, folder, pattern, find_lines, details)
  local files, total, missed = {}, 0, 0
  for path in shell.run("find %s -name %s | sort", folder, pattern):gmatch("[^\n]+") do
    local file = measure(path, find_lines)
    files[#files + 1], total, missed = file, total + file.total, missed + #file.missed
    if #file.missed > 0 then details:write(path, ": ", table.concat(file.missed, " "), "\n") end
  end
  local percent = 100 * (total - missed) / total
  print(("%s: %.1f%% of %d lines ran. Most missed:"):format(language, percent, total))
  table.sort(files, function(a, b) return #a.missed > #b.missed end)
  for _, file in ipairs({ table.unpack(files, 1, FILES_SHOWN) }) do
    print(("  %4d of %4d  %s"):format(#file.missed, file.total, file.path))
  end
  return percent > FLOOR
end

local details = assert(io.open(build .. "/missed.txt", "w"))
local is_c_covered = report("C", "csrc", "*.c", c_lines, details)
local is_lua_covered = report("Lua", "lua", "*.lua", lua_lines, details)
details:close()
os.exit(is_c_covered and is_lua_covered)
