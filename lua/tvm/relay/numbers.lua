-- Graph values that stand for Lua numbers, such as a number argument of a traced function.
--
-- Like a number, such a value takes the dtype of the tensor that it meets. Among themselves they
-- compute as Lua does, in int64 or float64.

local errors = require("tvm.runtime.errors")
local make = require("tvm.relay.make")

local numbers = {}

local is_number = setmetatable({}, { __mode = "k" })

local KEEPS_INTEGERS = {}
for op in ([[add subtract multiply floor_divide floor_mod mod negative abs sign maximum minimum
  floor ceil round trunc equal not_equal less less_equal greater greater_equal bitwise_and
  bitwise_or bitwise_xor bitwise_not left_shift right_shift]]):gmatch("%S+") do
  KEEPS_INTEGERS[op] = true
end

---@param value any
---@return boolean
function numbers.is(value) return is_number[value] or false end

---@param value tvm.Value An int64 or a float64 of rank 0.
---@return tvm.Value value
function numbers.mark(value)
  is_number[value] = true
  return value
end

---The dtype that an operator computes in if it has only numbers, of which one is a graph value.
---@param op string
---@param operands any[]
---@return string?
function numbers.shared_dtype(op, operands)
  local has_value, are_integers = false, KEEPS_INTEGERS[op]
  for _, operand in ipairs(operands) do
    if not is_number[operand] and type(operand) ~= "number" then return nil end
    has_value = has_value or is_number[operand] or false
    local dtype = is_number[operand] and operand.dtype
    are_integers = are_integers and (dtype == "int64" or math.type(operand) == "integer")
  end
  return has_value and (are_integers and "int64" or "float64") or nil
end

---@param op string
---@param value tvm.Value
---@param dtype string
---@return tvm.Value
function numbers.convert(op, value, dtype)
  if value.dtype == dtype then return value end
  if value.dtype == "float64" and not dtype:find("float") then
    errors.raise("%s: a float number meets a tensor of %s; convert one of them with :astype", op,
      dtype)
  end
  return make.call("cast", { value }, { dtype = dtype })
end

return numbers
