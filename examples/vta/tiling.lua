-- Choosing the tiles of a convolution: of all that divide it and fit the chip, those that the
-- timing model expects to take the fewest cycles.

local hardware = require("vta.hardware")

local INPUT, WEIGHT, ACCUMULATOR =
  hardware.MEMORIES.input, hardware.MEMORIES.weight, hardware.MEMORIES.accumulator

---@class vta.Window One spatial axis of a convolution.
---@field size integer Of the input.
---@field count integer Of outputs.
---@field taps integer
---@field stride integer
---@field dilation integer
---@field before integer The padding.

---@class vta.Layer
---@field inputs integer Blocks of 16 channels,
---@field outputs integer likewise.
---@field rows vta.Window
---@field columns vta.Window
---@field padding integer The value around the input.

---@class vta.Tile
---@field inputs integer How many blocks are loaded at a time.
---@field outputs integer
---@field rows integer
---@field columns integer
---@field threads integer
---@field threaded "outputs"|"rows"|"columns" The axis whose tiles are dealt to the threads.

local tiling = {}

---How much of the padded input some outputs read.
---@param window vta.Window
---@param count integer
---@return integer
function tiling.reach(window, count)
  return (count - 1) * window.stride + (window.taps - 1) * window.dilation + 1
end

local function divisors(number)
  local found = {}
  for divisor = 1, number do found[#found + 1] = number % divisor == 0 and divisor or nil end
  return found
end

local function transfer_cycles(memory, instructions, elements)
  return instructions * hardware.DRAM_LATENCY + elements * memory.bytes // hardware.BUS_BYTES
end

---Nil if the tile does not fit.
local function estimate(layer, tile, tile_count)
  local threads, pixels = tile.threads, tile.rows * tile.columns
  local inputs =
    tile.inputs * tiling.reach(layer.rows, tile.rows) * tiling.reach(layer.columns, tile.columns)
  local weights = tile.outputs * tile.inputs * layer.rows.taps * layer.columns.taps
  local sums = tile.outputs * pixels
  if threads * inputs > INPUT.depth or threads * weights > WEIGHT.depth
    or threads * (sums + tile.outputs) > ACCUMULATOR.depth then
    return nil
  end
  local load = transfer_cycles(INPUT, tile.inputs, inputs) + transfer_cycles(WEIGHT, 1, weights)
  local gemm = weights * pixels
  local finish = transfer_cycles(ACCUMULATOR, 1, tile.outputs) + sums * (1 + hardware.ALU_CYCLES)
    + transfer_cycles(ACCUMULATOR, tile.outputs, sums)
  -- A thread loads and multiplies in turn, and a module serves the threads in turn.
  local round = math.max(load + gemm, threads * load, threads * gemm)
  local start = threads > 1 and math.min(load, gemm) or 0
  return start + tile_count // threads * (layer.inputs // tile.inputs * round + threads * finish)
end

---Call `visit` with each shape of a tile of outputs, and how many there are along each axis.
local function each_shape(layer, visit)
  for _, outputs in ipairs(divisors(layer.outputs)) do
    for _, rows in ipairs(divisors(layer.rows.count)) do
      for _, columns in ipairs(divisors(layer.columns.count)) do
        visit(outputs, rows, columns, { outputs = layer.outputs // outputs,
          rows = layer.rows.count // rows, columns = layer.columns.count // columns })
      end
    end
  end
end

local function threaded_axis(counts, threads)
  for _, axis in ipairs({ "columns", "rows", "outputs" }) do
    if counts[axis] % threads == 0 then return axis end
  end
  return nil
end

---@param layer vta.Layer
---@param threads integer It has fewer where no tiles that fit can be shared among so many.
---@return vta.Tile? tile Nil if not even one window fits the chip.
function tiling.choose(layer, threads)
  local best, fewest = nil, math.huge
  each_shape(layer, function(outputs, rows, columns, counts)
    local threaded = threaded_axis(counts, threads)
    for _, inputs in ipairs(threaded and divisors(layer.inputs) or {}) do
      local tile = { inputs = inputs, outputs = outputs, rows = rows, columns = columns,
        threads = threads, threaded = threaded }
      local cycles = estimate(layer, tile, counts.outputs * counts.rows * counts.columns)
      if cycles and cycles < fewest then best, fewest = tile, cycles end
    end
  end)
  return best or threads > 1 and tiling.choose(layer, threads - 1) or nil
end

return tiling
