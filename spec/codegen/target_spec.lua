local codegen = require("spec.support.codegen")
local ir = require("tvm.ir")
local target = require("tvm.target")
local tir = require("tvm.tir")

local X86 = "llvm -mtriple=x86_64-linux-gnu "

local function figures(description)
  local t = target.create(description)
  return { t.vector_bytes, t.vector_registers, t.has_masks, t.has_fma }
end

local function compile_for(description)
  local B = codegen.buffer("B", "int32", 1)
  return codegen.compile({}, { B }, codegen.store(B, 0, tir.const(7, "int32")),
    { target = description })
end

describe("target.create", function()
  it("describes this machine by default", function()
    local here = target.create()
    assert.are.equal("llvm", here.kind)
    assert.is_true(here.vector_bytes >= 16 and here.l1_bytes > 0 and here.l2_bytes > here.l1_bytes)
    assert.are.equal(here, target.create(here))
    for _, same in ipairs({ "llvm", "llvm -mcpu=native", {}, { kind = "llvm" } }) do
      assert.is_true(ir.structural_equal(here, target.create(same)))
    end
  end)

  it("knows the features that a CPU implies", function()
    assert.are.same({ 16, 16, false, false }, figures(X86))
    assert.are.same({ 32, 16, false, false }, figures(X86 .. "-mcpu=sandybridge"))
    assert.are.same({ 32, 16, false, true }, figures(X86 .. "-mcpu=core-avx2"))
    assert.are.same({ 64, 32, false, true }, figures(X86 .. "-mcpu=knl"))
    assert.are.same({ 64, 32, true, true }, figures(X86 .. "-mcpu=skylake-avx512"))
    assert.are.same({ 16, 32, false, true }, figures("llvm -mtriple=aarch64-linux-gnu"))
  end)

  it("knows the features that others imply or take away", function()
    assert.are.same({ 32, 16, false, true }, figures(X86 .. "-mattr=+fma"))
    assert.are.same({ 64, 32, true, true }, figures(X86 .. "-mcpu=haswell -mattr=+avx512bw"))
    assert.are.same({ 16, 16, false, false }, figures(X86 .. "-mcpu=znver4 -mattr=-avx"))
  end)

  it("describes other processors", function()
    assert.are.same({ 16, 16, false, false }, figures("raspberry-pi-2"))
    assert.are.same({ 16, 16, false, false }, figures("android-armv7"))
    assert.are.same({ 16, 8, false, false }, figures("cortex-m4"))
    assert.are.same({ 16, 8, false, false }, figures("cortex-m0"))
    assert.are.same({ 16, 8, false, true }, figures("linux-riscv64"))
    assert.are.same({ 16, 32, true, true }, figures("linux-riscv64-vector"))
    assert.are.same({ 16, 14, false, false }, figures("wasm"))
    assert.are.equal("aarch64", target.family(target.create("ios")))
    assert.are.equal(4, target.pointer_bytes(target.create("wasm")))
  end)

  it("tells whether a machine has a feature", function()
    local function has_dot(description) return target.has(target.create(description), "dotprod") end
    assert.is_true(has_dot("raspberry-pi-5"))
    assert.is_true(has_dot("macos-arm64"))
    assert.is_false(has_dot("raspberry-pi-4"))
    assert.is_true(has_dot("raspberry-pi-4 -mattr=+dotprod"))
    assert.is_false(has_dot({ kind = "raspberry-pi-5", mattr = { "-dotprod" } }))
    assert.error_matches(function() has_dot(X86) end, "unknown feature")
  end)

  it("amends this machine when given only features", function()
    if not codegen.on_x86 then return pending("needs an x86-64 machine") end
    assert.are.equal(target.create().cpu, target.create("llvm -mattr=-avx").cpu)
    assert.are.equal(16, target.create("llvm -mattr=-avx").vector_bytes)
    assert.are.equal(7, compile_for("llvm -mattr=-avx")():item())
  end)

  it("takes a table for a string", function()
    local from_table =
      target.create({ mtriple = "x86_64-linux-gnu", mattr = { "+avx2", "+fma" }, l2_bytes = 4096 })
    assert.are.equal(4096, from_table.l2_bytes)
    assert.is_true(
      ir.structural_equal(from_table, target.create(X86 .. "-mattr=+avx2,+fma -l2-bytes=4096")))
  end)

  local REFUSED = {
    { "opengl", "unknown kind 'opengl'" },
    { "llvm -mcpy=haswell", "did you mean 'mcpu'" },
    { "llvm haswell", "cannot read 'haswell'" },
    { "llvm -mcpu=a -mcpu=b", "given twice" },
    { "llvm -l1-bytes=0", "must be positive" },
    { "llvm -l1-bytes=big", "l1_bytes" },
    { "llvm -mcpu=pentium9", "unknown CPU 'pentium9'" },
    { "llvm -mcpu=help", "unknown CPU 'help'" },
    { "llvm -mcpu=%s%n", "unknown CPU '%s%n'" },
    { "llvm -mtriple=aarch64-linux-gnu -mcpu=haswell", "unknown CPU 'haswell'" },
    { "llvm -mattr=+avx9", "unknown feature '+avx9'" },
    { "llvm -mattr=avx2", "write +name or -name" },
    { X86 .. "-mattr=+soft-float", "cannot be changed" },
    { X86 .. "-mattr=-sse2", "needs the feature 'sse2'" },
    { "llvm -mtriple=z80-linux-gnu", "unknown triple 'z80-linux-gnu'" },
    { "llvm -mtriple=x86_64-linux-xcoff", "unknown triple" },
    { "raspbery-pi-4", "did you mean 'raspberry-pi-4'" },
    { "llvm -mtriple=riscv64-apple-macos", "unknown triple 'riscv64-apple-macos'" },
    { "llvm -mtriple=wasm32-windows", "unknown triple 'wasm32-windows'" },
    { "llvm -mtriple=riscv64-linux-gnu -mcpu=sifive-e31", "requires an RV64 CPU" },
    { "llvm -mtriple=riscv64-linux-gnu -mcpu=rocket", "'rocket' and its features do not suit" },
    { "linux-riscv64 -mattr=+zfinx", "'f' and 'zfinx' extensions are incompatible" },
    { "cortex-m4 -mcpu=cortex-m99", "unknown CPU 'cortex-m99'" },
    { "wasm -mattr=+neon", "unknown feature '+neon'" },
    { { mattr = { 1 } }, "list of strings" },
    { 5, "got number" },
  }
  for _, case in ipairs(REFUSED) do
    it("refuses with: " .. case[2], function()
      assert.error_matches(function() target.create(case[1]) end, case[2], 1, true)
    end)
  end

  it("prints nothing about an unknown name", function()
    local script = 'pcall(require("tvm.target").create, "llvm -mcpu=pentium9 -mattr=+avx9") '
      .. 'io.stderr:write("after")'
    local child <close> = assert(io.popen(("lua5.4 -e '%s' 2>&1"):format(script)))
    assert.are.equal("after", child:read("a"))
  end)
end)

describe("compiling for another machine", function()
  it("builds for another architecture, and refuses to run", function()
    local other = codegen.on_x86 and "aarch64-linux-gnu" or "x86_64-linux-gnu"
    local built = compile_for("llvm -mtriple=" .. other)
    assert.error_matches(function() built() end, "cannot run code.*export it")
  end)

  it("names the features that this one lacks", function()
    if not codegen.on_x86 then return pending("needs an x86-64 machine") end
    -- No processor has both.
    local built = compile_for("llvm -mattr=+xop,+avx512f")
    assert.error_matches(function() built() end, "it lacks: .*%w")
  end)

  for name in pairs(require("tvm.presets")) do
    it("generates code for the preset " .. name, function()
      assert.matches("tvm_kernel_main", compile_for(name):get_source("asm"))
    end)
  end

  it("keeps a convolution's weights small where there is no system", function()
    local tvm = require("tvm")
    local weights = tvm.relay.const(tvm.nd.random({ 64, 64, 3, 3 }))
    local model = tvm.compile(function(x) return tvm.relay.nn.conv2d(x, weights) end,
      { inputs = { { shape = { 1, 64, 30, 30 } } }, target = "cortex-m4" })
    assert.are.equal(64 * 64 * 9 * 4, model.memory.weights)
  end)

  it("plans no open sizes here, and tells the arena of fixed ones", function()
    local tvm = require("tvm")
    local function compile(batch, given)
      given.inputs, given.target = { { name = "x", shape = { batch, 64 } } }, "cortex-m4"
      local weights = tvm.relay.const(tvm.nd.zeros({ 64, 64 }))
      return tvm.compile(function(x)
        return tvm.relay.nn.dense(tvm.relay.tanh(tvm.relay.nn.dense(x, weights)), weights)
      end, given)
    end
    assert.are.equal(4 * 64 * 4, compile(4, {}).memory.arena)
    for _, realtime in ipairs({ false, true }) do
      local inputs = { x = tvm.nd.zeros({ 4, 64 }) }
      local bounded = compile("n", { dims = { n = { max = 4 } }, realtime = realtime })
      for _, model in ipairs({ bounded, compile(4, { realtime = realtime }) }) do
        for _, method in ipairs({ "run", "start", "steps", "profile" }) do
          assert.error_matches(function() model[method](model, inputs) end, "cannot run code")
        end
      end
    end
    assert.error_matches(function() compile("n", { realtime = true }) end, "'n' is open")
  end)

  it("checks a Target that was edited", function()
    local edited = target.create():with({ cpu = "pentium9" })
    assert.error_matches(function() compile_for(edited) end, "unknown CPU 'pentium9'")
  end)
end)
