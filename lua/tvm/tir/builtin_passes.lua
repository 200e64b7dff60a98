-- The loop passes that are written in C. Each is registered there as "tir.transform.<key>".

---@class tvm.BuiltinPass
---@field name string What users call it: `tvm.tir.transform.<name>()` makes it.
---@field opt_level? integer The least level at which a build runs it; 0 by default.
---@field is_essential? boolean Code generation needs it, so it cannot be disabled.

---@type table<string, tvm.BuiltinPass>
return {
  expand_maths = { name = "LowerIntrin", is_essential = true },
  flatten = { name = "StorageFlatten", is_essential = true },
  inject_double_buffers = { name = "InjectDoubleBuffer" },
  inject_virtual_threads = { name = "InjectVirtualThread", is_essential = true },
  instrument_bound_checkers = { name = "InstrumentBoundCheckers", is_essential = true },
  loop_partition = { name = "LoopPartition", is_essential = true },
  lower_allreduce = { name = "LowerThreadAllreduce", is_essential = true },
  lower_tensor_cores = { name = "LowerTensorCores", is_essential = true },
  lower_warp_memory = { name = "LowerWarpMemory", is_essential = true },
  remove_no_op = { name = "RemoveNoOp" },
  rewrite_unsafe_select = { name = "RewriteUnsafeSelect" },
  serialize_calls = { name = "SerializeCalls", is_essential = true },
  simplify = { name = "Simplify" },
  skip_assert = { name = "SkipAssert" },
  specialize = { name = "Specialize", is_essential = true },
  spread_loops = { name = "BindParallelLoops", is_essential = true },
  storage_rewrite = { name = "StorageRewrite" },
  thread_sync = { name = "ThreadSync", is_essential = true },
  unroll = { name = "UnrollLoop" },
  vectorize = { name = "VectorizeLoop" },
}
