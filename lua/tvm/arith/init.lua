-- Reasoning about integer expressions: simplifying, proving and bounding them.
--
-- With no facts, a size is non-negative and an axis lies in its own range. An int64 scalar may
-- wrap unless facts bound it on both sides, so list such facts before those that compute with it.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lazy = require("tvm.runtime.lazy")
local options = require("tvm.runtime.options")
local plugin = require("tvm.plugin")
local tir = require("tvm.tir")

local arith = lazy.module({
  Analyzer = { "tvm.arith.analyzer" },
  IntSet = { "tvm.arith.int_set" },
  deduce_bound = { "tvm.arith.linear", "deduce_bound" },
  detect_linear_equation = { "tvm.arith.linear", "detect_linear_equation" },
  extended_euclidean = { "tvm.arith.smith", "extended_euclidean" },
  smith_normal_form = { "tvm.arith.smith", "normal_form" },
  solve_linear_equations = { "tvm.arith.solve" },
})

---@alias tvm.Facts (tvm.Expr|boolean)[] Conditions that are known to hold.

---@param facts? tvm.Facts
---@return tvm.Expr[]
local function conditions(facts)
  if facts == nil then return {} end
  if type(facts) ~= "table" then
    errors.raise("arith: facts must be a list such as { i:lt(n) }, but got %s", tostring(facts))
  end
  local list = {}
  for position, fact in ipairs(facts) do
    list[position] = tir.convert(fact)
  end
  return list
end

---@param expression tvm.Expr
---@return tvm.Expr|integer
local function plain(expression)
  local is_integer = ir.kind(expression) == "IntImm" and expression.dtype ~= "bool"
  return is_integer and expression.value or expression
end

---An equal expression in canonical form. A constant integer comes back as a Lua integer.
---@param expression tvm.Expr|number
---@param facts? tvm.Facts
---@return any
function arith.simplify(expression, facts)
  if type(expression) == "number" then return expression end
  return plain(plugin["arith.simplify"](tir.convert(expression), conditions(facts)))
end

---True only if the condition always holds. False means only that no proof was found.
---@param condition tvm.Expr|boolean
---@param facts? tvm.Facts
---@return boolean
function arith.prove(condition, facts)
  if type(condition) == "boolean" then return condition end
  return plugin["arith.prove"](tir.convert(condition), conditions(facts))
end

---Whether two values are provably equal.
---@param a tvm.Expr|number
---@param b tvm.Expr|number
---@param facts? tvm.Facts
---@return boolean
function arith.equal(a, b, facts)
  if type(a) == "number" and type(b) == "number" then return a == b end
  return arith.prove(tir.eq(a, b), facts)
end

---Inclusive constant bounds, each nil if there is none. A size is at most 2^48.
---@param expression tvm.Expr|integer
---@param facts? tvm.Facts
---@return integer? min
---@return integer? max
function arith.bounds(expression, facts)
  local min, max = table.unpack(plugin["arith.bounds"](expression, conditions(facts)))
  return min ~= math.mininteger and min or nil, max ~= math.maxinteger and max or nil
end

---The condition that a value lies from `min` up to, not including, `stop`.
---@param value tvm.Expr
---@param range [tvm.Extent, tvm.Extent] `{ min, stop }`
---@return tvm.Expr
function arith.in_range(value, range)
  if type(range) ~= "table" or #range ~= 2 then
    errors.raise("arith: the range of %s must be a list of two ends, such as { 0, n }", value)
  end
  return tir.all(tir.le(range[1], value), tir.lt(value, range[2]))
end

---@class tvm.Domain
---@field var tvm.Expr
---@field min? tvm.Expr|integer
---@field max? tvm.Expr|integer Inclusive. Both ends may mention the variables of other domains.

---Inclusive ends that cover an index as some variables range, each nil if there is none.
---They mention neither those variables nor memory.
---@param index tvm.Expr|integer
---@param domains tvm.Domain[]
---@param facts? tvm.Facts
---@return tvm.Expr|integer|nil min
---@return tvm.Expr|integer|nil max
function arith.interval(index, domains, facts)
  options.argument("interval", "the domains", domains, "table")
  local vars, minima, maxima = {}, {}, {}
  for position, domain in ipairs(domains) do
    vars[position] = options.argument("interval", "a domain", domain, "table").var
    minima[position], maxima[position] = domain.min or false, domain.max or false
  end
  local ends = plugin["arith.interval"](index, vars, minima, maxima, conditions(facts))
  return ends[1] and plain(ends[1]) or nil, ends[2] and plain(ends[2]) or nil
end

---Write an index as `base + stride * var`, with both free of `var`, or return nil.
---@param index tvm.Expr|integer
---@param var tvm.Expr
---@param facts? tvm.Facts
---@return tvm.Expr|integer|nil base
---@return tvm.Expr|integer|nil stride
function arith.split_linear(index, var, facts)
  local parts = plugin["arith.split_linear"](index, var, conditions(facts))
  if not parts then return nil end
  return plain(parts[1]), plain(parts[2])
end

return arith
