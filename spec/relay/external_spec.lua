local fails = require("spec.support.fails")
local graphs = require("spec.support.graphs")
local ir = require("tvm.ir")
local tvm = require("tvm")

local nd, relay, transform = tvm.nd, tvm.relay, tvm.relay.transform
local is_op, wildcard = relay.dataflow_pattern.is_op, relay.dataflow_pattern.wildcard
local module, outline, var = graphs.module, graphs.outline, graphs.var

local compiled = 0

-- Each computes its regions with the reference interpreter.
for name, ops in pairs({
  first = "abs add subtract cast greater sum",
  second = "exp tanh nn.relu log",
}) do
  local operators = {}
  for op in ops:gmatch("%S+") do operators[op] = true end
  relay.register_codegen(name, { operators = operators, compile = function(region)
    compiled = compiled + 1
    return function(...)
      local tensors = { ... }
      for position, result in ipairs(graphs.interpret(relay.module({ main = region }), tensors)) do
        tensors[#region.params + position]:copyfrom(result)
      end
    end
  end })
end

local function partitioned(source, ...)
  return transform.Sequential({ transform.AnnotateTarget({ ... }), transform.MergeCompilerRegions(),
    transform.PartitionGraph() })(source)
end

local function assert_agrees(source, result)
  local inputs = graphs.random_inputs(source)
  graphs.assert_same_tensors(graphs.interpret(source, inputs),
    { relay.build(result)(table.unpack(inputs)) }, outline(result))
end

local x, y = var("x", { 2, 3 }), var("y", { 2, 3 })

describe("MergeComposite", function()
  it("shares a value that its pattern uses twice", function()
    local p, q = wildcard(), wildcard()
    local a, b = var("a", {}), var("b", {})
    local difference, t = a - b, p + q
    local sum = difference + b
    local result = transform.MergeComposite({ { "twice", (p + t) + t } })(
      module({ a, b }, (difference + sum) + sum))
    local composite = result.functions.main.body.op
    assert.are.equal("subtract (add add add)", outline(result))
    assert.are.equal(2, #composite.params)
    assert.are.equal(0, #relay.analysis.free_vars(composite))
    assert.are.equal(13, relay.build(result)(nd.full({}, 5), nd.full({}, 2)):item())
  end)

  it("keeps the module's other functions, and shows a check what an earlier pattern made",
    function()
    local source = relay.parse([[
      def @half(%v: Tensor[(2), float32]) { multiply(%v, 0.5f) }
      def @main(%v: Tensor[(2), float32]) { abs(nn.relu(@half(%v))) }]])
    local shapes = {}
    local result = transform.MergeComposite({
      { name = "relu", pattern = is_op("nn.relu") },
      { name = "abs", pattern = is_op("abs"), check = function(call)
        shapes[call.args[1].op.attrs.Composite] = call.args[1].shape[1]
        return true
      end },
    })(source)
    assert.are.same({ relu = 2 }, shapes)
    assert.is_not_nil(result.functions.half)
    assert.are.same({ 0, 2 }, relay.build(result)(nd.array({ -2, 4 })):totable())
  end)

  it("gives functions that differ if only an attribute does", function()
    local function composite(attrs)
      return is_op("exp"):partition(relay.exp(x), { attrs = attrs }).op
    end
    local plain, a, b = composite(), composite({ Composite = "a" }), composite({ Composite = "b" })
    assert.is_true(ir.structural_equal(a, composite({ Composite = "a" })))
    for _, pair in ipairs({ { plain, a }, { a, plain }, { a, b }, { b, a } }) do
      assert.is_false(ir.structural_equal(pair[1], pair[2]))
    end
  end)
end)

describe("partitioning", function()
  it("gives one output to a value with three users", function()
    local a = var("a", {})
    local size = relay.abs(a)
    local result =
      partitioned(module({ a }, relay.nn.relu(size), relay.tanh(size), relay.log(size)), "first")
    assert.are.equal("(abs) relu tanh log", outline(result))
    assert.are.equal("GraphCall", ir.kind(result.functions.main.body.fields[1].args[1]))
    local relu, tanh, log = relay.build(result)(nd.full({}, -2))
    graphs.assert_close({ 2, 0.9640276, 0.6931472 }, { relu:item(), tanh:item(), log:item() }, "")
  end)

  it("merges no regions that a third lies between", function()
    local size = relay.abs(x)
    local source = module({ x }, relay.abs(size + relay.tanh(size)))
    assert.are.equal("(abs) tanh (add abs)", outline(partitioned(source, "first")))
    assert.are.equal("(abs) (tanh) (add abs)", outline(partitioned(source, "first", "second")))
  end)

  it("lets a region wait for the one that reads it", function()
    local source = module({ x, y }, relay.abs(x) + relay.tanh(relay.abs(y)))
    assert.are.equal("(abs) tanh (abs add)", outline(partitioned(source, "first")))
  end)

  it("serves results of several shapes and dtypes", function()
    local sum = x + y
    local source = module({ x, y }, relay.sum(sum), sum, sum:astype("float64"), relay.abs(sum))
    local result = partitioned(source, "first")
    assert.are.equal("(add sum cast abs)", outline(result))
    assert_agrees(source, result)
  end)

  it("keeps the values and the argument of random graphs", function()
    local ops = { relay.abs, relay.tanh, relay.sin, relay.nn.relu }
    math.randomseed(7)
    for _ = 1, 6 do
      local values = { x, y }
      local function any() return values[math.random(math.max(#values - 4, 1), #values)] end
      for _ = 1, 14 do
        values[#values + 1] = math.random(2) == 1 and any() + any() or ops[math.random(#ops)](any())
      end
      local source = module({ x, y }, values[#values], values[#values - 3])
      local text = tostring(source)
      assert_agrees(source, partitioned(source, "first", "second"))
      assert.are.equal(text, tostring(source))
    end
  end)

  it("ends a region where a run reads a size from it", function()
    local row = var("row", { 4 })
    local size = relay.abs(row)
    local count = relay.max(relay.argwhere(size:gt(1))):astype("float32")
    local model = relay.build(module({ row }, size + count), { external = { "first" } })
    assert.are.same({ 2, 4, 5, 3 }, model(nd.array({ 0, -2, 3, 1 })):totable())
  end)

  it("follows annotations that are placed by hand, and lists their regions", function()
    local own = { compiler = "first" }
    local function enter(value) return relay.annotation.compiler_begin(value, own) end
    local function leave(value) return relay.annotation.compiler_end(value, own) end
    local source = module({ x, y }, relay.abs(leave(relay.abs(enter(x) + enter(y)))))
    local regions = relay.analysis.AnnotatedRegionSet(source.functions.main)
    assert.are.same({ 1, 2, 2, 1 },
      { #regions, #regions[1].nodes, #regions[1].args, #regions[1].rets })
    assert.are.equal("(add abs) abs", outline(transform.PartitionGraph()(source)))
    fails("has no compiler_begin", transform.PartitionGraph(), module({ x }, leave(x)))
    local inner = relay.abs(enter(x))
    fails("from its own result", transform.PartitionGraph(),
      module({ x }, leave(inner + enter(relay.tanh(leave(inner))))))
  end)
end)

describe("a code generator", function()
  it("compiles equal regions once", function()
    local wide = var("wide", { 7 })
    local before = compiled
    local source = module({ wide }, relay.abs(relay.sin(relay.abs(wide))))
    graphs.assert_compiles(source, { external = { "first" } })
    graphs.assert_compiles(source, { external = { "first" } })
    assert.are.equal(before + 1, compiled)
  end)

  it("gets the extents of open shapes, and may give a kernel", function()
    relay.register_codegen("kernels", { operators = { exp = true }, compile = function(region)
      local input = tvm.te.placeholder(region.params[1].shape)
      return tvm.build({ input, input * 2 })
    end })
    local open = var("open", { tvm.te.var("n") })
    local model = relay.build(module({ open }, relay.exp(open)), { external = { "kernels" } })
    assert.are.same({ 2, 4, 6 }, model(nd.array({ 1, 2, 3 })):totable())
    assert.are.same({ 8 }, model(nd.array({ 4 })):totable())
  end)

  it("lowers each of several patterns that have one name", function()
    local function entry(op)
      return { name = "wave", pattern = is_op(op), lower = function() return relay.abs(x) end }
    end
    relay.register_codegen("twins", { patterns = { entry("sin"), entry("cos") } })
    local result = relay.optimize(module({ x }, relay.cos(x)), { external = { "twins" } })
    assert.are.equal("(abs)", graphs.outline(result))
  end)

  it("is refused with the cause", function()
    local source = module({ x }, relay.exp(x))
    fails("no code generator \"dnn\"; choose from: cblas, cublas, cudnn, dnnl", relay.build, source,
      { external = { "dnn" } })
    fails("already registered", relay.register_codegen, "dnnl", {})
    fails("needs `compile`", relay.register_codegen, "bad", { operators = { exp = true } })
    fails("{ exp = true }", relay.register_codegen, "bad", { operators = { "exp" } })
    fails("needs either", relay.register_codegen, "bad", { patterns = { { "exp", is_op("exp") } } })
    fails("cannot be realtime", tvm.compile, relay.exp,
      { inputs = { { shape = { 2 } } }, external = { "second" }, realtime = true })
  end)
end)
