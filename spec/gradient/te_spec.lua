local slopes = require("spec.support.slopes")
local tvm = require("tvm")

local ir, nd, te = tvm.ir, tvm.nd, tvm.te

local count = 0

local function check(compute, ...)
  count = count + 1
  local inputs = { ... }
  for position, input in ipairs(inputs) do
    if type(input) == "table" then inputs[position] = slopes.random(input) end
  end
  assert.is_true(slopes.check(tvm.operator("te_gradient" .. count, { compute = compute }), inputs))
end

-- The extents that a gradient's last stage sums over.
local function summed_extents(gradient)
  local extents = {}
  for position, axis in ipairs(gradient.op.reduce_axis) do
    extents[position] = tostring(axis.extent)
  end
  return table.concat(extents, " ")
end

describe("te.gradient", function()
  it("gives a product's gradients, with an open size", function()
    local n, k = te.var("n"), te.reduce_axis({ 0, 2 })
    local X, W, H = te.placeholder({ n, 2 }), te.placeholder({ 3, 2 }), te.placeholder({ n, 3 })
    local Y =
      te.compute({ n, 3 }, function(i, j) return te.sum(X(i, k) * W(j, k), { axis = k }) end)
    local dx, dw = nd.empty({ 2, 2 }), nd.empty({ 3, 2 })
    tvm.build({ X, W, H, te.gradient(Y, { X, W }, H) })(nd.array({ { 1, 2 }, { 3, 4 } }),
      nd.array({ { 1, 0 }, { 0, 1 }, { 1, 1 } }), nd.array({ { 1, 2, 3 }, { 4, 5, 6 } }), dx, dw)
    assert.are.same({ { 4, 5 }, { 10, 11 } }, dx:totable())
    assert.are.same({ { 13, 18 }, { 17, 24 }, { 21, 30 } }, dw:totable())
  end)

  it("gives the Jacobian without a head, and zeros for an input that is not used", function()
    local X, U = te.placeholder({ 3 }), te.placeholder({ 1 })
    local Y = te.compute({ 2 }, function(i) return X(i) * X(i + 1) end)
    local jacobian, unused = nd.empty({ 2, 3 }), nd.empty({ 2, 1 })
    tvm.interpret({ X, te.gradient(Y, { X, U }) })(nd.array({ 2, 3, 5 }), jacobian, unused)
    assert.are.same({ { 3, 2, 0 }, { 0, 5, 3 } }, jacobian:totable())
    assert.are.same({ { 0 }, { 0 } }, unused:totable())
  end)

  it("sums only over the readers of an element", function()
    local X = te.placeholder({ 1000 })
    local function extents_for(length, taps, index)
      local k = te.reduce_axis({ 0, taps })
      local Y = te.compute({ length }, function(i) return te.sum(X(index(i, k)), { axis = k }) end)
      local gradient = te.gradient(Y, X, te.placeholder({ length }))
      assert.are.equal("ComputeOp", ir.kind(ir.collect(gradient.op.body, "TeTensor")[1].op))
      return summed_extents(gradient)
    end
    assert.are.equal("3", extents_for(998, 3, function(i, k) return i + k end))
    assert.are.equal("3", extents_for(499, 3, function(i, k) return 2 * i + k end))
    assert.are.equal("", extents_for(250, 4, function(i, k) return 999 - 4 * i - k end))
    assert.are.equal("4", extents_for(4000, 1, function(i) return i // 4 end))
    assert.are.equal("2", extents_for(2000, 1, function(i) return i % 1000 end))
  end)

  it("is right for random index expressions", function()
    math.randomseed(7)
    for _ = 1, 60 do
      local a, b, c, d = math.random(-3, 3), math.random(-3, 3), math.random(-2, 2), math.random(3)
      local form, first = math.random(4), math.random(0, 2)
      local function index(i, j, k)
        local linear = a * i + b * k + c * j + 30
        return ({ linear, linear // d, linear % (d + 2), i * j + k })[form], (j + c * k) % 3
      end
      local X, H, k =
        te.placeholder({ 70, 3 }), te.placeholder({ 4, 3 }), te.reduce_axis({ first, 4 })
      local Y =
        te.compute({ 4, 3 }, function(i, j) return te.sum(X(index(i, j, k)), { axis = k }) end)
      local head = nd.random({ 4, 3 }, { dtype = "int32" }):astype("float32")
      local found, expected = nd.empty({ 70, 3 }), nd.zeros({ 70, 3 })
      tvm.interpret({ H, te.gradient(Y, X, H) })(head, found)
      for place = 0, 11 do
        for tap = first, 3 do
          local row, column = index(place // 3, place % 3, tap)
          expected:set(row, column, expected:get(row, column) + head:get(place // 3, place % 3))
        end
      end
      assert.are.same(expected:totable(), found:totable())
    end
  end)

  it("knows the functions that no operator uses", function()
    check(function(x, y)
      return te.compute({ 4 }, function(i)
        return te.atan2(x(i), y(i)) + te.hypot(x(i), y(3 - i)) * te.fma(x(i), y(i), x(0))
      end)
    end, { 4 }, { 4 })
  end)

  it("goes through the value of an argmax", function()
    check(function(x)
      local k = te.reduce_axis({ 0, 4 })
      return (select(2, te.compute({ 3 }, function(i) return te.argmax(x(i, k), { axis = k }) end)))
    end, { 3, 4 })
  end)

  it("goes through a scan with two states and two delays", function()
    check(function(x, w)
      local shape, k = x.shape, te.reduce_axis({ 0, 2 })
      local s, r =
        te.placeholder(shape, { dtype = x.dtype }), te.placeholder(shape, { dtype = x.dtype })
      local mixed =
        te.compute(shape, function(t, i) return te.sum(s(t - 1, k) * w(i, k), { axis = k }) end)
      return te.scan({
        te.compute({ 2, 2 }, function(t, i) return x(t, i) * 2 end),
        te.compute({ 2, 2 }, function(t, i) return w(t, i) end),
      }, {
        te.compute(shape, function(t, i) return te.tanh(mixed(t, i) + x(t, i) * r(t - 2, i)) end),
        te.compute(shape, function(t, i) return r(t - 1, 1 - i) * s(t - 2, i) + x(t - 1, i) end),
      }, { s, r })
    end, { 6, 2 }, { 2, 2 })
  end)

  it("refuses what it cannot differentiate", function()
    local X, k = te.placeholder({ 3 }, { name = "X" }), te.reduce_axis({ 0, 3 })
    local looped = te.kernel({ 3 }, { X }, "function(x, y) y[0] = x[0] end", { name = "mine" })
    assert.error_matches(function() te.gradient(looped, X) end, "derivative of 'mine' is not known")
    local blend = te.comm_reducer(function(a, b) return a + b + a * b end, function() return 0 end,
      { name = "blend" })
    local blended = te.compute({}, function() return blend(X(k), { axis = k }) end)
    assert.error_matches(function() te.gradient(blended, X) end, "the reducer 'blend'")
    local by_bits = te.compute({ 3 }, function(i) return te.nextafter(X(i), 9) end)
    assert.error_matches(function() te.gradient(by_bits, X) end, "reinterpret is not known")
    assert.error_matches(function() te.gradient(X, X, te.placeholder({ 2 })) end, "the head is")
    assert.error_matches(function() te.gradient(X, X:astype("int32")) end, "must hold floats")
  end)
end)
