-- What a shipped program needs: no compiler, and no LLVM.

local lazy = require("tvm.runtime.lazy")

---@class tvm.runtime
---@field device fun(name: tvm.DeviceName): tvm.Device
---@field devices fun(kind: string): tvm.Device[]
---@field get_threads fun(): integer The most threads that a call uses.
---@field load fun(path: string): tvm.Model
---@field load_bytes fun(bytes: string): tvm.Model
---@field load_linked fun(pointer: lightuserdata): tvm.Model
---@field set_threads fun(count: integer) Limit the threads of each later call, from 1 to 256.
---@field get_spin fun(): number The seconds that `set_spin` set.
---@field set_spin fun(seconds: number) How long a worker looks for work before it sleeps.
local runtime = lazy.module({
  device = { "tvm.runtime.device", "open" },
  devices = { "tvm.runtime.device", "list" },
  get_global_func = { "tvm.runtime.registry", "get_global_func" },
  get_spin = { "tvm.native", "get_spin" },
  get_threads = { "tvm.native", "get_threads" },
  load = { "tvm.runtime.loading", "load" },
  load_bytes = { "tvm.runtime.loading", "load_bytes" },
  load_linked = { "tvm.runtime.loading", "load_linked" },
  nd = { "tvm.runtime.nd" },
  register_func = { "tvm.runtime.registry", "register_func" },
  set_spin = { "tvm.native", "set_spin" },
  set_threads = { "tvm.native", "set_threads" },
})

return runtime
