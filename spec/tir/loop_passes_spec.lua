local codegen = require("spec.support.codegen")
local L = require("spec.support.loops")
local tvm = require("tvm")
local ir, nd, te, tir = tvm.ir, tvm.nd, tvm.te, tvm.tir
local transform = tir.transform

local function count(root, kind) return #ir.collect(root, kind) end

describe("LoopPartition", function()
  local rows, columns = L.size("rows"), L.size("columns")
  local A, B = L.buffer("A", { rows, columns }), L.buffer("B", { rows, columns })

  local function stencil(outer_loop)
    return L.func({ A, B }, outer_loop(rows, function(y)
      return L.serial(columns, function(x)
        return L.seq(L.store(B, { y, x }, 0), L.serial({ -1, 3 }, function(k)
          local is_inside = tir.likely(tir.all(y:ge(2), (y + 1):lt(rows), (x + k):ge(0),
            (x + k):lt(columns)))
          local term = tir.if_then_else(is_inside, L.load(A, y - 2, x + k), -1)
          return L.store(B, { y, x }, L.load(B, y, x) + term)
        end))
      end)
    end))
  end

  it("leaves the middle of a stencil with no condition", function()
    local rows_loops = transform.LoopPartition()(stencil(L.serial)).body.statements
    assert.are.equal(3, #rows_loops)
    local columns_loops = rows_loops[2].body.statements
    assert.are.equal(3, #columns_loops)
    assert.are.equal(0, count(columns_loops[2], "Select"))
  end)

  it("keeps the meaning at sizes where the borders meet", function()
    for _, loop in ipairs({ L.serial, L.parallel }) do
      for _, shape in ipairs({ { 1, 1 }, { 2, 5 }, { 3, 2 }, { 4, 1 }, { 7, 9 } }) do
        L.assert_agrees(stencil(loop), { L.whole_numbers(shape) }, shape)
      end
    end
  end)

  it("drops the guard from full tiles", function()
    local n = L.size("n")
    local C = L.buffer("C", { n })
    local func = L.func({ C }, L.serial((n + 7) // 8, function(tile)
      return L.vectorized(8, function(lane)
        local i = tile * 8 + lane
        return L.when(tir.likely(i:lt(n)), L.store(C, { i }, i))
      end)
    end))
    local full, tail = table.unpack(transform.LoopPartition()(func).body.statements)
    assert.are.same({ 0, 1 }, { count(full, "If"), count(tail, "If") })
    for _, size in ipairs({ 1, 8, 19 }) do L.assert_agrees(func, {}, { size }) end
  end)

  it("takes a likely condition as a fact that proves a read", function()
    local X = te.placeholder({ 5 }, { name = "X" })
    local Y = te.compute({ 5 }, function(i)
      return te.if_then_else(te.likely(i:ge(1)), X(i - 1), 0)
    end)
    assert.not_matches("checked_index", tostring(te.lower(te.create_schedule(Y), { X, Y })))
    local y = nd.empty({ 5 })
    tvm.build({ X, Y })(nd.array({ 1, 2, 3, 4, 5 }), y)
    assert.are.same({ 0, 1, 2, 3, 4 }, y:totable())
  end)
end)

describe("a division by an open size in a parallel loop", function()
  it("stays under its guard if it checks an index", function()
    local n, m = L.size("n"), L.size("m")
    local A, B = L.buffer("A", { m }), L.buffer("B", { n })
    local func = L.func({ A, B }, L.parallel(n, function(i)
      return L.when(L.load(A, 0):gt(100), L.store(B, { i }, L.load(A, L.checked(i, m) // m)))
    end))
    L.assert_agrees(func, { L.whole_numbers({ 2 }) }, { 5 })
  end)
end)

describe("StorageRewrite", function()
  local function chain(length, dtype_of)
    local A = te.placeholder({ 300 }, { name = "A" })
    local last = A
    for link = 1, length do
      local before = last
      last = te.compute({ 300 }, function(i)
        return (before(299 - i) + i):astype(dtype_of(link))
      end)
    end
    return te.lower(te.create_schedule(last), { A, last })
  end

  it("runs a chain in two buffers", function()
    local func = transform.StorageRewrite()(chain(7, function() return "float32" end))
    assert.are.equal(2, count(func, "Allocate"))
    local a, b = L.whole_numbers({ 300 }), nd.empty({ 300 })
    L.compile(func)(a, b)
    local input = a:totable()
    for i, actual in ipairs(b:totable()) do
      assert.are.equal(input[301 - i] + 4 * (i - 1) + 3 * (300 - i), actual)
    end
  end)

  it("never lends a buffer to another dtype", function()
    local dtypes = { "float32", "int32", "int64", "float32", "float32" }
    local func = transform.StorageRewrite()(chain(5, function(link) return dtypes[link] end))
    assert.are.equal(3, count(func, "Allocate"))
    L.assert_agrees(func, { L.whole_numbers({ 300 }) }, { 300 })
  end)

  it("puts separate lives side by side, and leaves one that a loop carries", function()
    local B, S, T = L.buffer("B", { 4 }), L.buffer("S", { 1 }), L.buffer("T", { 2 })
    local first = L.seq(L.store(S, { 0 }, 1), L.serial(3, function(i)
      return L.seq(L.store(B, { i }, L.load(S, 0)), L.store(S, { 0 }, i))
    end))
    local second = L.seq(L.store(T, { 1 }, 5), L.store(B, { 3 }, L.load(T, 1)))
    L.assert_same(L.func({ B }, L.seq(L.allocate(S, first), L.allocate(T, second))),
      transform.StorageRewrite()(L.func({ B }, L.allocate(S, L.allocate(T, L.seq(first, second))))))
  end)
end)

describe("RemoveNoOp", function()
  local B, T = L.buffer("B", { 4 }, "int32"), L.buffer("T", { 4 }, "int32")
  local kept = L.store(B, { 0 }, 2)

  it("removes what changes nothing that is read", function()
    L.assert_same(L.func({ B }, kept), transform.RemoveNoOp()(L.func({ B }, L.seq(
      L.allocate(T, L.serial(4, function(i)
        return L.when(i:lt(2), L.store(T, { i }, 1), L.store(B, { i }, L.load(B, i)))
      end)),
      L.serial(0, function() return kept end),
      ir.make("Evaluate", { value = L.load(B, 1) }),
      L.let(L.load(B, 2), function() return kept end)))))
  end)

  it("keeps an impure call whose result is not", function()
    local call = tir.call_extern("int32", "rand")
    local func = transform.RemoveNoOp()(L.func({ B }, L.allocate(T, L.store(T, { 0 }, call))))
    assert.are.equal('evaluate(call_extern("int32", "rand"))', tostring(func.body))
  end)
end)

describe("RewriteUnsafeSelect", function()
  local I, A, B = L.buffer("I", { 4 }, "int64"), L.buffer("A", { 2 }), L.buffer("B", { 4 })
  local all = codegen.ramp(0, 1, 4)
  local index = codegen.load(I, all)

  local function choosing(if_true, if_false)
    local value = codegen.select(index:lt(2), if_true, if_false)
    return L.func({ I, A, B }, codegen.store(B, all, value))
  end

  it("keeps the lanes that are not chosen from reading", function()
    local func = choosing(codegen.load(A, index), codegen.splat(L.load(A, 1), 4) * 2)
    local b = nd.empty({ 4 })
    L.compile(transform.RewriteUnsafeSelect()(func))(
      nd.array({ 1, 1 << 45, 0, 1 << 50 }, { dtype = "int64" }), nd.array({ 3, 4 }), b)
    assert.are.same({ 4, 8, 3, 8 }, b:totable())
  end)

  it("refuses a scalar read that it cannot confine", function()
    local spread = codegen.splat(L.load(A, L.load(I, 0)) + 1, 4)
    assert.error_matches(function() transform.RewriteUnsafeSelect()(choosing(spread, spread)) end,
      "cannot be confined")
  end)

  it("leaves a scalar Select, which is lazy", function()
    local func = L.func({ A, B }, L.serial(4, function(i)
      return L.store(B, { i }, tir.if_then_else(i:lt(2), L.load(A, i), 0))
    end))
    L.assert_same(func, transform.RewriteUnsafeSelect()(func))
  end)
end)

describe("InstrumentBoundCheckers", function()
  local A, B = L.buffer("A", { 2, 8 }), L.buffer("B", { 8 })

  it("names the buffer and the axis, in each kind of loop", function()
    for _, loop in ipairs({ L.serial, L.parallel, L.vectorized }) do
      local func = transform.InstrumentBoundCheckers()(L.func({ A, B }, loop(8, function(i)
        return L.store(B, { i }, L.load(A, 1, i + 1))
      end)))
      assert.are.equal(1, count(func, "Text"))
      assert.error_matches(function() L.compile(func)(nd.zeros({ 2, 8 }), nd.zeros({ 8 })) end,
        "index 8 is out of range for axis 1 of 'A'")
    end
  end)

  it("is an option of build, which leaves right answers as they are", function()
    local n = te.var("n")
    local X = te.placeholder({ n, 20 }, { name = "X" })
    local I = te.placeholder({ n }, { name = "I", dtype = "int32" })
    local k = te.reduce_axis({ 0, 20 })
    local Y = te.compute({ n, n }, function(i, j)
      return te.sum(X(I(i), k) * X(j, k), { axis = k })
    end)
    local x, checked, plain = L.whole_numbers({ 3, 20 }), nd.empty({ 3, 3 }), nd.empty({ 3, 3 })
    local kernel = tvm.build({ X, I, Y }, { check_bounds = true })
    local valid = nd.array({ 2, 0, 1 }, { dtype = "int32" })
    kernel(x, valid, checked)
    tvm.interpret({ X, I, Y })(x, valid, plain)
    assert.are.same(plain:totable(), checked:totable())
    local invalid = nd.array({ 2, 3, 1 }, { dtype = "int32" })
    assert.error_matches(function() kernel(x, invalid, plain) end,
      "index 3 is out of range for axis 0 of 'X'")
  end)
end)

describe("SkipAssert", function()
  it("removes requirements and checks", function()
    local n, m = te.var("n"), te.var("m")
    local A, I = te.placeholder({ n }), te.placeholder({ m }, { dtype = "int32" })
    local B = te.compute({ m }, function(i) return A(i) + A(I(i)) end)
    local func = te.lower(te.create_schedule(B), { A, I, B })
    assert.are.same({ 1, 1 }, { #func.requirements, count(func, "Call") })
    func = transform.SkipAssert()(func)
    assert.are.same({ 0, 0 }, { #func.requirements, count(func, "Call") })
    L.assert_agrees(func, { nd.array({ 1, 2, 3 }), nd.array({ 2, 0 }, { dtype = "int32" }) }, { 2 })
  end)
end)
