-- rfactor, sliding windows, aligned storage, prefetches, pragmas, and tiles that overlap.

local fails = require("spec.support.fails")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local function counting(count)
  local values = {}
  for i = 1, count do values[i] = i - 1 end
  return nd.array(values, { dtype = "int32" })
end

local function sum_of(count)
  local A, k = te.placeholder({ count }, { dtype = "int32" }), te.reduce_axis({ 0, count })
  local total = te.compute({}, function() return te.sum(A(k), { axis = k }) end)
  return A, total, k, te.create_schedule(total)
end

describe("rfactor", function()
  it("nests, with the guards of both splits", function()
    local A, total, k, s = sum_of(1024)
    local partial = s:rfactor(total, (s[total]:split(k, 10)))
    s:rfactor(partial, (s[partial]:split(s[partial]:reduce_axes(), 3)))
    for _, make in ipairs({ tvm.build, tvm.interpret }) do
      local out = nd.empty({}, { dtype = "int32" })
      make(s, { A, total })(counting(1024), out)
      assert.are.equal(523776, out:item())
    end
  end)

  it("lets the loops inside a vector have a guard that differs between its lanes", function()
    local A, total, k, s = sum_of(37)
    local partial = s[s:rfactor(total, select(2, s[total]:split(k, 16)))]
    partial:vectorize((partial:split(partial:axes(), 4)))
    local out = nd.empty({}, { dtype = "int32" })
    tvm.build(s, { A, total })(counting(37), out)
    assert.are.equal(666, out:item())
  end)

  it("gives each lane's partial sum, with a likely guard", function()
    local A, total, k, s = sum_of(10)
    local partial = s:rfactor(total, select(2, s[total]:split(k, 4)))
    local sums, out = nd.empty({ 4 }, { dtype = "int32" }), nd.empty({}, { dtype = "int32" })
    tvm.build(s, { A, partial, total })(counting(10), sums, out)
    assert.are.same({ { 12, 15, 8, 10 }, 45 }, { sums:totable(), out:item() })
    assert.matches("likely", tostring(tvm.lower(s, { A, total })))
  end)
end)

describe("a blur's first pass", function()
  local function blur(height)
    local A = te.placeholder({ height + 2, 5 }, { name = "A" })
    local B = te.compute({ height + 2, 5 }, function(y, x) return A(y, x) * 2 end, { name = "B" })
    local C = te.compute({ height, 5 }, function(y, x)
      return B(y, x) + B(y + 1, x) + B(y + 2, x)
    end, { name = "C" })
    return A, B, C, te.create_schedule(C)
  end

  local function check(s, args)
    local a = nd.random({ 13, 5 }, { seed = 1 }):astype("float16"):astype("float32")
    for _, make in ipairs({ tvm.build, tvm.interpret }) do
      local c = nd.empty({ 11, 5 })
      make(s, args)(a, c)
      for y = 0, 10 do
        for x = 0, 4 do
          assert.near(2 * (a:get(y, x) + a:get(y + 1, x) + a:get(y + 2, x)), c:get(y, x), 1e-6)
        end
      end
    end
    return tostring(tvm.lower(s, args))
  end

  it("slides through a ring of rows", function()
    local A, B, C, s = blur(te.var("height"))
    local band, row = s[C]:split(s[C]:axes(), 4)
    s[C]:parallel(band)
    s[B]:compute_at(s[C], row):store_at(s[C], band)
    assert.matches("allocate%(float32%[4, 5%]", check(s, { A, C }))
    fails("cannot run at once", function() s[C]:parallel(row) end)
  end)

  it("computes each row once when it is stored at the root", function()
    local calls = 0
    tvm.register_func("spec.count_rows", function(y)
      calls = calls + 1
      return y
    end, { override = true })
    local B = te.compute({ 12 }, function(y)
      return te.call_pure_packed("int64", "spec.count_rows", y)
    end)
    local C = te.compute({ 10 }, function(y) return B(y) + B(y + 2) end)
    local s = te.create_schedule(C)
    s[B]:compute_at(s[C], s[C]:axes()):store_root()
    local out = nd.empty({ 10 }, { dtype = "int64" })
    tvm.build(s, { C })(out)
    assert.are.same({ 12, 20 }, { calls, out:get(9) })
  end)

  it("cannot be stored inside the loop that it is computed at", function()
    local _, B, C, s = blur(11)
    local y, x = s[C]:axes()
    fails("not computed inside", function() s[B]:compute_at(s[C], y):store_at(s[C], x) end)
  end)

  it("takes padded rows, prefetches and pragmas", function()
    local A, B, C, s = blur(11)
    local y, x = s[B]:axes()
    s[B]:storage_align(y, 16, 1):prefetch(A, y, 2):prefetch(A(y + 4, 0), y)
    s[B]:pragma(x, "auto_unroll_max_step", 8)
    s[C]:pragma(s[C]:axes(), "note", "hot")
    local text = check(s, { A, C })
    local patterns = { "%[13, 17%]", "prefetch", "unrolled%(5%)", 'pragma%("note", "hot"%)' }
    for _, pattern in ipairs(patterns) do
      assert.matches(pattern, text)
    end
  end)
end)

describe("skip_else", function()
  local A = te.placeholder({ 3, 4 }, { name = "A", dtype = "int32" })
  local wanted = te.compute({ 3 }, function(i) return A(i, 0):ne(4) end, { name = "wanted" })
  local k = te.reduce_axis({ 0, 4 })
  local sums = te.compute({ 3, 2 }, function(i, j)
    return te.if_then_else(wanted(i), te.sum(A(i, k) * (j + 1):astype("int32"), { axis = k }), 0)
  end)

  local function run(place)
    local s = te.create_schedule(sums)
    s[sums]:skip_else()
    place(s[wanted], s[sums])
    local result = nd.array({ { -1, -1 }, { -1, -1 }, { -1, -1 } }, { dtype = "int32" })
    tvm.build(s, { A, sums })(counting(12):reshape({ 3, 4 }), result)
    return result:totable()
  end

  it("leaves the elements whose condition is false, under any schedule", function()
    for _, place in ipairs({
      function() end,
      function(condition) condition:compute_inline() end,
      function(condition, host) condition:compute_at(host, (host:split(host:axes(), 2))) end,
      function(_, host) host:vectorize((select(2, host:axes()))) end,
      function(_, host) host:vectorize((host:axes())) end,
      function(_, host) host:reorder(host:reduce_axes(), host:axes()) end,
    }) do
      assert.same({ { 6, 12 }, { -1, -1 }, { 38, 76 } }, run(place))
    end
  end)

  it("needs a condition, and that before the loop that tests it", function()
    fails("must be te.if_then_else", run, function(condition) condition:skip_else() end)
    fails("compute that further out", run, function(condition, host)
      condition:compute_at(host, (host:axes()))
    end)
  end)
end)

describe("a shifted tail under a parallel loop", function()
  local A = te.placeholder({ 11 }, { name = "A", dtype = "int32" })

  local function shifted(tensor)
    local s = te.create_schedule(tensor)
    local outer, inner = s[tensor]:split(s[tensor]:axes(), 4, { tail = "shift" })
    s[tensor]:parallel(outer)
    return s, outer, inner
  end

  it("cannot run in place", function()
    local B, a = te.compute({ 11 }, function(i) return A(i) + 1 end), counting(11)
    assert.has_error(function() tvm.build((shifted(B)), { A, B })(a, a) end)
    assert.are.same(counting(11):totable(), a:totable())
  end)

  it("stores only final values, of several results and from a sliding window", function()
    local B = te.compute({ 11 }, function(i) return A(i) * 2 end)
    local k = te.reduce_axis({ 0, 2 })
    local total, rest = te.compute({ 10 }, function(i)
      return te.sum(B(i + k), { axis = k }), A(i)
    end)
    local s, outer, inner = shifted(total)
    s[B]:compute_at(s[total], inner):store_at(s[total], outer)
    local func = tvm.lower(s, { A, total, rest })
    for _, load in ipairs(tvm.ir.collect(func, "Load")) do
      assert.is_true(load.buffer.scope ~= "global" or load.buffer.name == "A")
    end
    local totals, rests = counting(10), counting(10)
    tvm.build(s, { A, total, rest })(counting(11), totals, rests)
    assert.are.same({ 2, 6, 10, 14, 18, 22, 26, 30, 34, 38 }, totals:totable())
  end)
end)
