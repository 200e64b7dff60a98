-- `tvm.autotvm`: tuning users' own kernels, and the records that all tuning keeps.

local lazy = require("tvm.runtime.lazy")

---@class tvm.autotvm
local autotvm = lazy.module({
  get_config = { "tvm.autotvm.template", "get_config" },
  get_target = { "tvm.autotvm.template", "get_target" },
  merge_records = { "tvm.records", "merge" },
  task = { "tvm.autotvm.task" },
  template = { "tvm.autotvm.template", "define" },
  tuner = { "tvm.autotvm.tuners" },
})

return autotvm
