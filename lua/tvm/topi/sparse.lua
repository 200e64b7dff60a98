-- Sparse matrices, as SciPy's three arrays: values, their columns, and where each row starts.
-- Values { count } are single elements (CSR); values { count, rows, columns } are blocks (BSR).

local blocked = require("tvm.topi.sparse_blocks")
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function check_matrix(values, indices, starts)
  dtypes.expect("integer", indices, starts)
  if #values.shape ~= 1 and #values.shape ~= 3 then
    errors.raise("the values must have rank 1 or 3, not shape %s", shapes.text(values.shape))
  end
  shapes.expect(indices, { values.shape[1] }, "the list of columns")
  shapes.expect(starts, { false }, "the list of row starts")
  operator.require(tir.ge(starts.shape[1], 1), "the list of row starts is empty")
end

local PRODUCT = [[
  function(blocks, indices, starts, dense, result)
    for row in parallel(#result) do
      for entry in range(starts[row], starts[row + 1]) do
        for i in range(blocks:dim(1)) do
          for k in range(blocks:dim(2)) do
            local sums, factor = result[row][i], blocks[entry][i][k]
            local source = dense[indices[entry] * blocks:dim(2) + k]
            for j in range(#sums) do sums[j] = sums[j] + factor * source[j] end
          end
        end
      end
    end
  end
]]

-- The sparse matrix times a dense one, { columns, n }.
operator.define("sparse.csrmm", {
  check = function(values, indices, starts, dense)
    check_matrix(values, indices, starts)
    dtypes.expect("numeric", values, dense)
    shapes.expect(dense, { false, false }, "the dense matrix")
  end,
  compute = function(values, indices, starts, dense)
    local ops, shape = composite.tensors, values.shape
    local blocks = #shape == 3 and values or ops:reshape(values, { shape[1], 1, 1 })
    local rows, height, width = starts.shape[1] - 1, blocks.shape[2], dense.shape[2]
    local sums = te.kernel({ rows, height, width }, { blocks, indices, starts, dense }, PRODUCT,
      { name = "csrmm", dtype = dtypes.working(dense.dtype) })
    return ops:cast(ops:reshape(sums, { rows * height, width }), dense.dtype)
  end,
})

composite.define("sparse.csrmv", {
  expand = function(ops, values, indices, starts, vector)
    local product = ops:call("sparse.csrmm", { values, indices, starts, ops:along(vector, 0, 2) })
    return ops:reshape(product, { product.shape[1] })
  end,
})

-- The same as `nn.sparse_dense`, for blocks that are stored transposed: { count, columns, rows }.
operator.define("sparse.block_dense", {
  check = function(data, blocks, indices, starts)
    check_matrix(blocks, indices, starts)
    shapes.expect(data, { false, false }, "the data")
    shapes.expect(blocks, { false, false, false }, "the list of blocks")
    local values = { shape = { 1, blocks.shape[3], blocks.shape[2] }, dtype = blocks.dtype }
    if not blocked.fits(data, values) then
      errors.raise("needs float32 or float64, and fixed blocks of 4, 8, 16 or 32 rows")
    end
  end,
  compute = blocked.product,
})

-- `nn.dense` with a sparse weight.
composite.define("nn.sparse_dense", {
  expand = function(ops, data, values, indices, starts)
    if blocked.fits(data, values) then
      return ops:call("sparse.block_dense",
        { data, ops:transpose(values, { 0, 2, 1 }), indices, starts })
    end
    local columns = ops:transpose(data, { 1, 0 })
    return ops:transpose(ops:call("sparse.csrmm", { values, indices, starts, columns }), { 1, 0 })
  end,
})

-- A counting sort by column.
local TRANSPOSE = [[
  function(values, indices, starts, new_values, new_indices, new_starts)
    local filled = allocate({ #new_starts - 1 }, "int64")
    for entry in range(starts[0], starts[#starts - 1]) do
      local column = indices[entry]
      new_starts[column + 1] = new_starts[column + 1] + 1
    end
    for column in range(#filled) do
      new_starts[column + 1] = new_starts[column + 1] + new_starts[column]
    end
    for row in range(#starts - 1) do
      for entry in range(starts[row], starts[row + 1]) do
        local column = indices[entry]
        local place = new_starts[column] + filled[column]
        new_values[place], new_indices[place] = values[entry], row
        filled[column] = filled[column] + 1
      end
    end
  end
]]

-- The three arrays of the transpose. The matrix is square, unless `columns` says otherwise.
operator.define("nn.sparse_transpose", {
  attrs = { columns = operator.optional },
  check = function(values, indices, starts)
    shapes.expect(values, { false }, "the list of values")
    check_matrix(values, indices, starts)
  end,
  compute = function(values, indices, starts, attrs)
    local count = attrs.columns and shapes.dims(attrs.columns, "columns")[1] + 1 or starts.shape[1]
    local kinds = { values.dtype, indices.dtype, starts.dtype }
    return te.kernel({ values.shape, indices.shape, { count } }, { values, indices, starts },
      TRANSPOSE, { name = "sparse_transpose", dtype = kinds })
  end,
})
