local ir = require("tvm.ir")
local L = require("spec.support.loops")
local nd = require("tvm.runtime.nd")
local tir = require("tvm.tir")

local INFINITY, NAN = math.huge, 0 / 0
local LARGEST = 0x1.fffffep127

local function to_float32(x)
  if math.abs(x) >= 0x1.ffffffp127 then return x * INFINITY end
  return (("f"):unpack(("f"):pack(x)))
end

local function from_bits(bits) return (("f"):unpack(("I4"):pack(bits))) end

-- The error of a float32 in units in the last place. Special values must match exactly.
local function ulps(actual, exact)
  if exact ~= exact or actual ~= actual then
    return exact ~= exact and actual ~= actual and 0 or INFINITY
  end
  if exact == 0 then return 1 / actual == 1 / exact and 0 or INFINITY end
  if actual == to_float32(exact) and math.abs(actual) == INFINITY then return 0 end
  local exponent = math.max(math.floor(math.log(math.abs(exact), 2)), -126)
  return math.abs(actual - exact) / 2.0 ^ (exponent - 23)
end

local function exact_tanh(x)
  if math.abs(x) < 1e-4 then return x * (1 - x * x / 3) end
  return 1 - 2 / (math.exp(2 * x) + 1)
end

-- From the series whose terms all have one sign.
local function exact_erf(x)
  if math.abs(x) > 6 then return x > 0 and 1 or -1 end
  local term, sum = x, x
  for k = 1, 150 do
    term = term * 2 * x * x / (2 * k + 1)
    sum = sum + term
  end
  return 2 / math.sqrt(math.pi) * math.exp(-x * x) * sum
end

-- Lua lacks these, so constant folding lends the C library's float64 function.
local function from_libm(name)
  return function(...)
    local operands = { ... }
    for i, operand in ipairs(operands) do operands[i] = tir.const(operand, "float64") end
    return tir[name](table.unpack(operands)).value
  end
end

local FUNCTIONS = {
  { name = "exp", bound = 1.5, exact = math.exp },
  { name = "log", bound = 1.5, exact = math.log },
  { name = "sigmoid", bound = 3, exact = function(x) return 1 / (1 + math.exp(-x)) end },
  { name = "tanh", bound = 3, exact = exact_tanh },
  { name = "erf", bound = 2, exact = exact_erf },
  { name = "sin", bound = 1, exact = math.sin },
  { name = "cos", bound = 1, exact = math.cos },
  { name = "tan", bound = 1, exact = math.tan },
  { name = "asin", bound = 1, exact = math.asin },
  { name = "acos", bound = 1, exact = math.acos },
  { name = "atan", bound = 1, exact = math.atan },
  { name = "exp2", bound = 1, exact = function(x) return 2 ^ x end },
  { name = "exp10", bound = 1, exact = function(x) return 10 ^ x end },
  { name = "log2", bound = 1, exact = function(x) return math.log(x, 2) end },
  { name = "log10", bound = 1, exact = function(x) return math.log(x, 10) end },
}
for _, name in ipairs({ "expm1", "log1p", "sinh", "cosh", "asinh", "acosh", "atanh" }) do
  FUNCTIONS[#FUNCTIONS + 1] = { name = name, bound = 1, exact = from_libm(name) }
end

local OF_TWO = { power = function(x, y) return x ^ y end, atan2 = math.atan }
OF_TWO.hypot = from_libm("hypot")

local SPECIAL = { NAN }
for _, x in ipairs({
  0.0, 0x1p-149, 0x1p-127, 0x1p-126, 0.5, 1, 2, 3, 4, 10, 87.5, 88.72283, 88.7229, 103.9, 104,
  1 - 0x1p-24, 1 + 0x1p-23, 0x1p-18, 38.5, 89.4, 89.42, 127.99, 128, 149.5,
  0x1p23 + 1, 0x1p24, LARGEST, INFINITY,
  16367173 * 0x1p72, 16367173 * 0x1p73, -- within 4e-9 of a zero of cos, and of sin
}) do
  SPECIAL[#SPECIAL + 1] = to_float32(x)
  SPECIAL[#SPECIAL + 1] = -to_float32(x)
end

local function samples(count, seed)
  math.randomseed(seed)
  local xs = { table.unpack(SPECIAL) }
  for _ = 1, count // 4 do
    xs[#xs + 1] = from_bits(math.random(0, 0xffffffff))
    for _, width in ipairs({ 2, 10, 220 }) do
      xs[#xs + 1] = to_float32((math.random() - 0.5) * width)
    end
  end
  return xs
end

local function float64_samples(count)
  math.randomseed(5)
  local xs = { 0x1p-1074, 0x1p-1022, 709.78, 709.79, -745.13, -745.14, 0x1.fffffffffffffp1023 }
  table.move(SPECIAL, 1, #SPECIAL, #xs + 1, xs)
  for _ = 1, count // 4 do
    xs[#xs + 1] = ("d"):unpack(("i8"):pack(math.random(0)))
    for _, width in ipairs({ 4, 40, 1500 }) do xs[#xs + 1] = (math.random() - 0.5) * width end
  end
  return xs
end

local function floats_apart(a, b)
  if a ~= a and b ~= b then return 0 end
  return math.abs(("i8"):unpack(("d"):pack(a)) - ("i8"):unpack(("d"):pack(b)))
end

-- Compiles formula(x, y) over two lists. `how` may give the lanes, the dtype and the target.
local function evaluate(formula, xs, ys, how)
  local n, lanes, dtype = L.size("n"), how.lanes or 8, how.dtype or "float32"
  local X, Y = L.buffer("X", { n }, dtype), L.buffer("Y", { n }, dtype)
  local Z = L.buffer("Z", { n }, dtype)
  local run = L.compile(L.func({ X, Y, Z }, L.serial((n + lanes - 1) // lanes, function(tile)
    return L.vectorized(lanes, function(lane)
      local i = tile * lanes + lane
      return L.when(L.masked(i:lt(n)), L.store(Z, { i }, formula(L.load(X, i), L.load(Y, i))))
    end)
  end)), how.target)
  local z = nd.empty({ #xs }, { dtype = dtype })
  run(nd.array(xs, { dtype = dtype }), nd.array(ys, { dtype = dtype }), z)
  return z:totable()
end

local function assert_within(bound, formula, exact, xs, ys, how)
  for i, actual in ipairs(evaluate(formula, xs, ys, how)) do
    local expected = exact(xs[i], ys[i])
    if ulps(actual, expected) > bound then
      error(("at (%a, %a): expected %a, but got %a"):format(xs[i], ys[i], expected, actual))
    end
  end
end

-- The same measure as `ulps` but for the sign of zero, as an expression of two float64.
local function error_between(actual, exact)
  local binade = tir.reinterpret("float64", tir.reinterpret("int64", exact) & 0x7ff0000000000000)
  local both_overflow = tir.all(tir.abs(actual):gt(LARGEST), actual:eq(exact:astype("float32")))
  local both_nan = tir.all(tir.isnan(actual), tir.isnan(exact))
  return tir.if_then_else(tir.any(both_overflow, both_nan), 0,
    tir.abs(actual - exact) / (tir.max(binade, 0x1p-126) * 0x1p-23))
end

-- Each lane's largest error over every 101st float32, against the C library's float64 function.
local function sweep(fn, how)
  local step, lanes = 101, how.lanes
  local Worst = L.buffer("Worst", { lanes }, "float64")
  local worst = nd.zeros({ lanes }, { dtype = "float64" })
  L.compile(L.func({ Worst }, L.serial((1 << 32) // step // lanes, function(tile)
    return L.vectorized(lanes, function(lane)
      local x = tir.reinterpret("float32", ((tile * lanes + lane) * step):astype("uint32"))
      local distance = error_between(fn(x):astype("float64"), fn(x:astype("float64")))
      return L.store(Worst, { lane }, tir.max(L.load(Worst, lane), distance))
    end)
  end)), how.target)(worst)
  return worst:totable()
end

local function unary(fn) return function(x) return fn(x) end end

local VARIANTS = { scalars = { lanes = 1 }, vectors = { lanes = 8 } }
VARIANTS["vectors in C #heavy"] = { lanes = 8, target = "c" }
if require("tvm.target").create().triple:find("^x86_64") then
  VARIANTS["vectors without fused multiply-add"] = { lanes = 4, target = "llvm -mcpu=nehalem" }
end

for variant, how in pairs(VARIANTS) do
  describe("float32 maths on " .. variant, function()
    for _, case in ipairs(FUNCTIONS) do
      it(("has %s within %s ULP"):format(case.name, case.bound), function()
        local xs = samples(4000, 1)
        assert_within(case.bound, unary(tir[case.name]), unary(case.exact), xs, xs, how)
      end)

      it(("has %s within its bound over 42 million inputs #heavy"):format(case.name), function()
        for _, worst in ipairs(sweep(tir[case.name], how)) do
          assert(worst <= case.bound, ("the error reaches %.2f ULP"):format(worst))
        end
      end)
    end

    for name, exact in pairs(OF_TWO) do
      it(("has %s within 1 ULP, with the special cases of C"):format(name), function()
        local xs, ys = samples(4000, 2), samples(4000, 3)
        for i = 1, #xs, 2 do xs[i] = math.abs(xs[i]) end
        for _, x in ipairs(SPECIAL) do
          for _, y in ipairs(SPECIAL) do xs[#xs + 1], ys[#ys + 1] = x, y end
        end
        assert_within(1, tir[name], exact, xs, ys, how)
      end)
    end
  end)

  describe("float64 maths on " .. variant, function()
    local function assert_next_to_libm(count)
      local xs = float64_samples(count)
      local wide = { lanes = how.lanes, target = how.target, dtype = "float64" }
      for _, name in ipairs({ "exp", "log" }) do
        for i, actual in ipairs(evaluate(unary(tir[name]), xs, xs, wide)) do
          if floats_apart(actual, math[name](xs[i])) > 1 then
            error(("%s(%a) is %a, not %a"):format(name, xs[i], math[name](xs[i]), actual))
          end
        end
      end
    end

    it("has exp and log within one float of the C library's", function()
      assert_next_to_libm(4000)
    end)

    it("has them so over a million inputs #heavy", function() assert_next_to_libm(1000000) end)
  end)
end

describe("expand_maths", function()
  it("multiplies out constant whole powers", function()
    local xs = samples(1000, 4)
    for _, exponent in ipairs({ -7, -2, -1, 0, 1, 2, 3, 4, 13 }) do
      assert_within(1.5, function(x) return tir.power(x, exponent) end,
        function(x) return x ^ exponent end, xs, xs, {})
    end
  end)

  it("leaves no float32 function for the C library", function()
    local X = L.buffer("X", { 1 })
    local value = L.load(X, 0) ^ L.load(X, 0)
    value = tir.hypot(value, tir.atan2(value, 2))
    local is_expanded = { power = true, hypot = true, atan2 = true }
    for _, case in ipairs(FUNCTIONS) do
      value, is_expanded[case.name] = tir[case.name](value), true
    end
    local func = L.transform(L.func({ X }, L.store(X, { 0 }, value)), "expand_maths")
    for _, call in ipairs(ir.collect(func, "Call")) do
      assert.is_nil(is_expanded[call.intrinsic], call.intrinsic)
    end
  end)

  it("keeps the precision of float64", function()
    local xs = { 0.001, 0.3, 1.5, 5, 700 }
    for _, case in ipairs(FUNCTIONS) do
      for i, actual in ipairs(evaluate(unary(tir[case.name]), xs, xs, { dtype = "float64" })) do
        local exact = case.exact(xs[i])
        if floats_apart(actual, exact) > 0 then assert.near(1, actual / exact, 1e-12, case.name) end
      end
    end
  end)

  for dtype, large in pairs({ float16 = 2048, bfloat16 = 256 }) do
    it("rounds after each operation on " .. dtype, function()
      local how = { dtype = dtype }
      assert.same({ large, 5 }, evaluate(function(x, y) return x + y + y end,
        { large, 3 }, { 1, 1 }, how))
      assert.same({ 1, 3 }, evaluate(function(x, y)
        return tir.if_then_else(x:lt(y), tir.exp(x), tir.sqrt(x))
      end, { 0, 9 }, { 1, 1 }, how))
    end)
  end
end)
