-- Which iterations of a formula read a given element: its index equations, solved for the axes.
--
--   X(2 * o + k) is X(j), k < 3:   o = (j - k) // 2 where that is whole and in range, for each k
--   X(2 * o + k) is X(j), k < 2:   o = j // 2 and k = j % 2
--   X(i // 4) is X(j):             i = 4 * j + r, for each r < 4
--
-- The longest axes are eliminated, and the others keep their own ranges, so that what is left to
-- sum over is short and has the form that the schedules know.

local arith = require("tvm.arith")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local reducer = require("tvm.te.reducer")
local tir = require("tvm.tir")

---@class tvm.IndexSolution
---@field values table<tvm.Expr, tvm.Expr> Of the axes that were eliminated.
---@field free tvm.Expr[] The axes that are left, and those that remainders brought in.
---@field conditions tvm.Expr[] For the values to be an iteration.
---@field equations tvm.Expr[] Each must be 0. While solving only.
local Solution = {}
Solution.__index = Solution

---An open extent is taken to be longer than any fixed one.
local OPEN_EXTENT = 2 ^ 40

local function simplified(expression) return tir.convert(arith.simplify(expression), "int64") end

---@param expression tvm.Expr
---@return tvm.Expr[]
function Solution:unknowns_in(expression)
  local found = {}
  for _, axis in ipairs(self.free) do
    if ir.mentions(expression, axis) then found[#found + 1] = axis end
  end
  return found
end

---The least and greatest values over the unknowns, each nil if there is none.
function Solution:interval(expression)
  return arith.interval(expression, lists.map(self:unknowns_in(expression), function(axis)
    return { var = axis, min = axis.min, max = axis.min + axis.extent - 1 }
  end))
end

---A quotient and a remainder that are unknowns of their own; nil if they have no range.
function Solution:divide(dividend, divisor, divisions)
  for _, known in ipairs(divisions) do
    if ir.structural_equal(known.dividend, dividend) and arith.equal(known.divisor, divisor) then
      return known
    end
  end
  local least, greatest = self:interval(dividend)
  if not (least and greatest and arith.prove(divisor:ge(0))) then return nil end
  local range = { arith.simplify(least // divisor), arith.simplify(greatest // divisor + 1) }
  local quotient = reducer.reduce_axis(range, { name = "quotient" })
  local remainder = reducer.reduce_axis({ 0, divisor }, { name = "remainder" })
  self.free = lists.join(self.free, { quotient, remainder })
  table.insert(self.equations, dividend - quotient * divisor - remainder)
  divisions[#divisions + 1] =
    { dividend = dividend, divisor = divisor, FloorDiv = quotient, FloorMod = remainder }
  return divisions[#divisions]
end

function Solution:without_divisions(index, divisions)
  local function replace(node)
    if #self:unknowns_in(node.a) == 0 or #self:unknowns_in(node.b) > 0 then return nil end
    return (self:divide(node.a, node.b, divisions) or {})[ir.kind(node)]
  end
  return tir.rewrite(simplified(index), { FloorDiv = replace, FloorMod = replace })
end

function Solution:assign(axis, value)
  local replacement = { [axis] = simplified(value) }
  for other, older in pairs(self.values) do
    self.values[other] = ir.substitute(older, replacement)
  end
  for position, equation in ipairs(self.equations) do
    self.equations[position] = ir.substitute(equation, replacement)
  end
  self.values[axis] = replacement[axis]
  for position, other in ipairs(self.free) do
    if rawequal(other, axis) then table.remove(self.free, position) end
  end
end

---A way to eliminate an axis from `step * axis + others = total`, with `step` positive.
---@class tvm.Elimination
---@field axis tvm.Expr
---@field step tvm.Extent
---@field others tvm.Expr
---@field total tvm.Expr
---@field least? tvm.Extent Of `others`, if they span less than a step, and so are a remainder.
---@field worth number

---@return tvm.Elimination?
function Solution:elimination(unknowns, parts, position)
  local sign = arith.prove(tir.lt(parts[position], 0)) and -1 or 1
  local axis, step, others = unknowns[position], arith.simplify(parts[position] * sign), 0
  for number, other in ipairs(unknowns) do
    if number ~= position then others = others + other * parts[number] * sign end
  end
  local way = { axis = axis, step = step, others = tir.convert(others) }
  way.total = tir.convert(parts[#parts] * -sign)
  local least, greatest = self:interval(way.others)
  if least and greatest and arith.prove(tir.lt(greatest - least, step)) then
    way.least, way.worth = least, math.huge
  elseif arith.prove(tir.gt(step, 0)) then
    way.worth = (tir.constant_value(axis.extent) or OPEN_EXTENT) + (step == 1 and 0.5 or 0)
  end
  return way.worth and way or nil
end

---@return tvm.Elimination? best
---@return integer? number Of its equation.
function Solution:best_elimination()
  local best, best_number
  for number, equation in ipairs(self.equations) do
    local unknowns = self:unknowns_in(equation)
    local parts = arith.detect_linear_equation(equation, unknowns)
    for position = 1, #parts - 1 do
      local way = self:elimination(unknowns, parts, position)
      if way and (not best or way.worth > best.worth) then best, best_number = way, number end
    end
  end
  return best, best_number
end

---What the division leaves over stays behind as the equation.
function Solution:eliminate(way, number)
  local dividend = way.total - (way.least or way.others)
  local left_over = dividend % way.step
  self.equations[number] = way.least and way.others - way.least - left_over or left_over
  self:assign(way.axis, dividend // way.step)
  if way.least then return end
  table.insert(self.conditions, table.remove(self.equations, number):eq(0))
end

---@param expression tvm.Expr
---@return tvm.Expr
function Solution:apply(expression) return ir.substitute(expression, self.values) end

---@param indices tvm.Expr[]
---@param element tvm.Expr[] What each index must equal.
---@param axes tvm.Expr[]
---@return tvm.IndexSolution? solution Nil if an equation in the axes is not linear.
return function(indices, element, axes)
  local self = setmetatable(
    { values = {}, free = lists.join(axes), conditions = {}, equations = {} }, Solution)
  local divisions = {}
  for position, index in ipairs(indices) do
    local equation = self:without_divisions(index, divisions) - element[position]
    table.insert(self.equations, equation)
  end
  local all = lists.join(self.free)
  for _, axis in ipairs(all) do
    if tir.constant_value(axis.extent) == 1 then self:assign(axis, axis.min) end
  end
  for way, number in self.best_elimination, self do self:eliminate(way, number) end
  for _, equation in ipairs(self.equations) do
    if #self:unknowns_in(simplified(equation)) > 0 then return nil end
    table.insert(self.conditions, equation:eq(0))
  end
  for _, axis in ipairs(all) do
    if self.values[axis] then
      table.insert(self.conditions, arith.in_range(axis, { axis.min, axis.min + axis.extent }))
    end
  end
  self.conditions = lists.map(self.conditions, function(test) return self:apply(test) end)
  return self
end
