-- Tensor expressions: formulas for tensors, and the schedules that say how to compute them.

local gradient = require("tvm.te.gradient")
local intrinsic = require("tvm.te.intrinsic")
local reducer = require("tvm.te.reducer")
local schedule = require("tvm.te.schedule")
local tensor = require("tvm.te.tensor")
local threads = require("tvm.te.threads")
local tir = require("tvm.tir")

local te = {
  var = tensor.var,
  size_var = tensor.var,
  placeholder = tensor.placeholder,
  compute = tensor.compute,
  extern = tensor.extern,
  kernel = tensor.kernel,
  scan = tensor.scan,
  gradient = gradient.of,
  reduce_axis = reducer.reduce_axis,
  comm_reducer = reducer.comm_reducer,
  sum = reducer.sum,
  prod = reducer.prod,
  min = reducer.min,
  max = reducer.max,
  argmin = reducer.argmin,
  argmax = reducer.argmax,
  decl_tensor_intrin = intrinsic.declare,
  thread_axis = threads.axis,
  mma_intrin = threads.mma_intrin,
  create_schedule = schedule.create,
  lower = schedule.lower,
}

for name, make_expression in pairs(tir) do
  te[name] = te[name] or make_expression
end

return te
