local fails = require("spec.support.fails")
local nd = require("tvm").nd

local PACK_FORMATS = {
  int8 = "i1", int16 = "i2", int32 = "i4", int64 = "i8",
  uint8 = "I1", uint16 = "I2", uint32 = "I4", uint64 = "I8",
  float32 = "f", float64 = "d",
}

local function matrix()
  return nd.array({ { 1, 2, 3 }, { 4, 5, 6 } })
end

local function flat(tensor)
  return tensor:copy():reshape({ -1 }):totable()
end

describe("a tensor", function()
  it("tells its layout", function()
    local a = matrix()
    assert.are.same({ { 2, 3 }, { 3, 1 }, "float32" }, { a.shape, a.strides, a.dtype })
    assert.are.same({ 2, 6, 2, 3 }, { a.ndim, a.size, a:dim(0), a:dim(-1) })
    fails("count from 1", function() return a.shape[0] end)
    fails("has no axis 2", a.dim, a, 2)
  end)

  it("holds each dtype as string.pack does", function()
    for dtype, format in pairs(PACK_FORMATS) do
      local values = { 0, 100, dtype:find("^u") and 255 or -128 }
      local bytes = format:rep(3):pack(table.unpack(values))
      assert.are.equal(bytes, nd.array(values, { dtype = dtype }):tobytes())
      assert.are.same(values, nd.frombytes(bytes, { 3 }, { dtype = dtype }):totable())
    end
    assert.are.same({ true, false }, nd.array({ true, false }):totable())
    assert.are.equal("\0\1", nd.frombytes("\0\9", { 2 }, { dtype = "bool" }):tobytes())
  end)

  it("may have rank 0, or no elements", function()
    local scalar = nd.array(3.5)
    assert.are.same({ {}, 3.5, 3.5 }, { scalar.shape, scalar:item(), scalar:get() })
    local empty = nd.array({ {}, {} })
    assert.are.same({ { 2, 0 }, { {}, {} }, "" }, { empty.shape, empty:totable(), empty:tobytes() })
  end)

  it("is read and written by indices from 0", function()
    local a = matrix()
    a:set(1, 4 / 2, a:get(0, 0))
    assert.are.same({ { 1, 2, 3 }, { 4, 5, 1 } }, a:totable())
    fails("index 2 is out of range for axis 0", a.get, a, 2, 0)
    fails("index -1 is out of range for axis 1", a.set, a, 0, -1, 0)
    fails("must be an integer, not 0.5", a.get, a, 0.5, 0)
    fails("rank 2", a.get, a, 0)
    fails("and then the value", a.set, a, 0, 0)
    fails("6 elements", a.item, a)
    fails("get: the tensor must be a Tensor, not a number", a.get, 0, 0)
  end)

  it("is filled from a flat or nested table, bytes or a tensor", function()
    for _, source in ipairs({ flat(matrix()), matrix():totable(), matrix():tobytes(), matrix() }) do
      local whole = nd.full({ 2, 4 }, 9)
      whole:slice(1, 1):copyfrom(source)
      assert.are.same({ { 9, 1, 2, 3 }, { 9, 4, 5, 6 } }, whole:totable())
    end
  end)

  it("is unchanged by a source that does not fit", function()
    local a = matrix()
    fails("table[2]: expected 3 items, not 2", a.copyfrom, a, { { 0, 0, 0 }, { 0, 0 } })
    fails("table[6]: expected a number", a.copyfrom, a, { 0, 0, 0, 0, 0, "0" })
    fails("takes 24 bytes, not 3", a.copyfrom, a, "abc")
    fails("shape { 3, 2 } into one of shape { 2, 3 }", a.copyfrom, a, nd.zeros({ 3, 2 }))
    fails("dtype int8 into", a.copyfrom, a, nd.zeros({ 2, 3 }, { dtype = "int8" }))
    assert.are.same(matrix():totable(), a:totable())
  end)

  it("reuses a table, rows and all", function()
    local row = { 0, 0, 0, 0, 0 }
    local into = { row, 0, {} }
    assert.are.equal(into, matrix():totable(into))
    assert.are.equal(row, into[1])
    assert.are.same({ { 1, 2, 3 }, { 4, 5, 6 } }, into)
  end)

  it("prints readably, and briefly when it is large", function()
    assert.are.equal("tensor float32 { 2, 3 }\n{ { 1, 2, 3 },\n  { 4, 5, 6 } }", tostring(matrix()))
    assert.are.equal("tensor float32 { 2 } { 0.1, 1000 }", tostring(nd.array({ 0.1, 1000 })))
    assert.matches("18446744073709551615", tostring(nd.array(-1, { dtype = "uint64" })))
    assert.matches("{ 0, 0, 0, ..., 0, 0, 0 }", tostring(nd.zeros({ 1000 })), 1, true)
    assert.is_true(#tostring(nd.zeros({ 5, 5, 5, 5, 5, 5, 5, 5 })) < 20000)
  end)

  it("is not made from bad arguments", function()
    fails("nd.zeros: shape { 2, -1 } has a negative extent", nd.zeros, { 2, -1 })
    fails("is too large", nd.empty, { 1 << 32, 0, 1 << 32 })
    fails("item 1 is 1.5", nd.empty, { 1.5 })
    fails("item 1 is nil", nd.empty, { rows = 2 })
    fails("the shape must be a list of integers, not a number", nd.empty, 3)
    fails("at most 16 axes", nd.empty, { ("\1"):rep(17):byte(1, -1) })
    fails("unknown dtype 'float'", nd.empty, { 1 }, { dtype = "float" })
    fails("elements of dtype int8x4", nd.empty, { 1 }, { dtype = "int8x4" })
    fails("nd.array: table[2]: expected a table", nd.array, { { 1 }, 2 })
    fails("counts from 1", nd.array, { x = 1 })
    local cycle = {}
    cycle[1] = cycle
    fails("contains itself", nd.array, cycle)
  end)

  it("refuses a number that its integers cannot hold", function()
    fails("uint8 cannot hold 256", nd.array, { 256 }, { dtype = "uint8" })
    fails("int8 cannot hold -129", nd.full, { 1 }, -129, { dtype = "int8" })
    fails("int32 cannot hold 1.5", nd.array, { 1.5 }, { dtype = "int32" })
    fails("int64 cannot hold", nd.array, { 2 ^ 63 }, { dtype = "int64" })
    assert.are.equal(math.mininteger, nd.array(2 ^ 63, { dtype = "uint64" }):item())
  end)
end)

describe("a view", function()
  it("shares memory, and outlives the tensor that it came from", function()
    local a = matrix()
    local column, pairs_of = a:slice(-1, 1, 2), a:reshape({ -1, 2 })
    local wrapped = nd.wrap(a:data(), { 6 }, { owner = a })
    column:fill(0)
    a:free()
    assert.are.same({ { 1, 0 }, { 3, 4 }, { 0, 6 } }, pairs_of:totable())
    assert.are.same({ 1, 0, 3, 4, 0, 6 }, wrapped:totable())
  end)

  it("keeps any Lua value as its owner, for as long as it lives", function()
    local weak = setmetatable({}, { __mode = "v" })
    local function wrap()
      local owner = { matrix() }
      weak[1] = owner
      return nd.wrap(owner[1]:data(), { 6 }, { owner = owner })
    end
    local view = wrap()
    collectgarbage()
    assert.are.equal(6, view:get(5))
    assert.is_not_nil(weak[1])
    view:free()
    collectgarbage()
    assert.is_nil(weak[1])
  end)

  it("stays inside its owner", function()
    local a = matrix()
    fails("not a range within axis 0", a.slice, a, 0, 1, 3)
    fails("cannot take shape { -1, 4 }", a.reshape, a, { -1, 4 })
    fails(":copy()", a.reshape, a:slice(1, 0, 2), { 4 })
    fails("outside its owner's 24 bytes", nd.wrap, a:data(), { 7 }, { owner = a })
    fails("outside", nd.wrap, a:data(), { 2 }, { owner = a, strides = { -1 } })
    fails("too large", nd.wrap, a:data(), { 5 }, { owner = a, strides = { 1 << 60 } })
    fails("not aligned", nd.wrap, a:data(), { 1 }, { owner = a, offset = 1 })
    fails("one stride for each", nd.wrap, a:data(), { 6 }, { strides = { 1, 1 } })
    fails("light userdata", nd.wrap, a, { 6 })
  end)

  it("with any strides copies the elements that they name", function()
    math.randomseed(1)
    for _, dtype in ipairs({ "int8", "int16", "float32", "float64" }) do
      local base = nd.random({ 4000 }, { dtype = dtype, seed = 1 })
      local values, size = base:totable(), #base:tobytes() // 4000
      for _ = 1, 30 do
        local shape = { math.random(3), math.random(4), math.random(20) }
        local strides = { math.random(-99, 99), math.random(-9, 9), math.random(-80, 80) }
        if math.random(2) == 1 then strides[2], strides[3] = shape[3], 1 end
        local expected = {}
        for i = 0, shape[1] - 1 do
          for j = 0, shape[2] - 1 do
            for k = 0, shape[3] - 1 do
              local offset = i * strides[1] + j * strides[2] + k * strides[3]
              table.insert(expected, values[2001 + offset])
            end
          end
        end
        local layout = { dtype = dtype, strides = strides, offset = 2000 * size, owner = base }
        local view = nd.wrap(base:data(), shape, layout)
        assert.are.same(expected, flat(view))
        assert.are.same(expected, flat(view:astype("float64")))
      end
    end
  end)

  it("may overlap the tensor that it is copied to", function()
    local a = nd.array({ { 1, 2 }, { 3, 4 } })
    a:copyfrom(nd.wrap(a:data(), { 2, 2 }, { strides = { 1, 2 }, owner = a }))
    assert.are.same({ { 1, 3 }, { 2, 4 } }, a:totable())
  end)
end)

describe("a freed tensor", function()
  it("is an error wherever it is used", function()
    local escaped
    do
      local a <close> = matrix()
      escaped = a
    end
    escaped:free()
    assert.are.equal("freed tensor", tostring(escaped))
    for method in ("get set item dim data copy astype slice reshape totable tobytes copyfrom fill")
      :gmatch("%a+") do
      fails(method .. ": the tensor has been freed", escaped[method], escaped)
    end
    fails("freed", function() return escaped.shape end)
    fails("freed", escaped.copyfrom, matrix(), escaped)
    fails("freed", nd.array, escaped)
    fails("freed", nd.wrap, matrix():data(), { 1 }, { owner = escaped })
  end)
end)

describe("conversion", function()
  local function convert(values, from, to)
    return nd.array(values, { dtype = from }):astype(to):totable()
  end

  for dtype, fraction_bits in pairs({ float16 = 10, bfloat16 = 7 }) do
    it("reads every " .. dtype .. ", and rounds between each two to the nearest even", function()
      local unit, bias = 1 << fraction_bits, (1 << (14 - fraction_bits)) - 1
      local function value_of(bits)
        local exponent, fraction = bits // unit, bits % unit / unit
        return exponent == 0 and fraction * 2.0 ^ (1 - bias)
          or (1 + fraction) * 2.0 ^ (exponent - bias)
      end
      local element = nd.empty({}, { dtype = dtype })
      local raw = nd.wrap(element:data(), {}, { dtype = "uint16", owner = element })
      local function bits_of(number)
        element:set(number)
        return raw:get()
      end
      local infinity = 0x8000 - unit
      for bits = 0, infinity - 1 do
        local value = value_of(bits)
        local tie = (value + value_of(bits + 1)) / 2
        raw:set(bits)
        local is_right = element:get() == value and bits_of(-value) == bits | 0x8000
          and bits_of(tie) == bits + bits % 2
          and bits_of(tie * (1 - 2 ^ -50)) == bits and bits_of(tie * (1 + 2 ^ -50)) == bits + 1
        if not is_right then error(("wrong near 0x%04x"):format(bits)) end
      end
      assert.are.same({ infinity, infinity, 0 },
        { bits_of(1e300), bits_of(1 / 0), bits_of(5e-324) })
      element:set(0 / 0)
      assert.are_not.equal(element:get(), element:get())
    end)
  end

  it("rounds a large integer once", function()
    local tie = (1 << 60) + (1 << 52)
    assert.are.same({ 2 ^ 60, 2 ^ 60 + 2 ^ 53 }, convert({ tie, tie + 1 }, "int64", "bfloat16"))
    assert.are.same({ -2 ^ 60 - 2 ^ 37 },
      convert({ -(1 << 60) - (1 << 36) - 1 }, "int64", "float32"))
    assert.are.same({ 2 ^ 64 }, convert({ -1 }, "uint64", "float32"))
  end)

  it("truncates and saturates floats, and wraps integers", function()
    local floats = { -1.9, 1.9, 1e30, -1 / 0, 0 / 0 }
    assert.are.same({ -1, 1, 127, -128, 0 }, convert(floats, "float32", "int8"))
    assert.are.same({ 0, 1, 0xFFFFFFFF, 0, 0 }, convert(floats, "float32", "uint32"))
    assert.are.same({ -1, 1, math.maxinteger, math.mininteger, 0 },
      convert(floats, "float64", "int64"))
    assert.are.same({ 44, -1 }, convert({ 300, 255 }, "int32", "int8"))
    assert.are.same({ false, true, true }, convert({ 0, 0.5, 256 }, "float32", "bool"))
  end)
end)

describe("nd.random", function()
  it("repeats for a seed", function()
    local function draw(seed) return nd.random({ 8 }, { seed = seed }):tobytes() end
    assert.are.equal(draw(1), draw(1))
    assert.are_not.equal(draw(1), draw(2))
    assert.are_not.equal(draw(nil), draw(nil))
  end)

  it("is uniform from low up to, not including, high", function()
    for _, dtype in ipairs({ "float32", "bfloat16", "int8" }) do
      local counts = { [-2] = 0, [-1] = 0, [0] = 0, [1] = 0 }
      local drawn = nd.random({ 8000 }, { dtype = dtype, seed = 3, low = -2, high = 2 })
      for _, value in ipairs(drawn:totable()) do counts[value // 1] = counts[value // 1] + 1 end
      for _, count in pairs(counts) do assert.is_near(2000, count, 160) end -- four deviations
    end
  end)

  it("refuses a range that the dtype lacks", function()
    fails("less than high", nd.random, { 1 }, { low = 1 })
    fails("uint8 cannot hold 256", nd.random, { 1 }, { dtype = "uint8", high = 257 })
    fails("cannot draw a float16", nd.random, { 1 }, { dtype = "float16", low = 1e6, high = 1e7 })
  end)
end)
