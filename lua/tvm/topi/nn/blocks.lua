-- Operators that trade channels for square blocks of pixels, and back.
--
-- `mode` gives the order of the deep tensor's channels: "DCR" is { block row, block column,
-- channel }, and "CRD" is { channel, block row, block column }.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")

local function define(name, compute)
  operator.define(name, {
    attrs = {
      block_size = operator.required,
      mode = operator.one_of("DCR", "CRD"),
      layout = layout.attribute,
    },
    check = function(x, attrs)
      layout.expect_spatial(x, 2)
      local block = shapes.dims(attrs.block_size, "block_size")[1]
      if type(attrs.block_size) ~= "number" or block < 1 then
        errors.raise("block_size must be an integer of at least 1")
      end
      shapes.expect_countable({ block, block })
    end,
    compute = function(x, attrs) return compute(x, math.tointeger(attrs.block_size), attrs) end,
  })
end

define("nn.depth_to_space", function(x, block, attrs)
  local batch, depth, sizes = layout.split(attrs.layout, x.shape)
  local channels = shapes.divide(depth, block * block, "number of channels")
  local grown = { arith.simplify(sizes[1] * block), arith.simplify(sizes[2] * block) }
  local by_block = attrs.mode == "DCR"
  local shape = layout.join(attrs.layout, batch, channels, grown)
  return shapes.compute("depth_to_space", shape, function(index)
    local item, channel, pixel = layout.split(attrs.layout, index)
    local within = pixel[1] % block * block + pixel[2] % block
    local deep = by_block and within * channels + channel or channel * (block * block) + within
    local source = layout.join(attrs.layout, item, deep, { pixel[1] // block, pixel[2] // block })
    return shapes.read(x, source)
  end)
end)

define("nn.space_to_depth", function(x, block, attrs)
  local batch, channels, sizes = layout.split(attrs.layout, x.shape)
  local area = block * block
  local shrunk =
    { shapes.divide(sizes[1], block, "height"), shapes.divide(sizes[2], block, "width") }
  local by_block = attrs.mode == "DCR"
  local shape = layout.join(attrs.layout, batch, arith.simplify(channels * area), shrunk)
  return shapes.compute("space_to_depth", shape, function(index)
    local item, deep, cell = layout.split(attrs.layout, index)
    local channel = by_block and deep % channels or deep // area
    local within = by_block and deep // channels or deep % area
    local pixel = { cell[1] * block + within // block, cell[2] * block + within % block }
    return shapes.read(x, layout.join(attrs.layout, item, channel, pixel))
  end)
end)
