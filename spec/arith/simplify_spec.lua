local arith = require("tvm.arith")
local integers = require("spec.support.integers")
local ir = require("tvm.ir")
local tir = require("tvm.tir")

local size, axis, scalar, call = integers.size, integers.axis, integers.scalar, integers.call
local min, max, select = tir.min, tir.max, tir.if_then_else

local function becomes(expected, expression, facts)
  assert.are.equal(tostring(expected), tostring(arith.simplify(expression, facts)))
end

local function stays(expression, facts) becomes(expression, expression, facts) end

local function values_after_simplifying(expression, x, points, facts)
  local evaluate, values = integers.evaluator(arith.simplify(expression, facts)), {}
  for position, point in ipairs(points) do values[position] = evaluate({ [x] = point }) end
  return values
end

describe("arith.simplify", function()
  local n, H, W = size("n"), size("H"), size("W")
  local o, v, i, j = axis("o", 100), axis("v", 4), axis("i", 16), axis("j", 3)
  local x, y = scalar("x"), scalar("y")
  local A = ir.make("Buffer", { name = "A", dtype = "float32", shape = { n } })

  it("orders terms alike however many nodes were made before", function()
    local texts = {}
    for _ = 1, 40 do
      local a, b, c = scalar("a"), scalar("b"), scalar("c")
      local sum = select(c:lt(a), 3, 7) + select(c:lt(b), 3, 7) + select(a:lt(c), 5, 9)
      texts[tostring(arith.simplify(sum))] = true
    end
    assert.is_nil(next(texts, next(texts)))
  end)
  local function load(index, buffer)
    return ir.make("Load", { buffer = buffer or A, indices = { index } })
  end

  it("orders a sum from the oldest variable to the constant", function()
    becomes(n + o * 64 + i + 2, 3 + i + (o * 8) * 8 + n - 1)
    becomes(5 - i, -(i - 5))
    assert.are.equal(7, arith.simplify(i + 7 - i))
    assert.are.equal(2.5, arith.simplify(2.5))
  end)

  it("undoes a split", function()
    becomes(o, (o * 16 + i) // 16)
    becomes(i, (o * 16 + i) % 16)
    becomes(o * 4 + v, (o * 64 + v * 16 + i) // 16)
    becomes(o // 2, (o * 3 + j) // 6)
    becomes(o % 2 * 3 + j, (o * 3 + j) % 6)
    becomes(n * 20, n * 1280 // 64)
  end)

  it("undoes a fusion", function()
    local f = axis("f", n)
    becomes(x, x // 8 * 8 + x % 8)
    becomes(f * 64, f // 56 * 3584 + f % 56 * 64)
    becomes(f, f // 35 * 35 + f // 7 % 5 * 7 + f % 7)
    becomes(f, f // 7 // 5 * 35 + f // 7 % 5 * 7 + f % 7)
    becomes(f, f // 35 * 35 + f % 35 // 7 * 7 + f % 35 % 7)
    becomes(f % 35, f // 7 % 5 * 7 + f % 7)
    becomes(f % 4, f - f // 4 * 4)
    local g = o * 16 + i
    becomes(o * 16 + i, g // 14 // 14 * 196 + g // 14 % 14 * 14 + g % 14)
  end)

  it("merges nested divisions", function()
    becomes((n + 7) // 8, ((n + 1) // 2 + 3) // 4)
    becomes(n % 4, n % 12 % 4)
    becomes(n // 4 % 3, n % 12 // 4)
  end)

  it("undoes splits and fusions by sizes", function()
    local h, w, f, g = axis("h", H), axis("w", W), axis("f", H * W), axis("g", n * H * W)
    becomes(h, (h * W + w) // W)
    becomes(w, (h * W + w) % W)
    becomes(h, (h * W + W - 1 - w) // W)
    becomes(f * 64, f // W * W * 64 + f % W * 64)
    becomes(f // W, f // W % H)
    becomes(g, (g // W // H * H + g // W % H) * W + g % W)
    becomes(g, (g // (H * W) * H + g % (H * W) // W) * W + g % (H * W) % W)
    becomes(o // H, (o * W + w) // (W * H), { H:gt(0) })
  end)

  it("undoes them by sums of sizes", function()
    local w, f = axis("w", W - 2), axis("f", (H - 2) * (W - 2))
    becomes(o, (o * (W - 2) + w) // (W - 2))
    becomes(w, (o * (W - 2) + w) % (W - 2))
    becomes(f, f // (W - 2) * (W - 2) + f % (W - 2), { W:ge(2) })
  end)

  it("remembers that a size may be 0", function()
    assert.is_false(arith.equal(n * 64 * H // (64 * H), n))
    assert.is_false(arith.equal(n // W * W + n % W, n))
    becomes(n, n * 64 * H // (64 * H), { H:gt(0) })
    becomes(0, n * H % H)
    becomes(0, n // 0)
  end)

  it("substitutes a variable that has one value", function()
    local t = axis("t", 167)
    becomes(j + 996, t * 6 + j, { tir.logical_not((t * 6 + 6):le(1000)) })
    becomes(o, axis("unit", 1) * 5 + o)
  end)

  it("writes equal comparisons alike", function()
    for _, guard in ipairs({
      (o * 6 + j):lt(n), (n - j):gt(o * 6), (j + 1 + o * 6):le(n), (o * 12 + j * 2):lt(n * 2),
      tir.logical_not(n:le(o * 6 + j)),
    }) do
      becomes("o * 6 + j < n", guard)
    end
    becomes(o:lt(10), (o * 16 + i):lt(160))
    becomes(o:lt(12), (o // 4):le(2))
    becomes(tir.le(1, o + j), (o + j - 1):ge(0))
    becomes(i:eq(n), (n * 2 - i * 2):eq(0))
  end)

  it("drops the implied side of a conjunction or a disjunction", function()
    becomes(i:lt(4), tir.all(i:lt(4), i:lt(8)))
    becomes(i:lt(8), tir.any(i:lt(4), i:lt(8)))
    becomes(false, tir.all(i:lt(n), i:gt(n)))
    becomes(true, tir.any(i:lt(n), i:ge(n)))
  end)

  it("keeps a clamp on a read beside a guard, since both sides are evaluated", function()
    stays(tir.all(i:lt(n), load(min(i, n - 1)):gt(0)))
  end)

  it("assumes a condition in its arms", function()
    becomes(select(i:lt(4), load(o), 0), select(i:lt(4), load((o * 4 + i) // 4), 0))
    becomes(select(i:lt(n), 1, 3), select(i:lt(n), select(i:le(n), 1, 2), 3))
    local positive = load(i):gt(0)
    becomes(select(positive, 1, 3), select(positive, select(positive, 1, 2), 3))
  end)

  it("forgets facts about loads, which a store could change", function()
    local value = load(i, ir.make("Buffer", { name = "B", dtype = "int32", shape = { 16 } }))
    stays(value:lt(9), { value:lt(5) })
    becomes(true, select(value:lt(5), value:lt(9), true))
  end)

  it("sees through bindings", function()
    local function bind(value, body)
      return ir.make("Bind", { var = x, value = value, body = body })
    end
    becomes(o + 3, bind(i + 3 - i, x + o))
    becomes(o, bind(i + 1, (o * 17 + x) // 17))
    stays(bind(i + 1, x * x))
  end)

  it("assumes the range of a reduction's axis only inside it", function()
    local k = ir.make("Var", {
      name = "k", role = "reduce", dtype = "int64", min = tir.const(0), extent = W,
    })
    local reducer = ir.make("Reducer", {
      name = "sum", lhs = { x }, rhs = { y }, result = x + y, identity = tir.const(0),
    })
    local function sum(source)
      return ir.make("Reduce", { reducer = reducer, axis = { k }, source = source })
    end
    becomes(max(W, 1) * 2 + sum(k), sum((o * W + k) % W) + max(W, 1) * 2)
  end)

  it("sees through casts that keep the value", function()
    becomes(i + 1, (i:astype("int32") + 1):astype("int64"))
    stays((o * 3):astype("int8"):astype("int64"))
    becomes(true, (i + 1):astype("bool"))
    local byte = scalar("byte", "uint8")
    becomes(byte:astype("int32"), byte:astype("int64"):astype("int32"))
  end)

  it("drops only the checks that cannot fail", function()
    becomes(i + 1, call("checked_index", i + 1, 17, true))
    becomes(i - 1, call("checked_index", i - 1, 15, i:ge(1)))
    becomes(x, call("checked_index", x, n, false))
    stays(call("checked_index", i + 1, 16, true))
    stays(call("checked_index", x, 1, true))
  end)

  it("keeps the mask marker until the guard is constant", function()
    becomes(call("masked", i:lt(n)), call("masked", (i + 1):le(n)))
    becomes(true, call("masked", i:lt(16)))
    becomes(true, i:le(n), { call("masked", i:lt(n)) })
  end)

  it("simplifies only the scalar integer parts of floats and vectors", function()
    local z = scalar("z", "float32")
    stays(z + 1 - z)
    stays(z * 0)
    stays(tir.logical_not(z:lt(1)))
    becomes(load(o) + z, load((o * 16 + i) // 16) + z)
    local function ramp(base)
      return ir.make("Ramp", { base = base, stride = tir.const(1), dtype = "int64x4" })
    end
    becomes(load(ramp(o)), load(ramp(o + i - i)))
    local all_lanes = ir.make("Broadcast", { value = i:lt(16), dtype = "boolx4" })
    becomes(ramp(o), select(call("masked", all_lanes), ramp(o), ramp(i)))
  end)

  it("lets data wrap", function()
    local narrow = scalar("narrow", "int8")
    stays(x * 4 // 4)
    stays(narrow * 4 // 4)
    stays((i * (1 << 62)) // (1 << 62))
    assert.is_false(arith.prove(x:lt(x + 1)))
    assert.is_false(arith.prove(narrow:lt(narrow + 1)))
    becomes(x, x + y - y)
    becomes(x, x * 4 // 4, { x:ge(0), x:lt(n * H) })
  end)

  it("keeps minima and maxima of negative multiples apart", function()
    local facts, points = { x:ge(-100), x:le(100) }, { 0, 2, 5 }
    assert.are.same({ -4, -4, -10 }, values_after_simplifying(min(x * -2, -4), x, points, facts))
    assert.are.same({ 0, -4, -4 }, values_after_simplifying(max(x * -2, -4), x, points, facts))
    assert.is_true(arith.equal(min(x * 2, -4), min(x, -2) * 2, facts))
    becomes(-4, min(x * 0, -4))
    becomes(4, max(x * 0, 4))
  end)

  it("keeps a difference of quotients", function()
    local facts, points = { x:ge(0), x:le(1000) }, { 0, 1, 2, 3, 4, 5 }
    assert.are.same({ 1, 2, 2, 1, 2, 2 },
      values_after_simplifying((x + 5) // 3 - x // 3, x, points, facts))
    assert.are.same({ 1, 2, 1, 1, 2, 1 },
      values_after_simplifying((x + 5) // 3 - (x + 1) // 3, x, points, facts))
  end)

  it("tells flooring from truncating", function()
    for _, case in ipairs({ { -7, 2, { -4, 1, -3, -1 } }, { 7, -2, { -4, -1, -3, 1 } } }) do
      local results = {}
      for position, divide in ipairs({ tir.floordiv, tir.floormod, tir.truncdiv, tir.truncmod }) do
        results[position] = arith.simplify(divide(x, y), { x:eq(case[1]), y:eq(case[2]) })
      end
      assert.are.same(case[3], results)
    end
    becomes(o // 4, tir.truncdiv(o, 4))
    stays(tir.truncdiv(o - 5, 4))
  end)

  it("finishes on deep sharing and long chains", function()
    local shared, selected, powered, clamped, joined = i, i, n + H + W, x, tir.const(true)
    for step = 1, 300 do
      shared = shared // 3 + shared % 5
      selected = select(selected:lt(n + step), selected + 1, selected - 1)
      powered = powered * powered + 1
      clamped = max(min(clamped + 1, n + step), H - step)
      joined = tir.all(joined, scalar("z"):lt(n))
    end
    for _, expression in ipairs({ shared, selected, powered, clamped, joined }) do
      assert.is_true(tir.is_expr(arith.simplify(expression)))
    end
  end)

  it("names what is wrong with its arguments", function()
    assert.error_matches(function() arith.simplify(n, { n }) end, "a fact must be a bool")
    assert.error_matches(function() arith.simplify(n, n:gt(0)) end, "facts must be a list")
    assert.error_matches(function() arith.prove(n) end, "condition must be a bool")
    assert.error_matches(function() arith.bounds(load(i)) end, "expected an integer expression")
  end)
end)
