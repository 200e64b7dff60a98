-- TensorFlow Lite's operators that combine tensors element by element.

local ascii = require("tvm.runtime.ascii")
local elements = require("tvm.frontend.common.tensorflow.elements")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local function define(name, op, quantized)
  operators[name] = {
    inputs = { 2, 2 },
    broadcasts = 0,
    translate = function(node) return node:activate(node:call(op, node.inputs)) end,
    quantized = quantized,
  }
end

for name, op in pairs({
  BITWISE_XOR = "bitwise_xor",
  FLOOR_DIV = "floor_divide",
  FLOOR_MOD = "floor_mod",
  LOGICAL_AND = "logical_and",
  LOGICAL_OR = "logical_or",
  POW = "power",
  RIGHT_SHIFT = "right_shift",
}) do
  define(name, op)
end

-- Their operands and results have one scale.
define("MAXIMUM", "maximum", true)
define("MINIMUM", "minimum", true)

---A logarithm this near to a whole number passes for it.
local POWER_TOLERANCE = 1e-3

local function power_of(tensor)
  local exact = math.log(tensor.scale, 2)
  local whole = math.floor(exact + 0.5)
  return math.abs(exact - whole) < POWER_TOLERANCE and whole or nil
end

---Where int16 scales are powers of two, each operand is first rounded to the result's steps.
---@return tvm.Value[]? terms Nil for any other node.
local function shifted_terms(node)
  local to = node:result().dtype == "int16" and node.attributes.pot_scale_int16
    and power_of(node:result())
  local from = { power_of(node:operand(1)), power_of(node:operand(2)) }
  if not (to and from[1] and from[2] and math.max(from[1], from[2]) == to) then return nil end
  return lists.map({ 1, 2 }, function(position)
    local steps = node:cast(node:steps(position), "float32") * 2 ^ (from[position] - to)
    return node:cast(node:call("round", { steps }), "int32")
  end)
end

for name, ops in pairs({
  ADD = { "add", "qnn.add" },
  SUB = { "subtract", "qnn.subtract" },
  MUL = { "multiply", "qnn.mul" },
}) do
  define(name, ops[1], function(node, a, b)
    local args, terms = { a, b }, shifted_terms(node)
    if terms then return node:activate(node:saturate(node:call(ops[1], terms))) end
    for _, tensor in ipairs({ node:operand(1), node:operand(2), node:result() }) do
      args[#args + 1] = relay.const(tensor.scale, "float64")
      args[#args + 1] = relay.const(tensor.zero_point, tensor.dtype)
    end
    return node:activate(node:call(ops[2], args, { rounding = "twice" }))
  end)
end

define("DIV", "divide", function(node)
  local factor = node:operand(1).scale / (node:operand(2).scale * node:result().scale)
  local args = { node:steps(1), node:steps(2), relay.const(factor, "float64") }
  return node:activate(node:saturate(node:call("qnn.divide_steps", args)))
end)

---Both operands in steps of 2 ^ -headroom times `unit`.
local function on_one_scale(node, headroom, unit)
  local function finer(position)
    local steps = node:composer():call("left_shift", { node:steps(position), headroom })
    return node:scale_steps(steps, node:operand(position).scale / unit)
  end
  return { finer(1), finer(2) }
end

for _, name in ipairs({ "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL" }) do
  define(name, ascii.lower(name), function(node)
    return node:call(ascii.lower(name), on_one_scale(node, 8, 1))
  end)
end

local function square(node, x) return node:call("multiply", { x, x }) end

operators.SQUARED_DIFFERENCE = {
  inputs = { 2, 2 },
  broadcasts = 0,
  translate = function(node) return square(node, node:call("subtract", node.inputs)) end,
  quantized = function(node, a)
    local headroom = a.dtype == "int16" and 0 or 7
    local unit = 2 * math.max(node:operand(1).scale, node:operand(2).scale)
    local steps = square(node, node:call("subtract", on_one_scale(node, headroom, unit)))
    local factor = unit * unit / ((1 << 2 * headroom) * node:result().scale)
    return node:saturate(node:scale_steps(steps, factor))
  end,
}

operators.ATAN2 = { inputs = { 2, 2 }, translate = elements.atan2 }

operators.ADD_N = {
  inputs = { 1, math.huge },
  translate = function(node) return node:call("elemwise_sum", node.inputs) end,
}

operators.SELECT_V2 = {
  inputs = { 3, 3 },
  data = 2,
  broadcasts = 0,
  quantized = true,
  translate = function(node) return node:call("where", node.inputs) end,
}

operators.SELECT = { inputs = { 3, 3 }, data = 2, quantized = true, translate = elements.select }

return operators
