-- Code objects for AMD's GPUs, taken out of exports and read by LLVM's tools. No GPU runs them.

local Sandbox = require("spec.support.sandbox")
local codegen = require("spec.support.codegen")
local devices = require("spec.support.devices")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local gpu_kernels = require("spec.support.gpu_kernels")
local gpu_layers = require("spec.support.gpu_layers")
local ir = require("tvm.ir")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local te, topi = tvm.te, tvm.topi

local CDNA, RDNA = "rocm -arch=gfx90a", "rocm -arch=gfx1100"

local function mapped(formula, target, dtype)
  local A = te.placeholder({ 1 << 22 }, { name = "A", dtype = dtype })
  local B = te.compute(A.shape, function(i) return formula(A(i)) end, { name = "B" })
  return tvm.build({ A, B }, { target = target })
end

local function doubled(x) return x * 2 end

local function by_hand(name, target)
  local schedule, args = gpu_kernels.all[name]()
  return tvm.build(schedule, args, { target = target })
end

describe("the target 'rocm'", function()
  it("has the waves of its processor", function()
    assert.are.equal(64, tvm.target.create(CDNA).gpu.warp_size)
    assert.are.equal(32, tvm.target.create(RDNA).gpu.warp_size)
  end)

  for description, cause in pairs({
    ["rocm -arch=gfx803"] = "from gfx900 on, but is 'gfx803'",
    ["rocm -arch=gfx9ff"] = "lists those that this LLVM knows",
    ["rocm -arch=sm_80"] = "must be like gfx90a",
    ["rocm -mcpu=gfx906"] = "write -arch=gfx906",
    ["rocm -arch=gfx90a -thread_warp_size=32"] = "a wave of gfx90a has 64 threads",
    ["rocm -libs=cublas"] = "an option of 'cuda' only",
  }) do
    it("refuses " .. description, function() fails(cause, tvm.target.create, description) end)
  end

  it("shows its code as assembly and as LLVM IR", function()
    local kernel = mapped(doubled, CDNA)
    assert.matches('.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"', kernel:get_source(), 1, true)
    assert.matches("define amdgpu_kernel", kernel:get_source("rocdl"), 1, true)
    fails("'ptx' is the code of the target 'cuda'", kernel.get_source, kernel, "ptx")
  end)
end)

describe("an AMDGPU code object #heavy", function()
  local tools = shell.run('"$(rocks/find-llvm)" --bindir'):gsub("\n", "/")
  local missing = devices.missing_command(tools .. "llvm-objdump")
  if missing then return pending(missing .. " is not installed") end

  local sandbox
  lazy_setup(function() sandbox = Sandbox.new() end)
  lazy_teardown(function() sandbox:remove() end)

  -- Gives its instructions and its metadata, having checked what holds for every kernel.
  local function disassemble(kernel)
    kernel:export(sandbox:path("module.so"))
    local module = files.read(sandbox:path("module.so"))
    -- 64 bits, little-endian, version 1, for HSA.
    sandbox:write("code.hsaco", module:sub((assert(module:find("\127ELF\2\1\1\64", 1, true)))))
    local path = sandbox:path("code.hsaco")
    local code = shell.run("%s -d %s", tools .. "llvm-objdump", path)
    local notes = shell.run("%s --notes --dyn-syms %s", tools .. "llvm-readelf", path)
    assert.matches("s_endpgm", code)
    assert.does_not.match("<unknown>", code)
    assert.does_not.match("s_swappc", code) -- a call
    assert.does_not.match("hidden_", notes)
    assert.does_not.match("UND %S", notes)
    for symbol in notes:gmatch("%.symbol: +(%S+)") do
      assert.matches("OBJECT +GLOBAL [^\n]* " .. symbol, notes)
    end
    return code, notes
  end

  for _, target in ipairs({ CDNA, RDNA }) do
    local is_cdna = target == CDNA

    it("moves 16 bytes at once for " .. target, function()
      local code, notes = disassemble(mapped(doubled, target))
      assert.matches(is_cdna and "global_load_dwordx4" or "global_load_b128", code)
      assert.matches(is_cdna and "global_store_dwordx4" or "global_store_b128", code)
      assert.matches("%.wavefront_size: +" .. (is_cdna and 64 or 32), notes)
    end)

    it("keeps a product's tile in registers, and its factors in LDS, for " .. target, function()
      local A, B = te.placeholder({ 4096, 4096 }), te.placeholder({ 4096, 4096 })
      local code, notes = disassemble(tvm.build({ A, B, topi.matmul(A, B) }, { target = target }))
      assert.matches("v_%w*_?fmac?_f32", code)
      assert.matches(is_cdna and "ds_read_b128" or "ds_load_b128", code)
      -- Stores to LDS are done before other waves are let at it.
      assert.matches("s_barrier", code)
      for before in code:gmatch("(.-)s_barrier") do
        assert.does_not.match("ds_", (assert(before:match(".*lgkmcnt%(0%)(.*)"))))
      end
      assert.matches("%.group_segment_fixed_size: +[1-9]", notes)
      assert.matches("%.private_segment_fixed_size: +0", notes)
    end)

    it("shuffles within 32 lanes of a wave for " .. target, function()
      local code = disassemble(by_hand("sums by 8 threads each", target))
      assert.matches("ds_bpermute_b32", code)
      assert.are.equal(is_cdna, code:find("v_mbcnt_lo") ~= nil)
    end)

    it("holds every other automatic schedule, with no spills, for " .. target, function()
      for position = is_cdna and 1 or 2, #gpu_layers.all, 2 do
        local layer = gpu_layers.all[position]
        local _, notes = disassemble(tvm.build(gpu_layers.arguments(layer), { target = target }))
        assert.does_not.match("%.private_segment_fixed_size: +[1-9]", notes, layer.name)
      end
    end)
  end

  it("takes a launch's arguments, and knows its block", function()
    local _, notes = disassemble(by_hand("vectors of an open length", CDNA))
    local arguments = {}
    for size, kind in notes:gmatch("%.size: +(%d+)%s+%.value_kind: +(%S+)") do
      table.insert(arguments, kind .. " " .. size)
    end
    assert.are.same({ "global_buffer 8", "global_buffer 8", "by_value 4", "by_value 4",
      "by_value 4", "by_value 8" }, arguments)
    assert.matches("%.reqd_workgroup_size:%s+%- 32%s+%- 1%s+%- 1", notes)
  end)

  it("needs no library for maths, and keeps subnormal numbers", function()
    local kernel = mapped(function(x)
      return te.tanh(x) + te.sin(x) + te.erf(x) + x ^ x + te.log(x) % x + te.sqrt(x) / x
    end, RDNA)
    assert.matches("v_div_fixup_f32", (disassemble(kernel)))
    assert.matches("%.amdhsa_float_denorm_mode_32 3", kernel:get_source())
  end)

  it("has instructions for the arithmetic and the casts of every type", function()
    local DTYPES = { "float16", "bfloat16", "float32", "float64", "int8", "uint8", "int16",
      "int32", "uint32", "int64", "uint64" }
    local inputs, args = {}, {}
    for position, dtype in ipairs(DTYPES) do
      inputs[position] = te.placeholder({ 2 }, { dtype = dtype })
      args[position] = inputs[position]
    end
    for _, input in ipairs(inputs) do
      table.insert(args, te.compute({ 1 }, function()
        local a, b = input(0), input(1)
        local sum = input.dtype:find("int") and (a % b << b) ~ (a >> b) ~ te.popcount(a)
          or te.round(a) + te.ceil(a) + te.trunc(a) + te.sqrt(a) / te.exp(a) + te.log(b)
        for _, other in ipairs(inputs) do sum = sum + other(0):astype(input.dtype) end
        return sum + te.min(a, b) + te.max(a, b) * te.abs(a) - a // b
      end))
    end
    for _, target in ipairs({ "rocm -arch=gfx900", RDNA }) do
      assert.matches("v_div_fixup_f64", (disassemble(tvm.build(args, { target = target }))))
    end
  end)

  it("reports a bad index, and adds atomically", function()
    local I, B = codegen.buffer("I", "int64", 1), codegen.buffer("B", "int32", 8)
    local place = codegen.call("checked_index", codegen.load(I, 0), te.const(8, "int64"),
      te.const(true, "bool"))
    local code = codegen.compile({ I }, { B }, codegen.loop("blockIdx.x", 1, function()
      return ir.make("AtomicAdd", { buffer = B, indices = { place }, value = te.const(1, "int32") })
    end), { target = CDNA }):get_source()
    assert.matches("global_atomic_cmpswap", code)
    assert.matches("global_atomic_add", code)
  end)
end)
