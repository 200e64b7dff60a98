local ir = require("tvm.ir")
local nodes = require("spec.support.nodes")
local tir = require("tvm.tir")

local function of(dtype) return nodes.var("x", dtype) end

local function assert_fails(pattern, action) assert.error_matches(action, pattern, 1, true) end

describe("the number rules", function()
  it("promote mixed dtypes", function()
    for _, case in ipairs({
      { "int8", "int8", "int8" }, { "int8", "int32", "int32" }, { "uint8", "int16", "int16" },
      { "uint8", "int8", "int32" }, { "uint32", "int32", "uint32" }, { "bool", "bool", "int32" },
      { "bool", "uint8", "uint8" }, { "int64", "float16", "float16" },
      { "float16", "bfloat16", "float32" }, { "float32", "float64", "float64" },
    }) do
      assert.are.equal(case[3], (of(case[1]) + of(case[2])).dtype)
      assert.are.equal(case[3], (of(case[2]) * of(case[1])).dtype)
    end
  end)

  it("give a Lua number the other operand's dtype", function()
    assert.are.equal("uint8", (of("uint8") + 255).dtype)
    assert.are.equal("int32", (of("int32") * (64 / 32)).dtype)
    assert.are.equal(0.1, (of("float64") * 0.1).b.value)
    assert.are.equal("float32", (of("int8") * 0.5).dtype)
    assert.are.equal("float32", tir.max(of("int8"), -math.huge).dtype)
    assert.are.equal("float32", tir.if_then_else(of("bool"), 1.0, 0).dtype)
    assert.are.equal("int64", tir.if_then_else(of("bool"), 1, 0).dtype)
  end)

  it("make / and ^ give floats", function()
    assert.are.equal(3.5, (tir.const(7) / 2).value)
    assert.are.equal("float32", (of("uint8") / 256).dtype)
    assert.are.equal(8.0, (2 ^ tir.const(3)).value)
    local square = of("float16") ^ 2
    assert.are.same({ "Mul", "float16" }, { ir.kind(square), square.dtype })
  end)

  it("never wrap a Lua integer", function()
    assert_fails("256 does not fit uint8", function() return of("uint8") + 256 end)
    assert_fails("-1 does not fit uint64", function() return of("uint64") * -1 end)
    assert_fails("128 does not fit int8", function() return tir.const(128, "int8") end)
    assert_fails("2.5 does not fit int32", function() return tir.const(2.5, "int32") end)
    assert.are.equal(1, tir.const(200, "uint8"):lt(256).value)
    assert.are.equal(1, tir.const(0, "uint8"):gt(-1).value)
  end)

  it("refuse Lua's comparisons, and show the method", function()
    local i, n = nodes.var("i"), nodes.var("n")
    assert_fails("i:lt(n)", function() return i < n end)
    assert_fails("(i + 1):ge(3)", function() return i + 1 >= 3 end)
  end)

  it("refuse bitwise operators on floats", function()
    for _, text in ipairs({ "x << 1", "x >> 1", "x & 1", "1 | x", "x ~ x", "~x", "i & 0.5" }) do
      local scope = { x = of("float32"), i = of("int32") }
      assert_fails("is not defined for float32", load("return " .. text, text, "t", scope))
    end
  end)

  it("refuse what is not a number, or not a condition", function()
    assert_fails("+ needs a number or an expression", function() return of("int8") + nil end)
    assert_fails("all needs a condition", function() return tir.all(true, of("int8")) end)
    assert_fails("needs a condition", function() return tir.if_then_else(1, 2, 3) end)
    assert_fails("same width", function() return tir.reinterpret("int8", of("float32")) end)
    assert_fails("has no infinity", function() return tir.infinity("int32") end)
    assert_fails("astype needs a dtype", function() return of("int8"):astype() end)
  end)
end)

describe("constant folding", function()
  local const = tir.const

  it("agrees with Lua's integers, wrapped to each width", function()
    math.randomseed(3)
    local formats = { int8 = "i1", uint8 = "I1", int32 = "i4", uint32 = "I4", int64 = "i8" }
    for dtype, format in pairs(formats) do
      local function wrap(number)
        return (string.unpack("<" .. format, string.pack("<i8", number)))
      end
      for _, symbol in ipairs({ "+", "-", "*", "//", "%", "&", "|", "~" }) do
        local apply = load("local a, b = ... return a " .. symbol .. " b")
        for _ = 1, 30 do
          local a, b = wrap(math.random(0)), wrap(math.random(0) >> math.random(0, 60) | 1)
          assert.are.equal(wrap(apply(a, b)), apply(const(a, dtype), const(b, dtype)).value)
        end
      end
    end
  end)

  it("keeps flooring and truncating apart", function()
    local function all_four(a, b)
      return {
        tir.floordiv(a, b).value, tir.floormod(a, b).value,
        tir.truncdiv(a, b).value, tir.truncmod(a, b).value,
      }
    end
    assert.are.same({ -4, 1, -3, -1 }, all_four(-7, 2))
    assert.are.same({ -4, -1, -3, 1 }, all_four(7, -2))
    assert.are.same({ -4, 0.5, -3, -1.5 }, all_four(-7.5, 2))
    assert.are.same({ 0, 0, 0, 0 }, all_four(7, 0))
    assert.are.same({ math.mininteger, 0, math.mininteger, 0 }, all_four(math.mininteger, -1))
  end)

  it("keeps the order of operands when the number is on the left", function()
    assert.are.same({ 5, 20 }, { (10 >> const(1)).value, (10 << const(1)).value })
    assert.are.same({ 1, -2 }, { (10 % const(3)).value, (10 % const(-3)).value })
  end)

  it("shifts everything out with a count beyond the width", function()
    assert.are.equal(0, (const(1, "int32") << 32).value)
    assert.are.equal(-1, (const(-8, "int32") >> 40).value)
    assert.are.equal(0, (const(8, "int32") >> -1).value)
  end)

  it("treats a uint64 as unsigned", function()
    local highest = tir.max_value("uint64")
    assert.are.equal(1, highest:gt(1).value)
    assert.are.equal(math.maxinteger, (highest // 2).value)
    assert.are.equal(2.0 ^ 64, highest:astype("float32").value)
  end)

  it("rounds, truncates and saturates in a cast", function()
    assert.are.equal(2048, (const(2048, "float16") + 1).value)
    assert.are.equal(-2, const(-2.9):astype("int8").value)
    assert.are.equal(127, const(1e9):astype("int8").value)
    assert.are.equal(0, const(0 / 0):astype("int32").value)
    assert.are.equal(1, const(0.25):astype("bool").value)
    assert.are.equal(0x3F800000, tir.reinterpret("int32", 1.0).value)
    assert.are.same({ 3, 2 }, { tir.round(2.5).value, tir.nearbyint(2.5).value })
  end)

  it("keeps NaNs and the sign of zero", function()
    assert.are.equal(1, tir.isnan(tir.max(0 / 0, 1)).value)
    assert.are.equal(1, tir.isnan(tir.min(1, 0 / 0)).value)
    assert.are.equal(-math.huge, 1 / (-const(0.0)).value)
    assert.are.equal("Mul", ir.kind(of("float32") * 0))
    assert.are.equal("Add", ir.kind(of("float32") + 0))
  end)

  it("drops the identities of integers", function()
    local x = of("int32")
    assert.are.equal(x, (0 + x * 1 - 0) // 1)
    assert.are.equal(0, tir.constant_value(x % 1))
    assert.is_nil(tir.constant_value(x))
  end)

  it("knows the extremes of each dtype", function()
    for dtype, range in pairs({
      bool = { 0, 1 }, int8 = { -128, 127 }, uint16 = { 0, 65535 }, float16 = { -65504, 65504 },
      int64 = { math.mininteger, math.maxinteger },
    }) do
      assert.are.same(range, { tir.min_value(dtype).value, tir.max_value(dtype).value })
    end
  end)
end)
