-- Outside libraries as extern kernels. Each loads on first use.

local lazy = require("tvm.runtime.lazy")

---@class tvm.Contrib
local contrib = lazy.module({ cblas = { "tvm.contrib.cblas" }, cublas = { "tvm.contrib.cublas" } })

return contrib
