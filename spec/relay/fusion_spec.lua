local access = require("tvm.relay.access")
local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local relay = tvm.relay
local nn = relay.nn
local const, module, var = graphs.const, graphs.module, graphs.var

describe("an operator's class", function()
  it("comes from its compute", function()
    local x = var("x", { 4, 4 })
    assert.are.equal("elementwise", access.of(relay.exp(x)).class)
    assert.are.equal("broadcast", access.of(x + const({ 4 })).class)
    assert.are.equal("injective", access.of(relay.transpose(x)).class)
    assert.are.equal("reduction", access.of(relay.sum(x)).class)
    assert.are.equal("reduction", access.of(nn.softmax(x)).class)
  end)

  it("is not pointwise if an element depends on where it is", function()
    tvm.topi.operator.define("spec.add_row_number", {
      compute = function(x)
        return tvm.te.compute(x.shape, function(i, j) return x(i, j) + i:astype(x.dtype) end)
      end,
    })
    local x = var("x", { 4, 4 })
    local y = relay.spec.add_row_number(relay.transpose(x))
    assert.are.equal("elementwise", access.of(y).class)
    local outline = graphs.after(relay.transform.ConvertLayout(), module({ x }, y))
    assert.are.equal("transpose add_row_number", outline)
  end)
end)

describe("FuseOps", function()
  local x, w = var("x", { 40, 40 }), var("w", { 40, 40 })
  local function fused(...)
    return graphs.outline(relay.transform.FuseOps()(module({ x, w }, ...)))
  end

  it("gives an anchor the operators after it, diamonds too", function()
    local y = nn.dense(x, w) + const({ 40 })
    y = y * relay.sigmoid(y)
    assert.are.equal("(dense add sigmoid multiply) (dense)", fused(nn.dense(y, w)))
  end)

  it("gives a residual sum to the anchor that is computed later", function()
    local y = nn.relu(relay.tanh(nn.dense(x, w)) + relay.exp(relay.matmul(x, w)))
    assert.are.equal("(dense tanh) (matmul exp add relu)", fused(y))
  end)

  it("ends a group at a value that is needed outside it", function()
    local y = nn.relu(nn.dense(x, w))
    assert.are.equal("(dense relu) (exp)", fused(y, relay.exp(y)))
    assert.are.equal("(dense relu) (exp dense add)", fused(nn.dense(relay.exp(y), w) + y))
  end)

  it("ends a group where the anchor's shape is lost", function()
    assert.are.equal("(sum) (subtract)", fused(x - relay.sum(x, { axis = 1, keepdims = true })))
  end)

  it("fuses producers into their only consumer", function()
    assert.are.equal("(transpose exp dense)", fused(nn.dense(relay.exp(relay.transpose(x)), w)))
    local shared = relay.exp(x)
    assert.are.equal("(exp) (dense) (sum)", fused(nn.dense(shared, w), relay.sum(shared)))
  end)

  it("keeps a large concatenation apart from anchors", function()
    local y = relay.concatenate({ nn.dense(x, w), relay.exp(x) })
    assert.are.equal("(dense) (exp) (concatenate) (dense)", fused(nn.dense(y, w)))
  end)

  it("gives no kernel to a reshape", function()
    assert.are.equal("(exp) reshape", fused(relay.reshape(relay.exp(x), { newshape = { -1 } })))
  end)

  it("caps the size of a group", function()
    local y = x
    for _ = 1, 5 do y = relay.exp(y) end
    local result = relay.transform.FuseOps({ max_depth = 2 })(module({ x }, y))
    assert.are.equal("(exp) (exp exp) (exp exp)", graphs.outline(result))
  end)
end)

describe("relay.optimize", function()
  it("leaves a detector's head as one kernel a layer", function()
    local image = var("image", { 1, 3, 8, 8 })
    local y = nn.relu(nn.conv2d(image, const({ 8, 3, 3, 3 })) + const({ 8, 1, 1 }))
    y = relay.transpose(nn.conv2d(y, const({ 4, 8, 1, 1 })), { axes = { 0, 2, 3, 1 } })
    y = relay.sigmoid(relay.reshape(y, { newshape = { 1, -1, 2 } }))
    assert.are.equal("(transpose unpack conv2d add relu) (unpack conv2d sigmoid) reshape",
      graphs.outline(relay.optimize(module({ image }, y))))
  end)
end)
