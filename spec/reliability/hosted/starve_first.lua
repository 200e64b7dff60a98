-- Arguments: USE LIBRARY SAMPLES
--
-- As starve.lua, but for the first use in a process, during which modules load and tables of rules
-- are made. Each trial is a forked process. The next use must work.

local uses = require("spec.reliability.hosted.uses")

local name, library, samples = ...
local use = uses[name]

assert(require("tvm.runtime.registry").has_compiler())

local function in_child(action)
  local child = host.fork()
  if child ~= 0 then return host.wait(child) end
  local succeeded, message = pcall(action)
  if not succeeded then print(message) end
  os.exit(succeeded)
end

assert(in_child(function()
  local file <close> = assert(io.open("requests", "w"))
  file:write((select(2, host.starve(library, 0, 0, use))))
end) == 0)

local requests, faults = io.open("requests"):read("n"), 0
local step = requests // samples + 1
for first = step // 2, requests - 1, step do
  local status = in_child(function()
    host.starve(library, first, math.maxinteger, use)
    use()
  end)
  if status ~= 0 then
    print(("request %d of %s: status %d"):format(first, library, status))
    faults = faults + 1
  end
end
assert(faults == 0, "there were faults")
