local ir = require("tvm.ir")
local nd = require("tvm.runtime.nd")
local nodes = require("spec.support.nodes")
local tir = require("tvm.tir")

local var = nodes.var

describe("the printer", function()
  local a, b, c = var("a"), var("b"), var("c")

  it("writes only the parentheses that Lua needs", function()
    for text, expr in pairs({
      ["a + b * c"] = a + b * c,
      ["(a + b) * c"] = (a + b) * c,
      ["a - b - c"] = a - b - c,
      ["a - (b - c)"] = a - (b - c),
      ["a * (b // c)"] = a * (b // c),
      ["a << b + 1 & c"] = a << b + 1 & c,
      ["not (a < b) and (b == c or c <= a)"] = tir.all(~a:lt(b), tir.any(b:eq(c), a:ge(c))),
      ["truncdiv(a, -2)"] = tir.truncdiv(a, -2),
      ["exp(float32(min(a, b)))"] = tir.exp(tir.min(a, b)),
    }) do
      assert.are.equal(text, tostring(expr))
    end
  end)

  it("writes integer expressions that Lua reads back with the same value", function()
    math.randomseed(1)
    local symbols = { "+", "-", "*", "&", "|", "~" }
    local function random_text(depth)
      if depth == 0 then return ({ "a", "b", "c", "-3", "5" })[math.random(5)] end
      local symbol = symbols[math.random(#symbols)]
      local left, right = random_text(depth - 1), random_text(math.random(depth) - 1)
      return ("(%s %s %s)"):format(left, symbol, right)
    end
    local function run(text, scope) return load("return " .. text, text, "t", scope)() end
    for _ = 1, 200 do
      local text, numbers = random_text(4), { a = 11, b = -7, c = 29 }
      local printed = tostring(run(text, { a = a, b = b, c = c }))
      assert.are.equal(run(text, numbers), run(printed, numbers))
    end
  end)

  it("writes the shortest floats that read back", function()
    assert.are.equal("0.1", tostring(tir.const(0.1, "float32")))
    assert.are.equal("100.0", tostring(tir.const(100, "float16")))
    assert.are.equal("-inf", tostring(-tir.infinity("float32")))
    assert.are.equal("18446744073709551615", tostring(tir.max_value("uint64")))
    math.randomseed(2)
    for _, dtype in ipairs({ "bfloat16", "float32", "float64" }) do
      for _ = 1, 100 do
        local constant = tir.const(math.random() * 10.0 ^ math.random(-30, 30), dtype)
        assert.are.equal(constant.value, tir.const(tonumber(tostring(constant)), dtype).value)
      end
    end
  end)

  it("tells apart variables of one name, and takes names as text", function()
    local i = var("i")
    assert.are.equal("i + i_1 + i_2 + i", tostring(i + var("i_1") + var("i") + i))
    assert.are.equal("%s%n + 1", tostring(var("%s%n") + 1))
  end)

  it("writes loops in the manner of Lua", function()
    local n, i, j = nodes.size("n"), var("i"), var("j")
    local A, sum = nodes.buffer("A", { n, 4 }), nodes.buffer("sum", {})
    local add = nodes.store(sum, {}, nodes.load(sum) + nodes.load(A, i, j))
    local clear = nodes.store(sum, {}, 0.0)
    local last = ir.make("If", { condition = j:eq(1), if_true = add, if_false = clear })
    local branch = ir.make("If", { condition = j:eq(0), if_true = clear, if_false = last })
    local inner = nodes.loop(j, 3, branch, "unrolled"):with({ min = 1 })
    local body = nodes.loop(i, n, ir.make("Allocate", { buffer = sum, body = inner }), "parallel")
    local even = ir.make("Requirement", { condition = (n % 2):eq(0), message = 'an "even" n' })
    assert.are.equal([[
function f(A: float32[n, 4], a: int64)
  assert(n % 2 == 0, "an \"even\" n")
  for i in parallel(n) do
    local sum = allocate(float32[])
    for j in unrolled(1, 4) do
      if j == 0 then
        sum[] = 0.0
      elseif j == 1 then
        sum[] = sum[] + A[i][j]
      else
        sum[] = 0.0
      end
    end
  end
end]], tostring(nodes.func({ A, a }, body, { even })))
    assert.are.equal([[Requirement { condition = n % 2 == 0, message = "an \"even\" n" }]],
      tostring(even))
  end)

  it("lists a graph's values once each", function()
    local x = nodes.graph_var("x", { 2 })
    local bias = ir.make("Constant", { data = nd.array({ 1, 0.5 }), type = x.type })
    local sum = nodes.graph_call("add", { x, bias }):with({ name = "layer" })
    local body = nodes.graph_call("concatenate", { sum, sum }, { axis = 0 })
    assert.are.equal([[
function(x: float32[2])
  %1 = tensor(1.0, 0.5) -- float32[2]
  %2 = add(x, %1) -- float32[2], "layer"
  %3 = concatenate(%2, %2, { axis = 0 }) -- float32[2]
  return %3
end]], tostring(ir.make("Function", { params = { x }, body = body })))
  end)

  it("stays short for what is heavily shared", function()
    assert.is_true(#tostring(nodes.repeated(200, a, function(e) return e * e end)) < 30000)
    local store = nodes.store(nodes.buffer("A", {}), {}, 0.0)
    local branches = nodes.repeated(60, store, function(body)
      return ir.make("If", { condition = a:lt(b), if_true = body, if_false = body })
    end)
    local _, lines = tostring(branches):gsub("\n", "")
    assert.is_true(lines < 20000, "in full there are 2^60 lines")
  end)

  it("takes chains of 100000", function()
    local sum = tostring(nodes.repeated(100000, a, function(e) return e + b end))
    assert.are.equal(100000, select(2, sum:gsub("%+", "")))
    local lets = nodes.repeated(100000, nodes.seq(), function(body)
      return ir.make("Let", { var = var("v"), value = a, body = body })
    end)
    assert.is_truthy(tostring(lets):find("local v_99999 = a", 1, true))
    local calls = nodes.repeated(100000, nodes.graph_var("x", {}), function(value)
      return nodes.graph_call("abs", { value })
    end)
    assert.is_truthy(tostring(calls):find("return %100000", 1, true))
  end)
end)
