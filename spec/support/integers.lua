-- Variables for specs of integer expressions, and an evaluator of those in plain Lua.

local ir = require("tvm.ir")
local nodes = require("spec.support.nodes")
local tir = require("tvm.tir")

local integers = {}

integers.size, integers.scalar = nodes.size, nodes.var

function integers.axis(name, extent, min)
  return ir.make("Var", {
    name = name, role = "spatial", dtype = "int64",
    min = tir.convert(min or 0), extent = tir.convert(extent),
  })
end

function integers.call(intrinsic, ...)
  local args = {}
  for position, arg in ipairs({ ... }) do args[position] = tir.convert(arg) end
  return ir.make("Call", { intrinsic = intrinsic, args = args })
end

function integers.wrap(value, dtype)
  if dtype == "bool" then return value ~= 0 and 1 or 0 end
  local bits = tonumber(dtype:match("%d+"))
  if bits == 64 then return value end
  value = value & ((1 << bits) - 1)
  local is_negative = dtype:sub(1, 1) == "i" and value >= 1 << (bits - 1)
  return is_negative and value - (1 << bits) or value
end

local function truth(holds) return holds and 1 or 0 end

local operations = {
  Add = function(a, b) return a + b end,
  Sub = function(a, b) return a - b end,
  Mul = function(a, b) return a * b end,
  Div = function(a, b) return b == 0 and 0 or (a - math.fmod(a, b)) // b end,
  Mod = function(a, b) return b == 0 and 0 or math.fmod(a, b) end,
  FloorDiv = function(a, b) return b == 0 and 0 or a // b end,
  FloorMod = function(a, b) return b == 0 and 0 or a % b end,
  Min = math.min,
  Max = math.max,
  EQ = function(a, b) return truth(a == b) end,
  NE = function(a, b) return truth(a ~= b) end,
  LT = function(a, b) return truth(a < b) end,
  LE = function(a, b) return truth(a <= b) end,
  And = function(a, b) return a & b end,
  Or = function(a, b) return a | b end,
  Not = function(a) return 1 - a end,
  Cast = function(a) return a end,
  Select = function(condition, a, b) return condition == 1 and a or b end,
  masked = function(a) return a end,
  abs = math.abs,
  bitwise_and = function(a, b) return a & b end,
  bitwise_or = function(a, b) return a | b end,
  bitwise_xor = function(a, b) return a ~ b end,
  shift_left = function(a, b) return b < 0 and 0 or a << b end,
  shift_right = function(a, b)
    if b < 0 or b > 62 then return a < 0 and -1 or (b == 63 and a >> 63 or 0) end
    return a // (1 << b)
  end,
}

local function operands_of(node, kind)
  if kind == "Call" then return node.args end
  if kind == "Select" then return { node.condition, node.if_true, node.if_false } end
  if kind == "Cast" then return { node.value } end
  return kind == "Not" and { node.a } or { node.a, node.b }
end

-- A function from { [variable] = integer } to the expression's value. Bools are 0 and 1.
function integers.evaluator(node)
  local constant = tir.constant_value(node)
  if constant then return function() return constant end end
  local kind = ir.kind(node)
  if kind == "Var" then return function(values) return (assert(values[node], node.name)) end end
  if kind == "Bind" then
    local var, value, body = node.var, integers.evaluator(node.value), integers.evaluator(node.body)
    return function(values)
      return body(setmetatable({ [var] = value(values) }, { __index = values }))
    end
  end
  local operation, dtype = operations[kind == "Call" and node.intrinsic or kind], node.dtype
  local operands = {}
  for position, operand in ipairs(operands_of(node, kind)) do
    operands[position] = integers.evaluator(operand)
  end
  return function(values)
    local arguments = {}
    for position, operand in ipairs(operands) do arguments[position] = operand(values) end
    local result = operation(table.unpack(arguments))
    return dtype == "int64" and result or integers.wrap(result, dtype)
  end
end

return integers
