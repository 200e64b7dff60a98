-- Device code as text, which needs no driver. gpu_devices_spec.lua runs it.

local codegen = require("spec.support.codegen")
local fails = require("spec.support.fails")
local gpu_layers = require("spec.support.gpu_layers")
local ir = require("tvm.ir")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local te, topi = tvm.te, tvm.topi

-- Naming a machine keeps this one's devices out of it.
local function elsewhere(target) return target .. " -mtriple=" .. tvm.target.create().triple end

local function mapped(shape, formula, target, dtype)
  local A = te.placeholder(shape, { name = "A", dtype = dtype })
  local B = te.compute(shape, function(...) return formula(A(...)) end, { name = "B" })
  return tvm.build({ A, B }, { target = elsewhere(target) })
end

local function doubled(x) return x * 2 end

local function product(extent, dtype, target)
  local A = te.placeholder({ extent, extent }, { dtype = dtype })
  local B = te.placeholder({ extent, extent }, { dtype = dtype })
  return tvm.build({ A, B, topi.matmul(A, B) }, { target = target })
end

describe("a GPU's target", function()
  it("takes TVM's options, in a string or a table", function()
    local gpu = tvm.target.create("cuda -arch=sm_86 -max_num_threads=512 -libs=cublas").gpu
    assert.are.same({ "sm_86", 512, 32, true, "cublas" },
      { gpu.arch, gpu.max_threads, gpu.warp_size, gpu.has_tensor_cores, gpu.libs })
    gpu = tvm.target.create({ kind = "vulkan", mcpu = "generic", mtriple = "aarch64-linux-gnu",
      supports_float64 = true, supports_int8 = false, max_shared_memory_per_block = 4096 }).gpu
    assert.are.same({ true, false, 4096 },
      { gpu.has_float64, gpu.has_small_types, gpu.shared_bytes })
  end)

  it("gives a later architecture the code of the last that is known", function()
    assert.are.equal("sm_90", tvm.target.create("cuda -arch=sm_120").gpu.arch)
  end)

  for description, cause in pairs({
    ["cuda -arch=sm_35"] = "sm_53 or later",
    ["cuda -libs=cutlass"] = "unknown library 'cutlass'",
    ["opencl -arch=sm_80"] = "an option of 'cuda' and 'rocm' only",
    ["vulkan -max_num_threads=0"] = "must be positive",
    ["vulkan -supports_int8=maybe"] = "supports_int8",
    ["llvm -arch=sm_80"] = "arch",
    ["vulcan"] = "did you mean 'vulkan'",
  }) do
    it("refuses " .. description, function() fails(cause, tvm.target.create, description) end)
  end
end)

describe("device code", function()
  it("is what get_source shows, in the target's own languages only", function()
    local kernel = mapped({ 64 }, doubled, "cuda")
    assert.matches(".visible .entry tvm_kernel_", kernel:get_source(), 1, true)
    assert.matches("__global__ void", kernel:get_source("cuda"), 1, true)
    assert.matches("define ptx_kernel", kernel:get_source("nvvm"), 1, true)
    assert.matches("threadIdx.x(", kernel:get_source("tir"), 1, true)
    fails("'glsl' is the code of the target 'vulkan'", kernel.get_source, kernel, "glsl")
    assert.matches("__kernel", mapped({ 64 }, doubled, "opencl"):get_source(), 1, true)
  end)

  it("has indices of 64 bits only where sizes may need them", function()
    local function is_wide(extent)
      return mapped({ extent, 3 }, doubled, "opencl"):get_source():find("%f[%w]long") ~= nil
    end
    assert.is_false(is_wide(1 << 29))
    assert.is_true(is_wide(1 << 30))
    assert.is_true(is_wide(te.var("n")))
  end)

  for _, dtype in ipairs({ "float32", "float16" }) do
    it(("moves %s through PTX in vectors of 16 bytes"):format(dtype), function()
      local text = mapped({ 1 << 22 }, doubled, "cuda", dtype):get_source()
      assert.matches("ld%.global%.[nc.]*v4%.%a32", text)
      assert.matches("st%.global%.v4%.%a32", text)
    end)
  end

  it("keeps LLVM from moving a warp's instructions under its threads' branches", function()
    local text, count = product(32, "float16", "cuda -arch=sm_80"):get_source("nvvm"), 0
    for name, group in text:gmatch("declare [^\n]* @llvm%.nvvm%.(%l+)[^\n]* (#%d+)\n") do
      if name == "mma" or name == "ldmatrix" then
        assert.matches("attributes " .. group .. " = { convergent", text, 1, true)
        count = count + 1
      end
    end
    assert.are.equal(3, count)
  end)

  it("calls nothing of libdevice", function()
    local function maths(x) return te.tanh(x) + te.sin(x) + te.erf(x) + x ^ x + te.log(x) % x end
    assert.does_not.match("%f[%w]call", mapped({ 64 }, maths, "cuda"):get_source())
  end)

  it("is refused with what the target lacks", function()
    fails("it needs float64", mapped, { 8 }, doubled, "opencl", "float64")
    fails("it needs float64", mapped, { 8 }, te.sin, "vulkan")
    fails("it needs sin of float64", mapped, { 8 }, te.sin, "cuda", "float64")
    fails("8 or 16 bits", mapped, { 8 }, doubled, "vulkan -supports_int8=0", "int8")
    fails("more than 1 buffers", mapped, { 8 }, doubled,
      "opencl -max_per_stage_descriptor_storage_buffer=1")
  end)

  it("names the package when glslang is missing", function()
    local script = "local te = require('tvm').te; local A = te.placeholder({ 1 }); "
      .. "require('tvm').build({ A, A + A }, { target = '%s' })"
    local output = shell.try('lua="$(command -v lua5.4)"; PATH=/nowhere "$lua" -e %s',
      script:format(elsewhere("vulkan")))
    assert.matches("install the package glslang-tools", output, 1, true)
  end)
end)

describe("NVIDIA's compilers #heavy", function()
  local folder
  lazy_setup(function() folder = shell.new_folder() end)
  lazy_teardown(function() shell.remove(folder) end)

  local function with_program(name, action)
    if select(2, shell.try("command -v %s", name)) ~= 0 then
      return pending(name .. " is not installed")
    end
    action()
  end

  local function assemble(kernel, arch)
    shell.write(folder .. "/kernel.ptx", kernel:get_source())
    return shell.run("ptxas -v -arch=%s %s -o /dev/null", arch, folder .. "/kernel.ptx")
  end

  for _, case in ipairs({ { "float32", "sm_75" }, { "float32", "sm_90" }, { "float16", "sm_80" },
    { "bfloat16", "sm_90" } }) do
    local dtype, arch = table.unpack(case)
    it(("assemble a product of %s for %s with no spills"):format(dtype, arch), function()
      with_program("ptxas", function()
        local kernel = product(4096, dtype, "cuda -arch=" .. arch)
        assert.matches(" 0 bytes stack frame, 0 bytes spill stores", assemble(kernel, arch))
        assert.matches(dtype == "float32" and "ld.shared.v4" or "mma.sync", kernel:get_source())
      end)
    end)
  end

  it("assemble a convolution with no spills", function()
    with_program("ptxas", function()
      local X, W = te.placeholder({ 1, 56, 56, 64 }), te.placeholder({ 256, 64, 1, 1 })
      local Y = topi.nn.relu(topi.nn.conv2d(X, W, { layout = "channels_last" }))
      local kernel = tvm.build({ X, W, Y }, { target = "cuda -arch=sm_80" })
      assert.matches(".minnctapersm 2", kernel:get_source(), 1, true)
      assert.does_not.match("[1-9]%d* bytes spill", assemble(kernel, "sm_80"))
    end)
  end)

  for _, dtype in ipairs({ "float32", "float16", "bfloat16" }) do
    it(("assemble a convolution of any batch of %s with no spills"):format(dtype), function()
      with_program("ptxas", function()
        local X = te.placeholder({ te.var("batch"), 56, 56, 64 }, { dtype = dtype })
        local W = te.placeholder({ 128, 64, 3, 3 }, { dtype = dtype })
        local Y = topi.nn.conv2d(X, W, { padding = 1, layout = "channels_last" })
        local kernel = tvm.build({ X, W, Y }, { target = "cuda -arch=sm_90" })
        assert.are.equal(dtype ~= "float32", kernel:get_source():find("mma.sync", 1, true) ~= nil)
        assert.does_not.match("[1-9]%d* bytes s[pt]", assemble(kernel, "sm_90"))
      end)
    end)
  end

  local function layers()
    local kernels = {}
    for position, layer in ipairs(gpu_layers.all) do
      kernels[position] = tvm.build(gpu_layers.arguments(layer),
        { target = "cuda -arch=sm_80", name = "layer" .. position })
    end
    return kernels
  end

  it("assemble each automatic schedule", function()
    with_program("ptxas", function()
      for _, kernel in ipairs(layers()) do
        assert.matches("Compiling entry function", assemble(kernel, "sm_80"))
      end
    end)
  end)

  -- Vectors that are built from single elements, checks, atomics, and much shared memory.
  local function by_hand(lanes)
    local A, I = codegen.buffer("A", "float32", 64), codegen.buffer("I", "int64", 1)
    local B, S = codegen.buffer("B", "float32", 8), codegen.buffer("S", "float32", 20000, "shared")
    local place = codegen.call("checked_index", codegen.load(I, 0), te.const(8, "int64"),
      te.const(true, "bool"))
    local row = codegen.ramp(0, 1, lanes)
    return codegen.compile({ A, I }, { B }, codegen.loop("blockIdx.x", 1, function()
      return codegen.allocate(S, {
        codegen.store(S, row, codegen.load(A, codegen.ramp(place, 3, lanes))),
        codegen.store(B, row, codegen.load(S, row)),
        ir.make("AtomicAdd", { buffer = B, indices = { place }, value = codegen.load(S, place) }),
      })
    end), { target = "cuda -arch=sm_80 -max_shared_memory_per_block=90000" })
  end

  local function compile(kernels)
    local texts = {}
    for position, kernel in ipairs(kernels) do
      local text = kernel:get_source("cuda")
      local kernels_start = text:find('\n[%w" ]*__[dg]%a+__')
      texts[position] = ("%snamespace part%d {%s}\n"):format(
        position == 1 and text:sub(1, kernels_start) or "", position,
        (text:sub(kernels_start):gsub('extern "C" ', "")))
    end
    shell.write(folder .. "/kernels.cu", table.concat(texts))
    return shell.run("nvcc -arch=sm_80 --fmad=false -cubin %s -o /dev/null",
      folder .. "/kernels.cu")
  end

  it("take a kernel of gathered lanes, checks and atomics as PTX and as CUDA C", function()
    with_program("nvcc", function()
      local kernels = { by_hand(4), by_hand(8) }
      assert.matches("dynamic_shared", kernels[1]:get_source())
      assemble(kernels[1], "sm_80")
      assert.are.equal("", compile(kernels))
    end)
  end)

  it("compile each automatic schedule as CUDA C", function()
    with_program("nvcc", function() assert.are.equal("", compile(layers())) end)
  end)
end)
