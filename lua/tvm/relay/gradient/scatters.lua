-- Gradient rules of the operators that write where their data says.

local relay = require("tvm.relay")
local rules = require("tvm.relay.gradient.rules")
local shapes = require("tvm.topi.shapes")
local tables = require("tvm.tables")

local full, reshape = rules.full, rules.reshape

---1, 2, 3... in the shape of x.
local function numbers_like(x)
  local stop = shapes.product(x.shape) + 1
  return reshape(relay.arange({ start = 1, stop = stop, dtype = "int64" }), x.shape)
end

---One call's indices, as a way to scatter other tensors and to gather them back.
---@class tvm.Placement
---@field scatter fun(base: tvm.Value, updates: tvm.Value, reduction: string): tvm.Value
---@field gather fun(x: tvm.Value): tvm.Value

---For each reduction, the gradients of the base and of the updates.
---@type table<string, fun(at: tvm.Placement, dy, y, x, updates): tvm.Value, tvm.Value>
local BY_REDUCTION = {}

function BY_REDUCTION.add(at, dy) return dy, at.gather(dy) end

function BY_REDUCTION.none(at, dy, _, x, updates)
  local numbers = numbers_like(updates)
  local last = at.scatter(full(x.shape, 0, "int64"), numbers, "none")
  return relay.where(last:eq(0), dy, 0), relay.where(at.gather(last):eq(numbers), at.gather(dy), 0)
end

function BY_REDUCTION.mean(at, dy, _, x, updates)
  local share = dy / at.scatter(full(x.shape, 1, x.dtype), full(updates.shape, 1, x.dtype), "add")
  return share, at.gather(share)
end

function BY_REDUCTION.max(at, dy, y, x, updates)
  local stays, wins = x:eq(y):astype(x.dtype), updates:eq(at.gather(y)):astype(x.dtype)
  local share = dy / at.scatter(stays, wins, "add")
  return share * stays, at.gather(share) * wins
end

BY_REDUCTION.min = BY_REDUCTION.max

-- Each factor gets the product of the others, with no division by zero.
function BY_REDUCTION.mul(at, dy, _, x, updates)
  local function is_zero(factor) return factor:eq(0):astype("int32") end
  local function nonzero(factor) return relay.where(factor:eq(0), 1, factor) end
  local zeros = at.scatter(is_zero(x), is_zero(updates), "add")
  local pull = dy * at.scatter(nonzero(x), nonzero(updates), "mul")
  -- These sums are 0, but have the derivative of a lone zero, which a second order needs.
  local function if_zero(factor) return relay.where(factor:eq(0), factor, 0) end
  local zero_sums = at.scatter(if_zero(x), if_zero(updates), "add")
  local function share(factor, seen)
    local others = seen(zeros) - is_zero(factor)
    local lone = relay.where(others:eq(1), seen(zero_sums) - if_zero(factor), 0)
    return seen(pull) / nonzero(factor) * relay.where(others:eq(0), 1, lone)
  end
  return share(x, function(whole) return whole end), share(updates, at.gather)
end

for op, gather in pairs({ scatter = "gather", scatter_nd = "gather_nd" }) do
  rules.by_name[op] = function(step)
    local x, indices, updates = table.unpack(step.args)
    local attrs, at = step.attrs, {}
    function at.scatter(base, values, reduction)
      return relay[op](base, indices, values, tables.with(attrs, { reduction = reduction }))
    end
    function at.gather(source)
      return relay[gather](source, indices, { axis = attrs.axis, coordinates = attrs.coordinates })
    end
    local by_base, by_updates =
      BY_REDUCTION[attrs.reduction](at, step.heads[1], step.results[1], x, updates)
    return { by_base, nil, by_updates }
  end
end

local LAST = { coordinates = "last" }

rules.define_as("sparse_to_dense", function(attrs, indices, values)
  if #indices.shape < 2 then indices = relay.reshape(indices, { newshape = { -1, 1 } }) end
  return relay.scatter_nd(full(attrs.output_shape, 0, values.dtype), indices,
    relay.broadcast_to(values, { shape = { indices:dim(0) } }), LAST)
end)

rules.define_as("nn.max_unpool", function(attrs, values, offsets)
  local shape, flat = shapes.dims(attrs.shape, "shape"), { shapes.product(values.shape) }
  local zeros = full({ shapes.product(shape) }, 0, values.dtype)
  return reshape(relay.scatter(zeros, reshape(offsets, flat), reshape(values, flat)), shape)
end)

rules.define("nn.sparse_transpose", function(dy, _, attrs, values, indices, starts)
  local origins = relay.nn.sparse_transpose(numbers_like(values), indices, starts, attrs)
  local sums = relay.scatter(full({ values:dim(0) + 1 }, 0, dy.dtype), origins, dy)
  return relay.narrow(sums, { begin = 1, length = values:dim(0) })
end)

-- An entry's row, from 1, is the number of rows that start at or before it.
local function sparse_product(_, values, indices, starts, dense)
  local count, rows, width = values:dim(0), starts:dim(0) - 1, dense:dim(1)
  local blocks = #values.shape == 3 and values or reshape(values, { count, 1, 1 })
  local height, depth = blocks:dim(1), blocks:dim(2)
  local marks = relay.scatter(full({ count + 1 }, 0, "int64"), starts,
    full(starts.shape, 1, "int64"), { reduction = "add" })
  local row = reshape(relay.narrow(relay.cumsum(marks), { length = count }), { count, 1 })
  local columns = reshape(indices:astype("int64"), { count, 1 }) * depth
    + relay.arange({ stop = depth, dtype = "int64" })
  local sums = relay.scatter_nd(full({ rows + 2, height, width }, 0, dense.dtype), row,
    relay.matmul(blocks, relay.take(dense, columns)), { coordinates = "last", reduction = "add" })
  return reshape(relay.narrow(sums, { begin = 1, length = rows }), { rows * height, width })
end

rules.define_as("sparse.csrmm", sparse_product)
rules.define_as("sparse.block_dense", function(attrs, data, blocks, indices, starts)
  local values = relay.transpose(blocks, { axes = { 0, 2, 1 } })
  return relay.transpose(sparse_product(attrs, values, indices, starts, relay.transpose(data)))
end)

-- As in other frameworks, the regions get no gradient.
for _, op in ipairs({ "vision.roi_align", "vision.roi_pool" }) do
  local function transposed(dy, _, attrs, data, regions)
    local gives = attrs.gives == "pixels" and "pooled" or "pixels"
    return relay.call(op .. "_linear", { data, regions, dy },
      tables.with(attrs, { gives = gives }))
  end
  rules.define(op, transposed)
  rules.define(op .. "_linear", false, false, transposed)
end
