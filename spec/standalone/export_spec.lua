-- Object files and C source with their headers, in C programs on this machine.

local Sandbox = require("spec.support.sandbox")
local devices = require("spec.support.devices")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local graphs = require("spec.support.graphs")
local random_graph = require("spec.support.random_graph")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local WARNINGS = "-Wall -Wextra -Wpedantic -Werror"

local sandbox
before_each(function() sandbox = Sandbox.new() end)
after_each(function() sandbox:remove() end)

local function run(command) return shell.run("cd %s && " .. command, sandbox.folder) end

-- What a program prints, whose `main` has these statements and an arena for each export.
local function printed(names, extension, statements)
  local lines, linked = { "#include <stdio.h>\n#include <string.h>" }, {}
  for position, name in ipairs(names) do
    table.insert(lines, ('#include "%s.h"\n_Alignas(%s_ALIGN) char %s[%s_ARENA_BYTES];')
      :format(name, name:upper(), name, name:upper()))
    linked[position] = name .. extension
  end
  sandbox:write("main.c", table.concat(lines, "\n") .. "\nint main(void) {" .. statements .. "}\n")
  return run(("cc -O1 %s main.c %s -lm && ./a.out"):format(WARNINGS, table.concat(linked, " ")))
end

local function scaling(factor)
  return tvm.compile(function(x) return x * relay.const(nd.array({ factor, -factor })) end,
    { inputs = { { name = "x", shape = { 2 } } } })
end

local function accumulator(outputs)
  sandbox:write_model("sum.onnx", {
    inputs = { { "x", { 2 } }, { "total", { 2 } } },
    nodes = { { "Add", { "x", "total" }, "next" }, { "Neg", { "next" }, "y" } },
    outputs = { { "y", { 2 } }, { "next", { 2 } } },
  })
  return tvm.compile(sandbox:path("sum.onnx"), { state = { total = "next" }, outputs = outputs })
end

for _, extension in ipairs({ ".o", ".c" }) do
  describe("an export as " .. extension, function()
    local options = { extension = extension:sub(2) }

    it("agrees with the interpreter, and stays within its arena", function()
      local module = random_graph(2, 8)
      local inputs = graphs.random_inputs(module)
      graphs.assert_same_tensors(graphs.interpret(module, inputs),
        devices.run("here", sandbox, relay.build(module), inputs, options), extension)
    end)

    it("links beside another, and refuses a bad arena", function()
      scaling(2):export(sandbox:path("twice" .. extension))
      scaling(3):export(sandbox:path("thrice" .. extension))
      assert.are.equal("6 -12 1 1", printed({ "twice", "thrice" }, extension, [[
        float x[TWICE_IN_X_COUNT] = {1, -2}, y[2], z[2];
        if (twice_init(twice) || thrice_init(thrice)) return 1;
        if (twice_run(twice, x, y) || thrice_run(thrice, y, z)) return 1;
        printf("%g %g %d %d", z[0], z[1], twice_init(NULL) == TWICE_BAD_ARENA,
               twice_run(twice + 8, x, y) == TWICE_BAD_ARENA);]]))
    end)

    it("keeps state at the start of its arena, where it can be saved", function()
      accumulator():export(sandbox:path("sum" .. extension))
      assert.are.equal("-3 -6, -2 -4, -1 -2", printed({ "sum" }, extension, [[
        float x[] = {1, 2}, y[2];
        char saved[SUM_STATE_BYTES];
        sum_init(sum), sum_run(sum, x, y), memcpy(saved, sum, sizeof saved);
        sum_run(sum, x, y), sum_run(sum, x, y), printf("%g %g, ", y[0], y[1]);
        memcpy(sum, saved, sizeof saved), sum_run(sum, x, y), printf("%g %g, ", y[0], y[1]);
        sum_init(sum), sum_run(sum, x, y), printf("%g %g", y[0], y[1]);]]))
    end)

    it("also gives a state that is among the outputs", function()
      local outputs = devices.run("here", sandbox, accumulator({ "next" }), { nd.array({ 1, 2 }) },
        { runs = 3, extension = options.extension })
      assert.are.same({ 3, 6 }, outputs[1]:totable())
    end)

    it("draws the random numbers that the model draws", function()
      local model = tvm.compile(function()
        return relay.random.uniform(relay.random.key(), { shape = { 5 } })
      end, { inputs = {} })
      local drawn = devices.run("here", sandbox, model, {},
        { runs = 2, seed = -3, extension = options.extension })
      model:seed(-3)
      model()
      assert.are.same(model():totable(), drawn[1]:totable())
    end)

    it("of a kernel takes scalars, and checks open extents", function()
      local n, gain = te.var("n"), te.var("gain", { dtype = "float32" })
      local shift = te.var("shift", { dtype = "int8" })
      local A, B = te.placeholder({ n }, { name = "A" }), te.placeholder({ 4 }, { name = "B" })
      local C = te.compute({ n }, function(i) return A(i) * gain + B(i) + shift end, { name = "C" })
      tvm.build({ A, B, gain, shift, C }):export(sandbox:path("mix" .. extension))
      assert.are.equal("9.5 20 30.5 0, 1 1", printed({ "mix" }, extension, [[
        float a[] = {1, 2, 3, 4, 5}, b[] = {10, 20, 30, 40}, c[5] = {0};
        if (mix_init(mix) || mix_run(mix, a, b, 0.5f, -1, c, 3)) return 1;
        printf("%g %g %g %g, %d %d", c[0], c[1], c[2], c[3],
               mix_run(mix, a, b, 1, 0, c, 5) == MIX_BAD_SIZE,
               mix_run(mix, a, b, 1, 0, c, -1) == MIX_BAD_SIZE);]]))
    end)

    it("of a script returns its results, and reports a bad index", function()
      local script = tvm.script([[function(table, picks)
        local total = 0
        for i in range(#picks) do total = total + table[picks[i] ] end
        return total
      end]])
      script:specialize(nd.zeros({ 1 }), nd.zeros({ 1 }, { dtype = "int32" }))
        :export(sandbox:path("pick" .. extension))
      assert.are.equal("12 1", printed({ "pick" }, extension, [[
        float table[] = {1, 2, 5}, total;
        int32_t picks[] = {2, 1, 2, 3};
        if (pick_init(pick) || pick_run(pick, table, picks, &total, 3, 3)) return 1;
        printf("%g ", total);
        printf("%d", pick_run(pick, table, picks, &total, 3, 4) == PICK_BAD_INDEX);]]))
    end)

    it("keeps a model's names as text", function()
      local names = { "*/ #error no\n??/", "class", "CLASS", "$prefix %s \\", "日本" }
      local inputs = {}
      for position, name in ipairs(names) do inputs[position] = { name = name, shape = { 1 } } end
      tvm.compile(function(a, b, c, d, e) return a + b + c + d + e end, { inputs = inputs })
        :export(sandbox:path("odd" .. extension))
      assert.are.equal("15", printed({ "odd" }, extension, [[
        float x[] = {1, 2, 3, 4, 5}, y;
        odd_init(odd), odd_run(odd, x, x + 1, x + 2, x + 3, x + 4, &y), printf("%g", y);]]))
    end)
  end)
end

describe("a standalone object", function()
  it("defines three names, calls no allocator, and has one constant copy of the weights", function()
    local weights = graphs.const({ 256, 256 })
    tvm.compile(function(x) return relay.nn.dense(x, weights) end,
      { inputs = { { shape = { 2, 256 } } } }):export(sandbox:path("3d ball.o"))
    assert.are.equal("model_3d_ball_init\nmodel_3d_ball_run\nmodel_3d_ball_seed\n",
      run("nm -g --defined-only --format=just-symbols '3d ball.o'"))
    assert.are.equal("", (run("nm -u --format=just-symbols '3d ball.o'"):gsub("mem%a+\n", "")))
    local constant, data, zeroed = run("size '3d ball.o'"):match("(%d+)%s+(%d+)%s+(%d+)")
    assert.is_near(256 * 256 * 4, tonumber(constant), 30000)
    assert.are.same({ "0", "0" }, { data, zeroed })
  end)

  it("for a microcontroller needs no library of atomics", function()
    local script = tvm.script(
      "function(t) for i in parallel(#t) do atomic_add(t, i // 2, 1) end end",
      { target = "cortex-m0" })
    script:specialize(nd.zeros({ 1 }, { dtype = "int64" })):export(sandbox:path("count.o"))
    assert.not_matches("__atomic", files.read(sandbox:path("count.o")))
  end)

  it("takes its C names from the option `name`", function()
    scaling(2):export(sandbox:path("sem.o"), { name = "mine" })
    assert.matches("int mine_init%(", files.read(sandbox:path("sem.h")))
    fails("a C identifier", scaling(2).export, scaling(2), sandbox:path("a.o"), { name = "a b" })
  end)

  it("is called from C++", function()
    if devices.missing_command("c++") then return pending("c++ is not installed") end
    scaling(2):export(sandbox:path("twice.o"))
    sandbox:write("main.cpp", [[#include "twice.h"
      alignas(TWICE_ALIGN) static char arena[TWICE_ARENA_BYTES];
      int main() {
        float x[2] = {3}, y[2];
        return twice_init(arena) || twice_run(arena, x, y) || y[0] != 6;
      }]])
    assert.are.equal("", run("c++ " .. WARNINGS .. " main.cpp twice.o && ./a.out"))
  end)

  local function little(bytes, format, offset)
    return (string.unpack("<" .. format, bytes, offset + 1))
  end
  local MACH_O, ELF = 0xFEEDFACF, 0x464C457F
  -- The magic number and the processor, where each format keeps them; and how it spells a C name.
  local FOREIGN = {
    ["macos-arm64"] = { "I4", MACH_O, 4, "I4", 0x0100000C, "_" },
    ["macos-x86-64"] = { "I4", MACH_O, 4, "I4", 0x01000007, "_" },
    ios = { "I4", MACH_O, 4, "I4", 0x0100000C, "_" },
    android = { "I4", ELF, 18, "I2", 183, "" },
    ["android-armv7"] = { "I4", ELF, 18, "I2", 40, "" },
    ["windows-x86-64"] = { "I2", 0x8664, 0, "I2", 0x8664, "" },
  }
  for preset, case in pairs(FOREIGN) do
    it("for " .. preset .. " has that system's format and names", function()
      relay.build(random_graph(2, 4), { target = preset }):export(sandbox:path("net.o"))
      local bytes = files.read(sandbox:path("net.o"))
      assert.are.equal(case[2], little(bytes, case[1], 0))
      assert.are.equal(case[5], little(bytes, case[4], case[3]))
      local nm = shell.run('"$(rocks/find-llvm)" --bindir'):gsub("\n", "/llvm-nm")
      assert.are.equal((("$net_init\n$net_run\n$net_seed\n"):gsub("%$", case[6])),
        run(nm .. " -g --defined-only -j net.o"))
      local imports = run(nm .. " -u -j net.o")
      assert.are.equal("", (imports:gsub("[%w_]*mem%w+\n", ""):gsub("_+bzero\n", "")))
    end)
  end
end)

describe("exported C source", function()
  it("holds every byte of its weights, with or without GNU C", function()
    local values = {}
    for i = 1, 3 * 4032 do values[i] = i % 7 == 0 and 0 or i % 3 == 0 and 63 or i * 31 % 256 end
    local weights = relay.const(nd.array(values, { dtype = "uint8" }))
    local model = tvm.compile(function(x) return x + weights end,
      { inputs = { { shape = { #values }, dtype = "uint8" } } })
    local zeros = nd.zeros({ #values }, { dtype = "uint8" })
    for _, flags in ipairs({ "-std=c11", "-std=c11 -DTVM_GNU_C=0" }) do
      local outputs = devices.run("here", sandbox, model, { zeros },
        { extension = "c", compiler = "cc " .. flags })
      assert.are.same(values, outputs[1]:totable())
    end
    run("cc -std=c99 -c model.c " .. WARNINGS)
    assert.matches("without %-ffast%-math",
      (shell.try("cc -ffast-math -fsyntax-only %s", sandbox:path("model.c"))))
  end)
end)
