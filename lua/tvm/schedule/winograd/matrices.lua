-- The transforms of Winograd's F(m, r): m results of a filter of r taps from m + r - 1 products.
--
-- Both operands are evaluated as polynomials at 0, at pairs of points x and -x, and at infinity.
-- A pair shares its even and odd parts, which halves the arithmetic of a transform. The divisions
-- of the interpolation are in the last transform, which multiplies by constants anyway.

local tir = require("tvm.tir")

---The positive points, by the count of all. 5/8 and 3/2 keep the coefficients near 1, and so lose
---fewer digits than the customary 1 and 2.
local POINTS = { [4] = { 1 }, [6] = { 0.625, 1.5 }, [8] = { 0.5, 1, 2 } }

local matrices = {}

local function plus_multiple(sum, value, coefficient)
  if coefficient == -1 and sum then return sum - value end
  local term = coefficient == 1 and value or value * coefficient
  return sum and sum + term or term
end

---The sum of coefficients[i] * values[first + 2 * (i - 1)].
local function every_other(coefficients, values, first)
  local sum
  for position = #coefficients, 1, -1 do
    sum = plus_multiple(sum, values[first + 2 * (position - 1)], coefficients[position])
  end
  return sum
end

---The coefficients, in z^2, of the product of z^2 - x^2 over all points but `skipped`.
local function vanishing(points, skipped)
  local coefficients = { 1 }
  for _, point in ipairs(points) do
    if point ~= skipped then
      local product = {}
      for power = 1, #coefficients + 1 do
        product[power] = (coefficients[power - 1] or 0) - point ^ 2 * (coefficients[power] or 0)
      end
      coefficients = product
    end
  end
  return coefficients
end

local function add_pair(factors, even, odd, point)
  factors[#factors + 1] = plus_multiple(even, odd, point)
  factors[#factors + 1] = plus_multiple(even, odd, -point)
end

---@param data tvm.Expr[] As many neighbouring inputs as there are points.
---@return tvm.Expr[] factors One for each point.
function matrices.transform_data(data)
  local points = POINTS[#data]
  if not points then return data end
  local factors = { every_other(vanishing(points), data, 1) }
  for _, point in ipairs(points) do
    local others = vanishing(points, point)
    add_pair(factors, every_other(others, data, 3), every_other(others, data, 2), point)
  end
  factors[#factors + 1] = every_other(vanishing(points), data, 2)
  return factors
end

---The positions, from 0, of factors that between them show any input. The first has the even
---inputs and the last the odd ones; but if 1 is a point, equal inputs cancel in all but its own.
---@param count integer Of points.
---@return integer[]
function matrices.watching_points(count)
  local positions = { 0, count > 1 and count - 1 or nil }
  for pair, point in ipairs(POINTS[count] or {}) do
    if point == 1 then positions[#positions + 1] = 2 * pair - 1 end
  end
  return positions
end

local function polynomial_in_squares(taps, first, point)
  local sum
  for position = first, #taps, 2 do
    sum = plus_multiple(sum, taps[position], point ^ (position - first))
  end
  return sum
end

---@generic T: tvm.Expr|number
---@param count integer Of points.
---@param taps T[]
---@return T[] factors One for each point.
function matrices.transform_filter(count, taps)
  if count == 1 then return taps end
  local factors = { taps[1] }
  for _, point in ipairs(POINTS[count]) do
    add_pair(factors, polynomial_in_squares(taps, 1, point), polynomial_in_squares(taps, 2, point),
      point)
  end
  factors[#factors + 1] = taps[#taps]
  return factors
end

local function divisor_at(points, point)
  local divisor = 2 * point ^ 2
  for _, other in ipairs(points) do
    if other ~= point then divisor = divisor * (point ^ 2 - other ^ 2) end
  end
  return divisor
end

---@param size integer m
---@param products tvm.Expr[] One for each point.
---@return tvm.Expr[] results
function matrices.transform_products(size, products)
  local points, results = POINTS[#products], {}
  if not points then return products end
  for power = 0, size - 1 do
    local sum = power == size - 1 and products[#products] or nil
    if power == 0 then sum = plus_multiple(sum, products[1], 1 / vanishing(points)[1]) end
    for pair, point in ipairs(points) do
      local plus, minus = products[2 * pair], products[2 * pair + 1]
      sum = plus_multiple(sum, power % 2 == 0 and plus + minus or plus - minus,
        point ^ power / divisor_at(points, point))
    end
    results[power + 1] = sum
  end
  return results
end

---The value at a position counted from 0. Once that position's loop is unrolled, no test is left.
---@param position tvm.Expr
---@param values tvm.Expr[]
---@return tvm.Expr
function matrices.pick(position, values)
  local picked = values[#values]
  for index = #values - 1, 1, -1 do
    picked = tir.if_then_else(position:eq(index - 1), values[index], picked)
  end
  return picked
end

return matrices
