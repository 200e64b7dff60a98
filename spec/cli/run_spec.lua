local Sandbox = require("spec.support.sandbox")
local json = require("dkjson")
local nd = require("tvm").nd

local sandbox

setup(function()
  sandbox = Sandbox.new()
  sandbox:write_model("negate.onnx", {
    inputs = { { "x", { "n", "width" } } },
    nodes = { { "Neg", { "x" }, "y", name = "flip" } },
    outputs = { "y" },
  })
  sandbox:write_model("pair.onnx", {
    inputs = { { "a=1", { "n" } }, { "b", { "n" } } },
    initializers = { w = { shape = {}, 2 } },
    nodes = {
      { "Add", { "a=1", "b" }, "../sum" },
      { "Sub", { "a=1", "b" }, "gap" },
      { "Mul", { "gap", "w" }, "twice" },
    },
    outputs = { "../sum", "twice" },
  })
  sandbox:save("x.npy", { { 1, -2, 3 }, { 4, 5, 0 / 0 } })
  sandbox:save("k=a.pb", { 5, 7 })
  sandbox:save("b.npy", { 1, 2 })
end)

teardown(function() sandbox:remove() end)

local function succeed(...)
  local status, out, remarks = sandbox:tvm(...)
  assert.are.equal(0, status, remarks)
  return out, remarks
end

local function refuse(complaint, ...)
  local status, _, remarks = sandbox:tvm(...)
  assert.are.equal(1, status)
  assert.matches(complaint, remarks, 1, true)
end

local function saved(name) return nd.load(sandbox:path(name)):totable() end

describe("tvm run", function()
  local BOTH = { "-i", "b=b.npy", "--input", "a=1=k=a.pb" }

  it("prints an output with its range, and needs no name for the only input", function()
    local out, remarks = succeed("run", "negate.onnx", "--input", "x.npy")
    assert.are.equal("", remarks)
    assert.matches("y: float32 { 2, 3 }  (min -5, max 2 at [0, 1], mean -2.2, 1 NaN)\n"
      .. "  { { -1, 2, -3 },\n    { -4, -5, ", out, 1, true)
  end)

  it("prints a scalar", function()
    assert.are.equal("w: float32 {}\n  2\n", (succeed("run", "pair.onnx", "--output-name", "w")))
  end)

  it("takes inputs by name, and saves outputs in a folder by position", function()
    local out = succeed("run", "pair.onnx", "-o", "results", table.unpack(BOTH))
    assert.matches("../sum: float32 { 2 } -> results/output_0.npy\n", out, 1, true)
    assert.are.same({ 6, 9 }, saved("results/output_0.npy"))
    assert.are.same({ 8, 10 }, saved("results/output_1.npy"))
  end)

  it("saves any one named tensor to a file", function()
    succeed("run", "pair.onnx", "--output-name", "gap", "-o", "gap.pb", table.unpack(BOTH))
    assert.are.same({ 4, 5 }, saved("gap.pb"))
  end)

  it("binds constants from lists and files", function()
    for _, value in ipairs({ "[1, 2]", "b.npy" }) do
      local out = succeed("run", "pair.onnx", "--constant=b=" .. value, "-i", "k=a.pb", "--exact")
      assert.matches("{ 6, 9 }.*{ 8, 10 }", out)
    end
  end)

  it("says which inputs and sizes it makes up, and makes the same ones each time", function()
    local out, remarks = succeed("run", "negate.onnx")
    assert.are.equal("tvm: using random values for x: float32 { 1, 64 }, "
      .. "with n = 1, width = 64 (see --shape)\n", remarks)
    assert.are.equal(out, (succeed("run", "negate.onnx")))
    out, remarks = succeed("run", "negate.onnx", "--shape", "x=0x3")
    assert.are.equal("tvm: using random values for x: float32 { 0, 3 }\n", remarks)
    assert.matches("^y: float32 { 0, 3 }\n", out)
  end)

  it("takes an open size from the inputs that are given", function()
    local _, remarks = succeed("run", "pair.onnx", "-i", "b=b.npy")
    assert.are.equal("tvm: using random values for a=1: float32 { 2 }\n", remarks)
  end)

  it("names what is wrong with the inputs and outputs", function()
    refuse("needs NAME=FILE for this model; its inputs are: a=1, b", "run", "pair.onnx", "-ib.npy")
    refuse("no input 'c'; its inputs are: a=1, b", "run", "pair.onnx", "-i", "c=b.npy")
    refuse("twice for 'x'", "run", "negate.onnx", "-i", "x.npy", "-i", "x=x.npy")
    refuse("'absent.npy'", "run", "negate.onnx", "-i", "x=absent.npy")
    refuse("input 'x'", "run", "negate.onnx", "-i", "b.npy")
    refuse("the model has 2 outputs; give -o a folder", "run", "pair.onnx", "-o", "one.npy")
    refuse("cannot make the folder 'no/where'", "run", "pair.onnx", "-o", "no/where")
    refuse("cannot read the list '[1,'", "run", "pair.onnx", "--constant", "b=[1,")
    refuse("'yes' is not a number", "run", "pair.onnx", "--constant", "b=yes")
    refuse("twice for 'gap'", "run", "pair.onnx", "--output-name=gap", "--output-name=gap")
    refuse("'opengl'", "run", "pair.onnx", "--target", "opengl")
  end)
end)

describe("tvm bench", function()
  it("reports the compile, the run and each kernel", function()
    local out = succeed("bench", "negate.onnx", "--threads", "1", "--profile")
    assert.matches("\nthreads +1\ncompile +%d[^\n]*s\nrun +%d.*%% +flip\n.*total\n$", out)
  end)

  it("leaves out an optional input that is not given", function()
    sandbox:write_model("maybe.onnx", {
      inputs = { { "x", { 2 }, is_optional = true } },
      nodes = { { "OptionalHasElement", { "x" }, "y" } },
      outputs = { "y" },
    })
    assert.are.same({}, json.decode((succeed("bench", "maybe.onnx", "--json"))).inputs)
  end)

  it("writes nothing but JSON on stdout with --json", function()
    local out = succeed("bench", "negate.onnx", "--shape", "x=4x8", "--json", "--profile")
    local report, position = json.decode(out)
    assert.are.equal(#out, position)
    assert.are.same({ { name = "x", dtype = "float32", shape = { 4, 8 } } }, report.inputs)
    assert.are.equal(require("tvm.runtime").get_threads(), report.threads)
    assert.is_true(report.compile_seconds > 0 and report.min_seconds <= report.median_seconds)
    assert.are.equal("flip", report.profile[1].name)
  end)
end)

describe("tvm inspect", function()
  it("lists the file's contents, and then its kernels and memory", function()
    local out = succeed("inspect", "pair.onnx")
    assert.matches("inputs      a=1: float32 { n }\n            b: float32 { n }\n", out, 1, true)
    assert.matches("operators   1 Add\n            1 Mul\n            1 Sub\n", out, 1, true)
    assert.matches("parameters  1 %(4 B%)\nunsupported none\n.*\nkernels +%d.*\narena ", out)
  end)

  it("describes a model that cannot compile, and says why", function()
    local model = { inputs = { { "x", { 2, 3 } } }, outputs = { "y" } }
    model.nodes = { { "Fancy", { "x" }, "y", name = "first" } }
    sandbox:write_model("fancy.onnx", model)
    assert.matches("unsupported operator Fancy, in node 'first'\ncompiled    no\n$",
      (succeed("inspect", "fancy.onnx")))
    model.nodes = { { "MatMul", { "x", "x" }, "y", name = "product" } }
    sandbox:write_model("wrong.onnx", model)
    assert.matches("1 MatMul\n.*compiled    no: node 'product'", (succeed("inspect", "wrong.onnx")))
  end)
end)
