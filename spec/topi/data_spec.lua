-- Gathers, scatters, sorting and running totals.

local arrays = require("spec.support.arrays")
local compiled = require("spec.support.compiled")
local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local NAN = 0 / 0

local function vector(values, dtype) return arrays.of({ #values }, values, dtype) end
local function integers(shape, values) return arrays.of(shape, values, "int64") end

before_each(function() math.randomseed(5) end)

describe("gathering", function()
  local cube = arrays.of({ 2, 2, 2 }, { 0, 1, 2, 3, 4, 5, 6, 7 })

  it("takes coordinates from the first axis, or from the last as ONNX does", function()
    local rows = integers({ 2, 3 }, { 1, 0, 0, 0, 1, 1 })
    arrays.check("gather_nd", { cube, rows }, { coordinates = "last" }, vector({ 4, 3 }))
    arrays.check("gather_nd", { cube, integers({ 3, 2 }, { 1, 0, 0, 1, 0, -1 }) }, {},
      vector({ 4, 3 }), { open = { 2 } })
  end)

  it("reverses and masks sequences by their lengths", function()
    local x, lengths = arrays.of({ 2, 3 }, { 1, 2, 3, 4, 5, 6 }), integers({ 2 }, { 2, 3 })
    arrays.check("reverse_sequence", { x, lengths }, {}, arrays.of({ 2, 3 }, { 2, 1, 3, 6, 5, 4 }),
      { open = { 2, 3 } })
    arrays.check("sequence_mask", { x, lengths }, { axis = 1, mask_value = -1 },
      arrays.of({ 2, 3 }, { 1, 2, -1, 4, 5, 6 }), { open = { 2, 3 } })
  end)

  it("unravels offsets", function()
    arrays.check("unravel_index", { integers({ 3 }, { 22, 41, 37 }) }, { shape = { 7, 6 } },
      integers({ 2, 3 }, { 3, 6, 6, 4, 5, 1 }))
  end)
end)

describe("scattering", function()
  for reduction, combine in pairs({
    none = function(_, new) return new end,
    add = function(old, new) return old + new end,
    max = math.max,
  }) do
    it("applies repeated indices in order, with reduction " .. reduction, function()
      local x, updates = arrays.random({ 5, 37 }), arrays.random({ 19, 37 })
      local indices = arrays.generate({ 19, 37 }, function() return math.random(-5, 4) end, "int32")
      local expected = arrays.generate(x.shape, function(row, column)
        local value = x(row, column)
        for update = 0, 18 do
          local is_hit = indices(update, column) % 5 == row
          value = is_hit and combine(value, updates(update, column)) or value
        end
        return value
      end)
      arrays.assert_equal(expected,
        compiled.run("scatter", { x, indices, updates }, { reduction = reduction }, { 5, 19, 37 }))
    end)
  end

  it("fails the run for an index outside its own axis", function()
    local inputs = { arrays.random({ 3, 3 }), integers({ 2, 1 }, { 0, 4 }), vector({ 1 }) }
    assert.error_matches(function() compiled.run("scatter_nd", inputs) end, "index 4 is out of")
  end)

  it("fills a dense tensor, and a slice", function()
    arrays.check("sparse_to_dense", { integers({ 2 }, { 3, 0 }), vector({ 7, 8 }) },
      { output_shape = { 4 }, default_value = -1 }, vector({ 8, -1, -1, 7 }))
    arrays.check("strided_set", { vector({ 0, 1, 2, 3, 4 }), vector({ 8, 9 }) },
      { begin = { 3 }, stop = { 0 }, strides = { -2 } }, vector({ 0, 9, 2, 8, 4 }))
  end)

  it("becomes an assignment to a slice only if constant indices fill a box", function()
    local relay, nd = tvm.relay, tvm.nd
    for tuples, is_box in pairs({
      [{ { 0, 1 }, { 0, 3 }, { 2, 1 }, { 2, 3 } }] = true,
      [{ { 1, 0 }, { 1, 1 }, { 1, 2 }, { 1, 3 } }] = true,
      [{ { 0, 1 }, { 2, 1 }, { 0, 3 }, { 2, 3 } }] = false,
      [{ { 0, 0 }, { 0, 1 }, { 0, 0 }, { 0, 1 } }] = false,
      [{ { 0, 0 }, { 0, 1 }, { 0, 2 }, { 0, -1 } }] = false,
    }) do
      local x, y = relay.var("x", { shape = { 3, 4 } }), relay.var("y", { shape = { 4 } })
      local indices = relay.const(nd.array(tuples, { dtype = "int64" }))
      local updated = relay.scatter_nd(x, indices, y, { coordinates = "last" })
      local module = graphs.module({ x, y }, updated)
      local simplified = relay.transform.SimplifyScatter()(module)
      assert.are.equal(is_box and "strided_set" or "scatter_nd", simplified.functions.main.body.op)
      local expected = nd.zeros({ 3, 4 })
      for number, tuple in ipairs(tuples) do expected:set(tuple[1], tuple[2] % 4, number) end
      assert.are.same(expected:totable(),
        relay.build(module)(nd.zeros({ 3, 4 }), nd.array({ 1, 2, 3, 4 })):totable())
    end
  end)
end)

describe("sorting", function()
  local function order_of(x, column, is_ascend)
    local order = {}
    for row = 1, x.shape[1] do order[row] = row - 1 end
    table.sort(order, function(a, b)
      if x(a, column) == x(b, column) then return a < b end
      return (x(a, column) < x(b, column)) == is_ascend
    end)
    return order
  end

  it("is stable in both directions, and topk is its start", function()
    local x = arrays.random({ 300, 3 })
    for is_ascend, k in pairs({ [true] = 300, [false] = 17 }) do
      local orders = {}
      for column = 0, 2 do orders[column] = order_of(x, column, is_ascend) end
      local function place(rank, column) return orders[column][rank + 1] end
      local values, indices =
        compiled.run("topk", { x }, { k = k, axis = 0, is_ascend = is_ascend }, { 300, 3 })
      arrays.assert_equal(arrays.generate({ k, 3 }, place, "int64"), indices)
      arrays.assert_equal(arrays.generate({ k, 3 }, function(rank, column)
        return x(place(rank, column), column)
      end), values)
    end
  end)

  it("puts NaN last, and does not tell the zeros apart", function()
    local x = vector({ NAN, 0.0, math.huge, -NAN, -0.0, -math.huge, -1 })
    arrays.check("argsort", { x }, {}, integers({ 7 }, { 5, 6, 1, 4, 2, 0, 3 }))
    arrays.check("sort", { vector({ 1, NAN, 2 }) }, { is_ascend = false }, vector({ NAN, 2, 1 }))
  end)

  it("takes none, but refuses to take too many", function()
    local x = vector({ 1, 2 })
    assert.are.same({ {}, {} }, compiled.tables("topk", { x }, { k = 0 }))
    assert.error_matches(function() compiled.run("topk", { x }, { k = 3 }, { 2 }) end,
      "cannot take")
  end)

  it("finds distinct elements", function()
    local x = integers({ 6 }, { 2, 1, 1, 3, 4, 3 })
    assert.are.same({ { 2, 1, 3, 4 }, { 0, 1, 3, 4 }, { 0, 1, 1, 2, 3, 2 }, { 1, 2, 2, 1 } },
      compiled.tables("unique", { x }, { sorted = false }, { 6 }))
    assert.are.same({ {}, {}, {}, {} }, compiled.tables("unique", { vector({}) }, {}, { 0 }))
  end)
end)

describe("running totals", function()
  it("go either way along any axis", function()
    local x = arrays.random({ 3, 5, 21 })
    local expected = arrays.generate(x.shape, function(i, j, k)
      local total = 0
      for later = j + 1, 4 do total = total + x(i, later, k) end
      return total
    end)
    local attrs = { axis = 1, exclusive = true, reverse = true }
    arrays.assert_equal(expected, compiled.run("cumsum", { x }, attrs, x.shape))
  end)

  it("take an empty axis", function()
    assert.are.same({ { {}, {} } }, compiled.tables("cumsum", { arrays.random({ 2, 0 }) }))
  end)
end)

describe("TVM's other names", function()
  local x, row = arrays.of({ 2, 3 }, { 1, 2, 3, 4, 5, 6 }), vector({ 1, 0, 2 })
  local flags = arrays.of({ 2, 2 }, { true, false, true, true }, "bool")
  for _, case in ipairs({
    { "all", { flags }, { axis = 1 }, vector({ false, true }, "bool") },
    { "any", { flags }, { axis = 0 }, vector({ true, true }, "bool") },
    { "broadcast_to_like", { row, x }, {}, arrays.of({ 2, 3 }, { 1, 0, 2, 1, 0, 2 }) },
    { "cast_like", { row, flags }, {}, vector({ true, false, true }, "bool") },
    { "collapse_sum_like", { x, row }, {}, vector({ 5, 7, 9 }) },
    { "elemwise_sum", { row, row, row }, {}, vector({ 3, 0, 6 }) },
    { "expand_like", { vector({ 7, 8 }), x }, { axis = 1 },
      arrays.of({ 2, 3 }, { 7, 7, 7, 8, 8, 8 }) },
    { "flip", { x }, { axis = -1 }, arrays.of({ 2, 3 }, { 3, 2, 1, 6, 5, 4 }) },
    { "full_like", { row }, { value = 4 }, vector({ 4, 4, 4 }) },
    { "ndarray_size", { x }, {}, integers({}, { 6 }) },
    { "repeat", { row }, { repeats = 2 }, vector({ 1, 1, 0, 0, 2, 2 }) },
    { "reshape_like", { x, arrays.random({ 6 }) }, {}, vector(x.values) },
    { "shape", { x }, {}, integers({ 2 }, { 2, 3 }) },
    { "slice_like", { x, flags }, {}, arrays.of({ 2, 2 }, { 1, 2, 4, 5 }) },
    { "stack", { row, row }, { axis = 1 }, arrays.of({ 3, 2 }, { 1, 1, 0, 0, 2, 2 }) },
    { "tensordot", { x, row }, { axes = 1 }, vector({ 7, 16 }) },
    { "tensordot", { x, x }, { axes = { 1, 1 } }, arrays.of({ 2, 2 }, { 14, 32, 32, 77 }) },
    { "variance", { x }, { axis = 0 }, vector({ 2.25, 2.25, 2.25 }) },
  }) do
    it(case[1], function() arrays.check(case[1], case[2], case[3], case[4], { open = { 3 } }) end)
  end
end)

describe("a log-softmax", function()
  it("keeps a logarithm near 0, even when it is spelled out", function()
    local relay = tvm.relay
    local x = relay.var("x", { shape = { 2 } })
    local spelled = x - relay.log(relay.sum(relay.exp(x), { axis = 0, keepdims = true }))
    local logs = relay.build(graphs.module({ x }, spelled))(tvm.nd.array({ 100, 70 }))
    assert.are.near(1, logs:get(0) / -math.exp(-30), 1e-5)
  end)
end)
