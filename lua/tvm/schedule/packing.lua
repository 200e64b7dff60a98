-- The layout of constant weights: output channels in blocks, innermost, so that a kernel reads
-- whole vectors of them in the order that it sums.
--
--   weight  { out, in, taps... }
--   packed  { ceil(out / 16), taps..., in, 16 }      the last block is filled with zeros
--
-- A few outputs of many terms each would leave most lanes empty. Their blocks hold one channel, so
-- that vectors run along the sum instead. A thin layer, whose time goes to reading its weights, has
-- blocks of up to 64, so that a whole tile reads them as one stream.
--
-- A layer takes `unpack(pack(weight))`. The pack is folded while compiling, and the unpack is only
-- index arithmetic inside the layer's kernel, so the layer needs no second definition.

local arith = require("tvm.arith")
local inline = require("tvm.schedule.inline")
local knobs = require("tvm.schedule.knobs")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local MOST_THIN_ROWS, WIDE_BLOCK = 4, 64
---What adding up the lanes of a vector takes.
local COMBINING_CYCLES = 6

local packing = {
  ---The same for every vector width, so that variants of a model can share their weights.
  BLOCK = 16,
  PACK = "packing.pack",
  UNPACK = "packing.unpack",
}

---The operators that prepare weights. They run while compiling, however large their results.
---@type table<string, boolean>
packing.is_preparation = { [packing.PACK] = true }

---The channels that whole blocks hold.
---@param channels integer
---@return integer
function packing.round_up(channels) return channels + -channels % packing.BLOCK end

---Whether a layer has so few results for each channel that reading its weights is most of its time.
---An open batch is often 1.
---@param rows tvm.Dim[] Its result's shape, without the channels.
---@return boolean
function packing.is_thin(rows)
  local fixed, open = 1, 0
  for _, extent in ipairs(rows) do
    if type(extent) == "number" then fixed = fixed * extent else open = open + 1 end
  end
  return open == 0 and fixed <= MOST_THIN_ROWS or open == 1 and fixed == 1
end

---With one or two vectors of results, each term waits for the one before. Along the sum there are
---as many chains as outputs, but each ends by adding up its lanes.
local function is_faster_along_sum(outputs, terms)
  local cycles = outputs * (terms / (2 * packing.BLOCK) + COMBINING_CYCLES)
  return outputs <= packing.BLOCK // 2 and cycles <= 1.5 * terms
end

---@param shape integer[] A weight's.
---@param rows? tvm.Dim[] The shape of the layer's result, without the channels.
---@return integer block
function packing.block_for(shape, rows)
  local outputs, inputs = shape[1], shape[2]
  local terms = shapes.product(shapes.slice(shape, 2))
  local is_few = outputs <= packing.BLOCK // 2 and terms >= packing.BLOCK * outputs ^ 1.5
  local thin = rows and packing.is_thin(rows)
  if inputs >= packing.BLOCK and (is_few or thin and is_faster_along_sum(outputs, terms)) then
    return 1
  end
  local block = math.min(WIDE_BLOCK, packing.round_up(outputs))
  return thin and outputs > 0 and -outputs % block <= outputs // 4 and block or packing.BLOCK
end

---The same, for a layer without groups, which tuning may give another.
---@param shape integer[]
---@param rows tvm.Dim[]
---@return integer block
function packing.choose_block(shape, rows)
  return knobs.choose("weight_block", packing.block_for(shape, rows), function()
    local blocks = { packing.BLOCK }
    for block = 2 * packing.BLOCK, packing.is_thin(rows) and WIDE_BLOCK or 0, packing.BLOCK do
      blocks[#blocks + 1] = block <= packing.round_up(shape[1]) and block or nil
    end
    blocks[#blocks + 1] = shape[2] >= packing.BLOCK and shape[1] <= 2 * packing.BLOCK and 1 or nil
    return blocks
  end)
end

operator.define(packing.PACK, {
  attrs = { block = packing.BLOCK },
  compute = function(weight, attrs)
    local from, block = weight.shape, attrs.block
    local rank, channels = #from, from[1]
    local blocks = arith.simplify(shapes.divide_up(channels, block))
    local shape = shapes.join({ blocks }, shapes.slice(from, 3), { from[2], block })
    return shapes.compute("pack", shape, function(index)
      local channel = index[1] * block + index[rank + 1]
      local source = shapes.join({ channel, index[rank] }, shapes.slice(index, 2, rank - 1))
      local zero = tir.const(0, weight.dtype)
      return tir.if_then_else(channel:lt(channels), shapes.read(weight, source), zero)
    end)
  end,
})

-- With a dtype, narrow weights are converted as they are loaded.
operator.define(packing.UNPACK, {
  attrs = { channels = operator.required, dtype = operator.optional },
  compute = function(packed, attrs)
    local from = packed.shape
    local rank, size = #from - 1, from[#from]
    local shape = shapes.join({ attrs.channels, from[rank] }, shapes.slice(from, 2, rank - 1))
    return shapes.compute("unpack", shape, function(index)
      local block, lane = index[1] // size, index[1] % size
      local place = shapes.join({ block }, shapes.slice(index, 3), { index[2], lane })
      return shapes.read(packed, place):astype(attrs.dtype or packed.dtype)
    end, attrs.dtype and inline.INLINED)
  end,
})

return packing
