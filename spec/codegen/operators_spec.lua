local codegen = require("spec.support.codegen")
local numbers = require("spec.support.numbers")
local tir = require("tvm.tir")

local NAN = 0 / 0
local MOST_GPU_RESULTS = 24 -- each is a buffer

local function binary(kind) return function(a, b) return codegen.binary(kind, a, b) end end
local function call1(name) return function(a) return codegen.call(name, a) end end
local function call2(name) return function(a, b) return codegen.call(name, a, b) end end

-- Runs each case, { name, formula, oracle }, on every pair of values.
local function check(cases, dtype, values, lanes, target)
  if require("tvm.target").create(target).gpu and #cases > MOST_GPU_RESULTS then
    check({ table.unpack(cases, MOST_GPU_RESULTS + 1) }, dtype, values, lanes, target)
    cases = { table.unpack(cases, 1, MOST_GPU_RESULTS) }
  end
  local lefts, rights, formulas = {}, {}, {}
  for _, a in ipairs(values) do
    for _, b in ipairs(values) do lefts[#lefts + 1], rights[#rights + 1] = a, b end
  end
  for position, case in ipairs(cases) do formulas[position] = case[2] end
  local columns = { codegen.column(lefts, dtype, lanes), codegen.column(rights, dtype, lanes) }
  local results = codegen.map(columns, formulas, lanes, target)
  lefts, rights = columns[1]:totable(), columns[2]:totable()
  for position, case in ipairs(cases) do
    for row, got in ipairs(results[position]) do
      local expected = case[3](lefts[row], rights[row])
      local is_near = case.tolerance and math.abs(got / expected - 1) <= case.tolerance
      if not numbers.same(expected, got) and not is_near then
        error(("%s(%s, %s) in %s x %d: expected %s, got %s"):format(
          case[1], lefts[row], rights[row], dtype, lanes, expected, got))
      end
    end
  end
end

local function integer_divisions(dtype)
  local is_signed = numbers.is_signed(dtype)
  local function floor_quotient(a, b)
    if is_signed then return a // b end
    if b < 0 then return math.ult(a, b) and 0 or 1 end
    local nearly = ((a >> 1) // b) << 1
    return math.ult(a - nearly * b, b) and nearly or nearly + 1
  end
  local function truncated_quotient(a, b)
    local rounds_up = is_signed and a % b ~= 0 and (a < 0) ~= (b < 0)
    return floor_quotient(a, b) + (rounds_up and 1 or 0)
  end
  local function guarded(divide)
    return function(a, b) return b == 0 and 0 or numbers.wrap(dtype, divide(a, b)) end
  end
  return {
    Div = guarded(truncated_quotient),
    Mod = guarded(function(a, b) return a - truncated_quotient(a, b) * b end),
    FloorDiv = guarded(floor_quotient),
    FloorMod = guarded(function(a, b) return a - floor_quotient(a, b) * b end),
  }
end

local function integer_cases(dtype, lanes)
  local bits, is_signed = numbers.bits(dtype), numbers.is_signed(dtype)
  local function wrap(value) return numbers.wrap(dtype, value) end
  local function less(a, b)
    if is_signed then return a < b end
    return math.ult(a, b)
  end
  local function shift_right(a, count)
    if count < 0 or count >= bits then count = 64 end
    return is_signed and a < 0 and ~(~a >> count) or a >> count
  end
  local cases = {
    { "add", binary("Add"), function(a, b) return wrap(a + b) end },
    { "sub", binary("Sub"), function(a, b) return wrap(a - b) end },
    { "mul", binary("Mul"), function(a, b) return wrap(a * b) end },
    { "min", binary("Min"), function(a, b) return less(a, b) and a or b end },
    { "max", binary("Max"), function(a, b) return less(a, b) and b or a end },
    { "eq", binary("EQ"), function(a, b) return a == b end },
    { "ne", binary("NE"), function(a, b) return a ~= b end },
    { "lt", binary("LT"), less },
    { "le", binary("LE"), function(a, b) return not less(b, a) end },
    { "abs", call1("abs"), function(a) return less(a, 0) and wrap(-a) or a end },
    { "and", call2("bitwise_and"), function(a, b) return a & b end },
    { "or", call2("bitwise_or"), function(a, b) return a | b end },
    { "xor", call2("bitwise_xor"), function(a, b) return a ~ b end },
    { "shift_left", call2("shift_left"), function(a, b) return b < 0 and 0 or wrap(a << b) end },
    { "shift_right", call2("shift_right"), shift_right },
    {
      "fma",
      function(a, b) return codegen.call("fma", a, b, a) end,
      function(a, b) return wrap(a * b + a) end,
    },
  }
  local divisions = integer_divisions(dtype)
  for _, kind in ipairs({ "Div", "Mod", "FloorDiv", "FloorMod" }) do
    table.insert(cases, { kind, binary(kind), divisions[kind] })
    for _, constant in ipairs({ 8, 7, wrap(-3) }) do
      local divisor = codegen.splat(tir.const(constant, dtype), lanes)
      table.insert(cases, {
        kind .. " by " .. constant,
        function(a) return codegen.binary(kind, a, divisor) end,
        function(a) return divisions[kind](a, constant) end,
      })
    end
  end
  return cases
end

local function float_cases(dtype, lanes)
  local function round(value) return numbers.round(dtype, value) end
  local function floor(a) return a // 1 end
  local function trunc(a) return a < 0 and -floor(-a) or floor(a) end
  local function nearest(a, half_goes_up)
    local rest = a - floor(a)
    return (rest > 0.5 or rest == 0.5 and half_goes_up) and floor(a) + 1 or floor(a)
  end
  local function extreme(pick)
    return function(a, b) return (a ~= a or b ~= b) and NAN or pick(a, b) end
  end
  local function near(name, formula, oracle)
    local function rounded(a, b) return round(oracle(a, b)) end
    return { name, formula, rounded, tolerance = dtype == "float32" and 1e-6 or 1e-15 }
  end
  local zero = codegen.splat(tir.const(0, dtype), lanes)
  local four = codegen.splat(tir.const(4, dtype), lanes)
  local function quadruple(a) return codegen.binary("Mul", a, four) end
  return {
    { "add", binary("Add"), function(a, b) return round(a + b) end },
    { "sub", binary("Sub"), function(a, b) return round(a - b) end },
    { "mul", binary("Mul"), function(a, b) return round(a * b) end },
    { "div", binary("Div"), function(a, b) return round(a / b) end },
    { "mod", binary("Mod"), math.fmod },
    { "floordiv", binary("FloorDiv"), function(a, b) return floor(round(a / b)) end },
    { "floormod", binary("FloorMod"), function(a, b) return round(a % b) end },
    { "min", binary("Min"), extreme(math.min) },
    { "max", binary("Max"), extreme(math.max) },
    { "eq", binary("EQ"), function(a, b) return a == b end },
    { "ne", binary("NE"), function(a, b) return a ~= b end },
    { "lt", binary("LT"), function(a, b) return a < b end },
    { "le", binary("LE"), function(a, b) return a <= b end },
    { "abs", call1("abs"), math.abs },
    { "floor", call1("floor"), floor },
    { "ceil", call1("ceil"), function(a) return -floor(-a) end },
    { "trunc", call1("trunc"), trunc },
    { "round", call1("round"), function(a) return nearest(a, a > 0) end },
    { "nearbyint", call1("nearbyint"), function(a) return nearest(a, floor(a) % 2 == 1) end },
    { "sqrt", call1("sqrt"), function(a) return round(math.sqrt(a)) end },
    {
      "relu",
      function(a) return codegen.binary("Max", a, zero) end,
      function(a) return extreme(math.max)(a, 0) end,
    },
    {
      "constant minimum",
      function(a) return codegen.binary("Min", four, a) end,
      function(a) return extreme(math.min)(4, a) end,
    },
    -- Multiplying by 4 is exact, so these do not depend on whether the target fuses.
    {
      "4a + b",
      function(a, b) return codegen.binary("Add", quadruple(a), b) end,
      function(a, b) return round(4 * a + b) end,
    },
    {
      "4a - b",
      function(a, b) return codegen.binary("Sub", quadruple(a), b) end,
      function(a, b) return round(4 * a - b) end,
    },
    {
      "b - 4a",
      function(a, b) return codegen.binary("Sub", b, quadruple(a)) end,
      function(a, b) return round(b - 4 * a) end,
    },
    near("exp", call1("exp"), function(a) return math.exp(a) end),
    near("log", call1("log"), function(a) return math.log(a) end),
    near("sin", call1("sin"), function(a) return math.sin(a) end),
    near("cos", call1("cos"), function(a) return math.cos(a) end),
    near("sigmoid", call1("sigmoid"), function(a) return 1 / (1 + math.exp(-a)) end),
    near("power", call2("power"), function(a, b) return a ^ b end),
  }
end

local NEEDS_LIBM = { mod = true, floormod = true, sin = true, cos = true, power = true }

-- Two of the GPUs' languages have no C library for float64, and WGSL not even that type.
local function possible(cases, dtype, target)
  local kept, has_libm = {}, target ~= "vulkan" and target ~= "cuda"
  for _, case in ipairs(cases) do
    local has_function = target ~= "webgpu" and (has_libm or dtype ~= "float64")
    if has_function or not NEEDS_LIBM[case[1]] then kept[#kept + 1] = case end
  end
  return kept
end

local BOOL_CASES = {
  { "and", binary("And"), function(a, b) return a and b end },
  { "or", binary("Or"), function(a, b) return a or b end },
  { "not", tir.logical_not, function(a) return not a end },
  { "xor", call2("bitwise_xor"), function(a, b) return a ~= b end },
  { "eq", binary("EQ"), function(a, b) return a == b end },
  { "lt", binary("LT"), function(a, b) return b and not a end },
  { "min", binary("Min"), function(a, b) return a and b end },
  { "max", binary("Max"), function(a, b) return a or b end },
}

local FLOATS =
  { 0.0, -0.0, 0.5, -0.5, 1.0, 1.5, 2.5, -2.5, -7.0, 0.1, 2.0 ^ 23 + 1, math.huge, -math.huge, NAN }

codegen.on_every_target("operators", function(target)
  for _, lanes in ipairs({ 1, 4 }) do
    describe(("of %d lane(s)"):format(lanes), function()
      for _, dtype in ipairs(numbers.integer_dtypes) do
        it("agree with Lua in " .. dtype, function()
          local lowest, highest = numbers.limits(dtype)
          local bits = numbers.bits(dtype)
          local values = { 0, 1, 2, 7, -1, -2, -7, -8, bits - 1, bits, lowest, highest }
          for position, value in ipairs(values) do values[position] = numbers.wrap(dtype, value) end
          check(integer_cases(dtype, lanes), dtype, values, lanes, target)
        end)
      end

      for _, dtype in ipairs(codegen.dtypes_of(target, { "float32", "float64" })) do
        it("agree with Lua in " .. dtype, function()
          check(possible(float_cases(dtype, lanes), dtype, target), dtype, FLOATS, lanes, target)
        end)
      end

      it("agree with Lua in bool", function()
        check(BOOL_CASES, "bool", { true, false }, lanes, target)
      end)
    end)
  end
end)
