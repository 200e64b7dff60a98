local arrays = require("spec.support.arrays")
local tvm = require("tvm")

local function vector(values, dtype) return arrays.of({ #values }, values, dtype) end

before_each(function() math.randomseed(2) end)

describe("reshaping", function()
  it("keeps the order of elements, for any two shapes of one size", function()
    local all = { { 24 }, { 2, 12 }, { 4, 6 }, { 2, 3, 4 }, { 1, 6, 1, 4, 1 }, { 3, 2, 2, 2 } }
    for _, from in ipairs(all) do
      for _, to in ipairs(all) do
        local x = arrays.random(from)
        arrays.check("reshape", { x }, { newshape = to }, arrays.of(to, x.values))
      end
    end
  end)

  it("resolves 0 and -1 with open dimensions", function()
    local x = arrays.random({ 2, 6, 5 })
    arrays.check("reshape", { x }, { newshape = { 0, -1, 3 } }, arrays.of({ 2, 10, 3 }, x.values),
      { open = { 2, 5 } })
    arrays.check("nn.batch_flatten", { x }, { axis = -1 }, arrays.of({ 12, 5 }, x.values),
      { open = { 2, 6 } })
  end)

  it("takes empty tensors and scalars", function()
    arrays.check("reshape", { arrays.random({ 0, 3, 4 }) },
      { newshape = { 3, 4, 0 }, allowzero = true }, arrays.random({ 3, 4, 0 }))
    arrays.check("reshape", { arrays.of({ 1, 1 }, { 7 }) }, { newshape = {} }, arrays.of({}, { 7 }))
  end)

  it("adds and removes axes", function()
    local x = arrays.random({ 2, 3 })
    local expanded = arrays.of({ 1, 2, 3, 1 }, x.values)
    arrays.check("expand_dims", { x }, { axis = { -1, 0 } }, expanded, { open = { 2 } })
    arrays.check("squeeze", { expanded }, {}, x, { open = { 2 } })
  end)
end)

describe("rearranging", function()
  it("transposes", function()
    local x = arrays.random({ 2, 3, 4 })
    arrays.check("transpose", { x }, { axes = { 1, 2, 0 } },
      arrays.generate({ 3, 4, 2 }, function(j, k, i) return x(i, j, k) end), { open = { 3 } })
    arrays.check("transpose", { x }, {},
      arrays.generate({ 4, 3, 2 }, function(k, j, i) return x(i, j, k) end))
  end)

  it("concatenates, empty inputs included", function()
    local a, b, c = arrays.random({ 2, 3 }), arrays.random({ 2, 1 }), arrays.random({ 2, 4 })
    local expected = arrays.generate({ 2, 8 }, function(i, j)
      return a(i, j) or b(i, j - 3) or c(i, j - 4)
    end)
    arrays.check("concatenate", { a, arrays.random({ 2, 0 }), b, c }, { axis = -1 }, expected,
      { open = { 0, 3, 4 } })
  end)

  it("tiles and splits", function()
    local x = vector({ 1, 2, 3 })
    arrays.check("tile", { x }, { reps = { 2 } }, vector({ 1, 2, 3, 1, 2, 3 }), { open = { 3 } })
    arrays.check("split", { x }, { sizes = { 1, 2 }, part = 1 }, vector({ 2, 3 }))
  end)

  it("pads in each mode, by more than the tensor's length", function()
    for mode, values in pairs({
      constant = { 0, 0, 0, 0, 1, 2, 3, 0 },
      edge = { 1, 1, 1, 1, 1, 2, 3, 3 },
      reflect = { 1, 2, 3, 2, 1, 2, 3, 2 },
      wrap = { 3, 1, 2, 3, 1, 2, 3, 1 },
    }) do
      local attrs = { pad_before = { 4 }, pad_after = { 1 }, pad_mode = mode }
      arrays.check("nn.pad", { vector({ 1, 2, 3 }) }, attrs, vector(values), { open = { 3 } })
    end
    arrays.check("nn.pad", { vector({ 1, 2, 3 }) },
      { pad_before = { -1 }, pad_after = { 1 }, pad_value = 9 }, vector({ 2, 3, 9 }))
    arrays.check("nn.pad", { vector({ 1, 2, 3 }) },
      { pad_before = { -1 }, pad_after = { 1 }, pad_mode = "wrap" }, vector({ 2, 3, 2 }))
  end)

  it("space_to_depth undoes depth_to_space, in either mode", function()
    local deep = arrays.random({ 1, 8, 3, 5 })
    for mode, channel in pairs({
      DCR = function(c, y, x) return (y * 2 + x) * 2 + c end,
      CRD = function(c, y, x) return (c * 2 + y) * 2 + x end,
    }) do
      local wide = arrays.generate({ 1, 2, 6, 10 }, function(n, c, y, x)
        return deep(n, channel(c, y % 2, x % 2), y // 2, x // 2)
      end)
      local attrs = { block_size = 2, mode = mode }
      arrays.check("nn.depth_to_space", { deep }, attrs, wide, { open = { 3, 5 } })
      arrays.check("nn.space_to_depth", { wide }, attrs, deep, { open = { 6, 10 } })
    end
  end)
end)

describe("selecting", function()
  it("slices with bounds that are negative or beyond the tensor", function()
    local x = vector({ 0, 1, 2, 3, 4 })
    local bounds = { math.mininteger, -7, -2, 0, 3, 7, math.maxinteger }
    local function clamp(bound, low, high)
      return math.max(low, math.min(bound < 0 and bound + 5 or bound, high))
    end
    for _, stride in ipairs({ 1, 2, -1, -3 }) do
      for _, begin in ipairs(bounds) do
        for _, stop in ipairs(bounds) do
          local first = clamp(begin, 0, stride > 0 and 5 or 4)
          local last = stride > 0 and clamp(stop, 0, 5) - 1 or clamp(stop, -1, 4) + 1
          local values = {}
          for index = first, last, stride do values[#values + 1] = index end
          local attrs = { begin = { begin }, stop = { stop }, strides = { stride } }
          arrays.check("strided_slice", { x }, attrs, vector(values), { open = { 5 } })
        end
      end
    end
  end)

  it("gives slices of slices an open length that grows no faster than their number", function()
    local x = tvm.te.placeholder({ tvm.te.var("n") })
    for _ = 1, 12 do x = tvm.topi.strided_slice(x, { begin = { 1 }, stop = { -1 } }) end
    local _, mentions = tostring(x:dim(0)):gsub("%f[%w]n%f[%W]", "")
    assert.are.equal(1, mentions)
  end)

  it("takes by a matrix of indices, of which some count from the end", function()
    local x, indices = arrays.random({ 3, 5, 4 }), arrays.of({ 2, 1 }, { -1, 2 }, "int32")
    local expected = arrays.generate({ 3, 2, 1, 4 }, function(i, a, b, k)
      return x(i, indices(a, b) % 5, k)
    end)
    arrays.check("take", { x, indices }, { axis = 1 }, expected, { open = { 2, 5 } })
  end)

  it("fails the run for an index outside the axis", function()
    assert.error_matches(function()
      arrays.check("take", { vector({ 1, 2 }), vector({ 777 }, "int64") }, {}, vector({ 0 }))
    end, "777")
  end)

  it("counts with arange", function()
    arrays.check("arange", {}, { start = 10, stop = 3, step = -3, dtype = "int32" },
      vector({ 10, 7, 4 }, "int32"))
    arrays.check("arange", {}, { stop = 1, step = 0.375 }, vector({ 0, 0.375, 0.75 }))
  end)
end)
