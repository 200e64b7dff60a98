local fails = require("spec.support.fails")
local integers = require("spec.support.integers")
local tvm = require("tvm")
local arith, tir = tvm.arith, tvm.tir

local function product(a, b)
  local result = {}
  for i, row in ipairs(a) do
    result[i] = {}
    for j = 1, #b[1] do
      result[i][j] = 0
      for k, entry in ipairs(row) do result[i][j] = result[i][j] + entry * b[k][j] end
    end
  end
  return result
end

-- Calls `visit` at each point of the ranges where the relations hold.
local function each_solution(constraints, values, visit)
  local relations = {}
  for i, relation in ipairs(constraints.relations) do
    relations[i] = integers.evaluator(relation)
  end
  local function search(position)
    local var = constraints.variables[position]
    if not var then
      for _, holds in ipairs(relations) do
        if holds(values) == 0 then return end
      end
      return visit(values)
    end
    local min, stop = table.unpack(constraints.ranges[var])
    for value = integers.evaluator(min)(values), integers.evaluator(stop)(values) - 1 do
      values[var] = value
      search(position + 1)
    end
  end
  search(1)
end

describe("extended Euclid", function()
  it("gives the greatest common divisor as a combination", function()
    for a = -15, 15 do
      for b = -15, 15 do
        local expected = 0
        for d = 1, 15 do
          if a % d == 0 and b % d == 0 and (a ~= 0 or b ~= 0) then expected = d end
        end
        local gcd, x, y = arith.extended_euclidean(a, b)
        assert(gcd == expected and a * x + b * y == gcd)
      end
    end
    assert.are.equal(1, (arith.extended_euclidean(math.maxinteger, math.maxinteger - 1)))
    fails("expected an integer", arith.extended_euclidean, math.mininteger, 0)
  end)
end)

describe("the Smith normal form", function()
  it("is diagonal, and each entry divides the next", function()
    for seed = 1, 200 do
      math.randomseed(seed)
      local matrix, width = {}, math.random(4)
      for i = 1, math.random(4) do
        matrix[i] = {}
        for j = 1, width do matrix[i][j] = math.random(-6, 6) * math.random(0, 1) end
      end
      local form = arith.smith_normal_form(matrix)
      assert.are.same(form.diagonal, product(product(form.left, matrix), form.right))
      assert.are.same(matrix, product(product(matrix, form.right), form.right_inverse))
      for i, row in ipairs(form.diagonal) do
        local previous = i > 1 and form.diagonal[i - 1][i - 1] or 1
        for j, entry in ipairs(row) do
          assert(entry == 0 or i == j and entry > 0 and previous > 0 and entry % previous == 0)
        end
      end
    end
    fails("beyond 64 bits", arith.smith_normal_form, { { 1 << 40, 3 }, { 5, (1 << 40) + 1 } })
  end)
end)

describe("solve_linear_equations", function()
  local x, y, z = integers.scalar("x"), integers.scalar("y"), integers.scalar("z")
  local n = integers.size("n")

  it("finds a single solution, or that there is none", function()
    local solved = arith.solve_linear_equations({ (x + y):eq(20), (x - y):eq(10) }, { x, y })
    assert.are.same({ 15, 5 }, { solved.src_to_dst[x], solved.src_to_dst[y] })
    assert.are.same({ {}, {} }, { solved.dst.variables, solved.dst.relations })
    solved = arith.solve_linear_equations({ (x * 2 + y * 4):eq(7) }, { x, y })
    assert.are.equal("false", tostring(solved.dst.relations[1]))
  end)

  it("maps the solutions one to one", function()
    for seed = 1, 120 do
      math.randomseed(seed)
      local function term(var) return var * math.random(-3, 3) end
      local equations, ranges = {}, {}
      for i = 1, math.random(2) do
        equations[i] = (term(x) + term(y) + term(z)):eq(term(n) + math.random(-3, 3))
      end
      if seed % 5 == 0 then table.insert(equations, tir.le(x * y, 2)) end
      for _, var in ipairs({ x, y, z }) do
        ranges[var] = { math.random(-3, 0), math.random(1, 3) }
      end
      local solved = arith.solve_linear_equations(equations, { x, y, z }, ranges)
      local expected, found = {}, {}
      each_solution(solved.src, { [n] = seed % 3 }, function(values)
        expected[("%d %d %d"):format(values[x], values[y], values[z])] = 1
      end)
      each_solution(solved.dst, { [n] = seed % 3 }, function(values)
        local old = {}
        for var, value in pairs(solved.src_to_dst) do
          old[var] = integers.evaluator(value)(values)
        end
        for var, value in pairs(solved.dst_to_src) do
          assert.are.equal(values[var], integers.evaluator(value)(old))
        end
        local key = ("%d %d %d"):format(old[x], old[y], old[z])
        found[key] = (found[key] or 0) + 1
      end)
      assert.are.same(expected, found, "seed " .. seed)
    end
  end)
end)
