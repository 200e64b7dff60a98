-- What a schedule says to VTA's passes: where tensors live, which loops are the GEMM core's, and
-- which run on virtual threads.

local hardware = require("vta.hardware")
local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local te, tir = tvm.te, tvm.tir
local LANES = hardware.LANES

local primitives = {}

---Keep a stage's tensor in an on-chip memory. Its loops must be split and ordered already.
---@param stage tvm.Stage
---@param memory vta.MemoryName
---@return tvm.Stage
function primitives.set_scope(stage, memory)
  if not hardware.MEMORIES[memory] then
    statements.refuse('a scope is "input", "weight" or "accumulator", not %s', memory)
  end
  local innermost
  for _, loop in ipairs({ stage:loops() }) do
    if loop.role == "spatial" then innermost = loop end
  end
  return stage:pragma(innermost, notes.MEMORY, memory)
end

---Deal the trips of a loop to virtual threads, in turn.
---@param stage tvm.Stage
---@param loop tvm.Axis
---@param count integer It must divide the loop's extent.
---@return tvm.Axis thread The loop at which to compute the stages that each thread has to itself.
function primitives.virtual_threads(stage, loop, count)
  if count == 1 then return loop end
  local _, thread = stage:split(loop, count)
  stage:pragma(thread, notes.THREADS, count)
  return thread
end

local function declare_gemm()
  local input = te.placeholder({ LANES }, { name = "input", dtype = "int8" })
  local weight = te.placeholder({ LANES, LANES }, { name = "weight", dtype = "int8" })
  local k = te.reduce_axis({ 0, LANES }, { name = "k" })
  local product = te.compute({ LANES }, function(j)
    return te.sum(input(k):astype("int32") * weight(j, k):astype("int32"), { axis = k })
  end, { name = "gemm" })
  return te.decl_tensor_intrin(product, function(ins, outs)
    local sums = tir.address_of(outs[1](0), "w")
    return nil, notes.step("reset", sums), notes.step("gemm", sums, tir.address_of(ins[1](0)),
      tir.address_of(ins[2](0, 0)), ins[2].strides[1])
  end)
end

---For `stage:tensorize`: one step of the GEMM core.
primitives.gemm = declare_gemm()

return primitives
