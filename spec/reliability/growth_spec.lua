-- Compile time and memory grow linearly with the graph. Each compile has a process of its own.

local large_graphs = require("spec.support.large_graphs")
local lists = require("tvm.runtime.lists")
local shell = require("spec.support.shell")

local MEASURE = [[
  local path = os.tmpname()
  local seconds = require("spec.support.large_graphs").check("%s", %d, path)
  os.remove(path)
  print(seconds, io.open("/proc/self/status"):read("a"):match("VmHWM:%%s*(%%d+)") / 1024)
]]

-- Ten times the graph would take a hundred times as long in a quadratic pass. A linear one takes
-- somewhat more than ten, since the larger graph fits no cache.
local MOST_GROWTH = 30

local function measure(name, count)
  local output = shell.run("ulimit -t 120; lua5.4 -e %s", MEASURE:format(name, count))
  local seconds, megabytes = output:match("(%S+)%s+(%S+)")
  return tonumber(seconds), tonumber(megabytes)
end

describe("from 2,000 operators to 20,000 #stress", function()
  for _, name in ipairs(lists.sorted_keys(large_graphs.shapes)) do
    it(name .. " grows linearly", function()
      local seconds, megabytes = measure(name, 2000)
      local more_seconds, more_megabytes = measure(name, 20000)
      print(("| `%s` | %.1f s | %.1f s | %.0f MB | %.0f MB |"):format(name, seconds, more_seconds,
        megabytes, more_megabytes))
      assert.is_true(more_seconds < MOST_GROWTH * seconds)
      assert.is_true(more_megabytes < 10 * megabytes)
    end)
  end
end)
