-- The automatic GPU schedules, in the interpreter, which also notices a missing barrier.

local arrays = require("spec.support.arrays")
local choices = require("spec.support.choices")
local gpu_layers = require("spec.support.gpu_layers")
local gpu_loops = require("spec.support.gpu_loops")
local kinds = require("spec.support.formula_kinds")
local knobs = require("tvm.schedule.knobs")
local random_contraction = require("spec.support.random_contraction")
local tvm = require("tvm")

local te, topi = tvm.te, tvm.topi

local function simulated(args, target)
  return gpu_loops.simulated(gpu_loops.automatic(args, target), target)
end

describe("the automatic GPU schedule", function()
  for name, kind in pairs(kinds.all) do
    it(("computes a %s, with fixed and open sizes"):format(name), function()
      math.randomseed(1)
      local open = kinds.arguments(kind, { te.var("m"), te.var("n"), te.var("k") })
      local open_kernel = simulated(open, gpu_loops.CUDA)
      for position, sizes in ipairs(kind.sizes) do
        local target = position % 2 == 0 and "opencl" or gpu_loops.CUDA
        kinds.check(kind, sizes, simulated(kinds.arguments(kind, sizes), target))
        if position > 1 then kinds.check(kind, sizes, open_kernel) end
      end
    end)
  end

  for _, layer in ipairs(gpu_layers.all) do
    it(("computes %s in %d kernel(s)"):format(layer.name, layer.kernels), function()
      local args = gpu_layers.arguments(layer)
      local func = gpu_loops.automatic(args, gpu_loops.CUDA)
      assert.are.equal(layer.kernels, gpu_loops.count_kernels(func))
      assert.are.equal(layer.uses_tensor_cores or false, gpu_loops.count(func, "TileMultiply") > 0)
      gpu_layers.check(layer, args, gpu_loops.simulated(func, gpu_loops.CUDA))
    end)
  end

  it("is right with each alternative of each knob #heavy", function()
    for _, layer in ipairs(gpu_layers.all) do
      local args = gpu_layers.arguments(layer)
      for _, knob in ipairs(select(2, knobs.with({}, gpu_loops.automatic, args, gpu_loops.CUDA))) do
        for position = 2, layer.is_tuned and #knob.alternatives or 0 do
          local chosen = { [knob.name] = knob.alternatives[position] }
          gpu_layers.check(layer, args, (knobs.with(chosen, simulated, args, gpu_loops.CUDA)))
        end
      end
    end
  end)

  it("computes random contractions #heavy", function()
    local first, count = choices.seeds(60)
    for seed = first, first + count - 1 do
      math.randomseed(seed)
      local layer, chosen = random_contraction(), { term_parts = math.random(2) }
      local args = gpu_layers.arguments(layer)
      local is_right, reason = pcall(function()
        gpu_layers.check(layer, args, (knobs.with(chosen, simulated, args, gpu_loops.CUDA)))
      end)
      assert.is_true(is_right, ("seed %d: %s"):format(seed, reason))
    end
  end)

  it("keeps within a small device's limits", function()
    local target = { kind = "vulkan", max_num_threads = 64, max_shared_memory_per_block = 4096 }
    for _, layer in ipairs(gpu_layers.all) do
      local func = gpu_loops.automatic(gpu_layers.arguments(layer), target)
      assert.are.same({ true }, { tvm.tir.analysis.verify_gpu_code(func, { target = target }) })
    end
  end)

  it("shares a small product's terms among blocks, and not a large one's", function()
    local function kernels_of(rows)
      local x, w = te.placeholder({ rows, 4096 }), te.placeholder({ 512, 4096 })
      return gpu_loops.count_kernels(gpu_loops.automatic({ x, w, topi.nn.dense(x, w) }, "cuda"))
    end
    assert.are.same({ 2, 1 }, { kernels_of(49), kernels_of(8192) })
  end)

  it("keeps the sums of tensor cores in registers, with an open number of rows too", function()
    for _, rows in ipairs({ 4096, te.var("rows") }) do
      local x = te.placeholder({ rows, 4096 }, { dtype = "float16" })
      local w = te.placeholder({ 4096, 4096 }, { dtype = "float16" })
      local func = gpu_loops.automatic({ x, w, topi.matmul(x, w) }, gpu_loops.CUDA)
      local finished = gpu_loops.finish(func, gpu_loops.CUDA, true)
      for _, buffer in ipairs(tvm.ir.collect(finished, "Buffer")) do
        assert.is_true(buffer.scope ~= "shared" or buffer.dtype == "float16", buffer.name)
      end
      local loads = gpu_loops.count(finished, "LoadMatrices")
      assert.is_true(loads > 0 and gpu_loops.count(finished, "Mma") > 2 * loads)
    end
  end)

  it("keeps them there when one thread of four has the last columns, or of eight the last row",
    function()
      for _, sizes in ipairs({ { 100000, 9 }, { 100000, 10 }, { 100000, 18 }, { 17, 100000 } }) do
        local x = te.placeholder({ sizes[1], 72 }, { dtype = "float16" })
        local w = te.placeholder({ sizes[2], 72 }, { dtype = "float16" })
        local func = gpu_loops.automatic({ x, w, topi.nn.dense(x, w) }, gpu_loops.CUDA)
        local finished = gpu_loops.finish(func, gpu_loops.CUDA, true)
        for _, buffer in ipairs(tvm.ir.collect(finished, "Buffer")) do
          assert.is_true(buffer.scope ~= "shared" or buffer.dtype == "float16", buffer.name)
        end
      end
    end)

  it("loads the factors of tensor cores by ldmatrix, in any number of steps", function()
    for _, terms in ipairs({ 32, 64, 96 }) do
      local x = te.placeholder({ 256, terms }, { dtype = "float16" })
      local func = gpu_loops.automatic({ x, topi.nn.dense(x, x) }, gpu_loops.CUDA)
      local finished = gpu_loops.finish(func, gpu_loops.CUDA, true)
      assert.is_true(gpu_loops.count(finished, "LoadMatrices") > 0, terms)
    end
  end)

  it("keeps the order of a reducer that does not commute", function()
    local last = te.comm_reducer(function(a, b) return te.if_then_else(b:eq(0), a, b) end,
      function() return 0 end, { commutative = false })
    local x, k = te.placeholder({ 300 }), te.reduce_axis({ 0, 300 })
    local y = te.compute({}, function() return last(x(k), { axis = k }) end)
    local result = tvm.nd.zeros({})
    simulated({ x, y }, "cuda")(
      arrays.to_tensor(arrays.generate({ 300 }, function(i) return i < 290 and i or 0 end)), result)
    assert.are.equal(289, result:item())
  end)

  it("leaves a scan to the CPU", function()
    local x, state = te.placeholder({ 4, 8 }), te.placeholder({ 4, 8 })
    local sums = te.scan(te.compute({ 1, 8 }, function(_, i) return x(0, i) end),
      te.compute({ 4, 8 }, function(t, i) return state(t - 1, i) + x(t, i) end), state)
    assert.is_nil(require("tvm.schedule.gpu").automatic({ sums }, tvm.target.create("cuda")))
  end)
end)
