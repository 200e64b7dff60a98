-- TFLite's integer arithmetic in plain Lua, in the form that gemmlowp gives it.

local fixed_point = {}

function fixed_point.round_away(x) return x < 0 and -math.floor(0.5 - x) or math.floor(x + 0.5) end

local function truncated(a, b) return a < 0 and -(-a // b) or a // b end

function fixed_point.factor(real)
  if real == 0 then return 0, 0 end
  local shift = 0
  while math.abs(real) >= 1 do real, shift = real / 2, shift + 1 end
  while math.abs(real) < 0.5 do real, shift = real * 2, shift - 1 end
  local multiplier = fixed_point.round_away(real * 2 ^ 31)
  if math.abs(multiplier) == 1 << 31 then multiplier, shift = multiplier // 2, shift + 1 end
  if shift < -31 then return 0, 0 end
  return multiplier, shift
end

function fixed_point.twice(x, real)
  local multiplier, shift = fixed_point.factor(real)
  local product = x * (1 << math.max(shift, 0)) * multiplier
  local high = truncated(product + (product >= 0 and 1 << 30 or 1 - (1 << 30)), 1 << 31)
  return fixed_point.round_away(high / 2 ^ math.max(-shift, 0))
end

function fixed_point.once(x, real)
  local multiplier, shift = fixed_point.factor(real)
  return (x * multiplier + (1 << 30 - shift)) // (1 << 31 - shift)
end

function fixed_point.away(x, real) return fixed_point.round_away(x * real) end

function fixed_point.float32(x) return (string.unpack("f", string.pack("f", x))) end

function fixed_point.even(x, real)
  local float32 = fixed_point.float32
  local product = float32(float32(x) * float32(real))
  local below = math.floor(product)
  return below + ((product - below > 0.5 or product - below == 0.5 and below % 2 == 1) and 1 or 0)
end

fixed_point.RANGES = { int8 = { -128, 127 }, uint8 = { 0, 255 }, int16 = { -32768, 32767 } }

function fixed_point.saturate(x, dtype)
  local low, high = table.unpack(fixed_point.RANGES[dtype])
  return math.max(low, math.min(high, x))
end

-- A third of the values are the extremes of the dtype.
function fixed_point.random(dtype)
  local range = fixed_point.RANGES[dtype]
  return range[math.random(6)] or math.random(range[1], range[2])
end

return fixed_point
