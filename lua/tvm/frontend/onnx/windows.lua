-- What ONNX's convolutions and pools have in common.

local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")

local windows = {}

windows.op = dimensions.spatial_op

---Add a window's attributes to those that a translation declares.
---@param attributes table
---@return table
function windows.attributes(attributes)
  attributes.auto_pad = { "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "" }
  attributes.kernel_shape, attributes.strides = "ints", "ints"
  attributes.dilations, attributes.pads = "ints", "ints"
  return attributes
end

local AUTOMATIC_PADDING = { VALID = 0, SAME_UPPER = "same_upper", SAME_LOWER = "same_lower" }

---Add a node's window to the attributes of our operator.
---@param node tvm.OnnxCall
---@param attrs table
---@return table
function windows.attrs(node, attrs)
  local given = node.attributes
  attrs.strides, attrs.dilation = given.strides, given.dilations
  attrs.padding = AUTOMATIC_PADDING[given.auto_pad] or given.pads
  return attrs
end

---@param node tvm.OnnxCall
---@param pattern string
---@param x tvm.Value
---@param attrs table Beyond the window.
---@return tvm.Value
function windows.pool(node, pattern, x, attrs)
  attrs.pool_size, attrs.ceil_mode = node:required("kernel_shape"), node:flag("ceil_mode")
  return node:call(windows.op(pattern, x), { x }, windows.attrs(node, attrs))
end

---A convolution of any kind, and its bias.
---@param node tvm.OnnxCall
---@param pattern string
---@param args tvm.Value[] The data, the weight, and any others.
---@param bias? tvm.Value
---@param attrs? table Beyond the window and the groups.
---@return tvm.Value
function windows.convolve(node, pattern, args, bias, attrs)
  attrs = windows.attrs(node, attrs or {})
  attrs.groups = node.attributes.group
  local result = node:call(windows.op(pattern, args[1]), args, attrs)
  local taps, declared = shapes.slice(args[2].shape, 3), node.attributes.kernel_shape
  for position, extent in ipairs(taps) do
    if declared and type(extent) == "number" and declared[position] ~= extent then
      errors.raise("kernel_shape is %s, but the weight has %s",
        shapes.text(declared), shapes.text(taps))
    end
  end
  return node:add_bias(result, bias)
end

return windows
