-- Skip the blocks of a dense layer's constant weight that hold only zeros.
--
--   before:  dense(x, const(w))
--   after:   sparse_dense(x, const(blocks), const(columns), const(starts))
--
-- An infinity or a NaN in the data then reaches only the results whose weights for it are kept.

local constants = require("tvm.relay.constants")
local dataflow = require("tvm.relay.dataflow_pattern")
local errors = require("tvm.runtime.errors")
local make = require("tvm.relay.make")
local nd = require("tvm.runtime.nd")
local operators = require("tvm.relay.operators")
local options = require("tvm.runtime.options")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local script = require("tvm.script")

local is_op = dataflow.is_op

local dense_to_sparse = {}

-- Both take the weight as { block rows, height, block columns, width }.
local COUNT = [[
  function(weight, is_kept, starts)
    for row in range(weight:dim(0)) do
      local count = 0
      for column in range(weight:dim(2)) do
        for i in range(weight:dim(1)) do
          for k in range(weight:dim(3)) do
            if weight[row][i][column][k] ~= 0 then is_kept[row][column] = 1 end
          end
        end
        count = count + is_kept[row][column]
      end
      starts[row + 1] = starts[row] + count
    end
  end
]]

local GATHER = [[
  function(weight, is_kept, blocks, columns)
    local count = 0
    for row in range(weight:dim(0)) do
      for column in range(weight:dim(2)) do
        if is_kept[row][column] == 1 then
          for i in range(weight:dim(1)) do
            for k in range(weight:dim(3)) do blocks[count][i][k] = weight[row][i][column][k] end
          end
          columns[count] = column
          count = count + 1
        end
      end
    end
  end
]]

local count_blocks, gather_blocks = script.new(COUNT), script.new(GATHER)

local function checked_block(caller, block)
  local height, width = math.tointeger(block[1]), math.tointeger(block[2])
  if #block ~= 2 or not (height and width and height > 0 and width > 0) then
    errors.raise("%s: a block is { rows, columns }, as in { 16, 1 }", caller)
  end
  return height, width
end

---A matrix as SciPy's three arrays of blocks.
---@param weight tvm.NDArray { out, in }, which the block divides.
---@param block integer[] Its rows and columns.
---@return tvm.NDArray values
---@return tvm.NDArray indices
---@return tvm.NDArray starts
function dense_to_sparse.to_blocks(weight, block)
  local height, width = checked_block("to_blocks", block)
  local shape = nd.is_tensor(weight) and weight.shape or {}
  if #shape ~= 2 or shape[1] % height ~= 0 or shape[2] % width ~= 0 then
    errors.raise("to_blocks: needs a matrix that blocks of %d by %d divide", height, width)
  end
  local rows, columns, integers = shape[1] // height, shape[2] // width, { dtype = "int32" }
  local tiled = make.const(weight).data:reshape({ rows, height, columns, width })
  local is_kept <close> = nd.zeros({ rows, columns }, { dtype = "uint8" })
  local starts = nd.zeros({ rows + 1 }, integers)
  count_blocks(tiled, is_kept, starts)
  local count = starts:get(rows)
  local values = nd.empty({ count, height, width }, { dtype = weight.dtype })
  local indices = nd.empty({ count }, integers)
  gather_blocks(tiled, is_kept, values, indices)
  return values, indices, starts
end

local data = dataflow.has_dtype("float32")
local weight = dataflow.is_constant():has_dtype("float32"):has_shape({ false, false })
local layer = (is_op("nn.dense") | is_op("matmul"))(data, weight):has_dtype("float32")

local function sparse_layer(call, x, matrix, block, threshold)
  local channels, depth = matrix:dim(0), matrix:dim(1)
  if channels * depth == 0 or depth % block[2] ~= 0 or make.is_constant(x) then return nil end
  local padding = { pad_before = { 0, 0 }, pad_after = { -channels % block[1], 0 } }
  if padding.pad_after[1] > 0 then matrix = make.call("nn.pad", { matrix }, padding) end
  local values, indices, starts = dense_to_sparse.to_blocks(constants.data(matrix), block)
  if 1 - values.size / (channels * depth) < threshold then return nil end
  local rows = shapes.product(shapes.slice(x.shape, 1, #x.shape - 1))
  local args = { rearrange.reshape(x, { rows, depth }), values, indices, starts }
  local product = operators.call("nn.sparse_dense", args, {}, call.name)
  if product:dim(1) > channels then
    product = make.call("narrow", { product }, { axis = 1, length = channels }, call.name)
  end
  return rearrange.reshape(product, call.shape)
end

---Turn dense layers whose constant weights are mostly blocks of zeros into `nn.sparse_dense`.
---@param given? { block_size: integer[]?, sparsity_threshold: number? } By default, blocks are 16
---outputs by 1 input, and a layer changes if at least 0.6 of them are zeros.
---@return tvm.Pass
function dense_to_sparse.DenseToSparse(given)
  given =
    options.check("DenseToSparse", given, { block_size = "table", sparsity_threshold = "number" })
  local block = { checked_block("DenseToSparse", given.block_size or { 16, 1 }) }
  local function replace(call, found)
    local matrix = found[weight]
    if call.op == "matmul" then matrix = rearrange.transpose(matrix, { 2, 1 }) end
    return sparse_layer(call, found[data], matrix, block, given.sparsity_threshold or 0.6)
  end
  return dataflow.rewrite_pass("DenseToSparse",
    { pattern = layer, callback = replace, rewrite_once = true })
end

return dense_to_sparse
