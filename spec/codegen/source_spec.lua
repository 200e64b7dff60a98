-- What is particular to the C back end. The other specs of this folder run on it too.

local codegen = require("spec.support.codegen")
local ir = require("tvm.ir")
local shell = require("spec.support.shell")
local tvm = require("tvm")
local nd, relay, te, tir = tvm.nd, tvm.relay, tvm.te, tvm.tir

local load, store = codegen.load, codegen.store

local STRICT = "-Wall -Wextra -Wpedantic -Werror"

local function doubling(names, target)
  local n = te.var(names.size or "n")
  local A = te.placeholder({ n }, { name = names.input or "A" })
  local B = te.compute({ n }, function(i) return A(i) * 2 end, { name = names.output or "B" })
  return tvm.build({ A, B }, { target = target or "c", name = names.kernel })
end

local function doubled(kernel)
  local b = nd.empty({ 3 })
  kernel(nd.array({ 1, 2, 3 }), b)
  return b:totable()
end

describe("the C back end", function()
  local folder
  before_each(function() folder = shell.new_folder() end)
  after_each(function() shell.remove(folder) end)

  local function assert_compiles_silently(text)
    shell.write(folder .. "/kernels.c", text)
    for _, options in ipairs({ "-std=c99", "-std=c11 -DTVM_GNU_C=0" }) do
      local command = ("cc %s %s -c %%s -o %%s"):format(options, STRICT)
      assert.are.equal("", shell.run(command, folder .. "/kernels.c", folder .. "/kernels.o"))
    end
  end

  -- What building a kernel prints in another process, whose only programs are those in bin/.
  local function build_elsewhere(temporary)
    local lua = shell.run("command -v lua5.4"):match("[^\n]*")
    shell.write(folder .. "/build.lua", [[
      local tvm = require("tvm")
      local B = tvm.te.compute({ 3 }, function(i) return i end)
      print(pcall(tvm.build, { B }, { target = "c" }))]])
    shell.run("mkdir -p %s %s", folder .. "/bin", folder .. "/tmp")
    local output = shell.run("PATH=%s TMPDIR=%s %s %s", folder .. "/bin",
      temporary or folder .. "/tmp", lua, folder .. "/build.lua")
    assert.are.equal("", shell.run("ls -A %s", folder .. "/tmp"))
    return output
  end

  local function provide_compiler(script)
    shell.run("mkdir -p %s", folder .. "/bin")
    shell.write_script(folder .. "/bin/cc",
      "PATH=" .. shell.quote(os.getenv("PATH")) .. "\n" .. script)
  end

  it("shows its text by default, and so does LLVM when asked", function()
    local kernel = doubling({ kernel = "twice" })
    assert.are.same({ 2, 4, 6 }, doubled(kernel))
    assert.matches("int32_t tvm_kernel_twice_B_0(", kernel:get_source(), 1, true)
    assert.are.equal(kernel:get_source(), doubling({ kernel = "twice" }, "llvm"):get_source("c"))
    assert.error_matches(function() kernel:get_source("asm") end, "the target 'c' has no 'asm'")
    assert_compiles_silently(kernel:get_source("c"))
  end)

  it("runs a model of several kernels", function()
    local x = relay.var("x", { shape = { 5, 19 }, dtype = "float32" })
    local weights = relay.const(nd.random({ 33, 19 }, { seed = 1 }))
    local hidden = relay.nn.relu(relay.nn.dense(x, weights))
    local module = relay.module({ main = relay.func({ x }, relay.nn.softmax(hidden)) })
    local input = nd.random({ 5, 19 }, { seed = 2 })
    assert.are.same(relay.build(module)(input):totable(),
      relay.build(module, { target = "c" })(input):totable())
  end)

  it("computes float32 functions to the same bits as LLVM", function()
    local formulas, values = {}, {}
    for _, name in ipairs({ "exp", "log", "tanh", "sigmoid", "erf", "sin", "atan", "expm1" }) do
      table.insert(formulas, function(x) return tir[name](x) end)
    end
    for i = 1, 400 do values[i] = 1.07 ^ (i - 300) end
    local column = codegen.column(values, "float32", 8)
    assert.are.same(codegen.map({ column }, formulas, 8, "llvm"),
      codegen.map({ column }, formulas, 8, "c"))
  end)

  it("has each function of float64, and counts bits", function()
    local function assert_same(column, names, operand_count)
      local formulas = {}
      for name in names:gmatch("%S+") do
        table.insert(formulas, function(x)
          return codegen.call(name, table.unpack({ x, x }, 1, operand_count))
        end)
      end
      assert.are.same(codegen.map({ column }, formulas, 2, "llvm"),
        codegen.map({ column }, formulas, 2, "c"))
    end
    local fractions = nd.array({ 0.3, 0.9 }, { dtype = "float64" })
    assert_same(fractions, "libm_exp libm_log exp2 expm1 log2 log10 log1p tan tanh erf sinh cosh"
      .. " asin acos atan asinh atanh", 1)
    assert_same(nd.array({ 1, 3 }, { dtype = "float64" }), "exp10 acosh", 1)
    assert_same(fractions, "atan2 hypot", 2)
    for _, dtype in ipairs({ "int8", "int64" }) do
      assert_same(nd.array({ 0, -1, 5, -128 }, { dtype = dtype }), "popcount clz", 1)
    end
  end)

  for _, lanes in ipairs({ 4, 8, 70 }) do
    it(("names the count once in a vector of %d scalar loads"):format(lanes), function()
      local A = codegen.buffer("A", "float32", 5 * lanes)
      local B = codegen.buffer("B", "float32", lanes)
      local gathered = load(A, codegen.ramp(0, 5, lanes))
      local body = store(B, codegen.ramp(0, 1, lanes), tir.max(gathered, gathered * gathered))
      local run = codegen.compile({ A }, { B }, body, { target = "c" })
      for count in run:get_source():gmatch("float32x(%d+)") do
        assert.are.equal(lanes, tonumber(count))
      end
      assert_compiles_silently(run:get_source())
      local values, expected = {}, {}
      for i = 0, 5 * lanes - 1 do values[i + 1] = i end
      for i = 0, lanes - 1 do expected[i + 1] = 25 * i * i end
      assert.are.same(expected, run(nd.array(values, { dtype = "float32" })):totable())
    end)
  end

  it("takes any name as text", function()
    for _, names in ipairs({
      { kernel = "*/ oops /*", input = "int", output = "NAN", size = "context" },
      { kernel = "a\n#error", input = "é ∑", output = "9", size = "$a%s" },
      { kernel = ("long"):rep(999), input = "i", output = "i_", size = "__LINE__" },
    }) do
      local kernel = doubling(names)
      assert.are.same({ 2, 4, 6 }, doubled(kernel))
      assert.is_nil(kernel:get_source():find("[^\n -~]"))
    end
  end)

  it("reports a message unchanged", function()
    local message = '"); \\ ??/ */ $a %s\n\1' .. "7 é"
    local A, B = codegen.buffer("A", "int32", 1), codegen.buffer("B", "int32", 1)
    local check = ir.make("Assert", { condition = load(A, 0):gt(0), message = message })
    local run = codegen.compile({ A }, { B }, codegen.seq({ check, store(B, 0, load(A, 0)) }),
      { target = "c" })
    local _, failure = pcall(run, nd.zeros({ 1 }, { dtype = "int32" }))
    assert.matches(message, failure, 1, true)
  end)

  it("writes a deep expression within a compiler's limits", function()
    local A, B = codegen.buffer("A", "int32", 1), codegen.buffer("B", "int32", 1)
    local value, expected = load(A, 0), 1
    for step = 1, 300 do
      value, expected = (value * 3) ~ step, (expected * 3 ~ step) & 0xffffffff
    end
    local run = codegen.compile({ A }, { B }, store(B, 0, value), { target = "c" })
    assert.are.equal(expected, run(nd.array({ 1 }, { dtype = "int32" })):item() & 0xffffffff)
    assert.is_nil(run:get_source():find(("[^\n]"):rep(200)))
  end)

  it("refuses an intrinsic of LLVM", function()
    local B = te.compute({ 2 }, function(i)
      return tir.call_llvm_intrin("int64", "llvm.ctpop", i)
    end)
    assert.error_matches(function() tvm.build({ B }, { target = "c" }) end,
      "'llvm.ctpop' cannot be called from C; use the target 'llvm'")
  end)

  it("leaves no file behind", function()
    provide_compiler('exec cc "$@"')
    assert.matches("^true", build_elsewhere())
  end)

  it("says that there is no compiler", function()
    assert.matches("^false.*cannot run the C compiler 'cc': No such file", build_elsewhere())
  end)

  it("passes on the compiler's complaint", function()
    provide_compiler("echo out of order >&2; exit 1")
    assert.matches("^false.*'cc' failed: out of order", build_elsewhere())
  end)

  it("says that the compiler made nothing", function()
    provide_compiler("exit 0")
    assert.matches("^false.*cannot load what the C compiler made", build_elsewhere())
  end)

  it("names a temporary folder that is missing", function()
    assert.matches("^false.*temporary folder in '[^']*/absent'",
      build_elsewhere(folder .. "/absent"))
  end)

  -- With these, undefined behaviour is a trap, which needs no library.
  local TRAPS = "-fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error"
  local NAMES_C = [["c"|codegen\.targets|on_every_target]]
  for _, compiler in ipairs({ "gcc", "clang", "gcc -DTVM_GNU_C=0" }) do
    it(("has no warning and no undefined behaviour under %s #heavy"):format(compiler), function()
      if select(2, shell.try("command -v %s", compiler:match("%S+"))) ~= 0 then
        return pending("the compiler is not installed")
      end
      provide_compiler(([[
        for word; do shift; [ "$word" = -w ] || set -- "$@" "$word"; done
        exec %s "$@" %s %s]]):format(compiler, STRICT, TRAPS))
      shell.run("PATH=%s:$PATH TVM_SPEC_C_ONLY=1 TVM_FUZZ_SEEDS=16 TVM_FUZZ_COMPILE_EVERY=1"
        .. " lua5.4 spec/support/busted.lua --filter-out='on llvm' $(grep -rlE %s spec/codegen)"
        .. " spec/te/fuzz_spec.lua spec/script/fuzz_spec.lua", folder .. "/bin", NAMES_C)
    end)
  end
end)
