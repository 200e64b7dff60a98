-- Shapes, padding and new tensors, as TensorFlow and TensorFlow Lite both describe them.

local broadcasting = require("tvm.frontend.common.broadcasting")
local computed = require("tvm.frontend.common.computed")
local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")

local shaping = {}

---To the shape in input 2.
---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value
function shaping.broadcast_to(node, x)
  local shape = node:sizes(2) or {}
  return node:call("broadcast_to", { broadcasting.against(node, x, shape) }, { shape = shape })
end

---The shape to which the two that are its inputs broadcast.
---@param node tvm.ImportCall
---@return tvm.Value
function shaping.broadcast_shapes(node)
  local ops, first, second = node:composer(), node:fixed(1):dim(0), node:fixed(2):dim(0)
  local length = math.max(first --[[@as integer]], second --[[@as integer]])
  local function aligned(shape)
    return ops:call("nn.pad", { shape },
      { pad_before = { length - shape:dim(0) }, pad_after = { 0 }, pad_value = 1 })
  end
  local a, b = aligned(node.inputs[1]), aligned(node.inputs[2])
  return ops:call("where", { ops:call("equal", { a, 1 }), b, a })
end

---The attributes of `nn.pad`, from the pairs in input 2.
---@param node tvm.ImportCall
---@param x tvm.Value
---@return table
function shaping.padding_of(node, x)
  local amounts, before, after = node:sizes(2) or {}, {}, {}
  if #amounts ~= 2 * #x.shape then
    errors.raise("the paddings must have %d entries, not %d", 2 * #x.shape, #amounts)
  end
  for position in ipairs(x.shape) do
    before[position], after[position] = amounts[2 * position - 1], amounts[2 * position]
  end
  return { pad_before = before, pad_after = after, pad_mode = node.attributes.mode }
end

---The shape is input 1.
---@param node tvm.ImportCall
---@param _ tvm.Value
---@param value tvm.Value
---@return tvm.Value
function shaping.fill(node, _, value)
  return node:call("broadcast_to", { node:reshape(value, {}) }, { shape = node:sizes(1) })
end

---By the attributes `seed` and `seed2`.
---@param node tvm.ImportCall
---@return tvm.Value
function shaping.random_key(node)
  return computed.random_key(node,
    node.attributes.seed * 0x9E3779B97F4A7C15 ~ node.attributes.seed2)
end

---With its last two axes exchanged.
---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value
function shaping.swapped(node, x)
  local axes = shapes.axes_from(0, #x.shape)
  if #axes < 2 then errors.raise("needs matrices, not %s", shapes.text(x.shape)) end
  axes[#axes - 1], axes[#axes] = axes[#axes], axes[#axes - 1]
  return node:composer():transpose(x, axes)
end

return shaping
