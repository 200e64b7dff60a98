-- A script's locals. One that is never assigned again is its value; any other lives in memory,
-- with the widest type that is ever assigned to it.
--
-- Types are learnt by translating again and again: an assignment that widens one marks the
-- outline as stale, and the next translation starts from what has been learnt.

local tir = require("tvm.tir")
local values = require("tvm.script.values")

local variables = {}

---What is known of one variable in one inlined call.
---@class tvm.ScriptShape
---@field type? string
---@field absent? string "nil" or "false", if it may hold that in place of a value.

---@class tvm.ScriptCell
---@field name string
---@field shape tvm.ScriptShape
---@field buffer? tvm.Node
---@field is_set? tvm.Node The buffer that says whether there is a value.

local function new_buffer(unit, name, dtype) return unit:register(name, tir.const(0, dtype)) end

---Memory for the variable that `key` stands for in the call being inlined.
---@param unit tvm.Outline
---@param key any
---@param name string
---@return tvm.ScriptCell
function variables.cell(unit, key, name)
  local shapes = unit.call.site.shapes
  shapes[key] = shapes[key] or {}
  local shape = shapes[key]
  return {
    name = name,
    shape = shape,
    buffer = shape.type and new_buffer(unit, name, values.dtype(shape.type)),
    is_set = shape.absent and new_buffer(unit, name, "bool"),
  }
end

local function widen(unit, cell, value)
  local shape = cell.shape
  local absent = value.absent or value.type == "nil" and "nil" or nil
  if absent and absent ~= shape.absent then
    if shape.absent then unit:refuse("'%s' may be nil and may be false; use one", cell.name) end
    shape.absent, unit.is_stale = absent, true
  end
  if value.type == "nil" then return end
  if not values.dtype(value.type) then
    unit:refuse("'%s' changes at run time, so it can hold a number or a boolean, but not %s",
      cell.name, values.describe(value))
  end
  local widest = values.widest(shape.type or value.type, value.type)
  if not widest then unit:refuse("'%s' cannot hold both numbers and booleans", cell.name) end
  if widest ~= shape.type then shape.type, unit.is_stale = widest, true end
end

---@param unit tvm.Outline
---@param cell tvm.ScriptCell
---@param value tvm.ScriptValue
---@param reduction? string
function variables.assign(unit, cell, value, reduction)
  widen(unit, cell, value)
  if unit.is_stale then return end
  if value.expr then unit:write(cell.buffer, value.expr, nil, reduction) end
  if cell.is_set then unit:write(cell.is_set, value.when or value.type ~= "nil") end
end

---@param unit tvm.Outline
---@param cell tvm.ScriptCell
---@param reduction? string
---@return tvm.ScriptValue
function variables.read(unit, cell, reduction)
  local shape = cell.shape
  if not shape.type then return { type = "nil", is_pending = true } end
  local function read(buffer, dtype)
    return unit.is_stale and unit:new_var(cell.name, dtype) or unit:read(buffer, nil, reduction)
  end
  local value = { type = shape.type, expr = read(cell.buffer, values.dtype(shape.type)) }
  if shape.absent then value.when, value.absent = read(cell.is_set, "bool"), shape.absent end
  return value
end

---Integers stay spelt out, so that indices can be analysed whole.
local function named(unit, name, value)
  if not values.is_number(value) or value.type == "integer" or value.when then return value end
  return { type = value.type, expr = unit:let(name, value.expr) }
end

---@param unit tvm.Outline
---@param declaration tvm.Syntax
---@param value tvm.ScriptValue
function variables.declare(unit, declaration, value)
  if not declaration.is_assigned then
    unit.call.scope[declaration] = { value = named(unit, declaration.name, value) }
    return
  end
  local cell = variables.cell(unit, declaration, declaration.name)
  unit.call.scope[declaration] = { cell = cell }
  variables.assign(unit, cell, value)
end

return variables
