-- Operators with several results, through the passes, folding and lowering.

local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

tvm.topi.operator.define("spec.same_double_double", {
  compute = function(x)
    local double = te.compute(x.shape, function(...) return x(...) * 2 end)
    return x, double, double
  end,
})

describe("an operator with several results", function()
  local rows = nd.array({ { 1, 2, 6 }, { 4, 4, 4 } })

  it("gives each of them, for any batch", function()
    local x = graphs.var("x", { te.var("batch"), 3 })
    local mean, variance = relay.mean_variance(x, { axis = 1 })
    local results = { relay.build(graphs.module({ x }, variance, mean, mean + variance))(rows) }
    graphs.assert_close({ 14 / 3, 0 }, results[1]:totable(), "variance")
    graphs.assert_close({ 3, 4 }, results[2]:totable(), "mean")
    graphs.assert_close({ 3 + 14 / 3, 4 }, results[3]:totable(), "sum")
  end)

  it("may have one that nothing uses, between layouts that change", function()
    local x = graphs.var("x", { 1, 3, 5, 5 })
    local features = relay.nn.conv2d(x, graphs.const({ 4, 3, 3, 3 }))
    local _, variance = relay.mean_variance(features, { axis = { 2, 3 }, keepdims = true })
    graphs.assert_compiles(graphs.module({ x }, features * variance))
  end)

  it("may return its input, or one tensor twice", function()
    local x = graphs.var("x", { 2, 3 })
    local model = relay.build(graphs.module({ x }, relay.call("spec.same_double_double", { x })))
    local same, first, second = model(rows)
    assert.are.same(rows:totable(), same:totable())
    assert.are.same({ { 2, 4, 12 }, { 8, 8, 8 } }, first:totable())
    assert.are.same(first:totable(), second:totable())
  end)

  it("is computed once for equal calls", function()
    local x = graphs.var("x", { 2, 3 })
    local module = graphs.module({ x }, relay.mean_variance(x) + select(2, relay.mean_variance(x)))
    assert.are.equal("mean_variance add",
      graphs.after(relay.transform.EliminateCommonSubexpr(), module))
  end)

  it("folds, whether small or large", function()
    for _, length in ipairs({ 3, 5000 }) do
      local x = graphs.var("x", { 2 })
      local mean, variance = relay.mean_variance(graphs.const({ 2, length }), { axis = 1 })
      local module = graphs.module({ x }, x * (mean + variance), variance)
      assert.are.equal("multiply", graphs.after(relay.transform.FoldConstant(), module))
    end
  end)

  it("has known values", function()
    local mean, variance = relay.mean_variance(relay.const(nd.array({ 1, 5 })))
    assert.are.same({ { 3 }, { 4 } }, { relay.known_values(mean), relay.known_values(variance) })
  end)
end)
