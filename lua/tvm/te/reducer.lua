-- Reduce axes, and the reducers that combine an expression's values over them.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local mistakes = require("tvm.te.mistakes")
local options = require("tvm.runtime.options")
local plugin = require("tvm.plugin")
local tir = require("tvm.tir")

local reducer = {}

---@class tvm.ReduceOptions
---@field axis tvm.Expr|tvm.Expr[]
---@field where? tvm.Expr Only the terms for which this holds take part.

---@alias tvm.Reducer fun(source: tvm.Operand, given: tvm.ReduceOptions): tvm.Expr

---An axis that runs from `range[1]` up to, but not including, `range[2]`.
---@param range tvm.Extent[]
---@param given? { name?: string }
---@return tvm.Expr
function reducer.reduce_axis(range, given)
  local name = options.check("te.reduce_axis", given, { name = "string" }).name or "k"
  if type(range) ~= "table" then
    errors.raise("te.reduce_axis needs a range such as { 0, n }, not %s", errors.describe(range))
  end
  return plugin["te.reduce_axis"](name, range)
end

local function make_node(name, combine, identity, dtype)
  local lhs = ir.make("Var", { name = "lhs", role = "scalar", dtype = dtype })
  local rhs = ir.make("Var", { name = "rhs", role = "scalar", dtype = dtype })
  return ir.make("Reducer", {
    name = name,
    lhs = lhs,
    rhs = rhs,
    result = tir.convert(mistakes.watch(combine, lhs, rhs), dtype),
    identity = tir.convert(identity(dtype), dtype),
  })
end

---Make a reducer. Schedules may combine the terms in any order.
---@param combine fun(a: tvm.Expr, b: tvm.Expr): tvm.Expr Associative and commutative.
---@param identity fun(dtype: string): tvm.Operand What `combine` leaves any value unchanged with.
---@param given? { name?: string }
---@return tvm.Reducer
function reducer.comm_reducer(combine, identity, given)
  local name = options.check("te.comm_reducer", given, { name = "string" }).name or "reduce"
  if type(combine) ~= "function" or type(identity) ~= "function" then
    errors.raise("te.comm_reducer needs two functions: combine(a, b) and identity(dtype)")
  end
  local nodes = {}
  return function(source, reduce_options)
    local settings = options.check(name, reduce_options, { axis = "Expr|table", where = "Expr" })
    if not settings.axis then errors.raise("%s needs its axes, as in { axis = k }", name) end
    local term = tir.convert(source)
    local dtype = term.dtype
    nodes[dtype] = nodes[dtype] or make_node(name, combine, identity, dtype)
    local node = nodes[dtype]
    if settings.where then term = tir.if_then_else(settings.where, term, node.identity) end
    local axes = tir.is_expr(settings.axis) and { settings.axis } or settings.axis
    return plugin["te.reduce"](node, axes, term)
  end
end

---Bools are counted as int32, as they are by `+` and `*`.
local function arithmetic(name, combine, identity)
  local reduce = reducer.comm_reducer(combine, function() return identity end, { name = name })
  return function(source, given)
    local term = tir.convert(source)
    return reduce(term.dtype == "bool" and term:astype("int32") or term, given)
  end
end

---Elementwise with two operands, and a reducer with options.
local function extreme(name, pick, infinity, finite_limit)
  local function identity(dtype)
    return dtype:find("float") and infinity or finite_limit(dtype)
  end
  local reduce = reducer.comm_reducer(pick, identity, { name = name })
  return function(a, b)
    if type(b) == "table" or b == nil then return reduce(a, b) end
    return pick(a, b)
  end
end

---@type tvm.Reducer
reducer.sum = arithmetic("sum", function(a, b) return a + b end, 0)
---@type tvm.Reducer
reducer.prod = arithmetic("prod", function(a, b) return a * b end, 1)
---@type fun(a: tvm.Operand, b: tvm.Operand|tvm.ReduceOptions): tvm.Expr
reducer.min = extreme("min", tir.min, math.huge, tir.max_value)
---@type fun(a: tvm.Operand, b: tvm.Operand|tvm.ReduceOptions): tvm.Expr
reducer.max = extreme("max", tir.max, -math.huge, tir.min_value)

return reducer
