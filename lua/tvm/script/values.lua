-- What a script's expression stands for while it is compiled, and Lua's rules for its type.

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local native = require("tvm.native")
local tir = require("tvm.tir")

local values = {}

---| type | fields |
---|---|---|
---| boolean, integer, number, float32, float64 | expr; when?, absent? |
---| nil | is_pending?: a variable's, before any assignment to it has been seen |
---| tensor | buffer, indices: a row, if there are any |
---| function | syntax and scope; or name and call, for the library's |
---| string, table | content |
---
---A "number" is a float that came from no tensor. It computes in float64 until it meets a float32.
---With `when`, there is a value only if that holds, and otherwise `absent`: "nil" or "false".
---@class tvm.ScriptValue
---@field type string
---@field [string] any

local DTYPES = {
  boolean = "bool", integer = "int64", number = "float64", float32 = "float32", float64 = "float64",
}
local WIDTHS = { integer = 1, number = 2, float32 = 3, float64 = 4 }
local ELEMENT_TYPES = {
  bool = "boolean", float16 = "float32", bfloat16 = "float32", float32 = "float32",
  float64 = "float64",
}

values.NIL = { type = "nil" }

---@param type_name string
---@return string? dtype Nil unless the type is a number's or a boolean's.
function values.dtype(type_name) return DTYPES[type_name] end

---@param value tvm.ScriptValue
---@return boolean
function values.is_number(value) return WIDTHS[value.type] ~= nil end

---@param type_name string
---@param operand tvm.Operand
---@return tvm.ScriptValue
function values.new(type_name, operand)
  return { type = type_name, expr = tir.convert(operand, DTYPES[type_name]) }
end

---@param expression tvm.Expr A tensor's element, or a variable, of any dtype.
---@return tvm.ScriptValue
function values.of_element(expression)
  if dtypes.is_custom(expression.dtype) then return values.new("float64", expression) end
  return values.new(ELEMENT_TYPES[expression.dtype] or "integer", expression)
end

---@param constant any A Lua value, or an expression that reads no tensor.
---@return tvm.ScriptValue? value Nil if a script cannot use it.
function values.of_constant(constant)
  local kind = math.type(constant) or type(constant)
  if kind == "nil" then return values.NIL end
  if kind == "float" then return values.new("number", constant) end
  if kind == "integer" or kind == "boolean" then return values.new(kind, constant) end
  if kind == "string" or kind == "table" then return { type = kind, content = constant } end
  local is_formula = tir.is_expr(constant) and #ir.collect(constant, "Read") == 0
  return is_formula and values.of_element(constant) or nil
end

---A constant of the environment.
---@param unit tvm.Outline
---@param name string|integer
---@param constant any
---@return tvm.ScriptValue
function values.of_environment(unit, name, constant)
  local value = values.of_constant(constant)
  if not value then
    unit:refuse("'%s' is %s, but the environment may hold only numbers, booleans, strings and "
      .. "tables of them; %s", name, errors.describe(constant),
      native.type_of(constant) and "pass it as an argument" or "define it in the script")
  end
  return value --[[@as tvm.ScriptValue]]
end

---@param value tvm.ScriptValue
---@return string
function values.describe(value)
  if value.type == "nil" then return "nil" end
  if value.type == "tensor" and #value.indices > 0 then
    return ("a row of '%s'"):format(value.buffer.name)
  end
  if value.type == "tensor" then return ("the tensor '%s'"):format(value.buffer.name) end
  return "a " .. (values.is_number(value) and "number" or value.type)
end

---@param a string
---@param b string
---@return string? type_name One that holds both; nil if there is none.
function values.widest(a, b)
  if WIDTHS[a] and WIDTHS[b] then return WIDTHS[a] > WIDTHS[b] and a or b end
  return a == b and DTYPES[a] and a or nil
end

---@param value tvm.ScriptValue
---@param type_name string
---@return tvm.Expr
function values.as(value, type_name) return tir.convert(value.expr, DTYPES[type_name]) end

---@param value tvm.ScriptValue
---@return tvm.Expr condition That it is neither nil nor false.
function values.truth(value)
  if value.type == "nil" then return tir.const(false) end
  return tir.all(value.when or true, value.type ~= "boolean" or value.expr)
end

---The value as a number that is surely there.
---@param unit tvm.Outline
---@param value tvm.ScriptValue?
---@param user string What needs it, for messages.
---@return tvm.ScriptValue
function values.number(unit, value, user)
  value = value or values.NIL
  if value.is_pending then
    value = { type = "integer", expr = tir.const(0), when = tir.const(false), absent = "nil" }
  end
  if not values.is_number(value) then
    unit:refuse("%s needs a number, but got %s", user, values.describe(value))
  end
  if not value.when then return value end
  unit:assert(value.when, ("%s needs a number, but got %s"):format(user, value.absent))
  return { type = value.type, expr = value.expr }
end

---The same as a float: an integer becomes a "number".
---@param unit tvm.Outline
---@param value tvm.ScriptValue?
---@param user string
---@return tvm.ScriptValue
function values.float(unit, value, user)
  value = values.number(unit, value, user)
  return value.type == "integer" and values.new("number", value.expr) or value
end

---@param float tvm.Expr
---@return tvm.Expr condition That an integer has the same value.
function values.is_whole(float)
  return tir.all(tir.floor(float):eq(float), float:ge(-2.0 ^ 63), float:lt(2.0 ^ 63))
end

---The value as an int64. As in Lua, a float must be whole.
---@param unit tvm.Outline
---@param value tvm.ScriptValue?
---@param user string
---@return tvm.Expr
function values.integer(unit, value, user)
  value = values.number(unit, value, user)
  if value.type ~= "integer" then
    unit:assert(values.is_whole(value.expr), user .. " needs a whole number")
  end
  return values.as(value, "integer")
end

return values
