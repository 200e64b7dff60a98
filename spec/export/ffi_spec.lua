local Sandbox = require("spec.support.sandbox")
local lfs = require("lfs")
local manual = require("spec.support.manual")
local python_cache = require("spec.support.python_cache")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local te = tvm.te

local function matmul()
  local n, scale = te.var("n"), te.var("scale", { dtype = "float32" })
  local A = te.placeholder({ n, 200 }, { name = "A" })
  local B = te.placeholder({ 200, 100 }, { name = "B" })
  local k = te.reduce_axis({ 0, 200 })
  local C = te.compute({ n, 100 }, function(i, j)
    return te.sum(A(i, k) * B(k, j), { axis = k })
  end)
  local D = te.compute({ n, 100 }, function(i, j) return C(i, j) * scale end)
  return tvm.build({ A, B, scale, D }, { name = "matmul" })
end

describe("Python's tvm_ffi #heavy", function()
  it("runs exported kernels and models on NumPy arrays", function()
    local packages, failure = python_cache("tvm-ffi-0.1.14", "spec/export/install_ffi.py", "pip")
    if not packages then return pending("cannot install apache-tvm-ffi: " .. failure) end
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    matmul():export(sandbox:path("matmul.so"))
    sandbox:write_model("counter.onnx", {
      inputs = { { "x", { 2 } }, { "sum", { 2 } } },
      initializers = { w = { shape = { 2 }, 3, 5 } },
      nodes = { { "Add", { "x", "sum" }, "next" }, { "Mul", { "next", "w" }, "y" } },
      outputs = { "y", "next" },
    })
    tvm.compile(sandbox:path("counter.onnx"), { state = { sum = "next" } })
      :export(sandbox:path("counter.so"), { weights = sandbox:path("counter.weights") })
    sandbox:write_model("search.onnx", {
      inputs = { { "x", { "n" } } },
      nodes = { { "NonZero", { "x" }, "places" }, { "Neg", { "x" }, "y" } },
      outputs = { "places", "y" },
    })
    tvm.compile(sandbox:path("search.onnx")):export(sandbox:path("search.so"))
    assert.are.equal("done\n", shell.run("cd %s && PYTHONPATH=%s python3 %s", sandbox.folder,
      packages, lfs.currentdir() .. "/spec/export/ffi.py"))

    sandbox:write("page.lua", manual.script("docs/export.md"))
    assert.are.equal(0, (sandbox:lua(sandbox:path("page.lua"))))
    assert.are.equal("[[3. 7.]]\n", shell.run("cd %s && PYTHONPATH=%s python3 -c %s",
      sandbox.folder, packages, manual.example("docs/export.md", "python")))
  end)
end)
