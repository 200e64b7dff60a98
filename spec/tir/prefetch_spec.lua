local ir = require("tvm.ir")
local L = require("spec.support.loops")

describe("Prefetch", function()
  local A, B = L.buffer("A", { 3, 16 }), L.buffer("B", { 3, 16 })

  local function copy_fetching(distance, inner_loop)
    return L.func({ A, B }, L.serial(3, function(i)
      return inner_loop(16, function(j)
        return L.seq(
          ir.make("Prefetch", { buffer = A, indices = { i + distance, j }, locality = 2 }),
          L.store(B, { i, j }, L.load(A, i, j)))
      end)
    end))
  end

  it("never faults, however far outside its buffer", function()
    for _, loop in ipairs({ L.serial, L.unrolled, L.vectorized, L.parallel }) do
      for _, distance in ipairs({ 1, -(1 << 40), 1 << 40 }) do
        L.assert_agrees(copy_fetching(distance, loop), { L.whole_numbers({ 3, 16 }) }, { 3, 16 })
      end
    end
  end)

  it("is one scalar instruction in a vector loop", function()
    local func = copy_fetching(1, L.vectorized)
    assert.matches("prefetch(A[s * 16 + 16], 2)", tostring(L.transform(func, "vectorize")), 1, true)
    assert.matches("call void @llvm.prefetch.p0(", L.compile(func):get_source("ll"), 1, true)
  end)

  it("refuses a locality outside 0 to 3", function()
    assert.error_matches(function()
      ir.make("Prefetch", { buffer = A, indices = { 0, 0 }, locality = 4 })
    end, "from 0 to 3")
  end)
end)
