-- What a shipped program needs: no compiler, and no LLVM.

local lazy = require("tvm.runtime.lazy")

---@class tvm.Runtime
---@field get_threads fun(): integer
---@field set_threads fun(count: integer)
local runtime = lazy.module({
  get_global_func = { "tvm.runtime.registry", "get_global_func" },
  get_threads = { "tvm.native", "get_threads" },
  nd = { "tvm.runtime.nd" },
  register_func = { "tvm.runtime.registry", "register_func" },
  set_threads = { "tvm.native", "set_threads" },
})

return runtime
