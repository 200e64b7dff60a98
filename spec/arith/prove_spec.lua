local arith = require("tvm.arith")
local integers = require("spec.support.integers")
local ir = require("tvm.ir")
local tir = require("tvm.tir")

local size, axis, scalar = integers.size, integers.axis, integers.scalar
local min, max = tir.min, tir.max

local function proves(condition, facts)
  assert(arith.prove(condition, facts), "no proof of " .. tostring(condition))
end

-- The limit is the least that holds.
local function proves_below(index, limit, facts)
  proves(tir.lt(index, limit), facts)
  assert.is_false(arith.prove(tir.lt(index, limit - 1), facts))
end

describe("arith.prove", function()
  local n, H, W = size("n"), size("H"), size("W")
  local t, i, k, x = axis("t", 1000), axis("i", 6), axis("k", 3), scalar("x")

  it("takes booleans and numbers", function()
    assert.is_true(arith.prove(true))
    assert.is_false(arith.prove(false))
    assert.is_true(arith.equal(3, 3))
    assert.is_true(arith.equal((n + 1) * H, H * n + H))
    assert.is_false(arith.equal(n, H))
  end)

  it("tightens one variable", function()
    proves_below(t, 166, { (t * 6 + 6):le(1000) })
  end)

  it("subtracts facts from the goal", function()
    proves_below(t * 6 + i, n, { (t * 6 + 6):le(n) })
    local guard = (t * 4 + i):lt(167)
    proves_below(t * 4 + i, 167, { guard })
    proves((t * 4 + i - k):lt(170), { guard })
    proves_below((t * 4 + i) * 64 + 63, 167 * 64, { guard })
    proves_below(t, W - 1, { t:lt(n), n:le(H), H:lt(W) })
  end)

  it("uses equalities", function()
    local facts = { (n - t * 4):eq(1) }
    proves_below(t * 4, n, facts)
    proves((t * 4 + 1):ge(n), facts)
    proves((n // 2):eq(H // 2), { n:eq(H) })
    proves((n * W):eq(H * W), { n:eq(H) })
    proves(n:gt(0), { n:ne(0) })
    proves(H:ne(n), { n:ne(H) })
    proves((n * 2):ne(H * 4 + 1))
  end)

  it("takes connectives apart", function()
    proves((t + i):lt(5), { tir.all(t:lt(3), i:lt(3)) })
    proves((t + i):lt(5), { tir.logical_not(tir.any(t:ge(3), i:ge(3))) })
    proves(i:lt(3), { t:ge(3), tir.any(t:lt(3), i:lt(3)) })
    proves(tir.any(t:lt(3), i:lt(3)), { tir.any(t:lt(3), i:lt(3)) })
  end)

  it("uses symbolic ranges", function()
    proves_below(axis("j", n), n)
    proves_below(axis("tile", (n + 5) // 6) * 6, n)
    proves_below(axis("h", (H + 1) // 2) * 2 + k, H + 2)
    proves_below(axis("h", (H - 2) // 2 + 1) * 2 + axis("k", 2), H)
    proves_below(axis("x", H * 3) // 3, H)
    proves(n:ge(1), { x:ge(0), x:lt(n) })
    proves_below(t, H * 3, { (t // 3):lt(H) })
  end)

  it("does not let an axis vouch for its extent outside an arm that uses it", function()
    local guarded = tir.if_then_else(n:gt(H), axis("j", W), 0)
    assert.is_false(arith.prove(tir.all(guarded:ge(0), W:ge(1))))
  end)

  it("multiplies facts by sizes", function()
    local b, h, w, f = axis("b", n), axis("h", H), axis("w", W), axis("f", H * W)
    proves_below(h * W + w, H * W)
    proves_below(((b * H + h) * W + w) * 3 + k, n * H * W * 3)
    proves_below(h * (W - 2) + axis("w", W - 2), H * (W - 2))
    proves_below(f % W, W)
    proves((f % W):ge(0))
    proves_below(f // W, H)
    proves_below(axis("g", n * H * W) // W // H, n)
    proves_below(axis("g", (H - 2) * (W - 2)) // (W - 2), H - 2, { W:ge(2) })
  end)

  it("splits minima and maxima into cases", function()
    proves_below(min(t * 6, n - 6) + i, n)
    proves((min(t * 6, n - 6) + i):ge(0), { n:ge(6) })
    proves_below(max(min(x, n - 1), 0), n, { n:ge(1) })
    assert.is_false(arith.prove(max(min(x, n - 1), 0):lt(n)))
    proves_below(t * 6 + x, n, { x:ge(0), x:lt(min(6, n - t * 6)) })
    proves((max(min(x, H - 1), 0) * W):le(H * W))
  end)

  it("keeps an axis below an extent whose minimum or maximum it settles", function()
    for _, extent in ipairs({ n - min(n, 2), n - min(n, H) - min(W, 3), max(n, H) - H }) do
      proves_below(axis("j", extent), extent)
    end
    proves_below(axis("j", n - min(n, 2)) + min(n, 2), n)
    assert.is_false(arith.prove(axis("j", n - min(H, 2)):lt(n - 2)))
  end)

  it("splits a select into its arms", function()
    proves_below(tir.if_then_else(t:lt(n), t, n * 2 - 1 - t), n)
    proves_below(tir.if_then_else(x:lt(0), x + n, x), n, { x:ge(-n), x:lt(n) })
  end)

  it("knows that a checked index is in range", function()
    local checked = integers.call("checked_index", x, n, true)
    proves(checked:ge(0))
    proves_below(checked, n)
    assert.is_false(arith.prove(integers.call("checked_index", x, n, i:lt(3)):ge(0)))
  end)

  it("bounds memory by its dtype", function()
    local bytes = ir.make("Buffer", { name = "bytes", dtype = "uint8", shape = { 6 } })
    proves_below(ir.make("Load", { buffer = bytes, indices = { i } }):astype("int64"), 256)
    proves_below(x & 255, 256)
  end)
end)
