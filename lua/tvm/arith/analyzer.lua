-- Analyzer: an object that remembers what is known, so that each question need not list it.

local IntSet = require("tvm.arith.int_set")
local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local methods = require("tvm.runtime.methods")
local plugin = require("tvm.plugin")
local scopes = require("tvm.runtime.scopes")
local tir = require("tvm.tir")

---@class tvm.Analyzer
---@field private values table<tvm.Expr, tvm.Expr> None mentions a variable that has a value.
---@field private bound table<tvm.Expr, boolean>
---@field private ranges tvm.Expr[]
---@field private constraints { condition: tvm.Expr }[]
local Analyzer = {}
Analyzer.__index = Analyzer

---@private
function Analyzer:resolve(expression) return ir.substitute(tir.convert(expression), self.values) end

---Ranges come first, since they show that the arithmetic of a constraint does not wrap.
---@private
function Analyzer:facts()
  local facts = {}
  for _, condition in ipairs(self.ranges) do facts[#facts + 1] = self:resolve(condition) end
  for _, scope in ipairs(self.constraints) do facts[#facts + 1] = self:resolve(scope.condition) end
  return facts
end

---Give a variable a value, which then stands for it; or a range from `min` up to, not including,
---`stop`.
---@param var tvm.Expr
---@param value tvm.Operand|[tvm.Extent, tvm.Extent] The value, or `{ min, stop }`.
function Analyzer:bind(var, value)
  if ir.kind(var) ~= "Var" then
    errors.raise("bind needs a variable, not %s", errors.describe(var))
  elseif self.bound[var] then
    errors.raise("bind: '%s' is already bound; narrow it with constraint_scope", var.name)
  elseif type(value) == "table" then
    table.insert(self.ranges, arith.in_range(var, value))
  else
    local resolved = self:resolve(tir.convert(value, var.dtype))
    if ir.mentions(resolved, var) then errors.raise("bind: '%s' depends on itself", var.name) end
    for other, older in pairs(self.values) do
      self.values[other] = ir.substitute(older, { [var] = resolved })
    end
    self.values[var] = resolved
  end
  self.bound[var] = true
end

---Assume a condition until the result is closed: `local _ <close> = analyzer:constraint_scope(c)`.
---@param condition tvm.Expr|boolean
---@return table scope
function Analyzer:constraint_scope(condition)
  local converted = tir.convert(condition)
  if converted.dtype ~= "bool" then
    errors.raise("constraint_scope needs a condition such as i:lt(n), not %s", converted)
  end
  return scopes.open(self.constraints, { condition = converted })
end

---An equal expression in canonical form. A constant integer comes back as a Lua integer.
---@param expression tvm.Expr|number
---@return any
function Analyzer:simplify(expression)
  if type(expression) == "number" then return expression end
  return arith.simplify(self:resolve(expression), self:facts())
end

---The same as `simplify`, whose one walk applies both the rewrite rules and the canonical form.
---@type fun(self: tvm.Analyzer, expression: tvm.Expr|number): any
Analyzer.rewrite_simplify = Analyzer.simplify
---The same as `simplify`.
---@type fun(self: tvm.Analyzer, expression: tvm.Expr|number): any
Analyzer.canonical_simplify = Analyzer.simplify

---True only if the condition always holds. False means only that no proof was found.
---@param condition tvm.Expr|boolean
---@return boolean
function Analyzer:can_prove(condition) return arith.prove(self:resolve(condition), self:facts()) end

---True only if two values are always equal.
---@param a tvm.Expr|number
---@param b tvm.Expr|number
---@return boolean
function Analyzer:can_prove_equal(a, b) return self:can_prove(tir.eq(a, b)) end

---Inclusive constant bounds, each plus or minus `math.huge` if there is none.
---@param expression tvm.Expr|integer
---@return { min_value: number, max_value: number }
function Analyzer:const_int_bound(expression)
  local min, max = arith.bounds(self:resolve(expression), self:facts())
  return { min_value = min or -math.huge, max_value = max or math.huge }
end

---Each value is `coeff * k + base` for some integer k. A constant has a `coeff` of 0.
---@param expression tvm.Expr|integer
---@return { coeff: integer, base: integer }
function Analyzer:modular_set(expression)
  local set = plugin["arith.modular_set"](self:resolve(expression), self:facts())
  return { coeff = set[1], base = set[2] }
end

---An interval that holds each value, as some variables range. The other variables stay in its ends.
---@param expression tvm.Expr|integer
---@param sets? table<tvm.Expr, tvm.IntSet>
---@return tvm.IntSet
function Analyzer:int_set(expression, sets)
  return IntSet.covering(self:resolve(expression), sets, self:facts())
end

methods.guard(Analyzer, "an Analyzer", methods.of_class(Analyzer))

---@return tvm.Analyzer
return function()
  return setmetatable({ values = {}, bound = {}, ranges = {}, constraints = {} }, Analyzer)
end
