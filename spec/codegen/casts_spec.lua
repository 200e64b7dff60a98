local codegen = require("spec.support.codegen")
local ir = require("tvm.ir")
local nd = require("tvm.runtime.nd")
local numbers = require("spec.support.numbers")

local DTYPES = { "bool", "float16", "bfloat16", "float32", "float64" }
table.move(numbers.integer_dtypes, 1, #numbers.integer_dtypes, #DTYPES + 1, DTYPES)

local FLOATS = {
  0.0, -0.0, 0.99, -0.99, 1.5, -2.5, 127.5, 128.0, -129.0, 255.9, 256.0, 32768.0, 65504.0,
  65519.9, 65520.0, 2.0 ^ 31, -2.0 ^ 31, 2.0 ^ 31 - 1, 2.0 ^ 32, 2.0 ^ 63, -2.0 ^ 63,
  1.5 * 2.0 ^ 63, 2.0 ^ 64, 3.4e38, 1e300, 2.0 ^ -24, 2.0 ^ -25, 1.5 * 2.0 ^ -24, 2.0 ^ -133,
  1e-300, math.huge, -math.huge, 0 / 0,
  -- Ties, and numbers that rounding to float32 first would make into ties.
  1 + 2.0 ^ -11, 1 + 3 * 2.0 ^ -11, 1 + 2.0 ^ -11 + 2.0 ^ -40, 1 + 3 * 2.0 ^ -11 - 2.0 ^ -40,
  1 + 2.0 ^ -8, 1 + 3 * 2.0 ^ -8, -1 - 2.0 ^ -8 - 2.0 ^ -40, 2.0 ^ -25 + 2.0 ^ -60,
}

local INTEGERS = {
  0, 1, -1, 127, 128, -128, 257, 2049, 2051, 65519, 65520, -32768, (1 << 24) + 1,
  (1 << 30) + (1 << 22) + 1, -(1 << 31), (1 << 60) + (1 << 52) + 1, -(1 << 60) - (1 << 52) - 1,
  (1 << 60) + (1 << 36) + 1, math.maxinteger, math.mininteger,
}

local function is_float(dtype) return dtype:find("float") ~= nil end

local function integer_to_float(from, to, value)
  local is_negative = numbers.is_signed(from) and value < 0
  local size, scale = is_negative and -value or value, is_negative and -1.0 or 1.0
  -- Halving keeps a trace of what it drops, and stops well above the digits that `to` has.
  while math.ult(1 << (to == "float64" and 60 or 40), size) do
    size, scale = size >> 1 | size & 1, scale * 2
  end
  return numbers.round(to, size * scale)
end

local function float_to_integer(to, value)
  local lowest, highest = numbers.limits(to)
  if value ~= value then return 0 end
  if value <= lowest then return lowest end
  if value >= 2.0 ^ (numbers.bits(to) - (lowest < 0 and 1 or 0)) then return highest end
  if value >= 2.0 ^ 63 then return math.tointeger(value - 2.0 ^ 64) end
  return value < 0 and math.ceil(value) or math.floor(value)
end

local function convert(from, to, value)
  if from == "bool" then value = value and 1 or 0 end
  if to == "bool" then return value ~= 0 end
  if is_float(from) then
    return is_float(to) and numbers.round(to, value) or float_to_integer(to, value)
  end
  return is_float(to) and integer_to_float(from, to, value) or numbers.wrap(to, value)
end

local function samples(dtype)
  if dtype == "bool" then return { true, false } end
  if is_float(dtype) then return FLOATS end
  local values = {}
  for position, value in ipairs(INTEGERS) do values[position] = numbers.wrap(dtype, value) end
  return values
end

local function cast_to(dtype)
  return function(value)
    return ir.make("Cast", { value = value, dtype = dtype .. (value.dtype:match("x%d+$") or "") })
  end
end

local function check_casts(column, dtypes, lanes, target)
  local formulas = {}
  for position, dtype in ipairs(dtypes) do formulas[position] = cast_to(dtype) end
  local values = column:totable()
  for position, results in ipairs(codegen.map({ column }, formulas, lanes, target)) do
    for row, got in ipairs(results) do
      local expected = convert(column.dtype, dtypes[position], values[row])
      if not numbers.same(expected, got) then
        error(("%s %s as %s x %d: expected %s, got %s"):format(
          column.dtype, values[row], dtypes[position], lanes, expected, got))
      end
    end
  end
end

local function every_value(dtype)
  local bytes = {}
  for bits = 0, 0xffff do bytes[bits + 1] = string.pack("I2", bits) end
  return nd.frombytes(table.concat(bytes), { 0x10000 }, { dtype = dtype })
end

-- An integer of 32 or 64 bits reaches bfloat16 by way of float64.
local function reached_from(from, target)
  local dtypes = codegen.dtypes_of(target, DTYPES)
  if not codegen.has_float64(target) and from:find("int[36]") then table.remove(dtypes, 3) end
  return dtypes
end

codegen.on_every_target("casts", function(target)
  for _, from in ipairs(codegen.dtypes_of(target, DTYPES)) do
    it("take " .. from .. " to every dtype", function()
      for _, lanes in ipairs({ 1, 5 }) do
        check_casts(codegen.column(samples(from), from, lanes), reached_from(from, target), lanes,
          target)
      end
    end)
  end

  for _, half in ipairs({ "float16", "bfloat16" }) do
    it("widen every " .. half .. " exactly", function()
      check_casts(every_value(half), { "float32" }, 16, target)
    end)

    it("round to the nearest " .. half .. ", and from halfway to the even one", function()
      local exact, values = every_value(half):totable(), {}
      for position = 1, 0x7fff, 7 do
        local middle = (exact[position] + exact[position + 1]) / 2
        for _, factor in ipairs({ 1, -1 - 2.0 ^ -22, 1 - 2.0 ^ -22, 1 + 2.0 ^ -50 }) do
          values[#values + 1] = middle * factor
        end
      end
      for _, from in ipairs(codegen.dtypes_of(target, { "float32", "float64" })) do
        check_casts(codegen.column(values, from, 16), { half }, 16, target)
      end
    end)
  end

  it("round neighbouring scalars that are widened again", function()
    if not codegen.has_float64(target) then return pending("it has no float64") end
    local A, B = codegen.buffer("A", "float64", 2), codegen.buffer("B", "float64", 2)
    local function through_float32(i)
      return codegen.store(B, i, codegen.load(A, i):astype("float32"):astype("float64"))
    end
    local body = codegen.seq({ through_float32(0), through_float32(1) })
    local run = codegen.compile({ A }, { B }, body, { target = target })
    assert.are.same({ numbers.round("float32", 0.1), numbers.round("float32", 0.7) },
      run(nd.array({ 0.1, 0.7 }, { dtype = "float64" })):totable())
  end)

  it("reinterprets bits", function()
    local function as_bits(value)
      return ir.make("Call", { intrinsic = "reinterpret", args = { value }, dtype = "uint16x2" })
    end
    local column = nd.array({ 1, 2 }, { dtype = "float16" })
    assert.are.same({ 0x3c00, 0x4000 }, codegen.map({ column }, { as_bits }, 2, target)[1])
  end)
end)
