-- tvm.tir.transform: the built-in loop passes. Each entry makes a pass on a PrimFunc.

local builtin_passes = require("tvm.tir.builtin_passes")
local errors = require("tvm.runtime.errors")
local options = require("tvm.runtime.options")
local pass = require("tvm.transform.pass")
local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")

---@alias tvm.LoopPassMaker fun(given?: { target: tvm.TargetLike? }): tvm.Pass

---@class tvm.tir.transform
---@field BindParallelLoops tvm.LoopPassMaker Make GPU kernels of `parallel` loops and of the rest.
---@field InjectDoubleBuffer tvm.LoopPassMaker Fetch each marked stage one trip ahead.
---@field InjectVirtualThread tvm.LoopPassMaker Interleave a GPU's virtual threads.
---@field InstrumentBoundCheckers tvm.LoopPassMaker Check each index that is not proved in range.
---@field LoopPartition tvm.LoopPassMaker Cut off the trips in which a `likely` condition may fail.
---@field LowerCustomDatatypes fun(): tvm.Pass Turn custom types into their bits and lowerings.
---@field LowerIntrin tvm.LoopPassMaker Expand `exp`, `tanh` and the rest into arithmetic.
---@field LowerTensorCores tvm.LoopPassMaker Spell products of tiles as `mma`.
---@field LowerThreadAllreduce tvm.LoopPassMaker Spell out reductions among threads.
---@field LowerWarpMemory tvm.LoopPassMaker Keep a warp's buffers in registers or shared memory.
---@field RemoveNoOp tvm.LoopPassMaker Remove statements that change nothing which is read.
---@field RewriteUnsafeSelect tvm.LoopPassMaker Give predicates to the loads in a vector `Select`.
---@field SerializeCalls tvm.LoopPassMaker Order impure calls, and make their loops serial.
---@field Simplify tvm.LoopPassMaker Simplify under the loops and guards around each expression.
---@field SkipAssert tvm.LoopPassMaker Remove requirements, asserts and index checks.
---@field Specialize tvm.LoopPassMaker Copy a peeled or partitioned loop for each case.
---@field StorageFlatten tvm.LoopPassMaker Give each access one offset.
---@field StorageRewrite tvm.LoopPassMaker Let buffers whose lives do not overlap share memory.
---@field ThreadSync tvm.LoopPassMaker Give each GPU kernel one launch, and place its barriers.
---@field UnrollLoop tvm.LoopPassMaker Copy the bodies of unrolled loops.
---@field VectorizeLoop tvm.LoopPassMaker Turn vectorized loops into vector expressions.
---@field VerifyGPUCode fun(given?: table): tvm.Pass Raise the reason that `verify_gpu_code` gives.
---@field VerifyMemory fun(): tvm.Pass Raise the reason that `verify_memory` gives.
---@field VerifySSA fun(): tvm.Pass Raise the reason that `verify_ssa` gives.
---@field [string] any
local transform = { prim_func_pass = pipeline.checked_pass }

local function refuse(name, fault)
  if fault then errors.raise("%s: %s", name, fault) end
end

for key, builtin in pairs(builtin_passes) do
  local name = builtin.name
  ---@param given? table
  transform[name] = function(given)
    local wanted = options.check(name, given, { target = "any" }).target
    local target = require("tvm.target").create(wanted)
    return pass.new(pass.info({ name = name, opt_level = builtin.opt_level }), "PrimFunc",
      function(func)
        refuse(name, plugin["tir.find_scope_fault"](func))
        return plugin["tir.transform." .. key](func, target)
      end)
  end
end

transform.LowerCustomDatatypes = require("tvm.datatype.lower")

---A pass that calls a function.
---@param body fun(func: tvm.Node): tvm.Node
---@return tvm.Pass
function transform.Apply(body) return transform.prim_func_pass(body, { name = "Apply" }) end

local VERIFIERS =
  { VerifySSA = "verify_ssa", VerifyMemory = "verify_memory", VerifyGPUCode = "verify_gpu_code" }

for name, verify in pairs(VERIFIERS) do
  transform[name] = function(given)
    return pass.new(pass.info({ name = name }), "PrimFunc", function(func)
      refuse(name, select(2, require("tvm.tir.analysis")[verify](func, given)))
      return func
    end)
  end
end

return transform
