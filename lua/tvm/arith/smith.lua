-- Exact algebra on integers: Euclid's extended algorithm, and the Smith normal form of a matrix.

local errors = require("tvm.runtime.errors")

---@alias tvm.Matrix integer[][] A list of rows.

local smith = {}

local function checked_integer(value)
  local integer = type(value) == "number" and math.tointeger(value)
  if integer and integer ~= math.mininteger then return integer end
  errors.raise("arith: expected an integer above -2^63, not %s", errors.describe(value))
end

---The greatest common divisor, which is not negative, with `a * x + b * y == gcd`.
---@param a integer
---@param b integer
---@return integer gcd
---@return integer x
---@return integer y
function smith.extended_euclidean(a, b)
  local gcd, rest = math.abs(checked_integer(a)), math.abs(checked_integer(b))
  local x, y, next_x, next_y = 1, 0, 0, 1
  while rest ~= 0 do
    local quotient = gcd // rest
    gcd, rest = rest, gcd % rest
    x, next_x = next_x, x - quotient * next_x
    y, next_y = next_y, y - quotient * next_y
  end
  return gcd, a < 0 and -x or x, b < 0 and -y or y
end

local function combination(a, x, b, y)
  if math.abs(1.0 * a * x) + math.abs(1.0 * b * y) >= 2 ^ 62 then
    errors.raise("arith: the coefficients of these equations grow beyond 64 bits")
  end
  return a * x + b * y
end

local function identity(size)
  local matrix = {}
  for i = 1, size do
    matrix[i] = {}
    for j = 1, size do matrix[i][j] = i == j and 1 or 0 end
  end
  return matrix
end

-- A step replaces lines i and j with (a * i + b * j) and (c * i + d * j). Its determinant is 1.

local function mix_rows(matrix, i, j, a, b, c, d)
  local first, second = matrix[i], matrix[j]
  for k, x in ipairs(first) do
    first[k], second[k] = combination(a, x, b, second[k]), combination(c, x, d, second[k])
  end
end

local function mix_columns(matrix, i, j, a, b, c, d)
  for _, row in ipairs(matrix) do
    row[i], row[j] = combination(a, row[i], b, row[j]), combination(c, row[i], d, row[j])
  end
end

local function row_step(form, i, j, ...)
  mix_rows(form.diagonal, i, j, ...)
  mix_rows(form.left, i, j, ...)
end

local function column_step(form, i, j, a, b, c, d)
  mix_columns(form.diagonal, i, j, a, b, c, d)
  mix_columns(form.right, i, j, a, b, c, d)
  mix_rows(form.right_inverse, i, j, d, -c, -b, a)
end

---The step that leaves the gcd of two entries in the first, and 0 in the second.
local function clearing(pivot, entry)
  if pivot ~= 0 and entry % pivot == 0 then return 1, 0, -(entry // pivot), 1 end
  local gcd, x, y = smith.extended_euclidean(pivot, entry)
  return x, y, -(entry // gcd), pivot // gcd
end

---Clears the pivot's column and then its row, and tells whether the column stayed clear.
local function clear_cross(form, k)
  local matrix = form.diagonal
  for i = k + 1, #matrix do
    if matrix[i][k] ~= 0 then row_step(form, k, i, clearing(matrix[k][k], matrix[i][k])) end
  end
  local pivot = matrix[k][k]
  for j = k + 1, #matrix[k] do
    if matrix[k][j] ~= 0 then column_step(form, k, j, clearing(matrix[k][k], matrix[k][j])) end
  end
  return matrix[k][k] == pivot
end

---A later row with an entry that is no multiple of the pivot.
local function find_indivisible(matrix, k)
  local pivot = matrix[k][k]
  for i = k + 1, #matrix do
    for _, entry in ipairs(matrix[i]) do
      if (pivot == 0 and entry or entry % pivot) ~= 0 then return i end
    end
  end
end

local function settle_pivot(form, k)
  repeat
    repeat until clear_cross(form, k)
    local row = find_indivisible(form.diagonal, k)
    if row then row_step(form, k, row, 1, 1, 0, 1) end
  until not row
  if form.diagonal[k][k] >= 0 then return end
  for _, row in ipairs({ form.diagonal[k], form.left[k] }) do
    for j, entry in ipairs(row) do row[j] = -entry end
  end
end

---@class tvm.SmithForm
---@field diagonal tvm.Matrix left * matrix * right. Each entry of it divides the next.
---@field left tvm.Matrix
---@field right tvm.Matrix
---@field right_inverse tvm.Matrix

---The Smith normal form of an integer matrix: `diagonal = left * matrix * right`.
---@param matrix tvm.Matrix
---@param width? integer The number of columns, for a matrix that may have no row.
---@return tvm.SmithForm
function smith.normal_form(matrix, width)
  if type(matrix) ~= "table" or type(matrix[1] or {}) ~= "table" then
    errors.raise("arith: a matrix is a list of rows, such as { { 1, 2 }, { 3, 4 } }")
  end
  width = width or #(matrix[1] or {})
  local form = {
    diagonal = {}, left = identity(#matrix), right = identity(width),
    right_inverse = identity(width),
  }
  for i, row in ipairs(matrix) do
    if type(row) ~= "table" or #row ~= width then
      errors.raise("arith: row %d must have %d entries", i, width)
    end
    form.diagonal[i] = {}
    for j = 1, width do form.diagonal[i][j] = checked_integer(row[j]) end
  end
  for k = 1, math.min(#matrix, width) do settle_pivot(form, k) end
  return form
end

return smith
