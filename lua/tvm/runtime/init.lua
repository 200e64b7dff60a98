-- What a shipped program needs: no compiler, and no LLVM.

local lazy = require("tvm.runtime.lazy")

---@class tvm.Runtime
local runtime = lazy.module({
  get_global_func = { "tvm.runtime.registry", "get_global_func" },
  nd = { "tvm.runtime.nd" },
  register_func = { "tvm.runtime.registry", "register_func" },
})

return runtime
