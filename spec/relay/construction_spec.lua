local graphs = require("spec.support.graphs")
local ir = require("tvm.ir")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te
local var = graphs.var

describe("a graph value", function()
  it("has its type at once", function()
    local y = relay.nn.conv2d(var("x", { 1, 3, 8, 6 }), var("w", { 5, 3, 3, 3 }), { strides = 2 })
    assert.are.same({ 1, 5, 3, 2 }, y.type.shape)
    assert.are.same({ 1, 5, 3, 2 }, y.shape)
    assert.are.equal("float32", y.dtype)
    assert.are.equal(2, y:dim(-1))
    assert.error_matches(function() y:dim(4) end, "rank 4 has no axis 4")
  end)

  it("tells sizes apart even when their names are the same", function()
    local n, other = te.var("n"), te.var("n")
    assert.is_true(rawequal(n, relay.exp(var("x", { n })):dim(0)))
    assert.is_true(rawequal(other, relay.exp(var("x", { other })):dim(0)))
  end)

  it("does Lua's arithmetic, in which a number takes the tensor's dtype", function()
    local x = var("x", { 3 }, "int32")
    local module = graphs.module({ x }, 10 - x * 2, x // 2, x % -4, x / 2, -x)
    local results = graphs.interpret(module, { nd.array({ -7, 0, 5 }, { dtype = "int32" }) })
    local expected = { { 24, 10, 0 }, { -4, 0, 2 }, { -3, 0, -3 }, { -3.5, 0, 2.5 }, { 7, 0, -5 } }
    for position, values in ipairs(expected) do
      assert.are.same(values, results[position]:totable())
    end
    assert.error_matches(function() return x * 0.5 end, "0.5 is no int32")
  end)

  it("names the source's node when an operator refuses it", function()
    local a, b = var("a", { 2, 3 }), var("b", { 4, 5 })
    assert.error_matches(function() relay.call("matmul", { a, b }, {}, "fc%1") end,
      "node 'fc%%1': matmul: cannot multiply")
  end)

  it("refuses what is not a graph", function()
    local x = var("x", { 2 })
    assert.error_matches(function() relay.add(x, "1") end, "argument 2 must be a graph tensor")
    assert.error_matches(function() return relay.nn.rleu end, "did you mean relay.nn.relu")
    assert.error_matches(function() relay.sum(x, { axes = 0 }) end, "did you mean 'axis'")
    assert.error_matches(function() relay.var("y", {}) end, "needs a shape")
    assert.error_matches(function() relay.func({ x, x }, x) end, "two parameters are called 'x'")
    assert.error_matches(function() relay.func({ -x }, x) end, "must come from relay.var")
    assert.error_matches(function() relay.module({ main = x }) end, "must be a named relay.func")
  end)

  it("keeps its attributes when the caller's table changes", function()
    local x, attrs = var("x", { 2, 3, 4 }), { axes = { 2, 0, 1 } }
    local y = relay.transpose(x, attrs)
    attrs.axes[1], attrs.axes[2] = 0, 2
    assert.are.same({ 2, 4, 3 }, relay.transpose(x, attrs).shape)
    assert.are.equal("transpose", graphs.after(relay.transform.SimplifyExpr(),
      graphs.module({ x }, y)))
  end)
end)

describe("functions", function()
  local function function_with(attrs)
    local x = var("x", { 2, 2 })
    return relay.func({ x }, relay.sum(x, attrs))
  end

  it("are unequal if an attribute's presence or value differs, in either order", function()
    local first = function_with({ axis = 0 })
    assert.is_true(ir.structural_equal(first, function_with({ axis = 0 })))
    for _, other in ipairs({ function_with({ axis = 1 }), function_with({}) }) do
      assert.is_false(ir.structural_equal(first, other))
      assert.is_false(ir.structural_equal(other, first))
    end
  end)
end)

describe("relay.known_values", function()
  local batch = te.var("batch")
  local x = var("x", { batch, 3, 4 })
  local shape = relay.shape_of(x)

  it("follows an exporter's Shape, Gather, Unsqueeze and Concat", function()
    local first = relay.expand_dims(relay.take(shape, relay.const(0, "int64")), { axis = 0 })
    local values = relay.known_values(relay.concatenate({ first, relay.dims({ -1 }) }))
    assert.is_true(rawequal(batch, values[1]))
    assert.are.equal(-1, values[2])
  end)

  it("does arithmetic and reductions on sizes", function()
    local total = relay.known_values(relay.prod(shape * 2))
    assert.is_true(tvm.arith.equal(total[1], batch * 96))
    local reversed = relay.strided_slice(shape, { begin = { -1 }, stop = { 0 }, strides = { -1 } })
    assert.are.same({ 4, 3 }, relay.known_values(reversed))
  end)

  it("goes through floats and booleans", function()
    local values = relay.known_values(relay.floor(shape:astype("float32") * 1.5):astype("int64"))
    assert.are.same({ 4, 6 }, { values[2], values[3] })
    local chosen = relay.where(relay.equal(relay.dims({ -1, 5 }), -1), 7, relay.dims({ 1, 2 }))
    assert.are.same({ 7, 2 }, relay.known_values(chosen))
  end)

  it("is nil for what depends on data, is large, or reads out of range", function()
    assert.is_nil(relay.known_values(var("y", { 2 }) + 1))
    assert.is_nil(relay.known_values(relay.const(nd.zeros({ 5000 }))))
    assert.is_nil(relay.known_values(relay.take(shape, relay.const(3, "int64"))))
  end)

  it("does not recurse over the graph", function()
    local value = relay.const(0, "int64")
    for _ = 1, 3000 do value = value + 1 end
    assert.are.same({ 3000 }, relay.known_values(value))
  end)
end)
