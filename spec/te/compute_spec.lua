-- What formulas mean: reducers, scalars, reads, in-place calls, and very large formulas.

local arrays = require("spec.support.arrays")
local fails = require("spec.support.fails")
local kernels = require("spec.support.kernels")
local tvm = require("tvm")

local ir, nd, te = tvm.ir, tvm.nd, tvm.te

local n, m = te.var("n"), te.var("m")
local A = te.placeholder({ n }, { name = "A" })

local function vector(...) return arrays.of({ select("#", ...) }, { ... }) end

local function scalar(value, dtype) return arrays.of({}, { value }, dtype) end

local function lowered(args) return tvm.lower(te.create_schedule(args[#args]), args) end

local function both_fail(text, args, ...)
  fails(text, tvm.interpret(args), ...)
  fails(text, tvm.build(args), ...)
end

describe("a reduction", function()
  local k = te.reduce_axis({ 0, n })

  local function check(formula, input, expected)
    kernels.check(nil, { A, te.compute({}, formula) }, { input }, expected)
  end

  for name, results in pairs({
    sum = { 3, 0 }, prod = { -24, 1 }, min = { -3, math.huge }, max = { 4, -math.huge },
  }) do
    it("by te." .. name .. " gives its identity when empty", function()
      local function formula() return te[name](A(k), { axis = k }) end
      check(formula, vector(2, -3, 4), scalar(results[1]))
      check(formula, vector(), scalar(results[2]))
    end)
  end

  it("takes only the terms that `where` picks", function()
    check(function() return te.sum(A(k), { axis = k, where = A(k):gt(0) }) end, vector(2, -3, 4),
      scalar(6))
  end)

  it("counts bools as int32", function()
    check(function() return te.sum(A(k):gt(0), { axis = k }) end, vector(2, -3, 4),
      scalar(2, "int32"))
  end)

  it("may begin above 0, and then be empty", function()
    local rest = te.reduce_axis({ 2, n })
    local function formula() return te.sum(A(rest), { axis = rest }) + 1 end
    check(formula, vector(1, 2, 3, 4), scalar(8))
    check(formula, vector(1), scalar(1))
  end)

  it("may have the user's reducer", function()
    local any_bit = te.comm_reducer(function(a, b) return a | b end, function() return 0 end)
    check(function() return any_bit(A(k):astype("uint8"), { axis = k }) end, vector(1, 8, 3),
      scalar(11, "uint8"))
  end)
end)

describe("scalar arguments", function()
  it("may be floats, integers, bools and sizes", function()
    local scale = te.var("scale", { dtype = "float32" })
    local shift = te.var("shift", { dtype = "int32" })
    local negate = te.var("negate", { dtype = "bool" })
    local B = te.compute({ m * 2 }, function(i)
      return te.if_then_else(negate, -scale, scale) * A(i + shift)
    end)
    kernels.check(nil, { A, scale, shift, negate, m, B }, { vector(1, 2, 3, 4), 0.5, 2, true, 1 },
      vector(-1.5, -2))
  end)
end)

describe("a read", function()
  local function count_checks(func)
    return select(2, tostring(func):gsub("checked_index", "")), #func.requirements
  end

  it("that is proved in range costs nothing", function()
    local B = te.compute({ n }, function(i)
      return A(n - 1 - i) + A(i // 2) + te.if_then_else(i:gt(0), A(i - 1), 0)
    end)
    assert.are.same({ 0, 0 }, { count_checks(lowered({ A, B })) })
    kernels.check(nil, { A, B }, { vector(1, 2, 4) }, vector(5, 4, 5))
  end)

  it("that is proved out of range is refused at once", function()
    fails("reads outside 'A': its index i + 1 runs from 1 to n", te.create_schedule,
      te.compute({ n }, function(i) return A(i + 1) end))
  end)

  it("that is linear is checked on entry", function()
    local B = te.compute({ m }, function(i) return A(i * 2) end)
    assert.are.same({ 0, 1 }, { count_checks(lowered({ A, B })) })
    kernels.check(nil, { A, B }, { vector(1, 2, 3) }, vector(1, 3))
    kernels.check(nil, { A, B }, { vector() }, vector())
    both_fail("reads outside 'A'", { A, B }, nd.zeros({ 4 }), nd.zeros({ 3 }))
  end)

  it("is not refused because its ends are too intricate to bound", function()
    local B = A
    for _ = 1, 8 do
      local source, first = B, te.min(B:dim(0), 1)
      B = te.compute({ B:dim(0) - first }, function(i) return source(first + i) end)
    end
    kernels.check(nil, { A, B }, { vector(1, 2, 3, 4, 5, 6, 7, 8, 9, 10) }, vector(9, 10))
  end)

  it("that depends on data is checked in the loop", function()
    local Where = te.placeholder({ m }, { dtype = "int32" })
    local args = { A, Where, te.compute({ m }, function(i) return A(Where(i)) end) }
    assert.are.same({ 1, 0 }, { count_checks(lowered(args)) })
    kernels.check(nil, args, { vector(5, 6, 7), arrays.of({ 2 }, { 2, 0 }, "int32") }, vector(7, 5))
    for _, index in ipairs({ -1, 3 }) do
      both_fail("out of range", args, nd.zeros({ 3 }), nd.array({ 0, index }, { dtype = "int32" }),
        nd.zeros({ 2 }))
    end
  end)

  it("is not checked in an arm that is not chosen", function()
    local B = te.compute({ 20 }, function(i) return te.if_then_else(i:lt(2), A(i * i), 0) end)
    kernels.check(nil, { A, B }, { vector(5, 6) },
      arrays.generate({ 20 }, function(i) return ({ 5, 6 })[i + 1] or 0 end))
    both_fail("out of range", { A, B }, nd.zeros({ 1 }), nd.zeros({ 20 }))
  end)

  it("of a tensor whose extent would be negative is refused on entry", function()
    local Inner = te.compute({ n - 2 }, function(i) return A(i + 1) end, { name = "Inner" })
    local k = te.reduce_axis({ 0, n - 2 })
    local B = te.compute({}, function() return te.sum(Inner(k), { axis = k }) end)
    both_fail("negative extent", { A, B }, nd.zeros({ 1 }), nd.zeros({}))
  end)
end)

describe("a call in place", function()
  local function run_in_place(formula, tail)
    local B = te.compute({ n }, formula)
    local s = te.create_schedule(B)
    s[B]:vectorize(select(2, s[B]:split(s[B]:axes(), 4, { tail = tail })))
    local data = nd.array({ 1, 2, 3, 4, 5, 6 })
    tvm.build(s, { A, B })(data, data)
    return data:totable()
  end

  it("updates each element once", function()
    assert.are.same({ 2, 3, 4, 5, 6, 7 }, run_in_place(function(i) return A(i) + 1 end, "guard"))
  end)

  it("leaves the next row alone when a row ends within a vector", function()
    for width = 1, 15 do
      local rows = te.placeholder({ 3, width }, { dtype = width % 2 == 0 and "uint8" or "float32" })
      local B = te.compute(rows.shape, function(i, j) return rows(i, j) + 1 end)
      local s = te.create_schedule(B)
      s[B]:vectorize(select(2, s[B]:split(B.op.axis[2], 16, { tail = "mask" })))
      local before, expected = {}, {}
      for i = 1, 3 * width do before[i], expected[i] = i, i + 1 end
      local data = nd.array(before, { dtype = rows.dtype }):reshape({ 3, width })
      tvm.build(s, { rows, B })(data, data)
      assert.are.same(expected, data:reshape({ -1 }):totable())
    end
  end)

  it("is refused if an element could be read after it was written", function()
    fails("overlap", run_in_place, function(i) return A(n - 1 - i) end, "guard")
    fails("overlap", run_in_place, function(i) return A(i) + 1 end, "shift")
  end)
end)

describe("a value that is reused thirty times over", function()
  local lua = {
    choose = function(condition, a, b) return condition and a or b end,
    less = function(a, b) return a < b end,
  }
  local symbolic = { choose = te.if_then_else, less = te.lt }

  local function iterate(step, using, x, i)
    for turn = 1, 30 do x = step(using, x, using.less(i % 3, turn % 3)) end
    return x
  end

  local steps = {
    directly = function(_, x) return x * x + 0.125 end,
    ["in a condition"] = function(f, x) return f.choose(f.less(x, 0.25), x * x + 0.25, x / 2) end,
    ["in both arms"] = function(f, x, c) return f.choose(c, x * x + 0.125, x / 2) end,
    ["in an arm and after it"] = function(f, x, c) return f.choose(c, x * x, 0.125) + x / 2 end,
  }
  for name, step in pairs(steps) do
    it("is computed once " .. name, function()
      local B = te.compute({ n }, function(i) return iterate(step, symbolic, A(i), i) end)
      assert.is_true(#tostring(lowered({ A, B })) < 8000)
      local a = vector(0.125, -0.25, 0, 0.25)
      kernels.check(nil, { A, B }, { a },
        arrays.generate({ 4 }, function(i) return iterate(step, lua, a(i), i) end))
    end)
  end

  it("is refused if only separate arms use it", function()
    local function step(f, x, c) return f.choose(c, x * x, 0) + f.choose(~c, x, 0) end
    fails("give some of them their own te.compute", lowered,
      { A, te.compute({ n }, function(i) return iterate(step, symbolic, A(i), i) end) })
  end)
end)

describe("a chain of 1000 stages", function()
  local chain = { A }
  for stage = 1, 1000 do
    chain[stage + 1] = te.compute({ n }, function(i) return chain[stage](i) + 1 end)
  end
  local args = { A, chain[#chain] }

  it("runs under the plain schedule and the automatic one", function()
    kernels.check(nil, args, { vector(1, 2) }, vector(1001, 1002))
  end)

  it("inlines into one loop", function()
    local s = te.create_schedule(args[2])
    for stage = 2, 1000 do s[chain[stage]]:compute_inline() end
    assert.are.equal(1, #ir.collect(tvm.lower(s, args), "For"))
    kernels.check(s, args, { vector(1, 2) }, vector(1001, 1002))
  end)
end)

describe("a scalar", function()
  it("may stand on either side of a tensor", function()
    local V, x = te.placeholder({ 2 }), te.var("x", { dtype = "float32" })
    local B, b = (x - V) * x + x / V + x ^ V, nd.empty({ 2 })
    tvm.interpret({ V, x, B })(nd.array({ 1, 2 }), 4, b)
    assert.are.same({ 3 * 4 + 4 + 4, 2 * 4 + 2 + 16 }, b:totable())
  end)
end)
