-- Has Lua collect the tensors of a training step while their memory is still in cache.
--
-- The collector cannot see a tensor's elements, so it is told of them as if Lua had allocated them.
-- In generational mode that brings a minor collection of a few microseconds, and a later step gets
-- the same memory. An incremental collector has nothing so cheap, and is told nothing.

local native = require("tvm.native")

---Of the time. A minor collection is slow too if the program keeps changing large tables.
local MOST_SHARE = 1 / 20

---How far it may be ahead of that share, so that a rare major collection does not stop it.
local CREDIT_SECONDS = 0.5

local collector = {}

local paid_at, mode = -math.huge, nil

---Lua tells the mode only in exchange for another. Going back takes a full collection.
local function find_mode()
  local found = collectgarbage("incremental")
  if found == "generational" then collectgarbage(found) end
  return found
end

---@param kilobytes integer Of tensors that will soon be garbage.
function collector.report(kilobytes)
  if not collectgarbage("isrunning") then return end
  mode = mode or find_mode()
  local start = native.seconds()
  if mode ~= "generational" or start < paid_at - CREDIT_SECONDS then return end
  collectgarbage("step", math.min(kilobytes, math.floor(collectgarbage("count"))))
  paid_at = math.max(paid_at, start) + (native.seconds() - start) / MOST_SHARE
end

return collector
