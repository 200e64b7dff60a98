-- `tvm.fleet`: jobs of JSON data, which go through Redis Streams to workers by kind of device.

local lazy = require("tvm.runtime.lazy")

---@class tvm.fleet
---@field connect fun(url: string): tvm.fleet.Queue
---@field work fun(options: tvm.fleet.WorkOptions)
local fleet = lazy.module({
  connect = { "tvm.fleet.queue", "connect" },
  work = { "tvm.fleet.worker" },
})

return fleet
