-- The transforms of Winograd's F(m, 3): m results of a 3-tap filter from m + 2 products.
--
-- Both operands are evaluated as polynomials at 0, at pairs of points x and -x, and at infinity.
-- A pair shares its even and odd parts, which halves the arithmetic of a transform.

local tir = require("tvm.tir")

---The positive points. 5/8 and 3/2 keep the coefficients near 1, and so lose fewer digits than the
---customary 1 and 2.
local POINTS = { [2] = { 1 }, [4] = { 0.625, 1.5 } }

local matrices = {}

---The sum of coefficients[i] * values[first + 2 * (i - 1)].
local function every_other(coefficients, values, first)
  local sum
  for position = #coefficients, 1, -1 do
    local value, coefficient = values[first + 2 * (position - 1)], coefficients[position]
    local term = coefficient == 1 and value or value * coefficient
    sum = sum and sum + term or term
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

---@param size integer m
---@param data tvm.Expr[] m + 2 neighbouring inputs.
---@return tvm.Expr[] factors One for each point.
function matrices.transform_data(size, data)
  local points = POINTS[size]
  local factors = { every_other(vanishing(points), data, 1) }
  for _, point in ipairs(points) do
    local others = vanishing(points, point)
    local even, odd = every_other(others, data, 3), every_other(others, data, 2) * point
    table.move({ even + odd, even - odd }, 1, 2, #factors + 1, factors)
  end
  factors[#factors + 1] = every_other(vanishing(points), data, 2)
  return factors
end

---@param size integer
---@param taps tvm.Expr[] The filter's three.
---@return tvm.Expr[] factors One for each point.
function matrices.transform_filter(size, taps)
  local points = POINTS[size]
  local factors = { taps[1] / vanishing(points)[1] }
  for _, point in ipairs(points) do
    local scale = 2 * point ^ 2
    for _, other in ipairs(points) do
      if other ~= point then scale = scale * (point ^ 2 - other ^ 2) end
    end
    local even, odd = taps[1] + taps[3] * point ^ 2, taps[2] * point
    table.move({ (even + odd) / scale, (even - odd) / scale }, 1, 2, #factors + 1, factors)
  end
  factors[#factors + 1] = taps[3]
  return factors
end

---@param size integer
---@param products tvm.Expr[] One for each point.
---@return tvm.Expr[] results
function matrices.transform_products(size, products)
  local results = {}
  for power = 0, size - 1 do
    local sum = power == 0 and products[1] or power == size - 1 and products[#products] or nil
    for pair, point in ipairs(POINTS[size]) do
      local plus, minus = products[2 * pair], products[2 * pair + 1]
      local term = (power % 2 == 0 and plus + minus or plus - minus) * point ^ power
      sum = sum and sum + term or term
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
