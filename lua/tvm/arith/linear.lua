-- Taking linear expressions and conditions apart.

local IntSet = require("tvm.arith.int_set")
local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local options = require("tvm.runtime.options")
local tir = require("tvm.tir")

local linear = {}

local function mentions_any(expression, variables)
  for _, var in ipairs(variables) do
    if ir.mentions(expression, var) then return true end
  end
  return false
end

---The coefficient of each variable and then the rest, all free of the variables. The list is empty
---if the expression is not linear in them.
---@param expression tvm.Expr|integer
---@param variables tvm.Expr[]
---@return (tvm.Expr|integer)[]
function linear.detect_linear_equation(expression, variables)
  if type(variables) ~= "table" then
    errors.raise("detect_linear_equation needs a list of variables, not %s",
      errors.describe(variables))
  end
  local parts, rest = {}, arith.simplify(expression)
  for position, var in ipairs(variables) do
    local base, stride = arith.split_linear(rest, var)
    if not base or mentions_any(stride, variables) then return {} end
    rest, parts[position] = base, stride
  end
  parts[#parts + 1] = rest
  return parts
end

---The left side less the right as an int64, if the condition compares integers.
---@param condition tvm.Expr
---@return tvm.Expr?
function linear.difference(condition)
  local dtype = condition.a.dtype
  if not dtype:find("^u?int%d+$") or dtype == "uint64" then return nil end
  return condition.a:astype("int64") - condition.b:astype("int64")
end

---The values of `var` that keep `excess` at most 0 throughout `relaxed`.
local function solve_excess(var, excess, facts, relaxed)
  local base, stride = arith.split_linear(excess, var, facts)
  if not base or not stride then return IntSet.nothing() end
  local _, most = IntSet.covering(base, relaxed, facts):finite_ends()
  if not most or not IntSet.covering(stride, relaxed, facts):is_single_point() then
    return IntSet.nothing()
  elseif arith.prove(tir.gt(stride, 0), facts) then
    return IntSet.interval(-math.huge, arith.simplify(tir.floordiv(-most, stride), facts))
  elseif arith.prove(tir.lt(stride, 0), facts) then
    return IntSet.interval(arith.simplify(-tir.floordiv(most, stride), facts), math.huge)
  end
  local always = arith.equal(stride, 0, facts) and arith.prove(tir.le(most, 0), facts)
  return always and IntSet.everything() or IntSet.nothing()
end

local function deduce(var, condition, facts, relaxed)
  local kind = ir.kind(condition)
  if kind == "And" then
    local first = deduce(var, condition.a, facts, relaxed)
    return first:intersect(deduce(var, condition.b, facts, relaxed))
  end
  local gap = (kind == "LT" or kind == "LE" or kind == "EQ") and linear.difference(condition)
  if not gap then
    return arith.prove(condition, facts) and IntSet.everything() or IntSet.nothing()
  end
  local below = solve_excess(var, kind == "LT" and gap + 1 or gap, facts, relaxed)
  return kind == "EQ" and below:intersect(solve_excess(var, -gap, facts, relaxed)) or below
end

---Values of a variable for which a condition surely holds: none, if it is not linear.
---@param var tvm.Expr
---@param condition tvm.Expr Comparisons, joined by `tir.all`.
---@param hints? table<tvm.Expr, tvm.IntSet> Where variables lie that stay in the result.
---@param relaxed? table<tvm.Expr, tvm.IntSet> The condition must hold for all values of these.
---@return tvm.IntSet
function linear.deduce_bound(var, condition, hints, relaxed)
  options.argument("deduce_bound", "the hints", hints or {}, "table")
  local facts = {}
  for hinted, set in pairs(hints or {}) do
    local min, max = IntSet.covering(hinted, { [hinted] = set }):finite_ends()
    facts[#facts + 1] = tir.all(not min or tir.le(min, hinted), not max or tir.le(hinted, max))
  end
  return deduce(var, tir.convert(condition), facts, relaxed)
end

return linear
