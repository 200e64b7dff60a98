-- The `tvm` module. Each field loads on first use, so a program pays only for what it touches.

local lazy = require("tvm.runtime.lazy")

---@class tvm
local tvm = lazy.module({
  arith = { "tvm.arith" },
  autotvm = { "tvm.autotvm" },
  build = { "tvm.build", "build" },
  compile = { "tvm.cache" },
  contrib = { "tvm.contrib" },
  device = { "tvm.runtime.device", "open" },
  devices = { "tvm.runtime.device", "list" },
  fleet = { "tvm.fleet" },
  get_global_func = { "tvm.runtime.registry", "get_global_func" },
  grad = { "tvm.jit.grad", "grad" },
  import = { "tvm.frontend.apply" },
  interpret = { "tvm.build", "interpret" },
  ir = { "tvm.ir" },
  jit = { "tvm.jit", "new" },
  launches = { "tvm.launches" },
  lower = { "tvm.te", "lower" },
  nd = { "tvm.runtime.nd" },
  operator = { "tvm.operator" },
  optim = { "tvm.optim" },
  register_func = { "tvm.runtime.registry", "register_func" },
  relay = { "tvm.relay" },
  remote = { "tvm.remote" },
  runtime = { "tvm.runtime" },
  script = { "tvm.script", "new" },
  target = { "tvm.target" },
  te = { "tvm.te" },
  tir = { "tvm.tir" },
  topi = { "tvm.topi" },
  transform = { "tvm.transform" },
  tune = { "tvm.autotvm.tune" },
  value_and_grad = { "tvm.jit.grad", "value_and_grad" },
  version = { "tvm.version" },
})

return tvm
