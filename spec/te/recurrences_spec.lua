-- Scans, tuple reducers and computes with several results, against plain loops.

local fails = require("spec.support.fails")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

-- Runs a kernel as scheduled, in the interpreter, and scheduled automatically.
local function each_way(schedule, args, check)
  local kernels = { tvm.build(schedule, args), tvm.interpret(schedule, args), tvm.build(args) }
  for _, kernel in ipairs(kernels) do
    check(kernel)
  end
end

describe("te.scan", function()
  local steps, width = te.var("steps"), te.var("width")
  local X = te.placeholder({ steps, width }, { name = "X" })
  local function first_row() return te.compute({ 1, width }, function(_, i) return X(0, i) end) end

  it("accumulates, through a cell that is split and vectorized", function()
    local state = te.placeholder({ steps, width }, { name = "state" })
    local doubled = te.compute({ steps, width }, function(t, i) return state(t - 1, i) * 2 end)
    local update = te.compute({ steps, width }, function(t, i) return doubled(t, i) + X(t, i) end)
    local result = te.scan(first_row(), update, state)
    local s = te.create_schedule(result)
    local outer, lane = s[update]:split(select(2, s[update]:axes()), 2)
    s[update]:vectorize(lane):parallel(outer)
    s[doubled]:compute_at(s[update], outer)
    each_way(s, { X, result }, function(kernel)
      local out = nd.empty({ 3, 3 })
      kernel(nd.array({ { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } }), out)
      assert.are.same({ { 1, 2, 3 }, { 6, 9, 12 }, { 19, 26, 33 } }, out:totable())
    end)
  end)

  it("carries two states, one through a reduction, and looks two steps back", function()
    local a, b = te.placeholder({ 6, 2 }), te.placeholder({ 6 })
    local k = te.reduce_axis({ 0, 2 })
    local next_a = te.compute({ 6, 2 }, function(t, i) return a(t - 1, i) + a(t - 2, i) end)
    local next_b = te.compute({ 6 }, function(t)
      return b(t - 1) + te.sum(next_a(t, k), { axis = k })
    end)
    local inits = {
      te.compute({ 2, 2 }, function(_, i) return i + 1.0 + te.const(0.0) end),
      te.compute({ 2 }, function() return 0.0 end),
    }
    local fibonacci, totals = te.scan(inits, { next_a, next_b }, { a, b })
    each_way(te.create_schedule(totals), { fibonacci, totals }, function(kernel)
      local first, second = nd.empty({ 6, 2 }), nd.empty({ 6 })
      kernel(first, second)
      assert.are.same({ 8, 16 }, first:totable()[6])
      assert.are.same({ 0, 0, 6, 15, 30, 54 }, second:totable())
    end)
  end)

  it("keeps a cell to the current step, however loosely its bounds are inferred", function()
    local state = te.placeholder({ 3, 3 })
    local cell = te.compute({ 3, 3 }, function(t, i) return state(t - 1, i) * 2 end)
    local update = te.compute({ 3, 3 }, function(t, i) return cell(t, i) + 1 end)
    local result = te.scan(te.compute({ 1, 3 }, function() return 1.0 end), update, state)
    local s = te.create_schedule(result)
    s[update]:split(s[update]:axes(), 2)
    s[cell]:store_root()
    each_way(s, { result }, function(kernel)
      local out = nd.empty({ 3, 3 })
      kernel(out)
      assert.are.same({ { 1, 1, 1 }, { 3, 3, 3 }, { 7, 7, 7 } }, out:totable())
    end)
  end)

  it("refuses a step that reads itself, and a cell moved out of the loop", function()
    local state = te.placeholder({ steps, width }, { name = "state" })
    local circular = te.compute({ steps, width }, function(t, i) return state(t, i) + 1 end)
    fails("only earlier steps", function() te.scan(first_row(), circular, state) end)
    local cell = te.compute({ steps, width }, function(t, i) return state(t - 1, i) * 2 end)
    local update = te.compute({ steps, width }, function(t, i) return cell(t, i) + 1 end)
    local result = te.scan(first_row(), update, state)
    local s = te.create_schedule(result)
    fails("outside the loop of the scan", function() s[cell]:compute_root() end)
    s:cache_read(state, "local", cell)
    fails("outside the loop of the scan", function() tvm.lower(s, { X, result }) end)
  end)
end)

describe("a compute with several results", function()
  it("computes them in one nest, at another stage's loop", function()
    local A = te.placeholder({ 5 })
    local plus, times = te.compute({ 5 }, function(i) return A(i) + 2, A(i) * 3 end)
    local C = te.compute({ 4 }, function(i) return plus(i) + times(i + 1) end)
    local s = te.create_schedule(C)
    s[times]:compute_at(s[C], (s[C]:split(s[C]:axes(), 3)))
    each_way(s, { A, C }, function(kernel)
      local out = nd.empty({ 4 })
      kernel(nd.array({ 1, 2, 3, 4, 5 }), out)
      assert.are.same({ 9, 13, 17, 21 }, out:totable())
    end)
  end)
end)

describe("a tuple reducer", function()
  local rows = { {}, {}, {} }
  for k = 1, 37 do rows[1][k], rows[2][k], rows[3][k] = k % 10, -math.huge, k end
  rows[3][20], rows[3][30] = 0 / 0, 0 / 0

  it("finds the first maximum, vectorized or factored", function()
    for _, is_factored in ipairs({ false, true }) do
      local A, k = te.placeholder({ 3, 37 }), te.reduce_axis({ 0, 37 })
      local index, value = te.compute({ 3 }, function(i)
        return te.argmax(A(i, k), { axis = k })
      end)
      local s = te.create_schedule(index)
      local _, lane = s[index]:split(k, 8)
      if is_factored then s:rfactor(index, lane) else s[index]:vectorize(lane) end
      each_way(s, { A, index, value }, function(kernel)
        local positions, peaks = nd.empty({ 3 }, { dtype = "int64" }), nd.empty({ 3 })
        kernel(nd.array(rows), positions, peaks)
        assert.are.same({ 8, 0, 19 }, positions:totable())
        assert.are.same({ 9, -math.huge }, { peaks:get(0), peaks:get(1) })
      end)
    end
  end)

  it("of the user's keeps its terms in order when scheduled automatically", function()
    local last_maximum = te.comm_reducer(function(a, b)
      local keeps = a[2]:gt(b[2])
      return te.if_then_else(keeps, a[1], b[1]), te.if_then_else(keeps, a[2], b[2])
    end, function(_, dtype) return -1, te.min_value(dtype) end)
    local A, k = te.placeholder({ 37 }), te.reduce_axis({ 0, 37 })
    local index = te.compute({}, function() return last_maximum({ k, A(k) }, { axis = k }) end)
    local out = nd.empty({}, { dtype = "int64" })
    tvm.build({ A, index })(nd.array(rows[1]), out)
    assert.are.equal(28, out:item())
  end)
end)
