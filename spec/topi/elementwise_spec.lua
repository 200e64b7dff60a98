local arrays = require("spec.support.arrays")

local NAN, INFINITY = 0 / 0, math.huge

local function vector(values, dtype) return arrays.of({ #values }, values, dtype) end

before_each(function() math.randomseed(1) end)

describe("elementwise operators", function()
  local function sigmoid(x) return 1 / (1 + math.exp(-x)) end
  for name, formula in pairs({
    abs = math.abs,
    ceil = math.ceil,
    exp = math.exp,
    floor = math.floor,
    negative = function(x) return -x end,
    sigmoid = sigmoid,
    tanh = function(x) return 2 * sigmoid(2 * x) - 1 end,
    ["nn.elu"] = function(x) return x < 0 and math.exp(x) - 1 or x end,
    ["nn.hard_sigmoid"] = function(x) return math.max(0, math.min(1, x / 5 + 0.5)) end,
    ["nn.hard_swish"] = function(x) return x * math.max(0, math.min(6, x + 3)) / 6 end,
    ["nn.leaky_relu"] = function(x) return x < 0 and x / 100 or x end,
    ["nn.relu"] = function(x) return math.max(x, 0) end,
    ["nn.softplus"] = function(x) return math.log(1 + math.exp(x)) end,
  }) do
    it(name .. " follows its formula, and keeps NaN", function()
      local x = vector({ -100, -3.5, -0.25, 0, 0.75, 4, 30, NAN })
      local expected = arrays.generate(x.shape, function(i)
        return i < 7 and formula(x(i)) or NAN
      end)
      arrays.check(name, { x }, {}, expected, { open = { 8 } })
    end)
  end

  it("each inverse undoes its function", function()
    local x = vector({ 0.125, 0.5, 1.25 })
    for name, inverse in pairs({
      log2 = function(v) return 2 ^ v end, log10 = function(v) return 10 ^ v end,
      log1p = function(v) return math.exp(v) - 1 end, asin = math.sin, acos = math.cos,
      atan = math.tan, tan = math.atan, exp2 = function(v) return math.log(v, 2) end,
      asinh = function(v) return (math.exp(v) - math.exp(-v)) / 2 end,
      acosh = function(v) return (math.exp(v) + math.exp(-v)) / 2 end,
    }) do
      arrays.check(name, { arrays.generate(x.shape, function(i) return inverse(x(i)) end) }, {}, x)
    end
  end)

  it("raises integers to exact powers", function()
    arrays.check("power", { vector({ 3, -1, 2 }, "int64"), vector({ 39, -3, -1 }, "int64") }, {},
      vector({ 4052555153018976267, -1, 0 }, "int64"), { tolerance = 0 })
  end)

  it("gelu is the erf form unless asked", function()
    local x = vector({ 1, -3 })
    arrays.check("nn.gelu", { x }, {}, vector({ 0.8413447, -0.0040497 }))
    arrays.check("nn.gelu", { x }, { approximate = "tanh" }, vector({ 0.8411920, -0.0036374 }))
  end)

  it("clip, maximum and minimum keep NaN on either side", function()
    local a, b = vector({ NAN, 1, -INFINITY }), vector({ 1, NAN, 2 })
    arrays.check("maximum", { a, b }, {}, vector({ NAN, NAN, 2 }))
    arrays.check("minimum", { a, b }, {}, vector({ NAN, NAN, -INFINITY }))
    arrays.check("clip", { a }, { a_min = -1, a_max = 0.5 }, vector({ NAN, 0.5, -1 }))
  end)

  it("integer division truncates or floors as named, and gives 0 for a zero divisor", function()
    local inputs = { vector({ -7, 7, 5 }, "int32"), vector({ 2, -2, 0 }, "int32") }
    arrays.check("divide", inputs, {}, vector({ -3, -3, 0 }, "int32"))
    arrays.check("mod", inputs, {}, vector({ -1, 1, 0 }, "int32"))
    arrays.check("floor_divide", inputs, {}, vector({ -4, -4, 0 }, "int32"))
    arrays.check("floor_mod", inputs, {}, vector({ 1, -1, 0 }, "int32"))
  end)

  it("broadcasts in both directions", function()
    local a, b = arrays.random({ 2, 1, 4 }), arrays.random({ 3, 1 })
    local expected = arrays.generate({ 2, 3, 4 }, function(i, j, k) return a(i, 0, k) - b(j, 0) end)
    arrays.check("subtract", { a, b }, {}, expected, { open = { 2, 3, 4 } })
  end)

  it("where chooses under broadcasting", function()
    local condition = arrays.of({ 2, 1 }, { true, false }, "bool")
    arrays.check("where", { condition, vector({ 1, 2 }), arrays.of({}, { 9 }) }, {},
      arrays.of({ 2, 2 }, { 1, 2, 9, 9 }))
  end)
end)

describe("reductions", function()
  for name, fold in pairs({
    sum = function(a, b, c) return a + b + c end,
    prod = function(a, b, c) return a * b * c end,
    mean = function(a, b, c) return (a + b + c) / 3 end,
    max = math.max,
    min = math.min,
    logsumexp = function(a, b, c) return math.log(math.exp(a) + math.exp(b) + math.exp(c)) end,
  }) do
    it(name .. " reduces a middle axis, kept or not", function()
      local x = arrays.random({ 2, 3, 4 })
      local expected = arrays.generate({ 2, 4 }, function(i, k)
        return fold(x(i, 0, k), x(i, 1, k), x(i, 2, k))
      end)
      arrays.check(name, { x }, { axis = 1 }, expected, { open = { 2, 3 } })
      arrays.check(name, { x }, { axis = { -2 }, keepdims = true },
        arrays.of({ 2, 1, 4 }, expected.values))
    end)
  end

  it("take all axes by default, and none for an empty list", function()
    local x = arrays.of({ 2, 2 }, { 1, 2, 3, 4 })
    arrays.check("sum", { x }, {}, arrays.of({}, { 10 }))
    arrays.check("sum", { x }, { axis = {} }, x)
  end)

  it("average integers whose sum does not fit their dtype", function()
    for dtype, top in pairs({ uint8 = 255, int8 = -128, int16 = 32767, int32 = 0x7fffffff }) do
      local step = top > 0 and -1 or 1
      local x = arrays.of({ 3 }, { top, top + step, top + 2 * step }, dtype)
      arrays.check("mean", { x }, {}, arrays.of({}, { top + step }, dtype), { open = { 3 } })
    end
  end)

  it("sum 16-bit floats in float32", function()
    local ones = arrays.generate({ 3000 }, function() return 1 end, "float16")
    arrays.check("sum", { ones }, {}, arrays.of({}, { 3000 }, "float16"))
    arrays.check("matmul", { ones, ones }, {}, arrays.of({}, { 3000 }, "float16"))
  end)

  it("keep infinities", function()
    local x = arrays.of({ 2, 2 }, { -INFINITY, -INFINITY, INFINITY, 0 })
    arrays.check("max", { x }, { axis = 1 }, vector({ -INFINITY, INFINITY }))
    arrays.check("logsumexp", { x }, { axis = 1 }, vector({ -INFINITY, INFINITY }))
  end)

  it("argmax finds the first or the last of equals, and a NaN", function()
    local x = arrays.of({ 2, 3 }, { 5, 1, 5, 0, NAN, 9 })
    arrays.check("argmax", { x }, { axis = 1 }, vector({ 0, 1 }, "int64"), { open = { 3 } })
    arrays.check("argmax", { x }, { axis = 1, select_last_index = true }, vector({ 2, 1 }, "int64"))
  end)
end)
