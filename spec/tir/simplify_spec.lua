local fails = require("spec.support.fails")
local ir = require("tvm.ir")
local L = require("spec.support.loops")
local tir = require("tvm.tir")

local n, m = L.size("n"), L.size("m")
local A, B = L.buffer("A", { n }), L.buffer("B", { m })

local function after(body, ...) return L.transform(L.func({ A, B }, body), ...).body end

local function simplified(body) return after(body, "simplify") end

local function clear(index) return L.store(B, { index }, 0) end

local function guarded(kind, extent, condition)
  return L[kind](extent, function(i) return L.when(condition(i), clear(i)) end)
end

local function assert_kept(statement) assert.equal("If", ir.kind(simplified(statement).body)) end

describe("simplify", function()
  it("removes loops of one trip or none, and dead branches", function()
    L.assert_same(clear(4), simplified(L.serial({ 4, 1 }, clear)))
    L.assert_same(L.seq(), simplified(L.serial(0, clear)))
    L.assert_same(L.serial(4, clear), simplified(L.serial(4, function(i)
      return L.when(i:ge(4), clear(0), clear(i % 4))
    end)))
  end)

  it("takes requirements as facts", function()
    local requirement = ir.make("Requirement", { condition = n:le(m), message = "too long" })
    local func = L.func({ A, B }, guarded("serial", n, function(i) return i:lt(m) end))
    func = L.transform(func:with({ requirements = { requirement } }), "simplify")
    L.assert_same(L.serial(n, clear), func.body)
  end)

  it("inlines trivial bindings, and drops what is unused", function()
    L.assert_same(clear(0), simplified(L.let(n, function(x) return clear(x - n) end)))
    L.assert_same(clear(n), simplified(clear(L.let(n, function(x) return x end))))
    L.assert_same(clear(0), simplified(L.let(L.load(A, 0), function() return clear(0) end)))
    L.assert_same(clear(0), simplified(L.allocate(L.buffer("T", { 4 }), clear(0))))
  end)

  it("learns nothing about memory from a guard", function()
    local is_positive = L.load(B, 0):gt(0)
    local body = L.when(is_positive, L.seq(clear(0), L.when(is_positive, clear(1))))
    L.assert_same(body, simplified(body))
    assert_kept(guarded("serial", 4, function() return is_positive end))
  end)

  it("folds a guard into a range, on either side and with any slope", function()
    L.assert_same(L.serial({ 2, 5 }, clear), simplified(guarded("serial", 10, function(i)
      return tir.all((i * 3):ge(4), (i * 2 + 1):lt(15))
    end)))
    for _, kind in ipairs({ "serial", "parallel" }) do
      local loop = simplified(guarded(kind, 10, function(i) return (i + m):lt(n) end))
      L.assert_same(clear(loop.var), loop.body)
    end
  end)

  it("finds the guard under bindings", function()
    local loop = simplified(L.serial(8, function(i)
      return L.let(i + 8, function(x) return L.when(x:lt(13), clear(x)) end)
    end))
    assert.equal(5, loop.extent.value)
    assert.equal(0, #ir.collect(loop, "If"))
  end)

  it("keeps the extents of unrolled and vectorized loops constant", function()
    local function below(limit) return function(i) return i:lt(limit) end end
    L.assert_same(L.unrolled(5, clear), simplified(guarded("unrolled", 8, below(5))))
    L.assert_same(L.vectorized(4, clear), simplified(guarded("vectorized", 8, below(4))))
    assert_kept(guarded("unrolled", 8, below(n)))
    assert_kept(guarded("vectorized", 8, below(5)))
    assert_kept(guarded("vectorized", 8, below(n)))
  end)

  it("does not give a loop a range that differs between lanes", function()
    local outer = simplified(L.vectorized(8, function(lane)
      return guarded("serial", 4, function(k) return (k + lane):lt(n) end)
    end))
    assert.equal(4, ir.collect(outer, "For")[1].extent.value)
  end)

  it("hoists a guard out of the loops that it does not depend on, except parallel ones", function()
    local function is_short() return n:lt(m) end
    L.assert_same(simplified(L.when(is_short(), L.serial(4, clear))),
      simplified(guarded("serial", 4, is_short)))
    assert_kept(guarded("parallel", 4, is_short))
  end)
end)

describe("specialize", function()
  it("makes a chain of branches", function()
    L.assert_same(L.when(n:lt(4), clear(n), L.when(n:lt(9), clear(n), clear(n))),
      after(L.specialize({ n:lt(4), n:lt(9) }, clear(n)), "specialize"))
  end)

  it("leaves constant extents for a constant remainder", function()
    local tiles = after(L.serial(167, function(t)
      return L.specialize({ (t * 6 + 6):le(1000) }, L.unrolled(6, function(i)
        return L.when((t * 6 + i):lt(1000), clear(t * 6 + i))
      end))
    end), "specialize", "simplify")
    assert.equal(6, tiles.body.if_true.extent.value)
    assert.equal(4, tiles.body.if_false.extent.value)
    assert.equal(1, #ir.collect(tiles, "If"))
  end)
end)

describe("flatten", function()
  local function flattened(buffer, body)
    return L.transform(L.func({ buffer }, body), "flatten").body
  end

  it("collapses the indices of a fused loop", function()
    local C = L.buffer("C", { 4, 6 })
    L.assert_same(L.serial(24, function(f) return L.store(C, { f }, 0) end),
      flattened(C, L.serial(24, function(f)
        return L.let(f // 6, function(row) return L.store(C, { row, f % 6 }, 0) end)
      end)))
  end)

  it("follows strides, and gives a scalar offset 0", function()
    local C = L.buffer("C", { 4, 6 }):with({ strides = { 10, 1 } })
    L.assert_same(L.store(C, { 23 }, 0), flattened(C, L.store(C, { 2, 3 }, 0)))
    local S = L.buffer("S", {})
    L.assert_same(L.store(S, { 0 }, 0), flattened(S, L.store(S, {}, 0)))
  end)

  it("stays small on a long chain of index bindings", function()
    local function chain(index, depth)
      if depth == 0 then return clear(index) end
      return L.let(index % 7 * 5 + index // 7, function(x) return chain(x, depth - 1) end)
    end
    assert.is_true(#tostring(after(chain(n, 60), "flatten")) < 20000)
  end)
end)

describe("unroll", function()
  it("substitutes each trip, and simplifies", function()
    L.assert_same(L.seq(clear(2), clear(4)), after(L.unrolled({ 1, 4 }, function(i)
      return L.when((i % 2):eq(0), clear(i))
    end), "unroll"))
  end)

  it("keeps a loop that stores nothing, if it calls or fetches", function()
    for _, statement in ipairs({
      function(i) return ir.make("Evaluate", { value = tir.call_extern("void", "note", i) }) end,
      function(i) return ir.make("CallPacked", { name = "note", args = { i } }) end,
      function(i) return ir.make("Prefetch", { buffer = A, indices = { i }, locality = 2 }) end,
    }) do
      assert.are.equal(tostring(L.seq(statement(tir.convert(0)), statement(tir.convert(1)))),
        tostring(after(L.unrolled(2, statement), "unroll")))
    end
  end)

  it("refuses an open extent, and too many copies", function()
    fails("which is not a constant", after, L.unrolled(n, clear), "unroll")
    fails("the limit is 4096", after, L.unrolled(1 << 40, clear), "unroll")
    fails("100 copies of 100 stores", after, L.unrolled(100, function(i)
      return L.unrolled(100, function(j) return clear(i * 100 + j) end)
    end), "unroll")
  end)
end)
