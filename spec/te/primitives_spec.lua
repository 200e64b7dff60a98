-- Each schedule primitive keeps the result, and makes the loops that it promises.

local arrays = require("spec.support.arrays")
local kernels = require("spec.support.kernels")
local tvm = require("tvm")

local ir, nd, te = tvm.ir, tvm.nd, tvm.te

-- The loops of a function, as "name kind extent" in sorted order.
local function loops_of(func)
  local loops = {}
  for i, loop in ipairs(ir.collect(func, "For")) do
    loops[i] = ("%s %s %s"):format(loop.var.name, loop.kind, loop.extent)
  end
  table.sort(loops)
  return loops
end

before_each(function() math.randomseed(1) end)

describe("a scheduled matmul with an epilogue", function()
  local schedules = {
    ["no primitive"] = function() end,
    ["split into parts"] = function(_, stage, i, _, k)
      stage:split(i, { nparts = 3 })
      stage:split(k, { nparts = 2 })
    end,
    tile = function(_, stage, i, j) stage:tile(i, j, 2, 4) end,
    ["fuse and parallel"] = function(_, stage, i, j) stage:parallel(stage:fuse(i, j)) end,
    ["the reduce loop outermost"] = function(_, stage, i, j, k) stage:reorder(k, j, i) end,
    ["a vectorized reduce axis"] = function(_, stage, _, _, k)
      stage:vectorize(select(2, stage:split(k, 4)))
    end,
    accumulate_at = function(_, stage, i, j, k)
      local outer, inner = stage:split(k, 4)
      stage:reorder(outer, i, inner, j):accumulate_at(i)
    end,
    cache_write = function(s, stage, i)
      s[s:cache_write(stage.tensor, "local")]:compute_at(stage, i)
    end,
    ["cache_read with reorder_storage"] = function(s, stage, _, j, _, B)
      local packed = s[s:cache_read(B, "local", { stage.tensor })]
      local row, column = packed:axes()
      packed:compute_at(stage, (stage:split(j, 4))):reorder_storage(column, row)
    end,
  }
  for _, tail in ipairs({ "guard", "mask", "peel", "shift" }) do
    schedules["a register tile whose tail is " .. tail] = function(_, stage, i, j, k)
      local i_outer, j_outer, i_inner, j_inner = stage:tile(i, j, 3, 8, { tail = tail })
      stage:reorder(i_outer, j_outer, k, i_inner, j_inner):unroll(i_inner):vectorize(j_inner)
    end
  end

  local function check(apply, extents, sizes)
    local rows, depth, columns = table.unpack(extents)
    local A, B = te.placeholder({ rows, depth }), te.placeholder({ depth, columns })
    local k = te.reduce_axis({ 0, depth })
    local C = te.compute({ rows, columns }, function(i, j)
      return te.max(te.sum(A(i, k) * B(k, j), { axis = k }) + 1, 0)
    end)
    local s = te.create_schedule(C)
    local i, j = s[C]:axes()
    apply(s, s[C], i, j, k, B)
    local a, b = arrays.random({ sizes[1], sizes[2] }), arrays.random({ sizes[2], sizes[3] })
    local product = kernels.matmul(a, b)
    kernels.check(s, { A, B, C }, { a, b },
      arrays.generate(product.shape, function(...) return math.max(product(...) + 1, 0) end))
  end

  for name, apply in pairs(schedules) do
    it("is right under " .. name, function()
      check(apply, { 7, 10, 19 }, { 7, 10, 19 })
      for _, sizes in ipairs({ { 7, 10, 19 }, { 1, 1, 1 }, { 2, 0, 5 } }) do
        check(apply, { te.var("n"), te.var("depth"), te.var("m") }, sizes)
      end
    end)
  end
end)

describe("a split", function()
  local function lowered(extent, tail)
    local A = te.placeholder({ extent })
    local B = te.compute({ extent }, function(i) return A(i) + 1 end)
    local s = te.create_schedule(B)
    s[B]:unroll(select(2, s[B]:split(s[B]:axes(), 4, { tail = tail })))
    return tvm.lower(s, { A, B })
  end

  it("has no guard when the factor divides the extent", function()
    assert.are.same({}, ir.collect(lowered(12, "guard"), "If"))
  end)

  it("peels a tail of constant length", function()
    assert.are.same({ "i_inner unrolled 3", "i_inner unrolled 4", "i_outer serial 3" },
      loops_of(lowered(11, "peel")))
  end)

  it("peels a copy for each remainder of an open extent", function()
    local func = lowered(te.var("n"), "peel")
    assert.are.same({ "i_inner unrolled 2", "i_inner unrolled 3", "i_inner unrolled 4",
      "i_outer serial (n + 3) // 4" }, loops_of(func))
    for _, loop in ipairs(ir.collect(func, "For")) do
      if loop.kind == "unrolled" then assert.are.same({}, ir.collect(loop, "If")) end
    end
  end)

  it("shifts the last tile back, with no guard", function()
    assert.are.same({}, ir.collect(lowered(11, "shift"), "If"))
  end)

  it("may leave an inner loop with a negative count of trips", function()
    local A = te.placeholder({ te.var("n") })
    local B = te.compute(A.shape, function(i) return A(i) + 1 end)
    local s = te.create_schedule(B)
    local _, pair = s[B]:split(s[B]:axes(), 2)
    local outer, inner = s[B]:split(select(2, s[B]:split(pair, 8)), 3)
    s[B]:reorder(inner, outer)
    kernels.check(s, { A, B }, { arrays.of({ 4 }, { 1, 2, 3, 4 }) },
      arrays.of({ 4 }, { 2, 3, 4, 5 }))
  end)

  it("lets shifted tiles coincide in the lanes of a vector", function()
    local A = te.placeholder({ 1 })
    local B = te.compute({ 1 }, function(i) return A(i) + 1 end)
    local s = te.create_schedule(B)
    s[B]:vectorize((s[B]:split(s[B]:axes(), { nparts = 4, tail = "shift" })))
    kernels.check(s, { A, B }, { arrays.of({ 1 }, { 2 }) }, arrays.of({ 1 }, { 3 }))
  end)
end)

describe("a padded blur", function()
  local A = te.placeholder({ 21 })
  local Padded = te.compute({ 23 }, function(i)
    return te.if_then_else(te.all(i:ge(1), i:le(21)), A(i - 1), 0)
  end, { name = "Padded" })
  local k = te.reduce_axis({ 0, 3 })
  local Sum = te.compute({ 21 }, function(i) return te.sum(Padded(i + k), { axis = k }) end,
    { name = "Sum" })
  local Blur = te.compute({ 21 }, function(i) return Sum(i) / 4 end)

  local function checked(s)
    local a = arrays.random({ 21 })
    kernels.check(s, { A, Blur }, { a }, arrays.generate({ 21 }, function(i)
      return ((a(i - 1) or 0) + a(i) + (a(i + 1) or 0)) / 4
    end))
    return tvm.lower(s, { A, Blur })
  end

  it("stores only what one tile reads under compute_at, and all after compute_root", function()
    local s = te.create_schedule(Blur)
    s[Padded]:compute_at(s[Sum], (s[Sum]:split(s[Sum]:axes(), 6)))
    assert.are.same({ 8 }, kernels.allocated(checked(s), "Padded"))
    s[Padded]:compute_root()
    assert.are.same({ 23 }, kernels.allocated(checked(s), "Padded"))
  end)

  it("stores nothing when inlined, and hands its reduce loop over", function()
    local s = te.create_schedule(Blur)
    s[Padded]:compute_inline()
    s[Sum]:compute_inline()
    assert.are.equal(k, s[Blur]:reduce_axes())
    local func = checked(s)
    assert.is_nil(kernels.allocated(func, "Padded") or kernels.allocated(func, "Sum"))
  end)

  it("has an interior with no condition under partition", function()
    local s = te.create_schedule(Blur)
    s[Padded]:compute_inline()
    s[Sum]:partition(s[Sum]:axes())
    local branch = ir.collect(checked(s), "If")[1]
    assert.are.same({}, ir.collect(branch.if_true, "Select"))
    assert.are.equal(1, #ir.collect(branch.if_false, "Select"))
  end)

  it("has an interior with no clamp under partition", function()
    local size = te.var("size")
    local Row = te.placeholder({ size })
    local Both = te.compute({ size }, function(x)
      return Row(te.max(0, x - 1)) + Row(te.min(x + 2, size - 1))
    end)
    local s = te.create_schedule(Both)
    s[Both]:partition((s[Both]:split(s[Both]:axes(), 4)))
    local interior = ir.collect(tvm.lower(s, { Row, Both }), "Store")[1]
    assert.are.same({ {}, {} }, { ir.collect(interior, "Min"), ir.collect(interior, "Max") })
    local row = arrays.random({ 19 })
    kernels.check(s, { Row, Both }, { row }, arrays.generate({ 19 }, function(x)
      return row(math.max(0, x - 1)) + row(math.min(x + 2, 18))
    end))
  end)

  it("adds each term once when the partitioned loop is vectorized", function()
    local s = te.create_schedule(Blur)
    s[Padded]:compute_inline()
    s[Sum]:vectorize(k):partition(k)
    checked(s)
  end)
end)

describe("bound inference", function()
  local indices = {
    { function(i) return te.min(3 * i, 4 * i) + te.min(-3 * i, -2 * i) end,
      function() return 0 end },
    { function(i) return -2 * (i // 2) - te.min(i, -i) end, function(i) return i % 2 end },
  }
  for number, index in ipairs(indices) do
    it("stays inside the producer, however loose the interval " .. number, function()
      local A = te.compute({ 2 }, function(i) return (i + 5):astype("float32") end, { name = "A" })
      local B = te.compute({ 10 }, function(i) return A(index[1](i)) end)
      local s = te.create_schedule(B)
      s[A]:compute_at(s[B], (s[B]:split(s[B]:axes(), 10)))
      assert.is_true(kernels.allocated(tvm.lower(s, { B }), "A")[1] <= 2)
      kernels.check(s, { B }, {}, arrays.generate({ 10 }, function(i) return index[2](i) + 5 end))
    end)
  end

  for factor, region in pairs({ [3] = { 1, 3 }, [4] = { 2, 6 } }) do
    it("covers a tile of " .. factor .. " in a fused loop", function()
      local m = te.var("m")
      local A = te.placeholder({ m, 6 })
      local B = te.compute({ m, 6 }, function(i, j) return A(i, j) * 2 end, { name = "B" })
      local C = te.compute({ m, 6 }, function(i, j) return B(i, j) + 1 end)
      local s = te.create_schedule(C)
      s[B]:compute_at(s[C], (s[C]:split(s[C]:fuse(s[C]:axes()), factor)))
      assert.are.same(region, kernels.allocated(tvm.lower(s, { A, C }), "B"))
      local a = arrays.random({ 5, 6 })
      kernels.check(s, { A, C }, { a },
        arrays.generate({ 5, 6 }, function(i, j) return a(i, j) * 2 + 1 end))
    end)
  end

  it("sizes a gather's producer by its axis, not by the range of the index's dtype", function()
    local n = te.var("n")
    local A, Where = te.placeholder({ n }), te.placeholder({ 2 }, { dtype = "int32" })
    local B = te.compute({ n }, function(i) return A(i) * 2 end, { name = "B" })
    local C = te.compute({ 2 }, function(i)
      return te.if_then_else(te.all(Where(i):ge(0), Where(i):lt(n)), B(Where(i)), 0)
    end)
    local s = te.create_schedule(C)
    s[B]:compute_at(s[C], s[C]:axes())
    local extent = kernels.allocated(tvm.lower(s, { A, Where, C }), "B")[1]
    assert.is_true(tvm.arith.prove(te.le(extent, n)))
    kernels.check(s, { A, Where, C },
      { arrays.of({ 3 }, { 1, 2, 3 }), arrays.of({ 2 }, { 2, 7 }, "int32") },
      arrays.of({ 2 }, { 6, 0 }))
  end)
end)

it("a matmul is built automatically, and by hand", function()
  local n = te.var("n")
  local A = te.placeholder({ n, 512 }, { name = "A" })
  local B = te.placeholder({ 512, 256 }, { name = "B" })
  local k = te.reduce_axis({ 0, 512 }, { name = "k" })
  local C = te.compute({ n, 256 }, function(i, j)
    return te.sum(A(i, k) * B(k, j), { axis = k })
  end, { name = "C" })

  local left, right = arrays.random({ 10, 512 }), arrays.random({ 512, 256 })
  local expected = kernels.matmul(left, right)
  local a, b, c = arrays.to_tensor(left), arrays.to_tensor(right), nd.empty({ 10, 256 })
  local matmul = tvm.build({ A, B, C })
  matmul(a, b, c)
  arrays.assert_equal(expected, c)

  local s = te.create_schedule(C)
  local i, j = s[C]:axes()
  local io, ii = s[C]:split(i, 4, { tail = "peel" })
  local jo, ji = s[C]:split(j, 16)
  s[C]:reorder(io, jo, k, ii, ji):unroll(ii):vectorize(ji):parallel(io)
  assert.matches("for i_outer in parallel((n + 3) // 4) do", tostring(tvm.lower(s, { A, B, C })), 1,
    true)
  local tiled = tvm.build(s, { A, B, C }, { target = "llvm", name = "matmul" })
  c:fill(0)
  assert.is_number(tiled:time(a, b, c).median)
  assert.is_string(tiled:get_source("asm"))
  arrays.assert_equal(expected, c)
end)
