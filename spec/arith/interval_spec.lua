local arith = require("tvm.arith")
local integers = require("spec.support.integers")
local ir = require("tvm.ir")
local tir = require("tvm.tir")

local size, axis, scalar = integers.size, integers.axis, integers.scalar
local min, max = tir.min, tir.max

local n, W = size("n"), size("W")
local o, i, k, x = axis("o", n), scalar("i"), scalar("k"), scalar("x")

local function over(var, first, last) return { var = var, min = first, max = last } end

local function covers(expected_min, expected_max, index, domains, facts)
  local low, high = arith.interval(index, domains, facts)
  assert.are.same({ tostring(expected_min), tostring(expected_max) },
    { tostring(low), tostring(high) })
end

describe("arith.bounds", function()
  it("gives nil for an end that has no bound", function()
    assert.are.same({ 3, 3 }, { arith.bounds(3) })
    assert.are.same({}, { arith.bounds(x) })
    assert.are.same({ 0 }, { arith.bounds(n * W) })
    assert.are.same({ -128, 127 }, { arith.bounds(scalar("narrow", "int8") + 1) })
    assert.are.same({ 0, 6 }, { arith.bounds(x * x % 7) })
  end)

  it("is tight for a difference of quotients", function()
    for divisor = 2, 7 do
      for offset = 0, 15 do
        assert.are.same({ offset // divisor, (offset + divisor - 1) // divisor },
          { arith.bounds((o + offset) // divisor - o // divisor) })
      end
    end
  end)

  it("is tight for the extent of a clamped tile", function()
    assert.are.same({ 0, 5 }, { arith.bounds(min(o * 6 + 5, W - 1) - min(o * 6, W - 1)) })
    assert.are.equal(7, select(2, arith.bounds(min(o * 6 + 6, W - 1) - max(o * 6 - 1, 0))))
  end)
end)

describe("arith.interval", function()
  it("gives a tile a constant extent", function()
    covers(o * 6, o * 6 + 7, o * 6 + i + k, { over(i, 0, 5), over(k, 0, 2) })
    covers(min(o * 6, W - 6), min(o * 6, W - 6) + 5, min(o * 6, W - 6) + i, { over(i, 0, 5) })
    covers(o * 8, o * 8 + 8, (o * 4 + i) * 2 + k, { over(i, 0, 3), over(k, 0, 2) })
    covers(o - 3, o, o - i, { over(i, 0, 3) })
  end)

  it("follows domains that mention other variables", function()
    local domains = { over(k, i * 4, i * 4 + 3), over(i, 0, 9) }
    covers(0, 39, k, domains)
    covers(0, 3, k - i * 4, domains)
  end)

  it("ends on domains that mention each other", function()
    covers(nil, nil, k, { over(k, i, i), over(i, k, k) })
  end)

  it("is no looser than a producer of two elements", function()
    covers(0, 0, min(3 * i, 4 * i) + min(-3 * i, -2 * i), { over(i, 0, 9) })
    covers(0, 1, -2 * (i // 2) - min(i, -i), { over(i, 0, 9) })
  end)

  it("covers a fused and split loop, whether or not a tile wraps", function()
    covers(2, 2, (o * 3 + i) // 6, { over(i, 0, 2) }, { o:eq(5) })
    covers(3, 5, (o * 3 + i) % 6, { over(i, 0, 2) }, { o:eq(5) })
    covers(o % 2 * 3, o % 2 * 3 + 2, (o * 3 + i) % 6, { over(i, 0, 2) })
    covers(0, 1, (o * 4 + i) // 6, { over(i, 0, 3) }, { o:eq(1) })
    covers(0, 5, (o * 4 + i) % 6, { over(i, 0, 3) }, { o:eq(1) })
    covers(o % 2 * 3, o % 2 * 3 + 2, i % 6, { over(i, o * 3, o * 3 + 2) })
  end)

  it("multiplies and divides by sizes", function()
    covers(0, W * n - 1, i * W + k, { over(i, 0, n - 1), over(k, 0, W - 1) })
    covers(0, W - 1, (o + i) % W, { over(i, 0, 3) }, { W:gt(0) })
    covers(o // W, (o + 3) // W, (o + i) // W, { over(i, 0, 3) })
  end)

  it("covers clamps and both arms of a select", function()
    covers(max(o - 1, 0), o + 1, max(o + i, 0), { over(i, -1, 1) })
    covers(o, o + 13, tir.if_then_else(i:lt(W), o + i, o + i + 10), { over(i, 0, 3) })
  end)

  it("falls back on constant bounds", function()
    local low, high = arith.interval(o + i * k, { over(i, -2, 3), over(k, -1, 4) })
    assert.are.same({ -8, 12 }, { arith.simplify(low - o), arith.simplify(high - o) })
    covers(nil, nil, x * i, { over(i, 0, 3) })
  end)

  it("mentions no memory", function()
    local function load(dtype)
      local buffer = ir.make("Buffer", { name = "A", dtype = dtype, shape = { n } })
      return ir.make("Load", { buffer = buffer, indices = { o } }):astype("int64")
    end
    covers(o, o + 255, o + load("uint8"), {})
    covers(nil, nil, load("int64"), {})
    covers(0, W - 1, integers.call("checked_index", load("int32"), W, true), {})
  end)
end)

describe("arith.split_linear", function()
  local function parts(index)
    local base, stride = arith.split_linear(index, i)
    return { tostring(base), tostring(stride) }
  end

  it("finds constant and symbolic strides", function()
    assert.are.same({ "o * 8 + 1", "2" }, parts((o * 4 + i) * 2 + 1))
    assert.are.same({ "o", "W + 1" }, parts(i * W + o + i))
    assert.are.same({ "o // 2", "0" }, parts(o // 2))
    assert.are.same({ "0", "1" }, parts(i // 4 * 4 + i % 4))
  end)

  it("refuses what is not linear", function()
    for _, index in ipairs({ i * i, i // 2, min(i, n), i & 3 }) do
      assert.is_nil(arith.split_linear(index, i))
    end
  end)
end)
