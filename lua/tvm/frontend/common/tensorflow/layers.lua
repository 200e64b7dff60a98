-- Layers whose weights are laid out as in TensorFlow and Keras: { taps..., in, out }.

local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")

local layers = {}

---The last two axes of a kernel come first, the last of them before the other.
local function with_channels_first(node, x, kernel)
  local rank = #x.shape
  if rank < 3 or rank > 5 or #kernel.shape ~= rank then
    errors.raise("a kernel of %s does not fit data of %s", shapes.text(kernel.shape),
      shapes.text(x.shape))
  end
  local order = shapes.join({ rank - 1, rank - 2 }, shapes.axes_from(0, rank - 2))
  return node:composer():transpose(kernel, order)
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@param kernel tvm.Value It may read only a group of the channels.
---@param attrs table Those of our convolution; `groups` is set here.
---@return tvm.Value
function layers.convolution(node, x, kernel, attrs)
  local weight = with_channels_first(node, x, kernel)
  local channels, read = x:dim(attrs.layout == "channels_last" and -1 or 1), weight:dim(1)
  if not attrs.groups and type(channels) == "number" and type(read) == "number" then
    attrs.groups = math.max(channels // math.max(read, 1), 1)
  end
  return (node:call(("nn.conv%dd"):format(#x.shape - 2), { x, weight }, attrs))
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@param kernel tvm.Value { taps..., channels, multiplier }
---@param attrs table
---@return tvm.Value
function layers.depthwise(node, x, kernel, attrs)
  local taps = shapes.slice(kernel.shape, 1, #kernel.shape - 2)
  attrs.groups = kernel:dim(-2)
  kernel = node:reshape(kernel, shapes.join(taps, { 1, attrs.groups * kernel:dim(-1) }))
  return layers.convolution(node, x, kernel, attrs)
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@param kernel tvm.Value { taps..., out, in }
---@param attrs table With `output_size`, from which the padding follows.
---@return tvm.Value
function layers.transposed(node, x, kernel, attrs)
  local weight = with_channels_first(node, x, kernel)
  attrs.padding = "same_upper"
  return (node:call(("nn.conv%dd_transpose"):format(#x.shape - 2), { x, weight }, attrs))
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@param kernel tvm.Value { in, out }
---@return tvm.Value
function layers.dense(node, x, kernel)
  shapes.expect(kernel, { false, false }, "the kernel")
  return (node:call("nn.dense", { x, node:composer():transpose(kernel, { 1, 0 }) }))
end

---What a function of channels-first images gives for channels-last ones, or the reverse.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param order integer[] Of the axes of `x`, as `apply` takes them.
---@param apply fun(moved: tvm.Value): tvm.Value
---@return tvm.Value
function layers.in_order(node, x, order, apply)
  local back = {}
  for position, axis in ipairs(order) do back[axis + 1] = position - 1 end
  return node:composer():transpose(apply(node:composer():transpose(x, order)), back)
end

return layers
