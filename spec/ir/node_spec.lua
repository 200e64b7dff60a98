local ir = require("tvm.ir")
local nd = require("tvm.runtime.nd")
local nodes = require("spec.support.nodes")

local var, buffer = nodes.var, nodes.buffer

describe("a node", function()
  local i, n = var("i"), nodes.size("n")
  local A = buffer("A", { n, 4 })
  local store = nodes.store(A, { i, 0 }, 1.5)
  local loop = nodes.loop(i, n, store, "parallel")

  it("shows its fields", function()
    assert.are.equal("For", ir.kind(loop))
    assert.are.equal(i, loop.var)
    assert.are.equal("parallel", loop.kind)
    assert.are.equal(1.5, store.value.value)
    assert.are.equal("float32", A.dtype)
    assert.are.equal(n, A.shape[1])
    assert.are.equal(4, A.shape[2])
    assert.is_nil(store.predicate)
    assert.is_nil(loop.dtype)
  end)

  it("is told from other values", function()
    assert.is_nil(ir.kind(3))
    assert.is_nil(ir.kind({}))
    assert.is_nil(ir.kind(nd.zeros({ 1 })))
  end)

  it("is copied, not changed, by with", function()
    local unrolled = loop:with({ kind = "unrolled", extent = 8 / 2 })
    assert.are.same({ "unrolled", 4 }, { unrolled.kind, unrolled.extent.value })
    assert.are.equal(store, unrolled.body)
    assert.are.equal("parallel", loop.kind)
  end)

  it("loses an optional child that is set to false", function()
    assert.is_nil(store:with({ predicate = i:lt(n) }):with({ predicate = false }).predicate)
  end)

  it("keeps constants in their dtype, and sequences flat", function()
    assert.are.equal(44, ir.make("IntImm", { dtype = "uint8", value = 300 }).value)
    local rounded = string.unpack("f", string.pack("f", 0.1))
    assert.are.equal(rounded, ir.make("FloatImm", { dtype = "float32", value = 0.1 }).value)
    assert.are.equal(3, #nodes.seq(store, nodes.seq(store, nodes.seq(), store)).statements)
  end)

  local x = var("x", "float32")
  for _, case in ipairs({
    { "Fore", {}, "a kind of node" },
    { "For", { bodyy = store }, "For has no field 'bodyy'" },
    { "For", { var = i, min = 0, extent = n }, "For.body must be a statement" },
    { "For", { var = i + 1, min = 0, extent = n, body = store }, "For.var must be a Var" },
    { "For", { kind = "fast" }, "one of 'serial', 'parallel'" },
    { "Add", { a = i, b = x }, "Add.b must be of dtype int64" },
    { "Add", { a = store, b = i }, "Add.a must be an expression" },
    { "Add", { a = i, b = i, dtype = "int32" }, "the dtype int64, not int32" },
    { "And", { a = i, b = i }, "And.a must be a bool" },
    { "Call", { intrinsic = "exp", args = {} }, "exp takes 1 operand" },
    { "Call", { intrinsic = "exp", args = { i } }, "exp is not defined for int64" },
    { "Load", { buffer = A, indices = { i, i, i } }, "'A' has rank 2" },
    { "Load", { buffer = A, indices = { i, x } }, "must be made of integers" },
    { "Store", { buffer = A, indices = { i, i }, value = i }, "must be of dtype float32" },
    { "If", { condition = i, if_true = store }, "If.condition must be of dtype bool" },
    { "Var", { name = "v" }, "Var needs a dtype" },
    { "Var", { name = 3, dtype = "int64" }, "Var.name must be a string" },
    { "Buffer", { shape = { -1 }, dtype = "int8" }, "at least 0" },
    { "Seq", { statements = { i } }, "must be a statement" },
    { "PrimFunc", { params = { 1 }, body = store }, "a Buffer or a Var" },
    { "Constant", { data = 1, type = nodes.tensor_type({}) }, "must be a tensor" },
    { "GraphVar", { name = "g" }, "GraphType" },
  }) do
    it("is refused with: " .. case[3], function()
      assert.error_matches(function() ir.make(case[1], case[2]) end, case[3], 1, true)
    end)
  end
end)
