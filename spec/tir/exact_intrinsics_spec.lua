local tvm = require("tvm")
local nd, te, tir = tvm.nd, tvm.te, tvm.tir

local INFINITY, NAN = math.huge, 0 / 0

-- Exact text, in which zeros differ and NaNs do not.
local function spelled(values)
  local texts = {}
  for i, value in ipairs(values) do
    if value == true or value == false then value = value and 1 or 0 end
    texts[i] = value ~= value and "nan" or (math.type(value) == "float" and "%a" or "%d")
      :format(value)
  end
  return texts
end

-- Checks rows of { operands..., result } compiled, interpreted and folded.
local function assert_rows(fn, dtypes, rows)
  local tensors, arrays, expected, folded = {}, {}, {}, {}
  for position, dtype in ipairs(dtypes) do
    local column = {}
    for i, row in ipairs(rows) do column[i] = row[position] end
    tensors[position] = te.placeholder({ #rows }, { dtype = dtype })
    arrays[position] = nd.array(column, { dtype = dtype })
  end
  local function apply(operand)
    return fn(table.unpack({ operand(1), dtypes[2] and operand(2) }))
  end
  for i, row in ipairs(rows) do
    expected[i] = row[#row]
    folded[i] = tir.constant_value(apply(function(k) return tir.const(row[k], dtypes[k]) end))
      or NAN -- the bits of a NaN are never folded
  end
  assert.are.same(spelled(expected), spelled(folded))
  local result = te.compute({ #rows }, function(i)
    return apply(function(k) return tensors[k](i) end)
  end)
  tensors[#tensors + 1] = result
  for _, make in ipairs({ tvm.build, tvm.interpret }) do
    arrays[#tensors] = nd.empty({ #rows }, { dtype = result.dtype })
    make(tensors)(table.unpack(arrays))
    assert.are.same(spelled(expected), spelled(arrays[#tensors]:totable()))
  end
end

local FLOATS = {
  float16 = { epsilon = 0x1p-10, least = 0x1p-24, highest = 15 },
  bfloat16 = { epsilon = 0x1p-7, least = 0x1p-133, highest = 127 },
  float32 = { epsilon = 0x1p-23, least = 0x1p-149, highest = 127 },
  float64 = { epsilon = 0x1p-52, least = 0x1p-1074, highest = 1023 },
}

for dtype, format in pairs(FLOATS) do
  local epsilon, least = format.epsilon, format.least
  local largest = (2 - epsilon) * 2.0 ^ format.highest
  local lowest = math.floor(math.log(least, 2) + 0.5)

  describe("on " .. dtype, function()
    it("copysign takes the sign of anything", function()
      assert_rows(tir.copysign, { dtype, dtype }, {
        { 3, -0.0, -3.0 }, { -3, 0.0, 3.0 }, { 0.0, -INFINITY, -0.0 }, { NAN, 1, NAN },
        { -INFINITY, least, INFINITY }, { least, -2, -least },
      })
    end)

    it("nextafter steps to the neighbour", function()
      assert_rows(tir.nextafter, { dtype, dtype }, {
        { 1, 2, 1 + epsilon }, { 1, 0, 1 - epsilon / 2 }, { -1, -2, -1 - epsilon },
        { -1, 5, -1 + epsilon / 2 }, { 0.0, -1, -least }, { -0.0, 1, least }, { -least, 1, -0.0 },
        { 0.0, -0.0, -0.0 }, { 2, 2, 2.0 }, { largest, INFINITY, INFINITY },
        { -INFINITY, 0, -largest }, { NAN, 1, NAN }, { 1, NAN, NAN },
      })
    end)

    it("ldexp rounds once, across the whole range", function()
      assert_rows(tir.ldexp, { dtype, "int64" }, {
        { 1.5, 3, 12.0 }, { least, format.highest - lowest, 2.0 ^ format.highest },
        { largest, lowest - format.highest, 2 * least }, { 1, lowest - 1, 0.0 },
        { 1 + epsilon, lowest - 1, least }, { -1, math.mininteger, -0.0 },
        { least, math.maxinteger, INFINITY }, { 0.0, 5000, 0.0 }, { INFINITY, -5000, INFINITY },
        { NAN, 1, NAN },
      })
    end)

    it("isinf and isfinite are both false for NaN", function()
      assert_rows(tir.isinf, { dtype },
        { { INFINITY, true }, { -INFINITY, true }, { NAN, false }, { largest, false } })
      assert_rows(tir.isfinite, { dtype },
        { { -INFINITY, false }, { NAN, false }, { -largest, true }, { least, true } })
    end)

    it("fmod has the sign of the dividend", function()
      assert_rows(tir.fmod, { dtype, dtype },
        { { -7, 2, -1.0 }, { 7.5, -2, 1.5 }, { 1, 0, NAN }, { 3, INFINITY, 3.0 } })
    end)
  end)
end

for _, dtype in ipairs({ "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64" }) do
  local width = math.tointeger(tonumber(dtype:match("%d+")))
  local function wrap(x)
    x = x & (1 << width) - 1
    return dtype:find("^int") and width < 64 and x >= 1 << width - 1 and x - (1 << width) or x
  end

  describe("on " .. dtype, function()
    it("popcount and clz count within the width", function()
      math.randomseed(width)
      local ones, zeros = {}, {}
      for i = 0, width do
        local x, count, leading = wrap(math.random(0) >> 64 - i), 0, width
        for bit = 0, width - 1 do
          if x >> bit & 1 == 1 then count, leading = count + 1, width - 1 - bit end
        end
        ones[i + 1], zeros[i + 1] = { x, count }, { x, leading }
      end
      assert_rows(tir.popcount, { dtype }, ones)
      assert_rows(tir.clz, { dtype }, zeros)
    end)

    it("integer_power is repeated multiplication", function()
      local rows = {}
      for _, base in ipairs({ 0, 1, -1, 2, 3, -7, 101 }) do
        local product = 1
        for exponent = 0, 70 do
          rows[#rows + 1], product = { wrap(base), exponent, wrap(product) }, product * base
        end
      end
      assert_rows(tir.integer_power, { dtype, dtype }, rows)
    end)
  end)
end

describe("integer intrinsics", function()
  it("truncate a negative power", function()
    assert_rows(tir.integer_power, { "int32", "int32" },
      { { 1, -5, 1 }, { -1, -5, -1 }, { -1, -4, 1 }, { 2, -1, 0 }, { -3, -2, 0 }, { 0, -1, 0 } })
  end)

  it("take a constant power", function()
    assert_rows(function(x) return tir.integer_power(x, 39) end, { "int64" },
      { { 3, 4052555153018976267 }, { -2, -(1 << 39) } })
  end)

  it("divide as C does with div, and as Lua does with indexdiv", function()
    for fn, results in pairs({
      [tir.div] = { -3, -3 }, [tir.indexdiv] = { -4, -4 }, [tir.indexmod] = { 1, -1 },
    }) do
      assert_rows(fn, { "int32", "int32" }, { { -7, 2, results[1] }, { 7, -2, results[2] } })
    end
  end)

  it("refuse floats", function()
    local x = te.var("x", { dtype = "float32" })
    for _, name in ipairs({ "popcount", "clz", "bitwise_not" }) do
      assert.error_matches(function() tir[name](x) end, "not defined for float32")
    end
    assert.error_matches(function() tir.ldexp(x, x) end, "must be an integer")
  end)
end)
