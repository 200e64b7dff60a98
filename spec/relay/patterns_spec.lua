local fails = require("spec.support.fails")
local graphs = require("spec.support.graphs")
local ir = require("tvm.ir")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay
local dataflow = relay.dataflow_pattern
local is_constant, is_op, wildcard = dataflow.is_constant, dataflow.is_op, dataflow.wildcard
local module, outline, var = graphs.module, graphs.outline, graphs.var

local x, y = var("x", { 2, 3 }), var("y", { 2, 3 })

local function matches(pattern, value) return pattern:match(value) ~= nil end

describe("a pattern", function()
  it("binds each of its parts", function()
    local a, b = wildcard(), dataflow.is_var("y")
    local inner = relay.exp(x)
    local found = is_op("subtract")(a, b):match(inner - y)
    assert.is_true(rawequal(found[a], inner) and rawequal(found[b], y))
    assert.is_false(matches(a - b, y - inner))
    assert.is_false(matches(is_op("subtract")(a), inner - y))
  end)

  it("takes a part that it uses twice for one value", function()
    local a = wildcard()
    assert.is_true(matches(a * a, x * x))
    assert.is_false(matches(a * a, x * y))
  end)

  it("goes back on the order of a sum when a later part needs the other", function()
    local a, b = wildcard(), wildcard()
    assert.is_true(rawequal(((a + b) - a):match((x + y) - y)[b], x))
    assert.is_false(matches((a - b) - a, (x - y) - y))
  end)

  it("forgets what an alternative bound before it failed", function()
    local a, b = wildcard(), wildcard()
    local found = (is_op("subtract")(a, is_constant()) | is_op("subtract")(b, a)):match(x - y)
    assert.is_true(rawequal(found[a], y))
  end)

  it("has optional ends, and alternatives of operators", function()
    local pattern = (is_op("exp") | is_op("tanh"))(wildcard()):optional(is_op("nn.relu"))
    assert.is_true(matches(pattern, relay.tanh(x)))
    assert.is_true(matches(pattern, relay.nn.relu(relay.exp(x))))
    assert.is_false(matches(pattern, relay.nn.relu(x)))
  end)

  it("tests constants, as they are rounded", function()
    assert.is_true(matches(wildcard() * 0.1, x * 0.1))
    assert.is_false(matches(wildcard() * 0.1, x * 0.2))
    assert.is_true(matches(is_constant(), relay.exp(relay.const(1))))
    assert.is_false(matches(is_constant(), x))
    assert.is_true(matches(dataflow.is_expr(relay.const(2)), relay.const(2)))
    assert.is_false(matches(dataflow.is_expr(relay.const(2)), relay.const(3)))
  end)

  it("tests types, shapes and attributes", function()
    assert.is_true(matches(dataflow.has_type(y.type), x))
    assert.is_false(matches(dataflow.has_dtype("int32"), x))
    assert.is_true(matches(dataflow.has_shape({ false, 3 }), x))
    assert.is_false(matches(dataflow.has_shape({ 3, false }), x))
    local conv = relay.nn.conv2d(var("image", { 1, 2, 5, 5 }), graphs.const({ 2, 2, 3, 3 }))
    local function has(attrs) return matches(is_op("nn.conv2d"):has_attr(attrs), conv) end
    assert.is_true(has({ layout = "NCHW", strides = { 1, 1 }, TOpPattern = "reduction" }))
    assert.is_false(has({ layout = "NHWC" }) or has({ strides = { 1, 2 } }) or has({ axis = 1 }))
  end)

  it("counts an axis from either end, unless the operator adds axes", function()
    local function has_axis(at, value) return matches(dataflow.has_attr({ axis = at }), value) end
    assert.is_true(has_axis(1, relay.nn.softmax(x)) and has_axis(-2, relay.sum(x, { axis = 0 })))
    assert.is_false(has_axis(0, relay.nn.softmax(x)))
    assert.is_false(has_axis(1, relay.expand_dims(x, { axis = -1 })))
  end)

  it("has the arithmetic that values have", function()
    assert.is_true(matches(-wildcard() ^ 2.5, -x ^ 2.5))
    assert.is_false(matches(-wildcard() ^ 2.5, -x ^ 3.5))
  end)

  it("matches tuples and their items", function()
    local values, indices = relay.topk(x, { k = 2 })
    local first = dataflow.is_tuple_get_item(is_op("topk")(wildcard()), 0)
    assert.is_false(matches(first, indices))
    assert.is_true(matches(dataflow.is_tuple({ first, wildcard() }), relay.tuple({ values, y })))
    assert.is_false(matches(dataflow.is_tuple({ first }), relay.tuple({ values, y })))
  end)

  it("names its mistakes", function()
    fails("did you mean 'nn.relu'", is_op, "nn.rleu")
    fails("did you mean 'nn.relu'", is_op, "relu")
    fails("did you mean relay.nn.relu", function() return relay.relu end)
    fails("TOpPattern among elementwise", dataflow.has_attr, { TOpPattern = "elemwise" })
    fails("false for any, got nil", dataflow.has_shape, { nil, 4 })
    fails("false for any, got -1", dataflow.has_shape, { -1, 4 })
    fails("expected a name", dataflow.is_var, x)
    fails("an index from 0", dataflow.is_tuple_get_item, wildcard(), "0")
    fails("made of", is_op, "nn.bias_add")
    fails("is_expr(value) matches", is_op("exp"), x)
    fails("expected a graph value", dataflow.match, wildcard(), 3)
    fails("needs a callback", dataflow.rewrite, { pattern = wildcard() }, x)
  end)
end)

describe("a dominator", function()
  local parent, path =
    is_op("nn.softmax")(wildcard()), dataflow.has_attr({ TOpPattern = "elementwise" })
  local diamond = dataflow.dominates(parent, path, is_op("add"))
  local top = relay.nn.softmax(x)

  it("finds branches of any length that meet again", function()
    local found = diamond:match(relay.exp(relay.tanh(top)) + relay.nn.relu(top))
    assert.is_true(rawequal(found[parent], top))
    assert.are.equal(3, #found[path])
  end)

  it("refuses another operator on a path", function()
    assert.is_false(matches(diamond, relay.exp(top) + relay.flip(top, { axis = 1 })))
  end)

  it("refuses a parent that is also used elsewhere", function()
    local sum = relay.exp(top) + relay.tanh(top)
    assert.are.equal("(softmax exp tanh add)", outline(diamond:partition(module({ x }, sum))))
    assert.are.equal("softmax exp tanh add", outline(diamond:partition(module({ x }, sum, top))))
  end)

  it("asks about each value of a long chain a bounded number of times", function()
    local asked, value = 0, x
    for _ = 1, 2000 do value = value + relay.tanh(value) end
    local counted = wildcard():where(function()
      asked = asked + 1
      return true
    end)
    dataflow.dominates(parent, counted, wildcard()):partition(value)
    assert.is_true(asked > 0 and asked <= 4001)
  end)
end)

describe("rewrite", function()
  local a = wildcard()
  local twice = { pattern = is_op("negative")(is_op("negative")(a)), callback = function(_, found)
    return found[a]
  end }

  it("goes on until nothing changes, in a graph of any depth", function()
    local value = x
    for _ = 1, 5001 do value = -value end
    assert.are.equal("negative", outline(dataflow.rewrite(twice, module({ x }, value))))
  end)

  it("prefers the largest match, and tries those inside one that is declined", function()
    local seen = {}
    dataflow.rewrite({ pattern = is_op("exp")(a):optional(is_op("tanh")), callback = function(value)
      seen[#seen + 1] = value.op
    end }, relay.tanh(relay.exp(x)))
    assert.are.same({ "tanh", "exp" }, seen)
  end)

  it("keeps an inner value that has another use, and its argument as it was", function()
    local inner = -x
    local source = module({ x }, relay.exp(-inner), inner)
    local text = tostring(source)
    assert.are.equal("exp negative", graphs.after(dataflow.rewrite_pass("Twice", twice), source))
    assert.are.equal(text, tostring(source))
  end)

  it("enters branches, and programs", function()
    local flag = var("flag", {}, "bool")
    local chosen = relay.branch(flag, function() return -(-x) end, function() return y end)
    assert.is_nil(tostring(dataflow.rewrite(twice,
      module({ flag, x, y }, chosen))):find("negative"))
    local program = relay.parse([[
      def @twice(%v: Tensor[(2), float32]) { exp(negative(negative(%v))) }
      def @main(%v: Tensor[(2), float32]) { let %f = fn(%w) { @twice(%w) }; %f(%v) }]])
    local result = dataflow.rewrite(twice, program)
    assert.is_nil(relay.astext(result):find("negative"))
    assert.are.same({ 1, 1 }, relay.build(result)(nd.zeros({ 2 })):totable())
  end)

  it("stops a rule that feeds itself, unless it is for once", function()
    local rule = { pattern = is_op("exp"), callback = function(value) return relay.abs(value) end }
    fails("may need rewrite_once", dataflow.rewrite, rule, relay.exp(x))
    rule.rewrite_once = true
    assert.are.equal("exp abs", outline(dataflow.rewrite(rule, module({ x }, relay.exp(x)))))
  end)

  it("stops a rule that multiplies its matches before memory runs out #heavy", function()
    local rule = { pattern = is_op("exp"), callback = function(value)
      return relay.exp(relay.exp(relay.exp(relay.exp(value.args[1]))))
    end }
    fails("has grown to 65537 values in 8 rounds", dataflow.rewrite, rule, relay.exp(x))
  end)

  it("refuses a replacement of another type", function()
    fails("must be float32 { 2, 3 }, not float32 {", dataflow.rewrite,
      { pattern = is_op("exp"),
        callback = function(value) return relay.sum(value) end }, relay.exp(x))
  end)

  it("replaces an operator with several results", function()
    local source = module({ x }, relay.topk(x, { k = 1 }))
    local rule = { pattern = is_op("topk")(a), callback = function(_, found)
      local along = { axis = 1, keepdims = true }
      return relay.tuple({ relay.max(found[a], along), relay.argmax(found[a], along) })
    end }
    assert.are.equal("max argmax", graphs.after(dataflow.rewrite_pass("Top", rule), source))
  end)
end)

describe("partition", function()
  local pattern = is_op("exp")(wildcard()):optional(is_op("tanh"))

  it("makes functions, with their attributes, that a build can run", function()
    local source = module({ x }, relay.tanh(relay.exp(relay.exp(x))))
    local result = pattern:partition(source, { attrs = { Composite = "mine" } })
    assert.are.equal("(exp) (exp tanh)", outline(result))
    assert.are.same({ Composite = "mine", PartitionedFromPattern = "exp_tanh_" },
      result.functions.main.body.op.attrs)
    local input = graphs.tensor({ 2, 3 })
    graphs.assert_same_tensors(graphs.interpret(source, { input }), { relay.build(result)(input) },
      "")
    assert.is_true(ir.structural_equal(result, relay.parse(relay.astext(result))))
  end)

  it("takes one of an operator's several results", function()
    local source = module({ x }, (relay.topk(x, { k = 2 })))
    local result = dataflow.is_tuple_get_item(is_op("topk"), 0):partition(source)
    assert.are.equal("(topk)", outline(result))
    local model = relay.build(result)
    assert.are.same({ { 3, 2 }, { 6, 5 } }, model(nd.array({ { 1, 3, 2 }, { 6, 5, 4 } })):totable())
  end)

  it("takes a smaller match where an inner value has another use, or the check refuses", function()
    local inner = relay.exp(x)
    assert.are.equal("(exp) tanh",
      outline(pattern:partition(module({ x }, relay.tanh(inner), inner))))
    local function check(value) return value.op == "exp" end
    assert.are.equal("(exp) tanh",
      outline(pattern:partition(module({ x }, relay.tanh(inner)), { check = check })))
  end)
end)
