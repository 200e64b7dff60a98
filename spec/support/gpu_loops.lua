-- Runs GPU schedules in the interpreter, as lowered and as a back end would get them.

local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")
local tvm = require("tvm")

local gpu_loops = { CUDA = "cuda -arch=sm_80" }

-- The function as the target's back end gets it. The interpreter needs it without vectors.
function gpu_loops.finish(func, target, keeps_vectors)
  local disabled = keeps_vectors and {} or { "VectorizeLoop" }
  local context = tvm.transform.PassContext({ disabled_pass = disabled })
  return context:run(pipeline.call, "tir.finish_gpu", func, tvm.target.create(target))
end

-- It places no barrier, unlike tvm.interpret, so one that is missing is reported as a race.
function gpu_loops.interpreted(func)
  return function(...) plugin["tir.interpret"](func, ...) end
end

function gpu_loops.simulated(func, target)
  gpu_loops.finish(func, target, true)
  return gpu_loops.interpreted(gpu_loops.finish(func, target))
end

function gpu_loops.simulate_schedule(schedule, args, target)
  return gpu_loops.simulated(tvm.lower(schedule, args), target)
end

-- The lowered function of the automatic schedule, whose output is the last of `args`.
function gpu_loops.automatic(args, target)
  local machine = tvm.target.create(target)
  return tvm.lower(require("tvm.schedule.gpu").automatic({ args[#args] }, machine), args)
end

function gpu_loops.count(func, kind) return #tvm.ir.collect(func, kind) end

function gpu_loops.count_kernels(func)
  local body = func.body
  while tvm.ir.kind(body) == "Allocate" do body = body.body end
  return tvm.ir.kind(body) == "Seq" and #body.statements or 1
end

return gpu_loops
