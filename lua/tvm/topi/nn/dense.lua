-- Matrix products. Each is one sum of data times weight.

local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local function check(a, b, attrs)
  dtypes.expect_factors(a, b, attrs.out_dtype)
  if #a.shape == 0 or #b.shape == 0 then errors.raise("cannot multiply a tensor of rank 0") end
end

local function shared_axis(a, b, a_dim, b_dim)
  local context = ("cannot multiply %s by %s"):format(shapes.text(a.shape), shapes.text(b.shape))
  return te.reduce_axis({ 0, shapes.unify(a_dim, b_dim, context) }, { name = "k" })
end

-- { ..., in } by { out, in } gives { ..., out }.
operator.define("nn.dense", {
  attrs = { out_dtype = operator.optional },
  check = check,
  compute = function(data, weight, attrs)
    local rank = #data.shape
    if #weight.shape ~= 2 then
      errors.raise("the weight must be { out, in }, not %s", shapes.text(weight.shape))
    end
    local k = shared_axis(data, weight, data.shape[rank], weight.shape[2])
    return shapes.compute("dense", shapes.with(data.shape, rank, weight.shape[1]), function(index)
      local value = shapes.read(data, shapes.with(index, rank, k))
      return dtypes.sum_of_products(value, weight(index[rank], k), { k }, attrs.out_dtype)
    end)
  end,
})

-- NumPy's rules: leading axes broadcast, and a vector is a row on the left, a column on the right.
operator.define("matmul", {
  attrs = { out_dtype = operator.optional },
  check = check,
  compute = function(a, b, attrs)
    local a_shape, b_shape = a.shape, b.shape
    local k = shared_axis(a, b, a_shape[#a_shape], b_shape[math.max(#b_shape - 1, 1)])
    local a_batch = shapes.slice(a_shape, 1, #a_shape - 2)
    local b_batch = shapes.slice(b_shape, 1, #b_shape - 2)
    local batch = shapes.broadcast(a_batch, b_batch)
    local rows = #a_shape > 1 and { a_shape[#a_shape - 1] } or {}
    local columns = #b_shape > 1 and { b_shape[#b_shape] } or {}
    return shapes.compute("matmul", shapes.join(batch, rows, columns), function(index)
      local outer = shapes.slice(index, 1, #batch)
      local row = shapes.slice(index, #batch + 1, #batch + #rows)
      local column = shapes.slice(index, #batch + #rows + 1)
      local left = shapes.read(a, shapes.join(shapes.broadcast_index(a_batch, outer), row, { k }))
      local right =
        shapes.read(b, shapes.join(shapes.broadcast_index(b_batch, outer), { k }, column))
      return dtypes.sum_of_products(left, right, { k }, attrs.out_dtype)
    end)
  end,
})

-- { batch, rows, in } by { batch, out, in } gives { batch, rows, out }.
composite.define("nn.batch_matmul", {
  attrs = { out_dtype = operator.optional },
  expand = function(ops, a, b, attrs)
    return ops:call("matmul", { a, ops:transpose(b, { 0, 2, 1 }) }, attrs)
  end,
})

composite.define("nn.bias_add", {
  attrs = { axis = 1 },
  expand = function(ops, x, bias, attrs)
    return ops:add(x, ops:along(bias, attrs.axis, #x.shape))
  end,
})

-- Row m of { rows, in } by the weights { groups, out, in } that { rows, choices } picks for it.
operator.define("nn.grouped_dense", {
  check = function(data, weights, groups)
    dtypes.expect("numeric", data, weights)
    dtypes.expect("integer", groups)
    shapes.expect(data, { false, false }, "the data")
    shapes.expect(weights, { false, false, data.shape[2] }, "the weight")
    shapes.expect(groups, { data.shape[1], false }, "the choice of groups")
  end,
  compute = function(data, weights, groups)
    local k = te.reduce_axis({ 0, data.shape[2] }, { name = "k" })
    return te.compute(shapes.join(groups.shape, { weights.shape[2] }), function(row, choice, out)
      return dtypes.sum_of_products(data(row, k), weights(groups(row, choice), out, k), { k })
    end, { name = "grouped_dense" })
  end,
})
