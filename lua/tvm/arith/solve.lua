-- Solves linear equations over the integers, by a change to fewer variables.
--
--   before:  x + y == 20 and x - z == 10
--   after:   x = n0 + 10, y = 10 - n0, z = n0, for any n0
--
-- With L * A * R diagonal, A * x == b is (L * A * R) * z == L * b for x = R * z. There each z is
-- either fixed by one equation, or free.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local linear = require("tvm.arith.linear")
local smith = require("tvm.arith.smith")
local tir = require("tvm.tir")

---@alias tvm.Ranges table<tvm.Expr, [tvm.Extent, tvm.Extent]> Each `{ min, stop }`.

---@class tvm.IntConstraints
---@field variables tvm.Expr[]
---@field ranges tvm.Ranges
---@field relations tvm.Expr[] Conditions that hold beside the ranges.

---@class tvm.IntConstraintsTransform
---@field src tvm.IntConstraints
---@field dst tvm.IntConstraints Its solutions match those of `src` one to one.
---@field src_to_dst table<tvm.Expr, tvm.Expr|integer> Each old variable in terms of the new.
---@field dst_to_src table<tvm.Expr, tvm.Expr|integer> Each new variable in terms of the old.

local function dot(coefficients, values)
  local sum = tir.const(0, "int64")
  for position, coefficient in ipairs(coefficients) do
    sum = sum + tir.convert(values[position], "int64") * coefficient
  end
  return arith.simplify(sum)
end

---The coefficients and the right side, if the relation is an equation with constant coefficients.
local function as_row(relation, variables)
  local gap = ir.kind(relation) == "EQ" and linear.difference(relation)
  local row = gap and linear.detect_linear_equation(gap, variables) or {}
  local rest = table.remove(row)
  for _, coefficient in ipairs(row) do
    if type(coefficient) ~= "number" then return nil end
  end
  return rest and row, rest and -rest
end

local function read_system(src)
  local matrix, sides, others = {}, {}, {}
  for _, relation in ipairs(src.relations) do
    local row, side = as_row(tir.convert(relation), src.variables)
    if row then
      matrix[#matrix + 1], sides[#sides + 1] = row, side
    else
      others[#others + 1] = tir.convert(relation)
    end
  end
  return matrix, sides, others
end

---Each z, which is new if it is free, and what the right sides must satisfy.
local function solve_diagonal(form, sides, conditions)
  local values, free = {}, {}
  for i, row in ipairs(form.left) do
    local side, pivot = dot(row, sides), form.diagonal[i][i] or 0
    conditions[#conditions + 1] = tir.eq(pivot == 0 and side or side % pivot, 0)
    if pivot ~= 0 then values[i] = side // pivot end
  end
  for j = 1, #form.right do
    if not values[j] then
      values[j] = ir.make("Var", { name = "n" .. #free, dtype = "int64" })
      free[#free + 1] = j
    end
  end
  return values, free
end

local function range_of(expression, src)
  local domains = {}
  for _, var in ipairs(src.variables) do
    local range = src.ranges[var] or {}
    domains[#domains + 1] = { var = var, min = range[1], max = range[2] and range[2] - 1 }
  end
  local min, max = arith.interval(expression, domains)
  return min and max and { min, arith.simplify(max + 1) } or nil
end

local function add_relations(transform, conditions)
  local dst, facts = transform.dst, {}
  for _, var in ipairs(dst.variables) do
    facts[#facts + 1] = dst.ranges[var] and arith.in_range(var, dst.ranges[var])
  end
  for _, condition in ipairs(conditions) do
    local simplified = arith.simplify(ir.substitute(condition, transform.src_to_dst), facts)
    if arith.prove(tir.logical_not(simplified)) then
      dst.relations = { simplified }
      return
    end
    if not arith.prove(simplified) then table.insert(dst.relations, simplified) end
  end
end

---A size or an axis brings a range of its own.
local function own_range(var)
  if ir.kind(var) ~= "Var" or var.dtype ~= "int64" then
    errors.raise("solve_linear_equations: an unknown must be an int64 variable, not %s",
      errors.describe(var))
  end
  return var.extent and { var.min, var.min + var.extent } or nil
end

---@param equations tvm.Expr[] A condition that is no linear equation is carried over.
---@param variables tvm.Expr[] The unknowns. Any other variable is a parameter.
---@param ranges? tvm.Ranges
---@return tvm.IntConstraintsTransform
return function(equations, variables, ranges)
  if type(equations) ~= "table" or type(variables) ~= "table" then
    errors.raise("solve_linear_equations needs a list of equations, and one of variables")
  end
  local src = { variables = variables, ranges = {}, relations = equations }
  local limits = {}
  for _, var in ipairs(variables) do
    local own, given = own_range(var), (ranges or {})[var]
    src.ranges[var] = given or own
    limits[#limits + 1] = given and arith.in_range(var, given)
    limits[#limits + 1] = own and arith.in_range(var, own)
    if var.role == "size" then limits[#limits + 1] = var:ge(0) end
  end
  local matrix, sides, conditions = read_system(src)
  table.move(limits, 1, #limits, #conditions + 1, conditions)
  local form = smith.normal_form(matrix, #variables)
  local values, free = solve_diagonal(form, sides, conditions)

  local dst = { variables = {}, ranges = {}, relations = {} }
  local transform = { src = src, dst = dst, src_to_dst = {}, dst_to_src = {} }
  for i, var in ipairs(variables) do transform.src_to_dst[var] = dot(form.right[i], values) end
  for position, j in ipairs(free) do
    local var, value = values[j], dot(form.right_inverse[j], variables)
    dst.variables[position], dst.ranges[var] = var, range_of(value, src)
    transform.dst_to_src[var] = value
  end
  add_relations(transform, conditions)
  return transform
end
