-- The globals that every script has, and the methods of its tensors.

local errors = require("tvm.runtime.errors")
local operators = require("tvm.script.operators")
local tensors = require("tvm.script.tensors")
local tir = require("tvm.tir")
local values = require("tvm.script.values")

local library = {}

---Each takes the outline and the arguments, and returns the results.
---@alias tvm.ScriptBuiltin fun(unit: tvm.Outline, ...: tvm.ScriptValue): ...

---@type table<string, tvm.ScriptBuiltin>
local maths, globals, methods = {}, {}, {}

---- math ----

-- A float64 result has Lua's own bits. A float32 has no twin in Lua, so it takes the fast form.
local AS_IN_LUA = { exp = tir.libm_exp, log = tir.libm_log }

local function apply(intrinsic, x)
  return (x.dtype == "float64" and AS_IN_LUA[intrinsic] or tir[intrinsic])(x)
end

local function of_floats(name, intrinsic, unit, a, b)
  a = values.float(unit, a, "math." .. name)
  if not b then return values.new(a.type, apply(intrinsic, a.expr)) end
  local type_name, x, y = operators.widened(a, values.float(unit, b, "math." .. name))
  return values.new(type_name, tir[intrinsic](x, y))
end

for _, name in ipairs({ "sqrt", "exp", "sin", "cos", "tan", "asin", "acos" }) do
  maths[name] = function(unit, x) return of_floats(name, name, unit, x) end
end

function maths.atan(unit, y, x)
  return of_floats("atan", "atan2", unit, y, x or values.new("integer", 1))
end

function maths.log(unit, x, base)
  if not base then return of_floats("log", "log", unit, x) end
  base = values.float(unit, base, "math.log")
  local type_name, number, radix = operators.widened(values.float(unit, x, "math.log"), base)
  local general = apply("log", number) / apply("log", radix)
  return values.new(type_name, tir.if_then_else(radix:eq(2), tir.log2(number),
    tir.if_then_else(radix:eq(10), tir.log10(number), general)))
end

for _, name in ipairs({ "floor", "ceil" }) do
  maths[name] = function(unit, x)
    return values.new("integer", tir[name](values.number(unit, x, "math." .. name).expr))
  end
end

for name, factor in pairs({ deg = 180 / math.pi, rad = math.pi / 180 }) do
  maths[name] = function(unit, x)
    x = values.float(unit, x, "math." .. name)
    return operators.binary(unit, "*", x, values.new("number", factor))
  end
end

function maths.abs(unit, x)
  x = values.number(unit, x, "math.abs")
  return values.new(x.type, tir.abs(x.expr))
end

function maths.fmod(unit, a, b)
  local type_name, x, y =
    operators.widened(values.number(unit, a, "math.fmod"), values.number(unit, b, "math.fmod"))
  return values.new(type_name, tir.truncmod(x, y))
end

function maths.modf(unit, x)
  x = values.number(unit, x, "math.modf")
  if x.type == "integer" then return x, values.new("number", 0) end
  local whole = tir.trunc(x.expr)
  local fraction = tir.if_then_else(x.expr:eq(whole), 0, x.expr - whole)
  return values.new("integer", whole), values.new(x.type, fraction)
end

function maths.tointeger(unit, x)
  x = values.number(unit, x, "math.tointeger")
  if x.type == "integer" then return x end
  local when = values.is_whole(x.expr)
  return { type = "integer", expr = values.as(x, "integer"), when = when, absent = "nil" }
end

function maths.ult(unit, a, b)
  local x, y = values.integer(unit, a, "math.ult"), values.integer(unit, b, "math.ult")
  return values.new("boolean", x:astype("uint64"):lt(y:astype("uint64")))
end

---As Lua's, which keeps the earlier operand unless the later one beats it.
---@param name "min"|"max"
---@param earlier tvm.Expr
---@param later tvm.Expr
---@return tvm.Expr
function library.extreme(name, earlier, later)
  if earlier.dtype == "int64" then return tir[name](earlier, later) end
  return tir.if_then_else(name == "min" and later:lt(earlier) or earlier:lt(later), later, earlier)
end

for _, name in ipairs({ "min", "max" }) do
  maths[name] = function(unit, first, ...)
    local best = values.number(unit, first, "math." .. name)
    for _, other in ipairs({ ... }) do
      local type_name, x, y = operators.widened(best, values.number(unit, other, "math." .. name))
      best = values.new(type_name, library.extreme(name, x, y))
    end
    return best
  end
end

---- Globals ----

for _, name in ipairs({ "range", "parallel" }) do
  globals[name] = function(unit) unit:refuse("%s(...) belongs after 'for i in'", name) end
end

local function text_of(unit, value, user)
  if not value or value.type ~= "string" then
    unit:refuse("%s needs a string, but got %s", user, values.describe(value or values.NIL))
  end
  return value.content
end

function globals.assert(unit, condition, message)
  local text = message and text_of(unit, message, "assert") or "assertion failed!"
  unit:assert(values.truth(condition or values.NIL), text)
  return condition
end

function globals.error(unit, message)
  unit:assert(tir.const(false), text_of(unit, message, "error"))
end

---Splits `i, j, x` into the place and the value.
local function place_and_value(unit, tensor, ...)
  local keys = { ... }
  local value = table.remove(keys) or values.NIL
  return tensors.select(unit, tensor, keys), value
end

function globals.atomic_add(unit, ...) tensors.atomic_add(unit, place_and_value(unit, ...)) end

function globals.allocate(unit, shape, dtype)
  if not shape or shape.type ~= "table" then
    unit:refuse('allocate needs a shape, as in allocate({ n, 3 }, "float32")')
  end
  local name = dtype and text_of(unit, dtype, "allocate") or "float32"
  local is_dtype, problem = pcall(tir.const, 0, name)
  if not is_dtype then unit:refuse("%s", errors.message(problem)) end
  local extents = {}
  for axis = 1, #shape.content do extents[axis] = library.field(unit, shape, axis) end
  return tensors.allocate(unit, extents, name)
end

---- Tensors ----

function methods.get(unit, tensor, ...)
  return tensors.read(unit, tensors.select(unit, tensor, { ... }))
end

function methods.set(unit, ...) tensors.write(unit, place_and_value(unit, ...)) end

function methods.dim(unit, tensor, axis)
  local number = tir.constant_value(values.integer(unit, axis, "dim"))
  if not number then unit:refuse("dim needs a constant axis") end
  return tensors.extent(unit, tensor, number --[[@as integer]])
end

local function functions_of(builtins, prefix)
  local content = {}
  for name, call in pairs(builtins) do
    content[name] = { type = "function", name = prefix .. name, call = call }
  end
  return { type = "table", content = content, holds_values = true }
end

library.globals, library.methods = functions_of(globals, ""), functions_of(methods, "")
library.globals.content.math = functions_of(maths, "math.")
for _, name in ipairs({ "pi", "huge", "maxinteger", "mininteger" }) do
  library.globals.content.math.content[name] = values.of_constant(math[name])
end

---Refuse a name that none of the tables has, suggesting one that it may be a misspelling of.
---@param unit tvm.Outline
---@param problem string
---@param name string
---@param ... table
function library.refuse_unknown(unit, problem, name, ...)
  local known = {}
  for _, content in ipairs({ ... }) do
    for key in pairs(content) do known[#known + 1] = type(key) == "string" and key or nil end
  end
  table.sort(known)
  local nearest = errors.nearest(name, known)
  unit:refuse("%s%s", problem, nearest and ("; did you mean '%s'?"):format(nearest) or "")
end

---A field of one of the library's tables, the environment's, or the script's own.
---@param unit tvm.Outline
---@param container tvm.ScriptValue
---@param key string|integer
---@return tvm.ScriptValue
function library.field(unit, container, key)
  local found = container.content[key]
  if not container.holds_values then return values.of_environment(unit, key, found) end
  if not found then
    library.refuse_unknown(unit, ("a script has no '%s' here"):format(key), tostring(key),
      container.content)
  end
  return found
end

return library
