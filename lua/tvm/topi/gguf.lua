-- Decoding the blocks of quantised weights that GGUF files hold. A block is a few scales and then
-- small integers; its fields are little-endian.

local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local NONLINEAR = { -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113 }
local DOUBLED_FLOAT4 = { 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12 }

-- In what follows, `byte` reads the block at an offset, and `j` is the element's place in it.

local function real(value) return value:astype("float32") end

local function half(byte, offset)
  return real(tir.reinterpret("float16", (byte(offset) | byte(offset + 1) << 8):astype("uint16")))
end

local function signed(value) return real(tir.reinterpret("int8", value:astype("uint8"))) end

---The low halves of 16 bytes are the first elements, and the high halves the rest.
local function nibble(byte, offset, j) return byte(offset + j % 16) >> (j // 16 * 4) & 15 end

---The fifth bits come first, in four bytes.
local function five_bits(byte, offset, j)
  return (byte(offset + j // 8) >> (j % 8) & 1) << 4 | nibble(byte, offset + 4, j)
end

local function looked_up(levels, code)
  local value = tir.const(levels[1], "float32")
  for position = 2, #levels do
    value = tir.if_then_else(code:eq(position - 1), levels[position], value)
  end
  return value
end

---2 ^ (exponent - 128), of which the two lowest are subnormal.
local function power_of_two(exponent)
  local bits = tir.if_then_else(exponent:lt(2), (exponent + 1) << 21, (exponent - 1) << 23)
  return tir.reinterpret("float32", bits:astype("uint32"))
end

-- For each format: the elements and the bytes of a block, and the value of one element.
local FORMATS = {
  q4_0 = { 32, 18, function(byte, j) return half(byte, 0) * real(nibble(byte, 2, j) - 8) end },
  q4_1 = { 32, 20, function(byte, j)
    return half(byte, 0) * real(nibble(byte, 4, j)) + half(byte, 2)
  end },
  q5_0 = { 32, 22, function(byte, j) return half(byte, 0) * real(five_bits(byte, 2, j) - 16) end },
  q5_1 = { 32, 24, function(byte, j)
    return half(byte, 0) * real(five_bits(byte, 4, j)) + half(byte, 2)
  end },
  q8_0 = { 32, 34, function(byte, j) return half(byte, 0) * signed(byte(2 + j)) end },
  q8_1 = { 32, 36, function(byte, j) return half(byte, 0) * signed(byte(4 + j)) end },
  q2_k = { 256, 84, function(byte, j)
    local scales, code = byte(j // 16), byte(16 + j // 128 * 32 + j % 32) >> (j // 32 % 4 * 2) & 3
    return half(byte, 80) * real(scales & 15) * real(code) - half(byte, 82) * real(scales >> 4)
  end },
  iq4_nl = { 32, 18, function(byte, j)
    return half(byte, 0) * looked_up(NONLINEAR, nibble(byte, 2, j))
  end },
  mxfp4 = { 32, 17, function(byte, j)
    return power_of_two(byte(0)) * looked_up(DOUBLED_FLOAT4, nibble(byte, 1, j))
  end },
}

local names = {}
for name in pairs(FORMATS) do names[#names + 1] = name end
table.sort(names)

operator.define("qnn.dequantize_gguf", {
  attrs = {
    format = operator.attribute({ required = true, words = names }),
    shape = operator.required,
    out_dtype = "float32",
  },
  check = function(bytes, attrs)
    if bytes.dtype ~= "uint8" then errors.raise("needs uint8 bytes, not %s", bytes.dtype) end
    if not FORMATS[attrs.format] then
      errors.raise("format is '%s'; choose one of: %s", attrs.format, table.concat(names, ", "))
    end
  end,
  compute = function(bytes, attrs)
    local count, size, decode = table.unpack(FORMATS[attrs.format])
    local shape = shapes.dims(attrs.shape, "shape")
    shapes.divide(shape[#shape] or 1, count, "last extent")
    shapes.expect(bytes, { shapes.product(shape) // count * size }, "the list of bytes")
    return shapes.compute("dequantize_gguf", shape, function(index)
      local place = shapes.ravel(index, shape)
      local function byte(offset) return bytes(place // count * size + offset):astype("int64") end
      return decode(byte, place % count):astype(attrs.out_dtype)
    end)
  end,
})
