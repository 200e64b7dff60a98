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
    { "cuda", "unknown kind 'cuda'" },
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
  it("refuses another architecture", function()
    local other = codegen.on_x86 and "aarch64-linux-gnu" or "x86_64-linux-gnu"
    assert.error_matches(function() compile_for("llvm -mtriple=" .. other) end, "cannot run code")
  end)

  it("names the features that this one lacks", function()
    if not codegen.on_x86 then return pending("needs an x86-64 machine") end
    -- No processor has both.
    assert.error_matches(function() compile_for("llvm -mattr=+xop,+avx512f") end, "it lacks: .*%w")
  end)

  it("checks a Target that was edited", function()
    local edited = target.create():with({ cpu = "pentium9" })
    assert.error_matches(function() compile_for(edited) end, "unknown CPU 'pentium9'")
  end)
end)
