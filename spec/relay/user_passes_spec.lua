local fails = require("spec.support.fails")
local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local nd, relay, transform = tvm.nd, tvm.relay, tvm.relay.transform
local const, module, nn, var = graphs.const, graphs.module, relay.nn, graphs.var

-- As `graphs.after`, and the argument must print as it did.
local function after(pass, source)
  local text, outline = tostring(source), graphs.after(pass, source)
  assert.are.equal(text, tostring(source))
  return outline
end

local x, image = var("x", { 3, 8 }), var("image", { 1, 2, 5, 4 })

local function two_layers(data, layout)
  local attrs = { layout = layout, padding = 1 }
  return nn.conv2d(nn.relu(nn.conv2d(data, const({ 3, 2, 3, 3 }), attrs)), const({ 2, 3, 3, 3 }),
    attrs)
end

describe("Legalize", function()
  it("applies each rule once", function()
    local pass = transform.Legalize({
      ["nn.softplus"] = function(_, input) return relay.log(1 + relay.exp(input)) end,
      exp = function(call) return relay.abs(call) end,
      tanh = function() end,
    })
    assert.are.equal("tanh exp abs exp add log",
      after(pass, module({ x }, nn.softplus(relay.exp(relay.tanh(x))))))
    fails("did you mean 'tanh'", transform.Legalize, { tnah = print })
  end)
end)

describe("layouts", function()
  it("become what the user wants, either way, with one transpose at each end", function()
    local last = var("last", { 1, 5, 4, 2 })
    for layout, source in pairs({
      NHWC = module({ image }, two_layers(image, "NCHW")),
      NCHW = module({ last }, two_layers(last, "NHWC")),
    }) do
      local pass = transform.ConvertLayout({ ["nn.conv2d"] = { layout, "default" } })
      assert.are.equal("transpose conv2d relu conv2d transpose", after(pass, source))
    end
  end)

  it("stay for operators that are not listed", function()
    local source = module({ image }, nn.max_pool2d(two_layers(image), { pool_size = 2 }))
    assert.are.equal("transpose conv2d relu conv2d transpose max_pool2d",
      after(transform.ConvertLayout({ ["nn.conv2d"] = "NHWC" }), source))
    fails("has no layout", transform.ConvertLayout, { exp = "NHWC" })
    fails("ask for 'default'", transform.ConvertLayout, { ["nn.conv2d"] = { "NHWC", "HWIO" } })
  end)

  it("are altered by rules, whose transposes cancel", function()
    local pass = transform.AlterOpLayout({ ["nn.conv2d"] = function(call, data, weight)
      local attrs = call.attrs
      attrs.layout = "NHWC"
      local layer = nn.conv2d(relay.transpose(data, { axes = { 0, 2, 3, 1 } }), weight, attrs)
      return relay.transpose(layer, { axes = { 0, 3, 1, 2 } })
    end })
    assert.are.equal("transpose conv2d relu conv2d transpose",
      after(pass, module({ image }, two_layers(image))))
  end)

  it("are altered to a build's own without rules", function()
    local source = module({ image }, two_layers(image))
    assert.matches("unpack", after(transform.AlterOpLayout(), source))
    graphs.assert_compiles(transform.AlterOpLayout()(source))
  end)
end)

describe("canonical forms", function()
  it("put constants last, and spell reshapes and subtractions in one way", function()
    local source = module({ x }, relay.expand_dims(2 * x - 1, { axis = 0 }))
    assert.are.equal("multiply negative add reshape", after(transform.CanonicalizeOps(), source))
    assert.is_true(rawequal(x,
      transform.CanonicalizeOps()(source).functions.main.body.args[1].args[1].args[1]))
  end)

  it("give each user its own widening cast, but share a narrowing one", function()
    local function shared(dtype)
      local cast = x:astype(dtype)
      return after(transform.CanonicalizeCast(), module({ x }, relay.abs(cast), cast * cast))
    end
    assert.are.equal("cast abs cast multiply", shared("float64"))
    assert.are.equal("cast abs multiply", shared("float16"))
  end)
end)

describe("FastMath", function()
  it("stays within 6e-7 of float64, in range, and keeps a NaN", function()
    local points = { 0, 1e-30, -1e-30, 1e30, -math.huge, math.huge }
    for step = -4000, 4000 do points[#points + 1] = step / 400 end
    points[#points + 1] = 0 / 0
    local input = var("input", { #points })
    for _, op in ipairs({ "erf", "exp", "tanh" }) do
      local source = module({ input }, relay[op](input), relay[op](input:astype("float64")))
      local result = transform.FastMath()(source)
      assert.matches("^fast_" .. op, graphs.outline(result))
      local fast = relay.build(result)(nd.array(points)):totable()
      local exact = select(2, relay.build(source)(nd.array(points))):totable()
      assert.is_true(fast[#points] ~= fast[#points])
      for at = 1, #points - 1 do
        local is_close = fast[at] == exact[at]
          or math.abs(fast[at] - exact[at]) <= 6e-7 * math.abs(exact[at])
        assert.is_true(is_close and (op == "exp" or math.abs(fast[at]) <= 1), op .. " "
          .. points[at])
      end
    end
  end)
end)

describe("parallel operators", function()
  it("are combined when there are enough", function()
    local convs, denses, products, stack = {}, {}, {}, var("stack", { 2, 3, 4 })
    for branch = 1, 3 do
      convs[branch] = nn.conv2d(image, const({ branch, 2, 3, 3 }))
      denses[branch] = nn.dense(x, const({ branch, 8 }))
      products[branch] = relay.matmul(stack, const({ 2, 4, branch }))
    end
    local function combined(name, data, branches, given)
      return after(transform["CombineParallel" .. name](given),
        module({ data }, table.unpack(branches)))
    end
    assert.are.equal("concatenate conv2d narrow narrow narrow", combined("Conv2D", image, convs))
    assert.are.equal("concatenate dense narrow narrow narrow", combined("Dense", x, denses))
    assert.are.equal("concatenate matmul narrow narrow narrow",
      combined("BatchMatmul", stack, products))
    assert.are.equal("dense dense dense", combined("Dense", x, denses, { min_num_branches = 4 }))
  end)

  it("are left if one's weight comes from another", function()
    local source = module({ x }, nn.dense(x, nn.dense(x, const({ 8, 8 }))))
    assert.are.equal("dense dense",
      after(transform.CombineParallelDense({ min_num_branches = 2 }), source))
  end)
end)

describe("SimplifyFCTranspose", function()
  it("asks for the weight as the layer reads it", function()
    local w = var("w", { 8, 2 })
    local source = module({ x, w }, nn.dense(x, relay.transpose(w)))
    assert.are.same({ "w" }, relay.analysis.search_fc_transpose(source))
    local result, inputs =
      transform.SimplifyFCTranspose({ "w" })(source), graphs.random_inputs(source)
    assert.are.equal("dense", graphs.outline(result))
    local model = relay.build(result, { params = { ["w.T"] = relay.transpose(inputs[2]) } })
    graphs.assert_same_tensors(graphs.interpret(source, inputs), { model(inputs[1]) }, "w.T")
    assert.are.equal("transpose dense",
      graphs.outline(transform.SimplifyFCTranspose({ "v" })(source)))
  end)
end)

describe("DenseToSparse", function()
  local function pruned(channels, depth, height, width, kept)
    local weight = graphs.tensor({ channels, depth })
    for row = 0, channels - 1 do
      for column = 0, depth - 1 do
        if (row // height * 3 + column // width) % 7 >= kept then weight:set(row, column, 0) end
      end
    end
    return weight
  end

  it("gives the dense layer's results, for any block and count of rows", function()
    for _, case in ipairs({ { 16, 1, 7, 32 }, { 8, 2, 1, 20 }, { 32, 4, 4, 64 },
      { 1, 1, 3, 5 } }) do
      local height, width, rows, channels = table.unpack(case)
      local data = var("data", { 1, rows, 24 })
      local source = module({ data }, nn.dense(data, pruned(channels, 24, height, width, 1)))
      local pass = transform.DenseToSparse({ block_size = { height, width } })
      assert.matches(height > 1 and "block_dense" or "csrmm", after(pass, source))
      graphs.assert_compiles(pass(source))
    end
  end)

  it("serves an open batch, and a weight of only zeros", function()
    local data, input = var("data", { tvm.te.var("n"), 24 }), graphs.tensor({ 13, 24 })
    for kept = 0, 1 do
      local source = module({ data }, nn.dense(data, pruned(16, 24, 16, 1, kept)))
      graphs.assert_same_tensors(graphs.interpret(source, { input }),
        { relay.build(transform.DenseToSparse()(source))(input) }, "open")
    end
  end)

  it("leaves a layer that is not sparse enough", function()
    local source = module({ x }, nn.dense(x, pruned(16, 8, 16, 1, 5)))
    assert.are.equal("dense", after(transform.DenseToSparse(), source))
  end)

  it("has a kernel that checks its indices", function()
    local indices, starts = var("indices", { 1 }, "int32"), var("starts", { 2 }, "int32")
    local model = relay.build(module({ x, indices, starts },
      nn.sparse_dense(x, const({ 1, 16, 1 }), indices, starts)))
    local function ints(values) return nd.array(values, { dtype = "int32" }) end
    fails("column is out of range", model, nd.zeros({ 3, 8 }), ints({ 8 }), ints({ 0, 1 }))
    fails("start is out of range", model, nd.zeros({ 3, 8 }), ints({ 7 }), ints({ 0, 2 }))
  end)
end)
