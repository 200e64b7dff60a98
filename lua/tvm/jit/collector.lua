-- Has Lua collect the tensors of a training step while their memory is still in cache.
--
-- The collector cannot see a tensor's elements, so it is told of them as if Lua had allocated them.
-- In generational mode that brings a minor collection of a few microseconds, and a later step gets
-- the same memory. In incremental mode it is dear, and so it is kept to a share of the time.

local native = require("tvm.native")

local MOST_SHARE = 1 / 20

---Minor collections come in turn with reports that cost nothing, so they may borrow this much.
local CREDIT_SECONDS = 1e-3

local collector = {}

local paid_at = -math.huge

---@param kilobytes integer Of tensors that will soon be garbage.
function collector.report(kilobytes)
  local start = native.seconds()
  if start < paid_at - CREDIT_SECONDS or not collectgarbage("isrunning") then return end
  collectgarbage("step", math.min(kilobytes, math.floor(collectgarbage("count"))))
  paid_at = math.max(paid_at, start) + (native.seconds() - start) / MOST_SHARE
end

return collector
