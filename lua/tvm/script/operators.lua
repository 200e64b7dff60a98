-- Lua's operators on a script's values.

local arith = require("tvm.arith")
local tir = require("tvm.tir")
local values = require("tvm.script.values")

local operators = {}

---Two numbers in the wider of their types.
---@param a tvm.ScriptValue
---@param b tvm.ScriptValue
---@return string type_name
---@return tvm.Expr a
---@return tvm.Expr b
function operators.widened(a, b)
  local type_name = values.widest(a.type, b.type) --[[@as string]]
  return type_name, values.as(a, type_name), values.as(b, type_name)
end

---- Arithmetic ----

local function shift_right(x, count)
  return (x:astype("uint64") >> count:astype("uint64")):astype("int64")
end

local ARITHMETIC = {
  ["+"] = function(a, b) return a + b end,
  ["-"] = function(a, b) return a - b end,
  ["*"] = function(a, b) return a * b end,
  ["//"] = tir.floordiv,
  ["%"] = tir.floormod,
}
local OF_FLOATS = {
  ["/"] = function(a, b) return a / b end,
  ["^"] = function(a, b) return tir.constant_value(b) == 2 and a * a or tir.power(a, b) end,
}
local OF_INTEGERS = {
  ["&"] = function(a, b) return a & b end,
  ["|"] = function(a, b) return a | b end,
  ["~"] = function(a, b) return a ~ b end,
  ["<<"] = function(a, b) return tir.if_then_else(b:lt(0), shift_right(a, -b), a << b) end,
  [">>"] = function(a, b) return tir.if_then_else(b:lt(0), a << -b, shift_right(a, b)) end,
}

local function arithmetic(unit, op, a, b)
  local user, convert = "'" .. op .. "'", OF_FLOATS[op] and values.float or values.number
  local type_name, x, y = operators.widened(convert(unit, a, user), convert(unit, b, user))
  local result = (OF_FLOATS[op] or ARITHMETIC[op])(x, y)
  -- A product with a name is not fused into a sum, which would round once where Lua rounds twice.
  if type_name ~= "integer" and (op == "*" or op == "^") then
    result = unit:let("product", result)
  end
  return { type = type_name, expr = result }
end

---- Comparisons ----

local LARGEST_EXACT = 1 << 53
local LARGEST_WHOLE_FLOAT = 2.0 ^ 63 - 1024

---Lua compares an integer with a float exactly, even where converting it would round.
local function compare_exactly(compare, integer, float)
  local lowest, highest = arith.bounds(integer)
  local converted = integer:astype("float64")
  if lowest and highest and lowest >= -LARGEST_EXACT and highest <= LARGEST_EXACT then
    return compare(converted, float)
  end
  converted = tir.min(converted, LARGEST_WHOLE_FLOAT)
  return tir.if_then_else(converted:eq(float), compare(integer, float:astype("int64")),
    compare(converted, float))
end

local MIRRORED = { lt = "gt", le = "ge", gt = "lt", ge = "le", eq = "eq" }

---@param name "lt"|"le"|"gt"|"ge"|"eq"
---@param a tvm.ScriptValue A number.
---@param b tvm.ScriptValue A number.
---@return tvm.Expr
function operators.compare(name, a, b)
  local type_name, x, y = operators.widened(a, b)
  if values.dtype(type_name) == "float64" then
    if a.type == "integer" then return compare_exactly(tir[name], a.expr, y) end
    if b.type == "integer" then return compare_exactly(tir[MIRRORED[name]], b.expr, x) end
  end
  return tir[name](x, y)
end

local function is_nil(value)
  return value.type == "nil" or value.absent == "nil" and tir.logical_not(value.when)
end

local function is_false(value)
  local holds_false = value.type == "boolean" and tir.all(value.when or true, ~value.expr)
  return tir.any(holds_false, value.absent == "false" and tir.logical_not(value.when))
end

local function equal(unit, a, b)
  if a.type == "string" and b.type == "string" then return tir.const(a.content == b.content) end
  if a.type == b.type and not a.expr and a.type ~= "nil" then
    unit:refuse("cannot compare %s with %s", values.describe(a), values.describe(b))
  end
  local are_same = false ---@type tvm.Expr|boolean
  if a.expr and values.widest(a.type, b.type) then
    are_same = tir.all(a.when or true, b.when or true, operators.compare("eq", a, b))
  end
  if not a.when and not b.when then
    return tir.any(are_same, a.type == "nil" and b.type == "nil")
  end
  return tir.any(are_same, tir.all(is_nil(a), is_nil(b)), tir.all(is_false(a), is_false(b)))
end

local ORDERINGS = { ["<"] = "lt", ["<="] = "le", [">"] = "gt", [">="] = "ge" }

---Any operator but `and` and `or`.
---@param unit tvm.Outline
---@param op string
---@param a tvm.ScriptValue
---@param b tvm.ScriptValue
---@return tvm.ScriptValue
function operators.binary(unit, op, a, b)
  local user = "'" .. op .. "'"
  if op == ".." then unit:refuse("'..' is not supported: a script computes only with numbers") end
  if op == "==" then return values.new("boolean", equal(unit, a, b)) end
  if op == "~=" then return values.new("boolean", tir.logical_not(equal(unit, a, b))) end
  if ORDERINGS[op] then
    a, b = values.number(unit, a, user), values.number(unit, b, user)
    return values.new("boolean", operators.compare(ORDERINGS[op], a, b))
  end
  if not OF_INTEGERS[op] then return arithmetic(unit, op, a, b) end
  local x, y = values.integer(unit, a, user), values.integer(unit, b, user)
  return values.new("integer", OF_INTEGERS[op](x, y))
end

---Any operator but `#`.
---@param unit tvm.Outline
---@param op string
---@param operand tvm.ScriptValue
---@return tvm.ScriptValue
function operators.unary(unit, op, operand)
  if op == "not" then return values.new("boolean", tir.logical_not(values.truth(operand))) end
  if op == "~" then return values.new("integer", ~values.integer(unit, operand, "'~'")) end
  operand = values.number(unit, operand, "'-'")
  return values.new(operand.type, -operand.expr)
end

---- `and` and `or` ----

---Computes the right operand only where `condition` holds.
local function evaluate_if(unit, condition, evaluate)
  local steps, value = unit:block(evaluate)
  if #steps == 0 then return value end
  local result, registers = { type = value.type, absent = value.absent }, {}
  for _, field in ipairs({ "expr", "when" }) do
    registers[field] = value[field] and unit:register("operand", tir.const(0, value[field].dtype))
  end
  unit:branch(condition, function()
    unit.steps = table.move(steps, 1, #steps, 1, unit.steps)
    if value.expr then unit:write(registers.expr, value.expr) end
    if value.when then unit:write(registers.when, value.when) end
  end)
  result.expr = value.expr and unit:read(registers.expr)
  result.when = value.when and unit:read(registers.when)
  return value.expr and result or value
end

local function refuse_choice(unit, op, a, b)
  unit:refuse("'%s' cannot choose at run time between %s and %s; use an if statement", op,
    values.describe(a), values.describe(b))
end

local function both(unit, a, truth, b)
  if b.type == "boolean" then return values.new("boolean", tir.all(truth, values.truth(b))) end
  if b.type == "nil" then return values.new("boolean", false) end
  if not values.is_number(b) then refuse_choice(unit, "and", a, b) end
  local when = tir.all(truth, b.when or true)
  return { type = b.type, expr = b.expr, when = when, absent = a.absent or "false" }
end

local function either(unit, a, truth, b)
  if a.type == "boolean" and (b.type == "boolean" or b.type == "nil") then
    return values.new("boolean", tir.any(truth, values.truth(b)))
  end
  if values.is_number(a) and tir.constant_value(values.truth(b)) == 0 then
    return { type = a.type, expr = a.expr, when = truth, absent = b.expr and "false" or "nil" }
  end
  if not values.is_number(a) or not values.is_number(b) then refuse_choice(unit, "or", a, b) end
  local type_name, x, y = operators.widened(a, b)
  local when = b.when and tir.any(truth, b.when)
  return { type = type_name, expr = tir.if_then_else(truth, x, y), when = when, absent = b.absent }
end

---@param unit tvm.Outline
---@param op "and"|"or"
---@param a tvm.ScriptValue
---@param evaluate_b fun(): tvm.ScriptValue
---@return tvm.ScriptValue
function operators.logical(unit, op, a, evaluate_b)
  local truth = values.truth(a)
  local needs_b = op == "and" and truth or tir.logical_not(truth)
  local is_needed = tir.constant_value(needs_b)
  if is_needed then return is_needed == 1 and evaluate_b() or a end
  return (op == "and" and both or either)(unit, a, truth, evaluate_if(unit, needs_b, evaluate_b))
end

return operators
