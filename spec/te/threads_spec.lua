-- Loops bound to a GPU's threads, in the interpreter, which also notices a missing barrier.

local fails = require("spec.support.fails")
local fuzzer = require("spec.support.schedule_fuzzer")
local gpu_kernels = require("spec.support.gpu_kernels")
local gpu_loops = require("spec.support.gpu_loops")
local plain_lua = require("spec.support.plain_lua")
local random_script = require("spec.support.random_script")
local returning = require("tvm.runtime.returning")
local signature = require("tvm.script.signature")
local tvm = require("tvm")

local ir, nd, te, tir = tvm.ir, tvm.nd, tvm.te, tvm.tir

local BLOCK, X = te.thread_axis("blockIdx.x"), te.thread_axis("threadIdx.x")

local function lowered(name)
  local schedule, args = (gpu_kernels.all[name] or name)()
  return tvm.lower(schedule, args)
end

local function finished_for(target)
  return function(func) return gpu_loops.simulated(func, target) end
end

local function read_back(func)
  local parsed = tir.parse(tostring(func))
  assert.are.equal(tostring(func), tostring(parsed))
  return tvm.interpret(ir.load_json(ir.save_json(parsed)))
end

describe("a GPU schedule", function()
  for name, define in pairs(gpu_kernels.all) do
    it("computes " .. name, function()
      gpu_kernels.check(define, gpu_loops.interpreted)
      gpu_kernels.check(define, finished_for("cuda"))
      gpu_kernels.check(define, finished_for("vulkan"))
      gpu_kernels.check(define, read_back)
    end)
  end

  it("multiplies on tensor cores, whatever the layout, and only where there are some", function()
    gpu_kernels.check(gpu_kernels.on_tensor_cores, finished_for(gpu_loops.CUDA))
    gpu_kernels.check(gpu_kernels.on_tensor_cores, read_back)
    fails("sm_80", gpu_loops.finish, lowered(gpu_kernels.on_tensor_cores), "opencl")
  end)

  it("reads back what a back end gets", function()
    local sums = gpu_kernels.all["sums by 64 threads each"]
    for _, define in ipairs({ gpu_kernels.on_tensor_cores, sums }) do
      gpu_kernels.check(define, function(func)
        return gpu_loops.interpreted(tir.parse(tostring(gpu_loops.finish(func, gpu_loops.CUDA))))
      end)
    end
  end)

  it("shuffles where the target can, and uses shared memory elsewhere", function()
    for _, name in ipairs({ "two buffers in warp memory", "sums by 8 threads each" }) do
      local func = lowered(name)
      local cuda, opencl = gpu_loops.finish(func, "cuda"), gpu_loops.finish(func, "opencl")
      assert.is_true(gpu_loops.count(cuda, "Shuffle") >= 2)
      assert.is_nil(tostring(cuda):find('"shared"'))
      assert.are.equal(0, gpu_loops.count(opencl, "Shuffle"))
    end
  end)

  it("needs one barrier for each trip with double buffers", function()
    local func = lowered("a product with virtual threads and double buffers")
    assert.are.equal(1, gpu_loops.count(func, "Barrier"))
  end)

  it("is refused by a CPU, and beyond the target's limits", function()
    local func = lowered("sums by 64 threads each")
    fails("is scheduled for a GPU", tvm.build, func)
    fails("the kernel of 'B' has 256 threads in a block, and the limit is 128", gpu_loops.finish,
      func, "cuda -max_num_threads=128")
    assert.is_true(tir.analysis.verify_gpu_code(func, { target = "vulkan" }))
    local _, reason = tir.analysis.verify_gpu_code(func, { max_shared_memory_per_block = 1000 })
    assert.matches("1024 for 'parts'", reason)
    fails("64 threads along threadIdx.x", tir.transform.VerifyGPUCode({ max_thread_x = 32 }), func)
  end)

  it("of random primitives computes what the plain schedule does", function()
    local accepted = 0
    for seed = 1, 100 do
      local target = seed % 2 == 0 and gpu_loops.CUDA or "opencl"
      if fuzzer.check(seed, target, gpu_loops.simulate_schedule) then accepted = accepted + 1 end
    end
    assert.is_true(accepted >= 50)
  end)

  it("does so for many more seeds #heavy", function()
    for seed = 101, 900 do
      fuzzer.check(seed, seed % 2 == 0 and gpu_loops.CUDA or "opencl", gpu_loops.simulate_schedule)
    end
  end)
end)

describe("a GPU schedule is refused:", function()
  local A, k = te.placeholder({ 64, 64 }, { name = "A" }), te.reduce_axis({ 0, 64 })
  local B = te.compute({ 64 }, function(i) return te.sum(A(i, k), { axis = k }) end, { name = "B" })
  local C = te.compute({ 64 }, function(j) return B(j) + 1 end, { name = "C" })
  local i, j = B.op.axis[1], C.op.axis[1]
  local function inside(s)
    local block, thread = s[C]:split(j, 16)
    s[B]:compute_at(s[C]:bind(block, BLOCK):bind(thread, X), thread)
    return s[B], block
  end

  for message, apply in pairs({
    ["the tag must be"] = function() te.thread_axis("threadIdx.w") end,
    ["is not empty"] = function() te.thread_axis({ 0, 0 }, "threadIdx.x") end,
    ["comes an axis such as"] = function(s) s[C]:bind(j, "threadIdx.x") end,
    ["comes an axis from te.thread_axis"] = function(s) s[C]:bind(j, k) end,
    ["only the threads of one block"] = function(s) s[B]:bind(k, BLOCK) end,
    ["is already bound to threadIdx.x"] = function(s) s[B]:bind(i, X):bind(k, X) end,
    ["has only 32"] = function(s) s[C]:bind(j, te.thread_axis({ 0, 32 }, "threadIdx.x")) end,
    ["it is an output"] = function(s) s[C]:set_scope("shared") end,
    ["must be computed at a loop of its reader"] = function(s) s[B]:set_scope("shared") end,
    ["a condition on thread axes"] = function(s) s[B]:set_store_predicate(i:eq(0)) end,
    ['give it the scope "shared"'] = function(s) inside(s):set_scope("local"):bind(i, X) end,
    ["compute it at the root"] = function(s) inside(s):bind(i, BLOCK) end,
    ["needs another part of it"] = function(s) inside(s):bind(select(2, s[B]:split(k, 16)), X) end,
    ["{ nparts = 16 }"] = function(s) inside(s):set_scope("shared"):bind(k, X) end,
    ["must be computed at a serial loop"] = function(s) inside(s):double_buffer() end,
  }) do
    it(message, function()
      fails(message, function()
        local s = te.create_schedule(C)
        apply(s)
        tvm.lower(s, { A, C })
      end)
    end)
  end

  it("a scan whose blocks would read one another's steps", function()
    local state = te.placeholder({ 64, 64 })
    local update = te.compute({ 64, 64 }, function(t, x) return state(t - 1, 63 - x) end)
    local steps = te.scan(te.compute({ 1, 64 }, function(_, x) return A(0, x) end), update, state)
    local s = te.create_schedule(steps)
    s[update]:bind(update.op.axis[2], BLOCK)
    fails("may race", tvm.lower, s, { A, steps })
  end)
end)

describe("a kernel written as loops", function()
  local function reversing(middle)
    return tir.parse(([[
      function reverse(A: float32[8], B: float32[8])
        for t in threadIdx.x(8) do
          local S = allocate(float32[8], "shared")
          %s
        end
      end]]):format(middle))
  end
  local a = nd.array({ 1, 2, 3, 4, 5, 6, 7, 8 })

  it("gets its barriers, without which the interpreter reports the race", function()
    local func, b = reversing("S[t] = A[t]; B[t] = S[7 - t]"), nd.zeros({ 8 })
    fails("with no barrier between them", gpu_loops.interpreted(func), a, b)
    tvm.interpret(func)(a, b)
    assert.are.same({ 8, 7, 6, 5, 4, 3, 2, 1 }, b:totable())
  end)

  it("is refused if only some threads would reach a barrier", function()
    fails("not all of them get there", tvm.interpret,
      reversing("if t < 4 then S[t] = A[t]; B[t] = S[3 - t] end"))
    fails("for all threads at once", tvm.interpret, reversing("if t < 4 then barrier() end"))
  end)

  it("is refused if its blocks or its threads may race", function()
    for _, axis in ipairs({ "blockIdx.x", "threadIdx.x" }) do
      local text = "function f(A: float32[9]) for t in %s(8) do A[t] = A[t + 1] end end"
      local _, reason = tir.analysis.verify_memory(tir.parse(text:format(axis)))
      assert.matches("may race", reason)
    end
  end)
end)

describe("a script for a GPU", function()
  for name, case in pairs(gpu_kernels.scripts) do
    it("runs " .. name, function()
      -- Loops made for a CPU are what a te.kernel has.
      for _, made_for in ipairs({ "opencl", "llvm" }) do
        gpu_kernels.check_script(case, function(text, tensors)
          local func = tvm.script(text, { target = made_for }):lower(table.unpack(tensors))
          return gpu_loops.simulated(func, "opencl")
        end)
      end
    end)
  end

  it("computes exactly what Lua does, for random scripts", function()
    local compared = 0
    for seed = 1, 100 do
      local text, arguments, env = random_script.new(seed)
      local script = tvm.script(text, { env = env, target = "opencl" })
      local is_lowered, func, buffers, results =
        pcall(signature.lower, script, table.unpack(arguments))
      if is_lowered and text:find("parallel") then
        local run = gpu_loops.interpreted(gpu_loops.finish(func, "opencl"))
        local kernel =
          setmetatable({ params = func.params }, { __call = function(_, ...) run(...) end })
        local function specialize()
          return returning(kernel, { count = #buffers, list = results })
        end
        plain_lua.compare({ specialize = specialize }, text, arguments, env)
        compared = compared + 1
      end
    end
    assert.is_true(compared >= 15)
  end)
end)
