local fails = require("spec.support.fails")
local tvm = require("tvm")
local nd, te, topi = tvm.nd, tvm.te, tvm.topi

local n, m = te.var("n"), te.var("m")
local A, B = te.placeholder({ n }, { name = "A" }), te.placeholder({ m }, { name = "B" })

describe("what an operator cannot prove of its shapes", function()
  it("is checked on entry, however the tensor is scheduled", function()
    local C = topi.nn.relu(topi.add(A, B))
    local args = { A, B, C }
    for _, kernel in ipairs({
      tvm.build(args), tvm.build(te.create_schedule(C), args), tvm.interpret(args),
    }) do
      local c = nd.empty({ 2 })
      kernel(nd.array({ 1, 2 }), nd.array({ 3, -4 }), c)
      assert.are.same({ 4, 0 }, c:totable())
      fails("add: cannot broadcast { n } with { m }", kernel, nd.zeros({ 2 }), nd.zeros({ 3 }), c)
    end
  end)
end)

describe("arithmetic on te tensors", function()
  it("broadcasts tensors, numbers and scalars", function()
    local M, scale = te.placeholder({ 2, n }), te.var("scale", { dtype = "float32" })
    local output = nd.empty({ 2, 2 })
    tvm.build({ M, A, scale, (1 - M * 2 + -A) / 2 * scale })(
      nd.array({ { 1, 2 }, { 3, 4 } }), nd.array({ 1, 3 }), 10, output)
    assert.are.same({ { -10, -30 }, { -30, -50 } }, output:totable())
  end)

  it("makes no stage of a number", function()
    assert.are.equal(2, #te.create_schedule(A * 2).stages)
  end)

  it("floors with // and %, and gives floats with /", function()
    local I, output = te.placeholder({ 2 }, { dtype = "int32" }), nd.empty({ 2 })
    tvm.build({ I, (I // 2 + I % 2) / 2 })(nd.array({ -7, 7 }, { dtype = "int32" }), output)
    assert.are.same({ -1.5, 2 }, output:totable())
    assert.has_error(function() return I * 0.5 end)
  end)
end)

describe("stretch", function()
  local relay = tvm.relay
  local x = relay.var("x", { shape = { tvm.te.size_var("a") } })
  local y = relay.var("y", { shape = { tvm.te.size_var("b") } })
  local stretched = relay.stretch(x, { shape = y.shape })

  it("gives the other extent for a 1, even a 0, where only its shape is used", function()
    local ones = relay.full({ shape = stretched.shape, value = 1 })
    local model = relay.build(relay.module({ main = relay.func({ x, y }, ones) }))
    for _, case in ipairs({ { 0, 1, 0 }, { 1, 0, 0 }, { 1, 3, 3 }, { 3, 1, 3 }, { 2, 2, 2 } }) do
      assert.equal(case[3], model(nd.zeros({ case[1] }), nd.zeros({ case[2] })).size)
    end
  end)

  it("keeps its formula through a chain of broadcasts", function()
    local again = relay.stretch(y, { shape = relay.stretch(stretched, { shape = y.shape }).shape })
    assert.equal(tostring(stretched.shape), tostring(again.shape))
  end)
end)
