local compare = require("tvm.cli.compare")
local nd = require("tvm").nd

local NAN, INF = 0 / 0, math.huge

local function difference(actual, expected, dtype, tolerance)
  return compare.difference(nd.array(actual, { dtype = dtype }),
    nd.array(expected, { dtype = dtype }), tolerance or {})
end

describe("comparing tensors", function()
  it("allows 1e-3 of the expected magnitude, and 1e-7", function()
    assert.is_nil(difference({ 1000.9, -999.1, 9e-8, -0.0 }, { 1000, -1000, 0, 0 }))
    assert.is_string(difference(1001.1, 1000))
    assert.is_string(difference(2e-7, 0))
    assert.is_nil(difference(0, 1, "float32", { rtol = 1 }))
    assert.is_string(difference(1, 0, "float32", { rtol = 1 }))
  end)

  it("goes through sequences, and tells them from absent optionals", function()
    local one, two = nd.array({ 1 }), nd.array({ 2 })
    assert.is_nil(compare.difference({ one, two }, { one, two }, {}))
    assert.is_nil(compare.difference(nil, nil, {}))
    assert.matches("^at position 1 differs", compare.difference({ one, one }, { one, two }, {}))
    assert.are.equal("is a sequence of 0, expected absent", compare.difference({}, nil, {}))
  end)

  it("matches NaN and each infinity only with itself, whatever the tolerance", function()
    local values, loose = { NAN, INF, -INF, 1 }, { rtol = 1e9, atol = 1e9, scaled = 1e9 }
    for _, dtype in ipairs({ "float16", "bfloat16", "float32", "float64" }) do
      for i, actual in ipairs(values) do
        for j, expected in ipairs(values) do
          assert.are.equal(i == j, not difference({ actual, 2 }, { expected, 2 }, dtype, loose))
        end
      end
    end
  end)

  it("scales by the largest finite expected magnitude", function()
    local expected = { 0, -100, INF, NAN }
    assert.is_nil(difference({ 0.9, -100, INF, NAN }, expected, "float32", { scaled = 0.01 }))
    assert.is_string(difference({ 1.1, -100, INF, NAN }, expected, "float32", { scaled = 0.01 }))
  end)

  it("holds integers to every digit, unless a tolerance is given", function()
    assert.matches("is 9223372036854775806, expected 9223372036854775807",
      difference(math.maxinteger - 1, math.maxinteger, "int64"))
    assert.is_string(difference(math.mininteger, math.maxinteger, "int64", { atol = 2 }))
    assert.matches("is 18446744073709551615, expected 0", difference(-1, 0, "uint64", { atol = 2 }))
    assert.is_nil(difference({ 0, 255 }, { 1, 254 }, "uint8", { atol = 1 }))
    assert.is_nil(difference(101, 100, "int32", { rtol = 0.02 }))
    assert.matches("is true, expected false", difference(true, false, "bool", { atol = 5 }))
  end)

  it("refuses another dtype or shape, and accepts empty tensors", function()
    assert.are.equal("is int32 { 1 }, expected float32 { 1 }",
      compare.difference(nd.zeros({ 1 }, { dtype = "int32" }), nd.zeros({ 1 }), {}))
    assert.are.equal("is float32 {}, expected float32 { 1 }", difference(1, { 1 }))
    assert.is_nil(compare.difference(nd.zeros({ 0, 3 }), nd.zeros({ 0, 3 }), { scaled = 1 }))
  end)

  it("counts and places the departures in a tensor of many chunks", function()
    local expected = nd.random({ 3, 101, 211 }, { seed = 1 })
    expected:set(2, 100, 210, 0.5)
    local actual = expected:copy()
    actual:set(0, 0, 0, 2)
    actual:set(1, 57, 3, -3)
    actual:set(2, 100, 210, 8)
    assert.are.equal("differs in 3 of 63933 elements; the worst, at [2, 100, 210], is 8, "
      .. "expected 0.5", compare.difference(actual, expected, { scaled = 1e-4 }))
  end)
end)
