-- Python's numbers and booleans. Each is known now, or is a size such as `batch * 2`, or is a
-- "scalar": a graph value of rank 0, which only a run knows.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local tir = require("tvm.tir")
local values = require("tvm.frontend.pytorch.program.values")

local scalars = {}

local DTYPES = { int = "int64", size = "int64", float = "float64", bool = "bool" }

---"int64", "float64" or "bool"; nil for what is no number.
---@param scalar any
---@return string?
function scalars.dtype(scalar)
  local kind = values.kind(scalar)
  return kind == "scalar" and scalar.value.dtype or DTYPES[kind]
end

---@param scalar any
---@return boolean
function scalars.is_known(scalar) return type(scalar) == "number" or type(scalar) == "boolean" end

---The one element of a value.
---@param node tvm.TorchCall
---@param value tvm.Value
---@param dtype? string By default the widest of its own kind.
---@return any
function scalars.of(node, value, dtype)
  dtype = dtype or dtypes.is_float(value.dtype) and "float64"
    or value.dtype == "bool" and "bool" or "int64"
  if #value.shape > 0 then value = node:reshape(value, {}) end
  value = node:cast(value, dtype)
  local known = (relay.known_values(value) or {})[1]
  if type(known) == "number" then
    if dtype == "bool" then return known ~= 0 end
    return dtype == "float64" and known + 0.0 or known
  end
  return dtype == "int64" and known or { kind = "scalar", value = value }
end

---@param node tvm.TorchCall
---@param scalar any
---@param dtype? string
---@return tvm.Value
function scalars.value(node, scalar, dtype)
  local own, kind = scalars.dtype(scalar), values.kind(scalar)
  if not own then errors.raise("expected a number, not %s", kind) end
  dtype = dtype or own --[[@as string]]
  if type(scalar) == "number" and dtypes.is_float(dtype) then return relay.const(scalar, dtype) end
  local value = kind == "scalar" and scalar.value or kind == "size" and relay.dims({ scalar }, {})
  return node:cast(value or relay.const(scalar, own), dtype)
end

---@param node tvm.TorchCall
---@param scalar any
---@param dtype "int64"|"float64"|"bool"
---@return any
function scalars.convert(node, scalar, dtype)
  if scalars.dtype(scalar) == dtype then return scalar end
  if type(scalar) == "boolean" then scalar = scalar and 1 or 0 end
  if type(scalar) ~= "number" then return scalars.of(node, scalars.value(node, scalar), dtype) end
  if dtype == "bool" then return scalar ~= 0 end
  if dtype == "float64" then return scalar + 0.0 end
  return math.tointeger(scalar < 0 and math.ceil(scalar) or math.floor(scalar))
    or errors.raise("%s is no integer", scalar)
end

---A number that the code depends on. If it comes from inputs, they are demanded.
---@param node tvm.TorchCall
---@param scalar any
---@param what string
---@return any
function scalars.known(node, scalar, what)
  if scalars.is_known(scalar) then return scalar end
  node.run.demands:on_elements(scalars.value(node, scalar), true)
  errors.raise("%s is needed at compile time, but depends on data", what)
end

---@param node tvm.TorchCall
---@param scalar any An integer.
---@param is_signed? boolean
---@return tvm.Dim
function scalars.size(node, scalar, is_signed)
  if values.kind(scalar) ~= "scalar" then return scalar end
  return node:read_sizes(scalar.value, { signed = is_signed })[1]
end

local function nonzero(divisor)
  if divisor == 0 then errors.raise("division by zero") end
  return divisor
end

local function shift_count(count)
  if count < 0 then errors.raise("the count of a shift is negative") end
  return count
end

local function power(a, b)
  local result = a ^ b
  local is_whole = math.type(a) == "integer" and math.type(b) == "integer" and b >= 0
  return is_whole and math.tointeger(result) or result
end

local function add(a, b) return a + b end
local function subtract(a, b) return a - b end
local function multiply(a, b) return a * b end
local function quotient(a, b) return a // nonzero(b) end
local function remainder(a, b) return a % nonzero(b) end

---For each of our operators: on numbers, and on sizes.
local BINARY = {
  add = { add, add },
  subtract = { subtract, subtract },
  multiply = { multiply, multiply },
  floor_divide = { quotient, quotient },
  floor_mod = { remainder, remainder },
  maximum = { math.max, tir.max },
  minimum = { math.min, tir.min },
  divide = { function(a, b) return a / nonzero(b) end },
  power = { power },
  bitwise_and = { function(a, b) return a & b end },
  bitwise_or = { function(a, b) return a | b end },
  bitwise_xor = { function(a, b) return a ~ b end },
  left_shift = { function(a, b) return a << shift_count(b) end },
  right_shift = { function(a, b) return a // (1 << math.min(shift_count(b), 62)) end },
  equal = { function(a, b) return a == b end, compare = tir.eq },
  not_equal = { function(a, b) return a ~= b end, compare = tir.ne },
  less = { function(a, b) return a < b end, compare = tir.lt },
  less_equal = { function(a, b) return a <= b end, compare = tir.le },
  greater = { function(a, b) return a > b end, compare = tir.gt },
  greater_equal = { function(a, b) return a >= b end, compare = tir.ge },
}

local function is_size(scalar)
  return values.kind(scalar) == "size" or values.kind(scalar) == "int"
end

---@param node tvm.TorchCall
---@param op string
---@param a any
---@param b any
---@return any
function scalars.combine(node, op, a, b)
  local row, left, right = BINARY[op], scalars.dtype(a), scalars.dtype(b)
  if not (left and right) then
    errors.raise("expected numbers, not %s and %s", values.kind(a), values.kind(b))
  end
  local is_real = op == "divide" or left == "float64" or right == "float64"
  if is_real and (op:find("^bitwise") or op:find("shift$")) then
    errors.raise("it needs integers, not floats")
  end
  local dtype = is_real and "float64" or "int64"
  a, b = scalars.convert(node, a, dtype), scalars.convert(node, b, dtype)
  local result
  if type(a) == "number" and type(b) == "number" then
    result = row[1](a, b)
  elseif is_size(a) and is_size(b) and row[2] then
    result = arith.simplify(row[2](a, b))
  elseif is_size(a) and is_size(b) and row.compare and arith.prove(row.compare(a, b)) then
    result = true
  elseif is_size(a) and is_size(b) and row.compare
    and arith.prove(tir.logical_not(row.compare(a, b))) then
    result = false
  else
    result = scalars.of(node, node:call(op, { scalars.value(node, a), scalars.value(node, b) }))
  end
  local is_logical = left == "bool" and right == "bool" and op:find("^bitwise")
  if is_logical then return scalars.convert(node, result, "bool") end
  return result
end

---One of our operators of one input.
---@param node tvm.TorchCall
---@param op string
---@param scalar any
---@param dtype? string To compute in.
---@return any
function scalars.apply(node, op, scalar, dtype)
  if op == "logical_not" and type(scalar) == "boolean" then return not scalar end
  return scalars.of(node, node:call(op, { scalars.value(node, scalar, dtype) }))
end

return scalars
