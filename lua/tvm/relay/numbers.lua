-- Graph values that stand for Lua numbers, such as a number argument of a traced function.
--
-- Like a number, such a value takes the dtype of the tensor that it meets. Among themselves they
-- compute as Lua does, in int64 or float64.

local dtypes = require("tvm.topi.dtypes")
local make = require("tvm.relay.make")

local numbers = {}

local is_number = setmetatable({}, { __mode = "k" })

local KEEPS_INTEGERS = {}
for op in ([[add subtract multiply floor_divide floor_mod mod negative abs sign maximum minimum
  floor ceil round trunc equal not_equal less less_equal greater greater_equal bitwise_and
  bitwise_or bitwise_xor bitwise_not left_shift right_shift where]]):gmatch("%S+") do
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
  local is_one_choice = op == "where" and make.is_tensor(operands[1]) and #operands[1].shape == 0
  for position = is_one_choice and 2 or 1, #operands do
    local operand = operands[position]
    if not is_number[operand] and type(operand) ~= "number" then return nil end
    has_value = has_value or is_number[operand] or false
    local dtype = is_number[operand] and operand.dtype
    are_integers = are_integers and (dtype == "int64" or math.type(operand) == "integer")
  end
  return has_value and (are_integers and "int64" or "float64") or nil
end

---A run fails if the dtype is of integers and cannot hold the number. As in `nd`, a uint64 takes
---the bits of a negative integer.
---@param value tvm.Value
---@param dtype string
---@return tvm.Value
function numbers.convert(value, dtype)
  if value.dtype == dtype then return value end
  local always_fits = dtypes.is_float(dtype) or value.dtype == "int64" and dtype == "uint64"
  return make.call(always_fits and "cast" or "exact_cast", { value }, { dtype = dtype })
end

return numbers
