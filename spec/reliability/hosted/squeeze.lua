-- Arguments: USE STEP_KILOBYTES
--
-- Gives the process ever more address space, until the use succeeds. Until then it must say that
-- memory ran out. Prints the number of refusals.

local holdings = require("spec.reliability.hosted.holdings")
local uses = require("spec.reliability.hosted.uses")

local name, step = ...

uses[name]()
for refusals = 0, math.maxinteger do
  holdings.collect()
  host.limit("memory", holdings.status("VmSize") + refusals * step * 1024)
  local succeeded, message = pcall(uses[name])
  host.limit("memory")
  if succeeded then return print(refusals) end
  assert(message:lower():find("memory"), message)
end
