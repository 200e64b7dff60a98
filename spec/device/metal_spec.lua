-- Metal source, run on the CPU through a stand-in for its library. Apple's compiler never sees it.

local codegen = require("spec.support.codegen")
local devices = require("spec.support.devices")
local fails = require("spec.support.fails")
local hosted_cases = require("spec.support.hosted_cases")
local manual = require("spec.support.manual")
local numbers = require("spec.support.numbers")
local Sandbox = require("spec.support.sandbox")
local stand_in = require("spec.device.metal.stand_in")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local function model_of(fn, shape, target)
  return tvm.compile(fn, { inputs = { { name = "x", shape = shape } }, target = target or "metal" })
end

describe("code for Metal", function()
  it("cannot run here, and says what can", function()
    fails("there is no driver for Metal: tvm.launches", model_of(relay.exp, { 2 }), nd.zeros({ 2 }))
    assert.matches("no driver for Metal", select(2, tvm.devices("metal")))
  end)

  it("has no float64, and no more than 31 buffers", function()
    local A = te.placeholder({ 2 }, { dtype = "float64" })
    fails("it needs float64", tvm.build, { A, A + A }, { target = "metal" })
    fails("no float64", tvm.target.create, "metal -supports_float64=1")
    fails("at most 30", tvm.target.create, "metal -max_per_stage_descriptor_storage_buffer=31")
  end)

  it("shuffles only among the 32 threads of Apple's own GPUs", function()
    local function shuffles(target)
      return model_of(relay.nn.softmax, { 4, 256 }, target):get_source():find("simd_shuffle") ~= nil
    end
    assert.are.same({ true, false }, { shuffles("metal"), shuffles("metal -thread_warp_size=64") })
  end)

  it("is as the manual writes it", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    manual.check(sandbox, "docs/metal.md")
  end)
end)

describe("tvm.launches", function()
  local x = nd.zeros({ 2 })

  it("gives the sizes of one call, and leaves out a launch with no blocks", function()
    local model = model_of(relay.exp, { "n", 3 })
    local plan = tvm.launches(model, nd.zeros({ 1000, 3 }))
    assert.are.same({ "input", "output" }, { plan.buffers[1].role, plan.buffers[2].role })
    assert.are.same({ { 1000, 3 }, 12000 }, { plan.buffers[2].shape, plan.buffers[2].bytes })
    assert.are.equal(("i4i4i4i4i8"):pack(0, 0, 0, 0, 1000), plan.launches[1].scalars)
    assert.are.same({}, tvm.launches(model, nd.zeros({ 0, 3 })).launches)
  end)

  it("refuses a buffer that WGSL's offsets cannot reach", function()
    local function cubed(y) return relay.matmul(relay.matmul(y, relay.transpose(y)), y) end
    local tall = nd.zeros({ 30000, 1 })
    fails("a buffer of 3600000000 bytes", tvm.launches, model_of(cubed, { "n", 1 }, "webgpu"), tall)
    assert.are.equal(3600000000, tvm.launches(model_of(cubed, { "n", 1 }), tall).buffers[3].bytes)
  end)

  it("refuses what needs the runtime, and arguments that a call would", function()
    fails("the step 'fused_sort (CPU)'", tvm.launches, model_of(relay.sort, { 2 }), x)
    fails("VM", tvm.launches, model_of(function(y) return relay.argwhere(y) * 2 end, { "n" }), x)
    fails("not for the target 'metal' or 'webgpu'", tvm.launches,
      model_of(relay.exp, { 2 }, "llvm"), x)
    local model = model_of(relay.exp, { 3 })
    fails("expected 1 arguments, got 0", tvm.launches, model)
    fails("{ 3 }", tvm.launches, model, x)
    fails("expected a kernel or a model", tvm.launches, x)
  end)
end)

describe("Metal source, on the stand-in, #heavy", function()
  if devices.missing_command("clang++") then return pending("clang is not installed") end

  for name, case in pairs(hosted_cases("metal", stand_in.runnable)) do
    it("computes " .. name, case)
  end

  it("computes with its library what the CPU computes in float64", function()
    local values = { 0, 0.25, -0.75, 1, 1.5, -3, 20, 1e-30, 3e38, math.huge, 0 / 0 }
    local lefts, rights = {}, {}
    for _, a in ipairs(values) do
      for _, b in ipairs(values) do lefts[#lefts + 1], rights[#rights + 1] = a, b end
    end
    local formulas = { te.hypot, te.atan2, te.power, function(a, b) return a % b end }
    for name in ("sin cos tan asin acos atan sinh cosh asinh acosh atanh exp2 exp10 log2 log10 "
      .. "expm1 log1p sqrt erf tanh"):gmatch("%S+") do
      formulas[#formulas + 1] = function(a) return te[name](a) end
    end
    local columns = { nd.array(lefts), nd.array(rights) }
    local expected = codegen.map(columns, formulas, 1, "llvm")
    for position, results in ipairs(codegen.map(columns, formulas, 1, "metal")) do
      for row, got in ipairs(results) do
        local right = expected[position][row]
        assert(numbers.same(right, got) or math.abs(got / right - 1) < 1e-6,
          ("function %d of %s, %s: %s, not %s")
            :format(position, lefts[row], rights[row], got, right))
      end
    end
  end)
end)
