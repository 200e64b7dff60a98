local fails = require("spec.support.fails")
local tvm = require("tvm")
local arith, nd, te, tir, topi = tvm.arith, tvm.nd, tvm.te, tvm.tir, tvm.topi

describe("a layout", function()
  it("knows its axes and blocks", function()
    local layout = tir.layout("NCHW16c")
    assert.are.same({ "N", "C", "H", "W", "c" }, layout.axes)
    assert.are.same({ 5, 4, 16 }, { layout.ndim, layout:index_of("c"), layout:factor_of("C") })
    assert.is_nil(layout:index_of("D") or layout:factor_of("H"))
  end)

  it("refuses a wrong name", function()
    for name, message in pairs({
      NCHWc = "needs the length", NC0c = "needs the length", NN = "twice", N4c = "missing",
      ["4N"] = "takes no number", NC4 = "written like", ["N C"] = "written like",
    }) do
      fails(message, tir.layout, name)
    end
    fails("same capital letters", tir.bijective_layout, "NCHW", "NCW")
  end)
end)

describe("a bijective layout", function()
  local map = tir.bijective_layout("NCHW", "NCHW16c")

  it("maps indices and shapes both ways", function()
    assert.are.same({ 1, 2, 6, 7, 5 }, map:forward_index({ 1, 37, 6, 7 }))
    assert.are.same({ 1, 37, 6, 7 }, map:backward_index({ 1, 2, 6, 7, 5 }))
    assert.are.same({ 1, 3, 7, 7, 16 }, map:forward_shape({ 1, 40, 7, 7 }))
    assert.are.same({ 1, 48, 7, 7 }, map:backward_shape({ 1, 3, 7, 7, 16 }))
    fails("cannot be 8", map.backward_shape, map, { 1, 3, 7, 7, 8 })
    fails("a list of 4", map.forward_index, map, { 1 })
  end)

  it("maps expressions", function()
    local n, c = te.var("n"), te.var("c")
    assert.are.same({ n, c, 7, 7, 16 }, map:forward_shape({ n, c * 16, 7, 7 }))
    assert.is_true(arith.equal(c, map:backward_index(map:forward_index({ 0, c, 0, 0 }))[2]))
  end)
end)

describe("layout_transform", function()
  local function transformed(shape, input, src, dst, output_shape)
    local X = te.placeholder(shape)
    local output = nd.empty(output_shape)
    tvm.build({ X, topi.layout_transform(X, { src_layout = src, dst_layout = dst }) })(
      nd.array(input), output)
    return output:totable()
  end

  it("fills up a last block with zeros", function()
    local expected = { { { 1, 2 }, { 4, 5 } }, { { 3, 0 }, { 6, 0 } } }
    for _, shape in ipairs({ { 2, 3 }, { te.var("n"), te.var("c") } }) do
      assert.are.same(expected,
        transformed(shape, { { 1, 2, 3 }, { 4, 5, 6 } }, "NC", "CN2c", { 2, 2, 2 }))
    end
  end)

  it("changes the length of a block, in a graph too", function()
    local input, expected = { { 1, 2 }, { 3, 4 }, { 5, 6 } }, { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.are.same(expected, transformed({ 3, 2 }, input, "C2c", "C3c", { 2, 3 }))
    local relay = tvm.relay
    local x = relay.var("x", { shape = { 3, 2 } })
    local y = relay.layout_transform(x, { src_layout = "C2c", dst_layout = "C3c" })
    local model = relay.build(relay.module({ main = relay.func({ x }, y) }))
    assert.are.same(expected, model(nd.array(input)):totable())
    fails("3 must equal 2", transformed, { 2, 3 }, expected, "C2c", "C", { 6 })
  end)
end)
