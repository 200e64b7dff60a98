local ir = require("tvm.ir")
local nd = require("tvm.runtime.nd")
local nodes = require("spec.support.nodes")
local plugin = require("tvm.plugin")
local tir = require("tvm.tir")
local tvm = require("tvm")

local buffer, func, loop = nodes.buffer, nodes.func, nodes.loop
local read, store = nodes.load, nodes.store

local function interpret(...) plugin["tir.interpret"](...) end

local function assert_fails(text, ...)
  local args = table.pack(...)
  assert.error_matches(function() interpret(table.unpack(args, 1, args.n)) end, text, 1, true)
end

describe("the interpreter", function()
  local n, m = nodes.size("n"), nodes.size("m")
  local i, j = nodes.var("i"), nodes.var("j")
  local A, B, M = buffer("A", { n }), buffer("B", { n }), buffer("M", { n, m })

  local function mapped(value, values)
    local result = nd.zeros({ #values })
    interpret(func({ A, B }, loop(i, n, store(B, { i }, value))), nd.array(values), result)
    return result:totable()
  end

  local sum, scale = buffer("sum", {}), nodes.var("scale", "float32")
  local row_sums = func({ M, scale, B }, loop(i, n, ir.make("Allocate", {
    buffer = sum,
    body = nodes.seq(
      store(sum, {}, 0.0),
      loop(j, m, store(sum, {}, read(sum) + read(M, i, j))),
      store(B, { i }, read(sum) * scale)),
  }), "parallel"))

  it("runs loops over sizes that it takes from the shapes", function()
    local result = nd.zeros({ 2 })
    interpret(row_sums, nd.array({ { 1, 2, 3 }, { 4, 5, 6 } }), 0.5, result)
    assert.are.same({ 3, 7.5 }, result:totable())
    interpret(row_sums, nd.zeros({ 2, 0 }), 1, result)
    assert.are.same({ 0, 0 }, result:totable())
  end)

  it("honours strides", function()
    local result = nd.zeros({ 2 })
    interpret(row_sums, nd.array({ { 1, 2, 3 }, { 4, 5, 6 } }):slice(1, 1, 3), 1, result)
    assert.are.same({ 5, 11 }, result:totable())
  end)

  it("solves for a size that appears only in a formula", function()
    local C, result = buffer("C", { 2 * n + 1 }), nd.zeros({ 7 })
    local write_size = func({ C }, store(C, { 0 }, n:astype("float32")))
    interpret(write_size, result)
    assert.are.equal(3, result:get(0))
    assert_fails("must have extent 2 * n + 1", write_size, nd.zeros({ 8 }))
  end)

  it("checks its arguments", function()
    local matrix, result = nd.zeros({ 2, 3 }), nd.zeros({ 2 })
    assert_fails("takes 3 arguments, but got 1", row_sums, matrix)
    assert_fails("('M') must be a tensor", row_sums, 1, 1, result)
    assert_fails("('scale') must be a number", row_sums, matrix, result, result)
    assert_fails("must have rank 2", row_sums, result, 1, result)
    assert_fails("dtype float32", row_sums, matrix, 1, nd.zeros({ 2 }, { dtype = "int8" }))
    assert_fails("('B') must have extent n = 2", row_sums, matrix, 1, nd.zeros({ 3 }))
    local even = ir.make("Requirement", { condition = (m % 2):eq(0), message = "m is odd" })
    assert_fails("m is odd", row_sums:with({ requirements = { even } }), matrix, 1, result)
  end)

  it("checks each index against its own axis", function()
    local matrix = nd.zeros({ 2, 3 })
    assert_fails("index 3 is out of range for axis 1 of 'M'",
      func({ M }, store(M, { 0, 3 }, 1.0)), matrix)
    assert_fails("index -1 is out of range for axis 1 of 'M'",
      func({ M }, store(M, { 0, 0 }, read(M, 1, -1))), matrix)
  end)

  it("reads only the chosen arm, and only active elements", function()
    local inside = (i + 1):lt(n)
    assert.are.same({ 2, 3, 9 }, mapped(tir.if_then_else(inside, read(A, i + 1), 9), { 1, 2, 3 }))
    assert.are.same({ 2, 3, 0 }, mapped(read(A, i + 1):with({ predicate = inside }), { 1, 2, 3 }))
  end)

  it("fails at a checked index only where it is active", function()
    local function checked(active)
      local args = { i + 1, n, active }
      return ir.make("Call", { intrinsic = "checked_index", args = args }):astype("float32")
    end
    assert.are.same({ 1, 2 }, mapped(checked(i:eq(0)), { 0, 0 }))
    assert.error_matches(function() mapped(checked(true), { 0, 0 }) end, "index 2 is out of range")
  end)

  it("poisons each fresh allocation", function()
    local body = nodes.seq(store(B, { i }, read(sum)), store(sum, {}, 1.0))
    local result = nd.zeros({ 2 })
    interpret(func({ B }, loop(i, n, ir.make("Allocate", { buffer = sum, body = body }))), result)
    for _, value in ipairs(result:totable()) do assert.is_true(value ~= value) end
  end)

  it("refuses a variable or a buffer outside its scope", function()
    local fill = store(B, { i }, 1.0)
    local after_loop = func({ B }, nodes.seq(loop(i, n, fill), fill))
    assert_fails("'i' has no value", after_loop, nd.zeros({ 2 }))
    assert_fails("'sum' is used outside its scope", func({}, store(sum, {}, 1.0)))
  end)

  it("runs lets, branches and specialised bodies", function()
    local branch = ir.make("If", {
      condition = ir.make("Call", { intrinsic = "masked", args = { j:lt(3) } }),
      if_true = store(B, { i }, nodes.bind(scale, j / 2, scale * scale)),
      if_false = store(B, { i }, -1.0),
    })
    local let = ir.make("Let", { var = j, value = i + 1, body = branch })
    local body = ir.make("Specialize", { conditions = { i:eq(0) }, body = let })
    local result = nd.zeros({ 3 })
    interpret(func({ B }, loop(i, n, body)), result)
    assert.are.same({ 0.25, 1, -1 }, result:totable())
  end)

  it("computes the maths that Lua does", function()
    for _, name in ipairs({ "exp", "log", "sqrt", "sin", "cos", "floor", "ceil", "abs" }) do
      local expected = string.unpack("f", string.pack("f", math[name](1.75)))
      assert.are.same({ expected }, mapped(tir[name](read(A, i)), { 1.75 }))
    end
    assert.are.same({ 0, 0.5, 1 }, mapped(tir.sigmoid(read(A, i)), { -1000, 0, 1000 }))
  end)

  it("calls registered functions, and passes on their errors", function()
    tvm.register_func("spec.interpreter.set", function(tensor, value)
      assert(value > 0, "not positive")
      tensor:set(0, value)
    end, { override = true })
    local call = ir.make("CallPacked", { name = "spec.interpreter.set", args = { B, scale } })
    local result = nd.zeros({ 1 })
    interpret(func({ B, scale }, call), result, 2.5)
    assert.are.same({ 2.5 }, result:totable())
    assert_fails("not positive", func({ B, scale }, call), result, -1)
    assert_fails("no function is registered", func({}, ir.make("CallPacked", { name = "absent" })))
  end)

  it("computes a shared expression once", function()
    local doubled = nodes.repeated(100, read(A, i), function(e) return e + e end)
    assert.are.same({ 2.0 ^ 100, 3 * 2.0 ^ 100 }, mapped(doubled, { 1, 3 }))
  end)

  it("reports an expression that is too deep for the stack", function()
    local deep = nodes.repeated(300000, read(A, i), function(e) return e + scale end)
    assert_fails("nested too deeply", func({ A, scale }, loop(i, n, store(A, { i }, deep))),
      nd.zeros({ 1 }), 1)
  end)
end)
