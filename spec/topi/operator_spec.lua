local te = require("tvm.te")
local topi = require("tvm.topi")

local operator = topi.operator

local function tensor(shape, dtype) return te.placeholder(shape, { dtype = dtype }) end

local function refuses(text, action, ...)
  local ok, message = pcall(action, ...)
  assert.is_false(ok)
  assert.matches(text, message, 1, true)
end

describe("an operator's definition", function()
  it("gives the function in tvm.topi", function()
    local output = topi.nn.conv2d(tensor({ 1, 3, 8, 8 }), tensor({ 4, 3, 3, 3 }), { padding = 1 })
    assert.are.equal("{ 1, 4, 8, 8 }", tostring(output.shape))
    assert.are.equal(5, topi.concatenate({ tensor({ 2 }), tensor({ 3 }) }):dim(0))
    assert.are.equal("int32", topi.add(1, tensor({ 2 }, "int32")).dtype)
  end)

  it("fills in defaults, and takes TVM's names of layouts", function()
    local attrs = operator.normalize_attrs("nn.conv2d", { layout = "NHWC", groups = 4 / 2 })
    assert.are.same({ "channels_last", 1, "integer" },
      { attrs.layout, attrs.strides, math.type(attrs.groups) })
  end)

  it("names the operator and the mistake", function()
    local x = tensor({ 2, 3 })
    refuses("sum: unknown attribute 'axes'; did you mean 'axis'?", topi.sum, x, { axes = 0 })
    refuses("'pad_width'; choose from: pad_after, pad_before, pad_mode, pad_value", topi.nn.pad, x,
      { pad_width = 1 })
    refuses("nn.prelu: unknown attribute 'axis'; it takes none", topi.nn.prelu, x, x, { axis = 1 })
    refuses("sum: axis 2 is out of range for rank 2", topi.sum, x, { axis = 2 })
    refuses("sum: axis 1 is given twice", topi.sum, x, { axis = { 1, -1 } })
    refuses("keepdims must be a boolean", topi.sum, x, { keepdims = 1 })
    refuses("reshape: attribute 'newshape' is required", topi.reshape, x)
    refuses("add: takes 2 inputs, not 1", topi.add, x)
    refuses("add: input 2 must be a te tensor", topi.add, x, "x")
    refuses("float32 and int32", topi.add, x, tensor({ 3 }, "int32"))
    refuses("cannot broadcast { 2, 3 } with { 2 }", topi.add, x, tensor({ 2 }))
    refuses("cannot reshape { 2, 3 } to { 4, -1 }", topi.reshape, x, { newshape = { 4, -1 } })
    refuses("choose one of: none, tanh", topi.nn.gelu, x, { approximate = "erf" })
    refuses("did you mean 'nn.relu'?", operator.get, "nn.rleu")
    refuses("window of 5 does not fit", topi.nn.max_pool1d, tensor({ 1, 1, 3 }), { pool_size = 5 })
  end)

  it("reports a mistake at the caller's line", function()
    refuses("operator_spec.lua", function() topi.exp(tensor({ 2 }, "int32")) end)
  end)
end)

describe("an open dimension", function()
  local n, m = te.var("n"), te.var("m")

  it("stretches a 1, and is never taken for one", function()
    local output, requirements = operator.apply("add", { tensor({ n, 1 }), tensor({ 1, m }) })
    assert.are.equal("{ n, m }", tostring(output.shape))
    assert.are.equal(0, #requirements)
  end)

  it("must equal a different one that it meets", function()
    local output, requirements = operator.apply("add", { tensor({ n }), tensor({ 4 }) })
    assert.are.equal(4, output:dim(0))
    assert.are.equal(1, #requirements)
    assert.matches("n must equal 4", requirements[1].message)
  end)

  it("passes through a reshape with nothing to check", function()
    local output, requirements =
      operator.apply("reshape", { tensor({ n, 6, m }) }, { newshape = { -1, m, 3 } })
    assert.is_true(require("tvm.arith").equal(output:dim(0), 2 * n))
    assert.are.equal(0, #requirements)
  end)

  it("keeps its name through a padded convolution and a slice to the end", function()
    local output = topi.nn.conv2d(tensor({ 1, 2, n, m }), tensor({ 2, 2, 3, 3 }), { padding = 1 })
    output = topi.strided_slice(output, { begin = { 0 }, stop = { math.maxinteger }, axes = { 2 } })
    assert.are.equal("{ 1, 2, n, m }", tostring(output.shape))
  end)
end)
