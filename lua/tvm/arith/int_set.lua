-- IntSet: the integers between two inclusive ends, which may be expressions or infinite.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local methods = require("tvm.runtime.methods")
local options = require("tvm.runtime.options")
local tir = require("tvm.tir")

---@alias tvm.End tvm.Expr|number An integer or an expression, or else plus or minus `math.huge`.

---@class tvm.IntSet
---@field min_value tvm.End
---@field max_value tvm.End
local IntSet = {}
IntSet.__index = IntSet

---The end, or nil if it is infinite.
local function finite(value)
  if value ~= math.huge and value ~= -math.huge then return value end
end

local function check_set(set)
  if getmetatable(set) == IntSet then return end
  errors.raise("arith: expected an IntSet, such as IntSet.interval(0, 3), not %s",
    errors.describe(set))
end

local function checked_end(value)
  if not finite(value) and value then return value end
  return tir.is_expr(value) and arith.simplify(value)
    or type(value) == "number" and math.tointeger(value)
    or errors.raise("IntSet: an end must be an integer, an expression or infinite, not %s",
      errors.describe(value))
end

---The integers between two inclusive ends.
---@param min tvm.End
---@param max tvm.End
---@return tvm.IntSet
function IntSet.interval(min, max)
  local set = { min_value = checked_end(min), max_value = checked_end(max) }
  local is_empty = min == math.huge or max == -math.huge
    or finite(min) and finite(max) and arith.prove(tir.lt(set.max_value, set.min_value))
  return setmetatable(is_empty and { min_value = math.huge, max_value = -math.huge } or set, IntSet)
end

---The set of one value.
---@param value tvm.Expr|integer
---@return tvm.IntSet
function IntSet.single_point(value) return IntSet.interval(value, value) end

---All the integers.
---@return tvm.IntSet
function IntSet.everything() return IntSet.interval(-math.huge, math.huge) end

---The empty set.
---@return tvm.IntSet
function IntSet.nothing() return IntSet.interval(math.huge, -math.huge) end

---Whether it is proved to be empty.
---@return boolean
function IntSet:is_nothing() return self.min_value == math.huge end

---Whether it has neither end.
---@return boolean
function IntSet:is_everything()
  return self.min_value == -math.huge and self.max_value == math.huge
end

---Whether its ends are proved to be equal.
---@return boolean
function IntSet:is_single_point()
  local min, max = self:finite_ends()
  return min ~= nil and max ~= nil and arith.equal(min, max)
end

---Its ends, each nil if it is infinite.
---@return tvm.Expr|integer|nil min
---@return tvm.Expr|integer|nil max
function IntSet:finite_ends() return finite(self.min_value), (finite(self.max_value)) end

local function least(a, b)
  if a == -math.huge or b == math.huge then return a end
  return (b == -math.huge or a == math.huge) and b or tir.min(a, b)
end

local function greatest(a, b)
  if a == math.huge or b == -math.huge then return a end
  return (b == math.huge or a == -math.huge) and b or tir.max(a, b)
end

---An interval that holds both.
---@param other tvm.IntSet
---@return tvm.IntSet
function IntSet:union(other)
  check_set(other)
  return IntSet.interval(least(self.min_value, other.min_value),
    greatest(self.max_value, other.max_value))
end

---What both hold.
---@param other tvm.IntSet
---@return tvm.IntSet
function IntSet:intersect(other)
  check_set(other)
  return IntSet.interval(greatest(self.min_value, other.min_value),
    least(self.max_value, other.max_value))
end

methods.guard(IntSet, "an IntSet", methods.of_class(IntSet),
  { "is_nothing", "is_everything", "is_single_point", "finite_ends", "union", "intersect" })

function IntSet:__tostring()
  return self:is_nothing() and "[]" or ("[%s, %s]"):format(self.min_value, self.max_value)
end

---An interval that holds each value of an expression, as some variables range over their sets.
---@param expression tvm.Expr|integer
---@param sets? table<tvm.Expr, tvm.IntSet>
---@param facts? tvm.Facts
---@return tvm.IntSet
function IntSet.covering(expression, sets, facts)
  options.argument("int_set", "the sets", sets or {}, "table")
  local domains = {}
  for var, set in pairs(sets or {}) do
    check_set(set)
    if set:is_nothing() then return set end
    local min, max = set:finite_ends()
    domains[#domains + 1] = { var = var, min = min, max = max }
  end
  local min, max = arith.interval(expression, domains, facts)
  return IntSet.interval(min or -math.huge, max or math.huge)
end

return IntSet
