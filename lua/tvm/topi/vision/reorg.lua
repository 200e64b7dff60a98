-- YOLO's reordering of a feature map into more channels.

local arith = require("tvm.arith")
local operator = require("tvm.topi.operator")
local ops = require("tvm.topi.composite").tensors
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

-- Darknet's order, which is not that of `nn.space_to_depth`, though the shape is.
local function reorg(x, attrs)
  shapes.expect(x, { false, false, false, false }, "the feature map")
  local stride = attrs.stride
  local images, channels, height, width = table.unpack(x.shape)
  local function part(dim, divisor)
    operator.require(tir.eq(dim % divisor, 0), ("%s is no multiple of %d"):format(dim, divisor))
    return arith.simplify(dim // divisor)
  end
  local groups = part(channels, stride * stride)
  local blocks = ops:reshape(x, { images, groups, height, stride, width, stride })
  return ops:reshape(ops:transpose(blocks, { 0, 3, 5, 1, 2, 4 }),
    { images, channels * stride * stride, part(height, stride), part(width, stride) })
end

for _, name in ipairs({ "vision.reorg", "vision.yolo_reorg" }) do
  operator.define(name, {
    attrs = { stride = 1 },
    check = function(_, attrs)
      operator.require(attrs.stride > 0, "the stride must be positive")
    end,
    compute = reorg,
  })
end
