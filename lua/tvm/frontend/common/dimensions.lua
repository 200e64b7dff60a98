-- Small changes of shape that MXNet and Core ML spell alike.

local shapes = require("tvm.topi.shapes")

local dimensions = {}

---With its last two axes swapped, if that is wanted and it has them.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param is_wanted boolean
---@return tvm.Value
function dimensions.transposed(node, x, is_wanted)
  if not is_wanted or #x.shape < 2 then return x end
  local axes = shapes.axes_from(0, #x.shape)
  axes[#axes - 1], axes[#axes] = axes[#axes], axes[#axes - 1]
  return node:composer():transpose(x, axes)
end

---The whole part of a product that is made in float32.
---@param node tvm.ImportCall
---@param extent tvm.Dim The model is compiled for each value of it.
---@param scale number
---@return integer
function dimensions.scaled(node, extent, scale)
  node.demands:on_extents({ extent })
  return math.floor((("f"):unpack(("f"):pack(scale * extent --[[@as number]]))))
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@param widths integer[] Before and after the first axis, then the second, and so on.
---@param mode string
---@param value number
---@return tvm.Value
function dimensions.pad(node, x, widths, mode, value)
  local attrs = { pad_before = {}, pad_after = {}, pad_mode = mode, pad_value = value }
  for position, width in ipairs(widths) do
    table.insert(position % 2 == 1 and attrs.pad_before or attrs.pad_after, width)
  end
  return node:call("nn.pad", { x }, attrs)
end

return dimensions
