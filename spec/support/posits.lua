-- Posits in plain Lua, from their definition: exact integer arithmetic, and then a search among the
-- posits for the result. A posit is its bits, from 0 to 2^width - 1.

local TOP = 1 << 61

-- A positive number as an integer from 2^61 up to 2^62, and a power of two.
local function normalized(whole, power)
  for shift = 5, 0, -1 do
    local step = 1 << shift
    if whole < TOP >> (step - 1) then whole, power = whole << step, power - step end
  end
  return whole, power
end

-- Negative, zero or positive, as a * 2^p is below, at or above b * 2^q.
local function compare(a, p, b, q)
  a, p = normalized(a, p)
  b, q = normalized(b, q)
  return p ~= q and p - q or a - b
end

-- A positive posit is whole * 2^power. Bits past its end are zeros.
local function read(bits, width)
  local place = width - 2
  local first, run = bits >> place & 1, 0
  while place >= 0 and bits >> place & 1 == first do run, place = run + 1, place - 1 end
  local exponent = 0
  for _ = 1, 2 do
    place = place - 1
    exponent = 2 * exponent + (place >= 0 and bits >> place & 1 or 0)
  end
  local length = math.max(place, 0)
  local regime = first == 1 and run - 1 or -run
  return 1 << length | bits & ((1 << length) - 1), 4 * regime + exponent - length
end

return function(width)
  local NAR, MASK = 1 << (width - 1), (1 << width) - 1
  local posits = { NAR = NAR, HIGHEST = NAR - 1, LOWEST = NAR + 1, ONE = NAR >> 1 }

  local function signed(bits) return bits >= NAR and bits - 2 * NAR or bits end

  -- The sign, and the size.
  local function parts(bits)
    local sign = bits > NAR and -1 or 1
    return sign, read(sign * bits & MASK, width)
  end

  -- `against(whole, power)` compares the exact size with a number. The boundary between the posits
  -- u and u + 1 is the posit of one more bit that is u and then a 1.
  local function rounded(sign, against)
    local low, high = 1, NAR - 1
    while low < high do
      local middle = (low + high) // 2
      local order = against(read(2 * middle + 1, width + 1))
      if order > 0 or order == 0 and middle % 2 == 1 then low = middle + 1 else high = middle end
    end
    return sign * low & MASK
  end

  local function nearest(whole, power)
    if whole == 0 then return 0 end
    local size = math.abs(whole)
    return rounded(whole // size, function(b, q) return compare(size, power, b, q) end)
  end

  function posits.to_number(bits)
    if bits == 0 or bits == NAR then return bits == 0 and 0.0 or 0 / 0 end
    local sign, whole, power = parts(bits)
    return sign * whole * 2.0 ^ power
  end

  function posits.from_number(x)
    if x ~= x or math.abs(x) == math.huge then return NAR end
    if x == 0 then return 0 end
    return rounded(x < 0 and -1 or 1, function(b, q)
      local size, boundary = math.abs(x), b * 2.0 ^ q
      return size > boundary and 1 or size < boundary and -1 or 0
    end)
  end

  function posits.add(x, y)
    if x == NAR or y == NAR then return NAR end
    if x == 0 or y == 0 then return x + y end
    if math.abs(signed(x)) < math.abs(signed(y)) then x, y = y, x end
    local s, a, p = parts(x)
    local t, b, q = parts(y)
    a, p = normalized(a, p)
    b, q = normalized(b, q)
    -- A term that is too small to line up can only say on which side of the other the sum lies.
    local small = p - q <= 32 and b >> (p - q + 1) or 1
    return nearest(s * (a >> 1) + t * small, p + 1)
  end

  function posits.subtract(x, y) return posits.add(x, -y & MASK) end

  function posits.multiply(x, y)
    if x == NAR or y == NAR then return NAR end
    if x == 0 or y == 0 then return 0 end
    local s, a, p = parts(x)
    local t, b, q = parts(y)
    return nearest(s * t * a * b, p + q)
  end

  function posits.divide(x, y)
    if x == NAR or y == NAR or y == 0 then return NAR end
    if x == 0 then return 0 end
    local s, a, p = parts(x)
    local t, b, q = parts(y)
    return rounded(s * t, function(c, r) return compare(a, p, b * c, q + r) end)
  end

  function posits.sqrt(x)
    if x == 0 or x >= NAR then return x == 0 and 0 or NAR end
    local _, a, p = parts(x)
    return rounded(1, function(c, r) return compare(a, p, c * c, 2 * r) end)
  end

  function posits.less(x, y) return signed(x) < signed(y) end

  function posits.max(x, y)
    return (x == NAR or y == NAR) and NAR or posits.less(x, y) and y or x
  end

  function posits.min(x, y) return posits.less(x, y) and x or y end

  return posits
end
