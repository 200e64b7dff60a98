-- What te refuses, and the message that says why.

local fails = require("spec.support.fails")
local tvm = require("tvm")

local te = tvm.te

local n = te.var("n")
local A = te.placeholder({ n, 8 }, { name = "A" })
local B = te.compute({ n, 8 }, function(i, j) return A(i, j) * 2 end, { name = "B" })
local k = te.reduce_axis({ 0, 8 }, { name = "k" })
local C = te.compute({ n }, function(i) return te.sum(B(i, k), { axis = k }) end, { name = "C" })
local D = te.compute({ n, 8 }, function(i, j) return B(i, j) - C(i) end, { name = "D" })

local function vector(formula) return te.compute({ n }, formula, { name = "V" }) end

local function each_fails(cases, make_argument)
  for _, case in ipairs(cases) do
    it(case[1], function() fails(case[1], case[2], make_argument()) end)
  end
end

describe("a tensor is refused:", function()
  each_fails({
    { "the shape must be a list", function() te.placeholder(n) end },
    { "axis 0 must be an integer, not float32(n) / 2", function() te.placeholder({ n / 2 }) end },
    { "axis 1 has the negative extent -1", function() te.placeholder({ 2, -1 }) end },
    { "takes 2 indices, but its shape has 1", function() vector(function(i, _) return i end) end },
    { "must return an expression", function() vector(function() end) end },
    { "'A' takes 2 indices, but got 1", function() A(0) end },
    { "write A(i, j), not A[i][j]", function() return A[1] end },
    { "`//` divides integers", function() vector(function(i) return A(i / 2, 0) end) end },
    { "outside a reduction over it", function() vector(function(i) return A(i, k) end) end },
    { "an axis of another compute", function() vector(function() return D.op.axis[1] end) end },
    { "needs its axes", function() te.sum(A(0, k)) end },
    { "'k' is listed twice", function() te.sum(A(0, k), { axis = { k, k } }) end },
    { "is not a reduce axis", function() te.sum(1, { axis = D.op.axis }) end },
    { "stops before it begins", function() te.reduce_axis({ 3, 2 }) end },
    { "depends on the axis 'i'", function() vector(function(i) te.reduce_axis({ 0, i }) end) end },
    { "more than one reduction", function()
      vector(function(i) return te.sum(A(i, k), { axis = k }) + te.max(A(i, k), { axis = k }) end)
    end },
  }, function() end)
end)

describe("a primitive is refused:", function()
  local i, j = table.unpack(D.op.axis)
  local row = C.op.axis[1]
  each_fails({
    { "write te.create_schedule(C)", function() te.create_schedule(C.op) end },
    { "write s[C]", function(s) return s[C.op] end },
    { "'V' is not in this schedule", function(s) return s[vector(te.exp)] end },
    { "call it with a colon", function(s) s[D].split(i, 2) end },
    { "takes loops one by one", function(s) s[D]:reorder({ j, i }) end },
    { "it is not a te.compute", function(s) s[A]:unroll(i) end },
    { "it was inlined", function(s) s[B]:compute_inline():unroll(i) end },
    { "its loops are: i, j", function(s) s[D]:split(k, 2) end },
    { "either a factor or { nparts = n }", function(s) s[D]:split(i) end },
    { "a factor must be a whole number, not 2.5", function(s) s[D]:split(i, 2.5) end },
    { "the factor must be from 1", function(s) s[D]:split(i, 0) end },
    { 'or "shift", not "pel"', function(s) s[D]:split(i, 2, { tail = "pel" }) end },
    { "the reduce axis 'k' twice", function(s) s[C]:split(k, 3, { tail = "shift" }) end },
    { "'j' is already marked", function(s) s[D]:unroll(j):split(j, 2) end },
    { "'i' is not directly inside 'j'", function(s) s[D]:fuse(j, i) end },
    { "fuse two of a kind", function(s) s[C]:fuse(row, k) end },
    { "'i' is named twice", function(s) s[D]:reorder(i, i) end },
    { "'j' is already unrolled", function(s) s[D]:unroll(j):vectorize(j) end },
    { "'j' is already vectorized", function(s) s[D]:vectorize(j):vectorize(i) end },
    { "they cannot run at once", function(s) s[C]:parallel(k) end },
    { "it has no reduction", function(s) s[D]:accumulate_at(i) end },
    { "it is an output", function(s) s[D]:compute_inline() end },
    { "needs a stage of the same schedule", function(s) s[C]:compute_at(D, i) end },
    { "'B' does not use it", function(s) s[C]:compute_at(s[B], B.op.axis[1]) end },
    { "name each of its own :axes() once", function(s) s[B]:reorder_storage(i, j) end },
    { "has no loops that read 'A'", function(s) s:cache_read(A, "local", { D }) end },
    { '"shared" or "warp", not "tile"', function(s) s:cache_write(C, "tile") end },
    { "'k' is already scheduled", function(s) s:cache_write(s[C]:unroll(k).tensor, "local") end },
    { "split it before compute_at", function(s)
      s[C]:compute_at(s[D], i)
      s[D]:split(i, 2)
    end },
    { "'B' is computed at one of its loops", function()
      local s = te.create_schedule(vector(function(x) return C(x) end))
      s[B]:compute_at(s[C], row)
      s[C]:compute_inline()
    end },
    { "the extent n, which is not a constant", function(s) s[D]:vectorize(i) end },
    { "read outside the loop 'i' of 'C', for 'D'", function(s) s[B]:compute_at(s[C], row) end },
    { "inside the vectorized loop 'j'", function(s) s[C]:compute_at(s[D]:vectorize(j), j) end },
    { "stage 'C' cannot be computed inside", function(s)
      s[C]:compute_at(s[D], j)
      s[D]:vectorize(j)
    end },
    { "both prefetch and be vectorized", function(s) s[D]:prefetch(B, j):vectorize(j) end },
    { "it has no axis 'k'", function(s) s[D]:prefetch(B(i, k), i) end },
    { "'i' of 'D' prefetches it", function(s) s[C]:compute_at(s[D]:prefetch(C, i), i) end },
    { "'C' is not stored whole", function(s)
      s[C]:compute_at(s[D], i)
      s[D]:prefetch(C, i)
    end },
    { "cannot keep float32 partial results in a float16 tensor", function()
      local V = vector(function(x) return te.sum(A(x, k), { axis = k }):astype("float16") end)
      te.create_schedule(V)[V]:accumulate_at(k)
    end },
    { "the partial results of several values", function()
      local V = vector(function(x) return te.argmax(A(x, k), { axis = k }) end)
      te.create_schedule(V)[V]:accumulate_at(k)
    end },
    { "a shifted tail would add some terms twice", function()
      local stage = te.create_schedule(C)[C]
      stage:accumulate_at(k):split(row, 4, { tail = "shift" })
    end },
    { "would then hold two reductions", function()
      te.create_schedule(vector(function(x) return C(x) + C(n - 1 - x) end))[C]:compute_inline()
    end },
    { "may read this reduction out of range", function()
      local V = vector(function(x) return te.if_then_else(x:gt(0), C(x - 1), 0) end)
      te.create_schedule(V)[C]:compute_inline()
    end },
    { "the extern 'E' needs it stored whole", function()
      te.create_schedule(te.extern({ n }, { B }, "any", { name = "E" }))[B]:compute_inline()
    end },
  }, function() return te.create_schedule(D) end)

  it("and the schedule stays as it was", function()
    local s = te.create_schedule(D)
    local before = tostring(tvm.lower(s, { A, D }))
    assert.has_error(function() s[D]:reorder(j, i, j) end)
    assert.has_error(function() s:cache_read(B, "local", { C, B }) end)
    assert.are.equal(before, tostring(tvm.lower(s, { A, D })))
  end)
end)

describe("building is refused:", function()
  local function after(apply)
    return function(s)
      apply(s, s[D]:axes())
      tvm.build(s, { A, D })
    end
  end
  each_fails({
    { "lower needs a schedule", function() tvm.lower({ A, D }) end },
    { "'A' is read, but is not among the arguments", function(s) tvm.lower(s, { D }) end },
    { "the output 'D' is not among the arguments", function(s) tvm.lower(s, { A, C }) end },
    { "argument 2 is listed twice", function(s) tvm.lower(s, { A, A, D }) end },
    { "'B' is an argument", function(s)
      s[B]:compute_inline()
      tvm.lower(s, { A, B, D })
    end },
    { "has the extent n, which is not", after(function(s) s[B]:unroll((s[B]:axes())) end) },
    { "'B' is also read outside the loop", after(function(s, i) s[B]:compute_at(s[D], i) end) },
    { "inside the vectorized loop 'j'", after(function(s, i, j)
      s[C]:compute_at(s[D]:reorder(j, i):vectorize(j), i)
    end) },
    { "holds loop 'i', which is parallel", after(function(s, i, j)
      s[D]:reorder(j, i):vectorize(j):parallel(i)
    end) },
    { "a shifted tail would add some terms twice", after(function(s)
      local outer, inner = s[C]:split(s[C]:axes(), 4, { tail = "shift" })
      s[C]:reorder(k, outer, inner):accumulate_at(outer)
    end) },
  }, function() return te.create_schedule(D) end)
end)

describe("a primitive of several steps", function()
  it("leaves the loops as they were if a later step is refused", function()
    local cube = te.compute({ 4, 4, 4 }, function(x, y, z) return x + y + z end)
    local stage = te.create_schedule(cube)[cube]
    local x, y, z = stage:axes()
    stage:unroll(z)
    fails("already marked", stage.tile, stage, x, z, 2, 2)
    fails("already marked", stage.fuse, stage, x, y, z)
    assert.are.same({ x, y, z }, { stage:loops() })
  end)
end)
