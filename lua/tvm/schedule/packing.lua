-- The layout of constant weights: output channels in blocks, innermost, so that a kernel reads
-- whole vectors of them in the order that it sums.
--
--   weight  { out, in, taps... }
--   packed  { ceil(out / 16), taps..., in, 16 }      the last block is filled with zeros
--
-- A few outputs of many terms each would leave most lanes empty. Their blocks hold one channel, so
-- that vectors run along the sum instead.
--
-- A layer takes `unpack(pack(weight))`. The pack is folded while compiling, and the unpack is only
-- index arithmetic inside the layer's kernel, so the layer needs no second definition.

local arith = require("tvm.arith")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local packing = {
  ---The same for every vector width, so that variants of a model can share their weights.
  BLOCK = 16,
  PACK = "packing.pack",
  UNPACK = "packing.unpack",
}

---The operators that prepare weights. They run while compiling, however large their results.
---@type table<string, boolean>
packing.is_preparation = { [packing.PACK] = true }

---@param shape integer[] A weight's.
---@return integer block
function packing.block_for(shape)
  local outputs, inputs = shape[1], shape[2]
  local terms = shapes.product(shapes.slice(shape, 2))
  local is_few = outputs <= packing.BLOCK // 2 and terms >= packing.BLOCK * outputs ^ 1.5
  return is_few and inputs >= packing.BLOCK and 1 or packing.BLOCK
end

operator.define(packing.PACK, {
  attrs = { block = packing.BLOCK },
  compute = function(weight, attrs)
    local from, block = weight.shape, attrs.block
    local rank, channels = #from, from[1]
    local blocks = arith.simplify((channels + block - 1) // block)
    local shape = shapes.join({ blocks }, shapes.slice(from, 3), { from[2], block })
    return shapes.compute("pack", shape, function(index)
      local channel = index[1] * block + index[rank + 1]
      local source = shapes.join({ channel, index[rank] }, shapes.slice(index, 2, rank - 1))
      local zero = tir.const(0, weight.dtype)
      return tir.if_then_else(channel:lt(channels), shapes.read(weight, source), zero)
    end)
  end,
})

operator.define(packing.UNPACK, {
  attrs = { channels = operator.required },
  compute = function(packed, attrs)
    local from = packed.shape
    local rank, size = #from - 1, from[#from]
    local shape = shapes.join({ attrs.channels, from[rank] }, shapes.slice(from, 2, rank - 1))
    return shapes.compute("unpack", shape, function(index)
      local block, lane = index[1] // size, index[1] % size
      return shapes.read(packed, shapes.join({ block }, shapes.slice(index, 3), { index[2], lane }))
    end)
  end,
})

return packing
