-- A dense layer whose weight is blocks of a few outputs. A block's column is one vector, and a tile
-- of results stays in registers while its row of blocks goes by.
--
-- These are loops in the printed form, because a formula's sum cannot take its range from data, and
-- a script fuses no product into a sum.

local ir = require("tvm.ir")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local blocked = {}

local IS_HEIGHT = { [4] = true, [8] = true, [16] = true, [32] = true }
local ELEMENT_BYTES = { float32 = 4, float64 = 8 }
---Twelve registers of AVX2.
local MOST_TILE_BYTES = 384
local MOST_ROWS = 6

-- A last tile that is not full computes its last row again, and stores only those that exist.
local LOOPS = [[
function block_dense(x: $dtype[m, n], blocks: $dtype[count, $width, $height],
    columns: $column_type[count], starts: $start_type[ends], y: $dtype[m, (ends - 1) * $height])
  for task in parallel((m + $rows - 1) // $rows * (ends - 1)) do
    local top = task // (ends - 1) * $rows
    local row = task % (ends - 1)
    local first = int64(starts[row])
    local stop = int64(starts[row + 1])
    check(0 <= first and first <= stop and stop <= count, "a row's start is out of range")
    local sums = allocate($dtype[$rows, $height], "local")
    for i in unrolled($rows) do
      for j in vectorized($height) do
        sums[i][j] = const(0.0, "$dtype")
      end
    end
    for entry in range(first, stop) do
      local column = int64(columns[entry])
      check(0 <= column and column < n // $width, "a block's column is out of range")
      for k in range($width) do
        for i in unrolled($rows) do
          for j in vectorized($height) do
            sums[i][j] = sums[i][j]
              + x[min(top + i, m - 1)][column * $width + k] * blocks[entry][k][j]
          end
        end
      end
    end
    for i in unrolled($rows) do
      if top + i < m then
        for j in vectorized($height) do
          y[top + i][row * $height + j] = sums[i][j]
        end
      end
    end
  end
end
]]

---Whether `blocked.product` serves these.
---@param data { shape: tvm.Dim[], dtype: string }
---@param values { shape: tvm.Dim[], dtype: string } { count, rows, columns }
---@return boolean
function blocked.fits(data, values)
  local shape = values.shape
  return ELEMENT_BYTES[data.dtype] ~= nil and values.dtype == data.dtype and #shape == 3
    and IS_HEIGHT[shape[2]] ~= nil and type(shape[3]) == "number" and shape[3] > 0
end

---The rows of a tile: as many as fit, or fewer where that makes the tiles even.
local function tile_rows(count, row_bytes)
  local most = math.min(MOST_ROWS, MOST_TILE_BYTES // row_bytes)
  if type(count) ~= "number" or count == 0 then return most end
  local tiles = shapes.divide_up(count, most)
  return shapes.divide_up(count, tiles)
end

---@param data tvm.TeTensor { rows, in }
---@param blocks tvm.TeTensor { count, columns, rows }
---@param columns tvm.TeTensor
---@param starts tvm.TeTensor
---@return tvm.TeTensor
function blocked.product(data, blocks, columns, starts)
  local height = blocks:dim(2) --[[@as integer]]
  local func = tir.parse((LOOPS:gsub("%$([%w_]+)", {
    width = blocks:dim(1),
    height = height,
    rows = tile_rows(data:dim(0), height * ELEMENT_BYTES[data.dtype]),
    dtype = data.dtype,
    column_type = columns.dtype,
    start_type = starts.dtype,
  })))
  local inputs, sizes = { data, blocks, columns, starts }, {}
  for position, input in ipairs(inputs) do
    for axis, extent in ipairs(func.params[position].shape) do
      if type(extent) ~= "number" then sizes[extent] = input.shape[axis] end
    end
  end
  local result = te.placeholder({ data:dim(0), (starts:dim(0) - 1) * height },
    { name = "block_dense", dtype = data.dtype })
  func = func:with({ body = ir.substitute(func.body, sizes) })
  local fields = { name = result.name, inputs = inputs, func = func, position = #inputs }
  return result:with({ op = ir.make("ExternOp", fields) })
end

return blocked
