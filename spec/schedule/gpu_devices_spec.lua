-- GPU kernels on each driver that is installed.

local drivers = require("spec.support.drivers")
local fails = require("spec.support.fails")
local fuzzer = require("spec.support.schedule_fuzzer")
local gpu_kernels = require("spec.support.gpu_kernels")
local gpu_layers = require("spec.support.gpu_layers")
local kinds = require("spec.support.formula_kinds")
local knobs = require("tvm.schedule.knobs")
local tvm = require("tvm")

local te = tvm.te

local function built(func, target) return tvm.build(func, { target = target }) end

drivers.each("loops", function(target)
  for name, define in pairs(gpu_kernels.all) do
    it("a schedule computes " .. name, function()
      gpu_kernels.check(define, function(func) return built(func, target) end)
    end)
  end

  for name, case in pairs(gpu_kernels.scripts) do
    it("a script runs " .. name, function()
      gpu_kernels.check_script(case, function(text)
        return tvm.script(text, { target = target })
      end)
    end)
  end

  for _, layer in ipairs(gpu_layers.all) do
    it("the automatic schedule computes " .. layer.name, function()
      local args = gpu_layers.arguments(layer)
      gpu_layers.check(layer, args, built(args, target))
    end)
  end

  for name, kind in pairs(kinds.all) do
    it(("the automatic schedule computes a %s of any size"):format(name), function()
      math.randomseed(1)
      local open = kinds.arguments(kind, { te.var("m"), te.var("n"), te.var("k") })
      local kernel = built(open, target)
      for _, sizes in ipairs(kind.sizes) do kinds.check(kind, sizes, kernel) end
    end)
  end

  for dtype, depth in pairs(target == "cuda" and { float16 = 64, float32 = 32 } or {}) do
    it(("the largest tile of %s computes in over 48 KB of shared memory"):format(dtype), function()
      local layer = { shapes = { { 130, 72 }, { 9, 72 } }, dtype = dtype, make = tvm.topi.nn.dense }
      local args = gpu_layers.arguments(layer)
      local kernel = knobs.with({ tile = "128x128", depth = depth }, tvm.build, args,
        { target = target })
      local is_roomy = tvm.target.create(target).gpu.shared_bytes >= 80 << 10
      assert.are.equal(is_roomy, kernel:get_source():find("dynamic_shared") ~= nil)
      gpu_layers.check(layer, args, kernel)
    end)
  end

  it("a script that fails a check writes nothing out of range", function()
    for _, loop in ipairs({
      "for i in parallel(#x) do y[i] = x[i] end",
      "local n = math.floor(x[0]); for i in parallel(n) do y[i] = 1 end",
      "for step in range(#x // 1000000 + 5) do for i in parallel(#x) do y[i] = step end end",
      "while x[0] > 0 do for i in parallel(9) do atomic_add(y, x[i] // 1, 1) end; x[0] = 0 end",
    }) do
      local script = tvm.script(("function(x, y) %s end"):format(loop), { target = target })
      fails("out of range", script, tvm.nd.full({ 1 << 22 }, 1 << 22), tvm.nd.zeros({ 1 }))
    end
  end)

  it("a te.kernel runs among computes, and a scan on the host", function()
    local x, state = te.placeholder({ 3, 2 }), te.placeholder({ 3, 2 })
    local flipped = te.kernel(x.shape, { x }, [[function(x, y)
      for i in parallel(#x) do for j in range(2) do y[i][j] = x[#x - 1 - i][j] end end
    end]])
    local sums = te.scan(te.compute({ 1, 2 }, function(_, i) return x(0, i) end),
      te.compute({ 3, 2 }, function(t, i) return state(t - 1, i) + x(t, i) end), state)
    local a, b = tvm.nd.array({ { 1, 2 }, { 3, 4 }, { 5, 6 } }), tvm.nd.zeros({ 3, 2 })
    built({ x, flipped + x }, target)(a, b)
    assert.are.same({ { 6, 8 }, { 6, 8 }, { 6, 8 } }, b:totable())
    built({ x, sums }, target)(a, b)
    assert.are.same({ { 1, 2 }, { 4, 6 }, { 9, 12 } }, b:totable())
  end)

  it("random schedules compute what the plain one does", function()
    local function build(schedule, args) return tvm.build(schedule, args, { target = target }) end
    local has_float64 = tvm.target.create(target).gpu.has_float64
    for seed = 1, 20 do
      local passes, reason = pcall(fuzzer.check, seed, target, build)
      assert(passes or not has_float64 and reason:find("it needs float64", 1, true), reason)
    end
  end)

  it("threads share the sum of a gathered row of any length", function()
    local x = te.placeholder({ 2, te.var("n") })
    local rows, k = te.placeholder({ 1 }, { dtype = "int32" }), te.reduce_axis({ 0, x:dim(1) })
    local y = te.compute({ 1 }, function(i) return te.sum(x(rows(i), k), { axis = k }) end)
    local total, second = tvm.nd.zeros({ 1 }), tvm.nd.array({ 1 }, { dtype = "int32" })
    built({ x, rows, y }, target)(tvm.nd.array({ { 1, 2, 3 }, { 4, 5, 6 } }), second, total)
    assert.are.equal(15, total:item())
  end)
end)
