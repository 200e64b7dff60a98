-- Reduce axes, and the reducers that combine an expression's values over them.

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local mistakes = require("tvm.te.mistakes")
local options = require("tvm.runtime.options")
local plugin = require("tvm.plugin")
local tir = require("tvm.tir")

local reducer = {}

---@class tvm.ReduceOptions
---@field axis tvm.Expr|tvm.Expr[]
---@field where? tvm.Expr Only the terms for which this holds take part.

---@alias tvm.Reducer fun(term: tvm.Operand|tvm.Operand[], given: tvm.ReduceOptions): ...: tvm.Expr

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

local function group(values)
  return #values == 1 and values[1] or ir.make("Group", { values = values })
end

---A custom type's sum may saturate or round so coarsely that its order is part of its meaning.
local function may_reorder(term_dtypes)
  return #term_dtypes == 1 and not dtypes.is_custom(term_dtypes[1])
end

local function make_node(definition, term_dtypes, is_tuple)
  local function operands(name)
    return lists.map(term_dtypes, function(dtype)
      return ir.make("Var", { name = name, role = "scalar", dtype = dtype })
    end)
  end
  local function converted(what, values)
    if #values ~= #term_dtypes then
      errors.raise("%s: its %s function must return %d values, not %d", definition.name, what,
        #term_dtypes, #values)
    end
    local typed = {}
    for i, value in ipairs(values) do typed[i] = tir.convert(value, term_dtypes[i]) end
    return group(typed)
  end
  local lhs, rhs = operands("lhs"), operands("rhs")
  return ir.make("Reducer", {
    name = definition.name,
    lhs = lhs,
    rhs = rhs,
    result = converted("combine",
      mistakes.watch(definition.combine, is_tuple and lhs or lhs[1], is_tuple and rhs or rhs[1])),
    identity =
      converted("identity", mistakes.watch(definition.identity, table.unpack(term_dtypes))),
    is_commutative = definition.commutative
      or definition.commutative == nil and may_reorder(term_dtypes),
  })
end

---Make a reducer. Given a list of terms, it carries that many values: `combine` then takes two
---lists, `identity` takes each dtype, and both return each value, as the reducer itself does.
---@param combine fun(a: any, b: any): ...: any Associative, and commutative.
---@param identity fun(...: string): ...: any What `combine` leaves any value unchanged with.
---@param given? { name?: string, commutative?: boolean } Automatic schedules keep the terms in
---order unless `commutative`, which by default holds for a single value of a built-in dtype.
---@return tvm.Reducer
function reducer.comm_reducer(combine, identity, given)
  local definition = options.check("te.comm_reducer", given,
    { name = "string", commutative = "boolean" })
  if type(combine) ~= "function" or type(identity) ~= "function" then
    errors.raise("te.comm_reducer needs two functions: combine(a, b) and identity(dtype)")
  end
  local name, nodes = definition.name or "reduce", {}
  definition.name, definition.combine, definition.identity = name, combine, identity
  return function(source, reduce_options)
    local settings = options.check(name, reduce_options, { axis = "Expr|table", where = "Expr" })
    if not settings.axis then errors.raise("%s needs its axes, as in { axis = k }", name) end
    local is_tuple = type(source) == "table"
    local terms = is_tuple and lists.map(source --[[@as tvm.Operand[] ]], tir.convert)
      or { tir.convert(source) }
    local term_dtypes = lists.map(terms, function(term) return term.dtype end)
    local key = table.concat(term_dtypes, " ") .. (is_tuple and "," or "")
    nodes[key] = nodes[key] or make_node(definition, term_dtypes, is_tuple)
    local node = nodes[key]
    local identities = #terms > 1 and node.identity.values or { node.identity }
    for position, term in ipairs(settings.where and terms or {}) do
      terms[position] = tir.if_then_else(settings.where, term, identities[position])
    end
    local axes = tir.is_expr(settings.axis) and { settings.axis } or settings.axis
    return table.unpack(plugin["te.reduce"](node, axes, terms))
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

local function highest(dtype)
  return dtypes.is_float(dtype) and math.huge or tir.max_value(dtype)
end

local function lowest(dtype)
  return dtypes.is_float(dtype) and -math.huge or tir.min_value(dtype)
end

---The first position of the extreme, and the extreme. A NaN counts as one.
local function position_of_extreme(name, beats, identity)
  local function combine(a, b)
    local is_a_nan, is_b_nan = tir.isnan(a[2]), tir.isnan(b[2])
    local is_tie = tir.any(a[2]:eq(b[2]), tir.all(is_a_nan, is_b_nan))
    local takes_b =
      tir.if_then_else(is_tie, b[1]:lt(a[1]), tir.any(beats(b[2], a[2]), is_b_nan))
    return tir.if_then_else(takes_b, b[1], a[1]), tir.if_then_else(takes_b, b[2], a[2])
  end
  local reduce = reducer.comm_reducer(combine, function(position_dtype, dtype)
    return tir.max_value(position_dtype), identity(dtype)
  end, { name = name, commutative = true })
  return function(source, given)
    local axis = type(given) == "table" and given.axis
    if type(source) ~= "table" and not tir.is_expr(axis) then
      errors.raise("%s needs one axis, or the terms as { position, value }", name)
    end
    return reduce(type(source) == "table" and source or { axis, source }, given)
  end
end

---Elementwise with two operands, and a reducer with options.
local function extreme(name, pick, identity)
  local reduce = reducer.comm_reducer(pick, identity, { name = name })
  return function(a, b)
    if type(b) == "table" or b == nil then return reduce(a, b) end
    return pick(a, b)
  end
end

---The sum of a term over reduce axes.
---@type tvm.Reducer
reducer.sum = arithmetic("sum", function(a, b) return a + b end, 0)
---The product of a term over reduce axes.
---@type tvm.Reducer
reducer.prod = arithmetic("prod", function(a, b) return a * b end, 1)
---The lesser of two operands; or with `{ axis = k }`, the least over reduce axes.
---@type fun(a: tvm.Operand, b: tvm.Operand|tvm.ReduceOptions): tvm.Expr
reducer.min = extreme("min", tir.min, highest)
---The greater of two operands; or with `{ axis = k }`, the greatest over reduce axes.
---@type fun(a: tvm.Operand, b: tvm.Operand|tvm.ReduceOptions): tvm.Expr
reducer.max = extreme("max", tir.max, lowest)
---The first position of the least term, and that term. A NaN counts as least.
---@type tvm.Reducer
reducer.argmin = position_of_extreme("argmin", tir.lt, highest)
---The first position of the greatest term, and that term. A NaN counts as greatest.
---@type tvm.Reducer
reducer.argmax = position_of_extreme("argmax", tir.gt, lowest)

return reducer
