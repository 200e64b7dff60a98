-- What the element types can hold, in plain Lua: an oracle that shares nothing with tvm.

local numbers = {}

numbers.integer_dtypes =
  { "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64" }

-- Significant bits, and the exponents of the smallest normal and the largest number.
local FLOAT_FORMATS = {
  float16 = { digits = 11, lowest = -14, highest = 15 },
  bfloat16 = { digits = 8, lowest = -126, highest = 127 },
  float32 = { digits = 24, lowest = -126, highest = 127 },
}

function numbers.bits(dtype) return math.tointeger(dtype:match("%d+")) end

function numbers.is_signed(dtype) return dtype:find("^int") ~= nil end

-- The lowest and highest integer. A uint64 keeps its bits.
function numbers.limits(dtype)
  local bits = numbers.bits(dtype)
  if not numbers.is_signed(dtype) then return 0, (1 << bits) - 1 end
  return -(1 << (bits - 1)), (1 << (bits - 1)) - 1
end

function numbers.wrap(dtype, value)
  local lowest = numbers.limits(dtype)
  return ((value - lowest) & ((1 << numbers.bits(dtype)) - 1)) + lowest
end

-- A float, rounded to nearest even.
function numbers.round(dtype, value)
  local format, size = FLOAT_FORMATS[dtype], math.abs(value)
  if not format or size == 0 or size == math.huge or size ~= size then return value end
  local exponent = (string.unpack("i8", string.pack("d", size)) >> 52) - 1023
  local spacing = 2.0 ^ (math.max(exponent, format.lowest) - format.digits + 1)
  local steps, rest = size // spacing, size % spacing
  if rest > spacing / 2 or (rest == spacing / 2 and steps % 2 == 1) then steps = steps + 1 end
  size = steps * spacing < 2.0 ^ (format.highest + 1) and steps * spacing or math.huge
  return value < 0 and -size or size
end

function numbers.same(a, b) return a == b or (a ~= a and b ~= b) end

---`step(total, k)` for each k from 0 up to `count`.
function numbers.fold(count, start, step)
  for k = 0, count - 1 do start = step(start, k) end
  return start
end

return numbers
