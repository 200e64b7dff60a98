local fails = require("spec.support.fails")
local integers = require("spec.support.integers")
local tvm = require("tvm")
local arith, ir, tir = tvm.arith, tvm.ir, tvm.tir
local IntSet = arith.IntSet

local x, y, n = integers.scalar("x"), integers.scalar("y"), integers.size("n")

local function value_of(expression, values) return integers.evaluator(expression)(values) end

local OPERATIONS = {
  function(a, b) return a + b end, function(a, b) return a - b end,
  function(a, b) return a * b end, function(a) return a * math.random(-6, 6) end,
  tir.min, tir.max, tir.floordiv, tir.floormod, tir.truncdiv, tir.truncmod,
  function(a, b) return tir.if_then_else(x:lt(y), a, b) end,
  function(a) return (a * 50):astype("int8"):astype("int64") end,
  function(a, b) return tir.truncdiv(a, 3) * 6 + b + tir.truncmod(a, 3) * 2 end,
  function(a, b) return tir.truncdiv(a * b * 4, math.random(2) == 1 and b or -2) end,
}

local function random_expression(depth)
  if depth == 0 then return ({ x, y, tir.const(math.random(-8, 8)) })[math.random(3)] end
  local operation = OPERATIONS[math.random(#OPERATIONS)]
  return operation(random_expression(depth - 1), random_expression(math.random(0, depth - 1)))
end

describe("an Analyzer", function()
  it("uses bound values and ranges", function()
    local analyzer = arith.Analyzer()
    analyzer:bind(y, x * 4 + 1)
    analyzer:bind(x, { 0, 8 })
    assert.are.equal(1, analyzer:rewrite_simplify(y % 4))
    assert.are.equal(x, analyzer:canonical_simplify(y // 4))
    assert.are.same({ min_value = 1, max_value = 29 }, analyzer:const_int_bound(y))
    assert.are.same({ coeff = 4, base = 1 }, analyzer:modular_set(y))
    fails("already bound", analyzer.bind, analyzer, x, 3)
    fails("depends on itself", analyzer.bind, analyzer, n, n + 1)
    fails("two ends", analyzer.bind, analyzer, n, { 1 })
    assert.are.equal(math.huge, arith.Analyzer():const_int_bound(x).max_value)
  end)

  it("forgets a constraint when its scope ends, even by an error", function()
    local analyzer = arith.Analyzer()
    fails("stop", function()
      local _ <close> = analyzer:constraint_scope(tir.all(n:lt(100), (n % 4):eq(1)))
      local _ <close> = analyzer:constraint_scope((n % 6):eq(3))
      assert.is_true(analyzer:can_prove(n:le(99)))
      assert.are.same({ coeff = 12, base = 9 }, analyzer:modular_set(n))
      error("stop")
    end)
    assert.is_false(analyzer:can_prove(n:le(99)))
  end)

  it("keeps only the power of two of what may wrap", function()
    local analyzer = arith.Analyzer()
    assert.are.same({ coeff = 4, base = 1 }, analyzer:modular_set(x * 12 + 1))
    assert.are.same({ coeff = 12, base = 1 }, analyzer:modular_set(n * 12 + 1))
    assert.are.same({ coeff = 4, base = 2 }, analyzer:modular_set(tir.min(n * 12 + 2, n * 8 + 6)))
  end)

  it("simplifies truncating division of either sign", function()
    local analyzer = arith.Analyzer()
    analyzer:bind(x, { -100, 100 })
    assert.are.equal(x, analyzer:simplify(tir.truncdiv(x, 7) * 7 + tir.truncmod(x, 7)))
    assert.is_true(analyzer:can_prove_equal(tir.truncdiv(x * 6 + 3, 3), x * 2 + 1))
    assert.are.equal(0, analyzer:simplify(tir.truncmod(x * 6, -3)))
    assert.is_false(analyzer:can_prove_equal(tir.truncdiv(x, 2), x // 2))
    local _ <close> = analyzer:constraint_scope(x:ge(0))
    assert.is_true(analyzer:can_prove_equal(tir.truncdiv(x, 2), x // 2))
  end)

  it("agrees with brute force", function()
    for seed = 1, 400 do
      math.randomseed(seed)
      local expression, low = random_expression(3), math.random(-9, 2)
      local analyzer = arith.Analyzer()
      analyzer:bind(x, { low, low + 9 })
      analyzer:bind(y, { -4, 5 })
      local _ <close> = analyzer:constraint_scope((y % 2):eq(seed % 2))
      local bound, modular = analyzer:const_int_bound(expression), analyzer:modular_set(expression)
      local set = analyzer:int_set(expression, { [x] = IntSet.interval(low, low + 8) })
      local exact = integers.evaluator(expression)
      local simplified = integers.evaluator(analyzer:simplify(expression))
      for at_y = -4 + seed % 2, 4, 2 do
        local min = value_of(set.min_value, { [y] = at_y })
        local max = value_of(set.max_value, { [y] = at_y })
        for at_x = low, low + 8 do
          local value = exact({ [x] = at_x, [y] = at_y })
          local rest = modular.coeff == 0 and value or value % modular.coeff
          if simplified({ [x] = at_x, [y] = at_y }) ~= value or rest ~= modular.base
            or value < math.max(min, bound.min_value) or value > math.min(max, bound.max_value) then
            error(("seed %d: %s at %d, %d"):format(seed, expression, at_x, at_y))
          end
        end
      end
    end
  end)
end)

describe("an IntSet", function()
  it("joins and meets, with infinite and symbolic ends", function()
    local few, rest = IntSet.interval(0, 3), IntSet.interval(n + 4, math.huge)
    assert.are.equal("[0, inf]", tostring(few:union(rest)))
    assert.is_true(few:intersect(rest):is_nothing())
    assert.are.same(few, few:union(IntSet.nothing()):intersect(IntSet.everything()))
    assert.is_true(IntSet.single_point(n):is_single_point())
    assert.are.equal("[n, n + 6]", tostring(arith.Analyzer():int_set(x * 2 + n, { [x] = few })))
    fails("an end must be", IntSet.interval, 0.5, 1)
    fails("an end must be", IntSet.interval, 0)
  end)
end)

describe("linear expressions", function()
  it("are taken apart", function()
    local parts = arith.detect_linear_equation(x * 4 + (y + 1) * n - x, { x, y })
    assert.are.same({ 3, n, n }, parts)
    assert.are.same({}, arith.detect_linear_equation(x * y, { x, y }))
    assert.are.same({}, arith.detect_linear_equation(x // 2, { x }))
  end)

  it("give exactly the values for which a comparison always holds", function()
    for seed = 1, 200 do
      math.randomseed(seed)
      local compare = ({ tir.lt, tir.le, tir.gt, tir.ge, tir.eq })[math.random(5)]
      local slope = math.random(1, 4) * (seed % 2 * 2 - 1)
      local condition = compare(x * slope + y * math.random(-2, 2), n + math.random(-9, 9))
      local set = arith.deduce_bound(x, condition, nil, { [y] = IntSet.interval(-1, 2) })
      local holds = integers.evaluator(condition)
      for at_x = -20, 20 do
        local values, always = { [x] = at_x, [n] = seed % 7 }, true
        for at_y = -1, 2 do
          values[y] = at_y
          always = always and holds(values) == 1
        end
        assert(always == (value_of(set.min_value, values) <= at_x
          and at_x <= value_of(set.max_value, values)), seed)
      end
    end
  end)

  it("need a hint for the sign of a symbolic slope", function()
    assert.is_true(arith.deduce_bound(x, (x * n):le(100)):is_nothing())
    local set = arith.deduce_bound(x, (x * n):le(100), { [n] = IntSet.interval(1, math.huge) })
    assert.is_true(ir.structural_equal(100 // n, set.max_value))
  end)
end)
