local fails = require("spec.support.fails")
local ir = require("tvm.ir")
local L = require("spec.support.loops")
local nd = require("tvm.runtime.nd")
local plugin = require("tvm.plugin")
local target = require("tvm.target")
local tir = require("tvm.tir")

local n, m = L.size("n"), L.size("m")
local A, B = L.buffer("A", { m }), L.buffer("B", { n })

local function vectorized(body) return L.transform(L.func({ A, B }, body), "vectorize").body end

local function accesses(root, kind, name)
  local found = {}
  for _, access in ipairs(ir.collect(root, kind)) do
    if access.buffer.name == name then found[#found + 1] = access end
  end
  return found
end

-- B[i] = value(i) in vectors, with a guard on the last one.
local function tiled(lanes, mark, value)
  return L.serial((n + lanes - 1) // lanes, function(tile)
    return L.vectorized(lanes, function(lane)
      local i = tile * lanes + lane
      return L.when(mark(i:lt(n)), L.store(B, { i }, value(i)))
    end)
  end)
end

local function plain(condition) return condition end

local function copy(i) return L.load(A, i) end

describe("vectorize", function()
  it("classifies offsets under the known ranges", function()
    local function offset_of(index)
      local store = vectorized(L.vectorized(8, function(lane)
        return L.store(B, { lane }, L.let(index(lane), copy))
      end))
      return accesses(store, "Load", "A")[1].indices[1]
    end
    assert.equal(1, offset_of(function(lane) return n + lane end).stride.value)
    assert.equal(1, offset_of(function(lane) return (n * 8 + lane) % 16 end).stride.value)
    assert.equal(-3, offset_of(function(lane) return 30 - lane * 3 end).stride.value)
    assert.equal(n, offset_of(function(lane) return lane * n end).stride)
    assert.equal("int64", offset_of(function(lane) return (n * 8 + lane) // 8 end).dtype)
    assert.equal("FloorDiv", ir.kind(offset_of(function(lane) return lane // 2 end)))
  end)

  it("gives a plain guard an unmasked path, and a marked guard none", function()
    local both = accesses(vectorized(tiled(8, plain, copy)), "Store", "B")
    assert.equal(2, #both)
    assert.is_nil(both[1].predicate)
    assert.is_not_nil(both[2].predicate)
    local marked = vectorized(tiled(8, L.masked, copy))
    assert.equal(0, #ir.collect(marked, "If"))
    assert.equal("int32x8", ir.collect(marked, "LT")[1].a.dtype)
  end)

  it("keeps a uniform condition scalar", function()
    local body = vectorized(L.vectorized(8, function(lane)
      return L.store(B, { lane }, tir.if_then_else(m:ge(8), copy(lane), 0))
    end))
    assert.equal("bool", body.value.condition.dtype)
    assert.is_nil(body.value.if_true.predicate)
  end)

  for _, lanes in ipairs({ 3, 8, 16, 40 }) do
    it(("pads, gathers and masks with %d lanes"):format(lanes), function()
      for _, mark in ipairs({ plain, L.masked }) do
        L.assert_agrees(L.func({ A, B }, tiled(lanes, mark, function(i)
          local padded = tir.if_then_else(tir.all(i:ge(2), (i - 2):lt(m)), copy(i - 2), -1)
          return padded + copy(i * i % m) + tir.if_then_else((i % 3):eq(1), copy(0), i)
        end)), { L.whole_numbers({ 29 }) }, { 43 })
      end
    end)
  end

  it("does not run a uniform load when no lane is active", function()
    local far = L.var("far")
    for _, condition in ipairs({
      function(lane) return (lane + far):lt(m) end,
      function(lane) return (lane * lane + far):lt(m) end,
    }) do
      local func = L.func({ A, far, B }, L.vectorized(8, function(lane)
        return L.store(B, { lane }, tir.if_then_else(condition(lane), copy(far), 5))
      end))
      L.assert_agrees(func, { L.whole_numbers({ 4 }), 1 << 44 }, { 8 })
      L.assert_agrees(func, { L.whole_numbers({ 4 }), 2 }, { 8 })
    end
  end)

  it("checks an index only in active lanes", function()
    local I = L.buffer("I", { 8 }, "int64")
    local run = L.compile(L.func({ A, I, B }, L.vectorized(8, function(lane)
      local value = copy(L.checked(L.load(I, lane), m))
      return L.when(L.masked(lane:lt(n)), L.store(B, { lane }, value))
    end)))
    local a, b = nd.array({ 10, 20, 30 }), nd.empty({ 3 })
    local indices = nd.array({ 2, 0, 1, 1 << 44, -1, 0, 0, 0 }, { dtype = "int64" })
    run(a, indices, b)
    assert.same({ 30, 10, 20 }, b:totable())
    fails(tostring(1 << 44), run, a, indices, nd.empty({ 4 }))
  end)

  it("evaluates a condition once, before its arms write what it reads", function()
    L.assert_agrees(L.func({ A, B }, L.vectorized(8, function(lane)
      local function add(amount) return L.store(B, { lane }, L.load(B, lane) + amount) end
      return L.seq(L.store(B, { lane }, copy(lane)),
        L.when(L.load(B, lane):gt(0), L.seq(add(-100), add(1)), add(1000)))
    end)), { L.whole_numbers({ 8 }) }, { 8 })
  end)

  it("takes loops, bindings and allocations inside", function()
    local T = L.buffer("T", { 2, 3 }, "float32", "local")
    L.assert_agrees(L.func({ A, B }, L.vectorized({ 1, 8 }, function(lane)
      return L.allocate(T, L.seq(
        L.serial(3, function(k)
          return L.let(copy(lane + k), function(x) return L.store(T, { 1, k }, x * x) end)
        end),
        L.unrolled(3, function(k)
          return L.when((lane + k):lt(9), L.store(B, { lane }, L.load(B, lane) + L.load(T, 1, k)))
        end)))
    end)), { L.whole_numbers({ 11 }) }, { 9 })
  end)

  it("stores from a single lane", function()
    L.assert_agrees(L.func({ A, B }, L.vectorized(8, function(lane)
      return L.when(lane:lt(7), L.store(B, { lane }, 1), L.store(B, { lane }, copy(lane)))
    end)), { L.whole_numbers({ 8 }) }, { 8 })
  end)

  for _, dtype in ipairs({ "int8", "uint8", "float16", "int32", "float32" }) do
    it("keeps the order of gathered lanes of " .. dtype, function()
      local X, Y = L.buffer("X", { 4, 2 }, dtype), L.buffer("Y", { 4, 4 }, dtype)
      local y = nd.empty({ 4, 4 }, { dtype = dtype })
      L.compile(L.func({ X, Y }, L.serial(4, function(j)
        return L.vectorized(4, function(k)
          local is_inside = tir.all(j:ge(1), j:le(2))
          return L.store(Y, { j, k }, tir.if_then_else(is_inside, L.load(X, k, j - 1), 0))
        end)
      end)))(nd.array({ { 0, 1 }, { 2, 3 }, { 4, 5 }, { 6, 7 } }, { dtype = dtype }), y)
      assert.same({ { 0, 0, 0, 0 }, { 0, 2, 4, 6 }, { 1, 3, 5, 7 }, { 0, 0, 0, 0 } }, y:totable())
    end)
  end

  it("refuses what has no vector form", function()
    local function clear(i) return L.store(B, { i }, 0) end
    local function refuses(text, body) fails(text, vectorized, L.vectorized(8, body)) end
    refuses("updates the same element of 'B'",
      function() return L.store(B, { 0 }, L.load(B, 0) + 1) end)
    refuses("vectorized too", function() return L.vectorized(4, clear) end)
    refuses("which is parallel", function() return L.parallel(4, clear) end)
    refuses("differs between the lanes", function(lane) return L.serial(lane, clear) end)
    fails("not a constant", vectorized, L.vectorized(n, clear))
    fails("at most 4096", vectorized, L.vectorized(1 << 20, clear))
  end)
end)

describe("a register tile", function()
  local function matmul(rows, depth, columns, mark)
    local X, W = L.buffer("X", { rows, depth }), L.buffer("W", { depth, columns })
    local Y = L.buffer("Y", { rows, columns })
    local tile = L.buffer("tile", { 3, 2, 8 }, "float32", "register")
    return L.func({ X, W, Y }, L.parallel((columns + 15) // 16, function(across)
      return L.serial((rows + 2) // 3, function(down)
        local function each(statement)
          return L.unrolled(3, function(i)
            return L.when((down * 3 + i):lt(rows), L.unrolled(2, function(v)
              return L.vectorized(8, function(lane)
                local column = across * 16 + v * 8 + lane
                return L.when(mark(column:lt(columns)),
                  statement({ i, v, lane }, L.load(tile, i, v, lane), down * 3 + i, column))
              end)
            end))
          end)
        end
        return L.specialize({ (down * 3 + 3):le(rows) }, L.allocate(tile, L.seq(
          each(function(place) return L.store(tile, place, 0) end),
          L.serial(depth, function(k)
            return each(function(place, sum, row, column)
              return L.store(tile, place, sum + L.load(X, row, k) * L.load(W, k, column))
            end)
          end),
          each(function(_, sum, row, column) return L.store(Y, { row, column }, sum) end))))
      end)
    end))
  end

  local open = { L.size("rows"), L.size("depth"), L.size("columns") }
  for name, mark in pairs({ plain = plain, masked = L.masked }) do
    it("is right, and stays in registers, under " .. name .. " guards", function()
      for _, dims in ipairs({ { 7, 5, 21 }, open }) do
        local func = matmul(dims[1], dims[2], dims[3], mark)
        L.assert_agrees(func, { L.whole_numbers({ 7, 5 }), L.whole_numbers({ 5, 21 }) }, { 7, 21 })
        assert.is_nil(L.compile(func):get_source("ll"):find("alloca", 1, true))
      end
    end)
  end

  it("masks only the accesses that could leave their buffer", function()
    local func = L.transform(matmul(open[1], open[2], open[3], L.masked), "specialize", "simplify")
    func = plugin["tir.finish"](func, target.create())
    for _, kind in ipairs({ "Load", "Store" }) do
      for _, access in ipairs(ir.collect(func, kind)) do
        local name = access.buffer.name
        assert.equal(name == "W" or name == "Y", access.predicate ~= nil, name)
      end
    end
  end)
end)
