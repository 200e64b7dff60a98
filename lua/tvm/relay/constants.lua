-- The elements of a small constant, for a pass that decides by them before constants are folded.

local dtypes = require("tvm.ir.dtypes")
local evaluate = require("tvm.relay.evaluate")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")

local constants = {}

---@param value tvm.Value A constant.
---@return tvm.NDArray
function constants.data(value)
  local order, args = graph.order({ value })
  local tensors = {}
  for _, part in ipairs(order) do
    tensors[part] = ir.kind(part) == "Constant" and part.data
      or evaluate(part, graph.look_up(args[part], tensors))
  end
  return tensors[value]
end

---@param value tvm.Value
---@return number[]? elements In row-major order. Nil unless the value is a constant.
function constants.elements(value)
  if not make.is_constant(value) then return nil end
  if dtypes.is_custom(value.dtype) then
    value = make.call("cast", { value }, { dtype = "float64" })
  end
  local tensor = constants.data(value)
  return tensor:reshape({ tensor.size }):totable()
end

---@param value tvm.Value
---@return number? lowest Nil unless the value is a constant with elements, none of them NaN.
---@return number? highest
function constants.range(value)
  local lowest, highest
  for _, element in ipairs(constants.elements(value) or {}) do
    if element ~= element then return nil end
    lowest, highest = math.min(lowest or element, element), math.max(highest or element, element)
  end
  return lowest, highest
end

---@param value tvm.Value
---@return number? element Nil unless the value is a constant whose elements are all that one.
function constants.uniform(value)
  local lowest, highest = constants.range(value)
  return lowest == highest and lowest or nil
end

return constants
