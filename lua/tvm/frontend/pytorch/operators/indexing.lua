-- PyTorch's operators that read or write where tensors of indices, or masks, say.

local define = require("tvm.frontend.pytorch.program.signatures").define
local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")
local slices = require("tvm.frontend.pytorch.slices")

local function flat(node, x) return node:reshape(x, { shapes.product(x.shape) }) end
local function is_mask(index) return index.dtype == "bool" or index.dtype == "uint8" end

local function coordinates_of(node, mask)
  local found, columns = node:apply("argwhere", mask), {}
  for number in ipairs(mask.shape) do columns[number] = slices.pick(node, found, 1, number - 1) end
  return columns
end

define("nonzero argwhere", "self", function(node, x) return node:apply("argwhere", x) end)
define("nonzero_numpy where", "condition", coordinates_of)

---NumPy's advanced indexing. The axes that are indexed are brought to the front; their shared
---result goes where they were if they are neighbours, and otherwise stays there.
---@param indices (tvm.Value|false)[]
local function plan_indexing(node, x, indices)
  local plan, axis = { axes = {}, indices = {}, shape = {} }, 0
  for _, index in ipairs(indices) do
    if index and is_mask(index) then
      local covered = shapes.slice(x.shape, axis + 1, axis + #index.shape)
      index = dimensions.expect(node, index, covered, "the mask")
    end
    for _, own in ipairs(index and is_mask(index) and coordinates_of(node, index) or { index }) do
      if own then
        table.insert(plan.axes, axis)
        table.insert(plan.indices, node:cast(own, "int64"))
        plan.shape = node:common_shape(plan.shape, own.shape)
      end
      axis = axis + 1
    end
  end
  local count = #plan.axes
  if count == 0 then errors.raise("there is no index") end
  local _, is_indexed = shapes.positions(plan.axes, #x.shape)
  plan.before = plan.axes[count] - plan.axes[1] == count - 1 and plan.axes[1] or 0
  plan.order, plan.rest = lists.join(plan.axes), {}
  for position, extent in ipairs(x.shape) do
    if not is_indexed[position] then
      table.insert(plan.order, position - 1)
      table.insert(plan.rest, extent)
    end
  end
  plan.coordinates = node:call("stack", lists.map(plan.indices, function(index)
    return node:broadcast(index, plan.shape)
  end), { axis = -1 })
  return plan
end

---Exchange the first `count` axes with the `others` that follow.
local function rotated(node, x, count, others)
  if count == 0 or others == 0 then return x end
  local axes = shapes.axes_from(0, #x.shape)
  return node:apply("transpose", x,
    { axes = lists.join(shapes.slice(axes, count + 1, count + others),
    shapes.slice(axes, 1, count), shapes.slice(axes, count + others + 1)) })
end

define("index _unsafe_index", "self, Tensor?[] indices", function(node, x, indices)
  local plan = plan_indexing(node, x, indices)
  if #plan.axes == 1 then return node:apply("take", x, plan.indices[1], { axis = plan.axes[1] }) end
  local taken = node:apply("gather_nd", node:apply("transpose", x, { axes = plan.order }),
    plan.coordinates, { coordinates = "last" })
  return rotated(node, taken, #plan.shape, plan.before)
end, { quantized = "moves" })

local function put(node, x, indices, updates, reduction)
  updates = node:cast(updates, x.dtype)
  local mask = #indices == 1 and indices[1]
  if mask and is_mask(mask) and extents.count(updates.shape) == 1 and not reduction then
    local shape = shapes.slice(mask.shape, 1)
    for position = #shape + 1, #x.shape do shape[position] = 1 end
    return node:apply("where", node:reshape(node:cast(mask, "bool"), shape),
      node:reshape(updates, {}), x)
  end
  local plan = plan_indexing(node, x, indices)
  local shape = lists.join(shapes.slice(plan.rest, 1, plan.before), plan.shape,
    shapes.slice(plan.rest, plan.before + 1))
  if #updates.shape > #shape then
    updates = node:reshape(updates, shapes.slice(updates.shape, #updates.shape - #shape + 1))
  end
  updates = rotated(node, node:broadcast(updates, shape), plan.before, #plan.shape)
  local changed = node:apply("scatter_nd", node:apply("transpose", x, { axes = plan.order }),
    plan.coordinates, updates, { coordinates = "last", reduction = reduction })
  local back = {}
  for place, axis in ipairs(plan.order) do back[axis + 1] = place - 1 end
  return node:apply("transpose", changed, { axes = back })
end

define("index_put _index_put_impl",
  "self, Tensor?[] indices, values, accumulate=False, unsafe=False",
  function(node, x, indices, updates, adds)
    return put(node, x, indices, updates, adds and "add" or nil)
  end)

local function put_along(node, x, axis, index, ...)
  local indices = {}
  for position = 1, shapes.position(axis, #x.shape) - 1 do indices[position] = false end
  indices[#indices + 1] = flat(node, index)
  return put(node, x, indices, ...)
end

define("index_copy", "self, int dim, index, source", put_along)

define("index_fill", "self, int dim, index, Operand value", function(node, x, axis, index, fill)
  return put_along(node, x, axis, index, node:value(fill, x.dtype))
end)

define("index_add", "self, int dim, index, source, *, Scalar alpha=1",
  function(node, x, axis, index, source, alpha)
    return put_along(node, x, axis, index,
      alpha == 1 and source or node:apply("multiply", source, alpha), "add")
  end)

define("index_select", "self, int dim, index", function(node, x, axis, index)
  return node:apply("take", x, flat(node, index), { axis = axis })
end)

define("take", "self, index", function(node, x, index)
  return node:apply("take", flat(node, x), index)
end)

-- The other arguments concern only gradients.
define("embedding", "weight, indices, padding_idx=-1, scale_grad_by_freq=False, sparse=False",
  function(node, weight, indices)
    return node:apply("take", weight, indices)
  end, { layout = true })

local BAG_REDUCTIONS = { [0] = "add", "add", "max" }
local MEAN_OF_BAG, MAXIMUM_OF_BAG = 1, 2

define("embedding_bag _embedding_bag _embedding_bag_forward_only",
  [[weight, indices, offsets, scale_grad_by_freq=False, mode=0,
  sparse=False, per_sample_weights=None, include_last_offset=False, int padding_idx=None]],
  function(node, weight, indices, starts, _, mode, _, factors, has_end, padding)
    if padding and padding >= 0 then errors.raise("padding_idx is not supported") end
    local count, rows = starts:dim(0), node:apply("take", weight, indices)
    local has_begun = node:apply("less_equal", node:cast(starts, "int64"),
      node:reshape(node:range(indices:dim(0)), { -1, 1 }))
    local bags =
      node:apply("subtract", node:apply("sum", node:cast(has_begun, "int64"), { axis = 1 }), 1)
    if factors then rows = node:apply("multiply", rows, node:reshape(factors, { -1, 1 })) end
    local start =
      node:full({ count, weight:dim(1) }, mode == MAXIMUM_OF_BAG and -math.huge or 0, weight.dtype)
    local result = put(node, start, { bags }, rows,
      BAG_REDUCTIONS[mode] or errors.raise("there is no mode %d", mode))
    local sizes = put(node, node:full({ count, 1 }, 0, weight.dtype), { bags },
      node:value(1, weight.dtype), "add")
    if mode == MEAN_OF_BAG then result = node:apply("divide", result, sizes) end
    result = node:apply("where", node:apply("greater", sizes, 0), result, 0)
    -- The other results serve only gradients.
    return has_end and slices.take(node, result, 0, 0, -1, 1) or result, nil, nil, nil
  end)

define("gather", "self, int dim, index, *, sparse_grad=False", function(node, x, axis, index)
  return node:apply("gather", x, index, { axis = axis })
end)

define("take_along_dim", "self, indices, int dim=None", function(node, x, index, axis)
  if not axis then return node:apply("take", flat(node, x), flat(node, index)) end
  local position = shapes.position(axis, #x.shape)
  local shape = node:common_shape(shapes.with(x.shape, position, 1), index.shape)
  return node:apply("gather", node:broadcast(x, shapes.with(shape, position, x:dim(axis))),
    node:broadcast(index, shape), { axis = axis })
end)

local REDUCTIONS = {
  add = "add",
  sum = "add",
  multiply = "mul",
  prod = "mul",
  amax = "max",
  amin = "min",
}

local function scatter(node, x, axis, index, source, reduction)
  source = node:value(source, x.dtype)
  for position, extent in ipairs(#source.shape > 0 and index.shape or {}) do
    if not extents.equal(source:dim(position - 1), extent) then
      source = node:apply("narrow", source, { axis = position - 1, length = extent })
    end
  end
  reduction =
    reduction and (REDUCTIONS[reduction] or errors.raise("there is no reduction '%s'", reduction))
  return node:apply("scatter", x, index, node:broadcast(source, index.shape),
    { axis = axis, reduction = reduction })
end

define("scatter", "self, int dim, index, Operand src, *, str reduce=None", scatter)

define("scatter_add", "self, int dim, index, src", function(node, x, axis, index, source)
  return scatter(node, x, axis, index, source, "add")
end)

define("scatter_reduce", "self, int dim, index, src, str reduce, *, include_self=True",
  function(node, x, axis, index, source, reduction, has_self)
    local is_mean = reduction == "mean"
    -- Any of the updates leaves an extreme as it is.
    local neutral = (reduction == "amax" or reduction == "amin") and source
      or reduction == "prod" and 1 or 0
    local result =
      scatter(node, has_self and x or scatter(node, x, axis, index, neutral), axis, index,
      source, is_mean and "sum" or reduction)
    if not is_mean then return result end
    local counts = scatter(node, node:full(x.shape, has_self, x.dtype), axis, index, 1, "sum")
    return node:apply(x.dtype:find("float") and "divide" or "floor_divide", result,
      node:apply("maximum", counts, 1))
  end)

define("slice_scatter", "self, src, dim=0, index start=None, index end=None, step=1",
  function(node, x, part, ...)
    return slices.put(node, x, node:cast(part, x.dtype), ...)
  end)

define("select_scatter", "self, src, int dim, index index", function(node, x, part, ...)
  return slices.place(node, x, node:cast(part, x.dtype), ...)
end)

define("masked_select", "self, mask", function(node, x, mask)
  local shape = node:common_shape(x.shape, mask.shape)
  return node:apply("take", flat(node, node:broadcast(x, shape)),
    coordinates_of(node, flat(node, node:broadcast(mask, shape)))[1])
end)

define("masked_scatter", "self, mask, source", function(node, x, mask, source)
  mask = node:broadcast(mask, x.shape)
  local before = node:apply("cumsum", node:cast(flat(node, mask), "int64"), { exclusive = true })
  local places = node:apply("where", mask, node:reshape(before, x.shape), 0)
  return node:apply("where", mask, node:apply("take", flat(node, source), places), x)
end)

define("one_hot", "self, size num_classes=-1", function(node, x, depth)
  if depth == -1 then depth = node:read_sizes(node:apply("add", node:apply("max", x), 1))[1] end
  return node:apply("one_hot", x, 1, 0, { depth = depth })
end)
