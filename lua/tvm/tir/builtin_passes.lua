-- The loop passes that are written in C. Each is registered there as "tir.transform.<key>".

---@class tvm.BuiltinPass
---@field name string What users call it: `tvm.tir.transform.<name>()` makes it.
---@field opt_level? integer The least level at which a build runs it; 0 by default.
---@field is_essential? boolean Code generation needs it, so it cannot be disabled.

---@type table<string, tvm.BuiltinPass>
return {
  expand_maths = { name = "LowerIntrin", is_essential = true },
  flatten = { name = "StorageFlatten", is_essential = true },
  instrument_bound_checkers = { name = "InstrumentBoundCheckers", is_essential = true },
  loop_partition = { name = "LoopPartition", is_essential = true },
  remove_no_op = { name = "RemoveNoOp" },
  rewrite_unsafe_select = { name = "RewriteUnsafeSelect" },
  serialize_calls = { name = "SerializeCalls", is_essential = true },
  simplify = { name = "Simplify" },
  skip_assert = { name = "SkipAssert" },
  specialize = { name = "Specialize", is_essential = true },
  storage_rewrite = { name = "StorageRewrite" },
  unroll = { name = "UnrollLoop" },
  vectorize = { name = "VectorizeLoop" },
}
