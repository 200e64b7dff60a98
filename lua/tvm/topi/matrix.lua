-- Operators on the matrices in a tensor's last two axes, and contraction over any axes.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function expect_matrices(x)
  if #x.shape < 2 then errors.raise("needs two axes or more, not %s", shapes.text(x.shape)) end
end

-- Zeros below diagonal `k`, or above it unless `upper`. `k` is one integer, as a tensor.
operator.define("trilu", {
  attrs = { upper = true },
  check = function(x, k)
    expect_matrices(x)
    shapes.expect_broadcast(k.shape, { 1 })
  end,
  compute = function(x, k, attrs)
    return shapes.compute("trilu", x.shape, function(index)
      local diagonal = index[#index] - index[#index - 1]
      local edge = shapes.read(k, shapes.broadcast_index(k.shape, { 0 })):astype("int64")
      local is_kept = attrs.upper and diagonal:ge(edge) or diagonal:le(edge)
      return tir.if_then_else(is_kept, shapes.read(x, index), tir.const(0, x.dtype))
    end)
  end,
})

-- Gaussian elimination in float64, with the largest pivot of each column.
local DETERMINANT = [[
  function(matrices, out)
    local size = matrices:dim(1)
    for number in parallel(#matrices) do
      local a, product = allocate({ size, size }, "float64"), 1.0
      for i in range(size) do
        for j in range(size) do a[i][j] = matrices[number][i][j] end
      end
      for k in range(size) do
        local pivot = k
        for i in range(k + 1, size) do
          if math.abs(a[i][k]) > math.abs(a[pivot][k]) or a[i][k] ~= a[i][k] then pivot = i end
        end
        for j in range(k, size) do a[k][j], a[pivot][j] = a[pivot][j], a[k][j] end
        product = product * (pivot == k and a[k][k] or -a[k][k])
        if a[k][k] == 0 then break end
        for i in range(k + 1, size) do
          local factor = a[i][k] / a[k][k]
          for j in range(k + 1, size) do a[i][j] = a[i][j] - factor * a[k][j] end
        end
      end
      out[number] = product
    end
  end
]]

operator.define("det", {
  check = function(x)
    dtypes.expect("float", x)
    expect_matrices(x)
    shapes.unify(x:dim(-2), x:dim(-1), "the matrices must be square")
  end,
  compute = function(x)
    local batch = shapes.slice(x.shape, 1, #x.shape - 2)
    local count = shapes.product(batch)
    local matrices = operator.apply("reshape", { x },
      { newshape = { count, x:dim(-2), x:dim(-1) }, allowzero = true })
    local flat = te.kernel({ count }, { matrices }, DETERMINANT, { name = "det", dtype = x.dtype })
    return (operator.apply("reshape", { flat }, { newshape = batch, allowzero = true }))
  end,
})

local function paired_axes(axes)
  if type(axes) == "table" then return axes[1], axes[2] end
  local last, first = {}, {}
  for position = 1, axes do last[position], first[position] = position - 1 - axes, position - 1 end
  return last, first
end

---An index with `summed` at the listed positions, and the next of `free` at each other one.
local function interleaved(rank, positions, summed, free)
  local index = {}
  for number, position in ipairs(positions) do index[position] = summed[number] end
  for position = 1, rank do index[position] = index[position] or table.remove(free, 1) end
  return index
end

-- `axes` pairs so many last axes of a with the first of b, or is two lists of axes to pair.
operator.define("tensordot", {
  attrs = { axes = operator.attribute({ default = 2 }) },
  check = function(a, b) dtypes.expect("numeric", a, b) end,
  compute = function(a, b, attrs)
    local shape, paired = {}, { paired_axes(attrs.axes) }
    for side, x in ipairs({ a, b }) do
      local positions, is_summed = shapes.positions(paired[side], #x.shape)
      for position, dim in ipairs(x.shape) do
        if not is_summed[position] then shape[#shape + 1] = dim end
      end
      paired[side] = positions
    end
    if #paired[1] ~= #paired[2] then errors.raise("the two lists of axes differ in length") end
    return shapes.compute("tensordot", shape, function(index)
      local summed = {}
      for number, position in ipairs(paired[1]) do
        local extent = shapes.unify(a.shape[position], b.shape[paired[2][number]], "paired axes")
        summed[number] = te.reduce_axis({ 0, extent }, { name = "k" .. number })
      end
      local left = shapes.read(a, interleaved(#a.shape, paired[1], summed, index))
      local right = shapes.read(b, interleaved(#b.shape, paired[2], summed, index))
      return #summed == 0 and left * right or dtypes.sum_of_products(left, right, summed)
    end)
  end,
})
