-- Sizes that TensorFlow computes in int32, as the int64 expressions that they stand for.
--
--   before:  int64(int32(batch) * int32(time))
--   after:   batch * time
--
-- Only so is a reshape by a tensor's own shape seen to keep its extents. TensorFlow fails where a
-- size does not fit.

local arith = require("tvm.arith")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local tir = require("tvm.tir")

local sizes = {}

local OPERATORS = {
  Add = function(a, b) return a + b end,
  Sub = function(a, b) return a - b end,
  Mul = function(a, b) return a * b end,
  FloorDiv = function(a, b) return a // b end,
  FloorMod = function(a, b) return a % b end,
  Min = tir.min,
  Max = tir.max,
}

local function is_wide(dtype) return dtype == "int32" or dtype == "int64" end

local function widened(size)
  local kind = ir.kind(size)
  if kind == "Cast" and is_wide(size.value.dtype) then return widened(size.value) end
  if OPERATORS[kind] then return OPERATORS[kind](widened(size.a), widened(size.b)) end
  return tir.convert(size, "int64"):astype("int64")
end

---@param value tvm.Value
---@return tvm.Value value An int64 one, if it is made of open dimensions.
function sizes.widen(value)
  local known = is_wide(value.dtype) and relay.known_values(value) or {}
  local is_open = false
  for _, size in ipairs(known) do is_open = is_open or type(size) ~= "number" end
  if not is_open then return value end
  return relay.dims(lists.map(known, function(size) return arith.simplify(widened(size)) end),
    value.shape)
end

---@param node tvm.ImportCall
---@param positions? integer[] Of its inputs that give sizes or bounds.
function sizes.widen_inputs(node, positions)
  for _, position in ipairs(positions or {}) do
    node.inputs[position] = node.inputs[position] and sizes.widen(node.inputs[position])
  end
end

return sizes
