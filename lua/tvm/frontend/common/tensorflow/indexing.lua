-- Places that a tensor gives, as TensorFlow and TensorFlow Lite both read and write them.

local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

local indexing = {}

---The attribute `batch_dims` counts the first axes, which the data and the indices share.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param indices tvm.Value
---@param axis integer
---@return tvm.Value
function indexing.gather(node, x, indices, axis)
  local shared = node.attributes.batch_dims or 0
  axis = shapes.position(axis, #x.shape) - 1
  if shared < 0 then shared = shared + #indices.shape end
  if shared == 0 then return node:call("take", { x, indices }, { axis = axis }) end
  if shared < 0 or shared > math.min(axis, #indices.shape) then
    errors.raise("batch_dims is %d, and axis %d", node.attributes.batch_dims, axis)
  end
  local ops, batch = node:composer(), shapes.slice(x.shape, 1, shared)
  local before, after = shapes.slice(x.shape, shared + 1, axis), shapes.slice(x.shape, axis + 2)
  local picked = shapes.slice(indices.shape, shared + 1)
  local shape =
    { shapes.product(batch), shapes.product(before), x:dim(axis), shapes.product(after) }
  local places = ops:reshape(indices, { shape[1], 1, shapes.product(picked), 1 })
  places = ops:call("broadcast_to", { places }, { shape = shapes.with(shape, 3, places:dim(2)) })
  local rows = ops:call("gather", { ops:reshape(x, shape), places }, { axis = 2 })
  return ops:reshape(rows, shapes.join(batch, before, picked, after))
end

local function scatter(node, shape, fill, indices, updates, reduction)
  local target = node:composer():full(shape, fill, updates.dtype)
  return node:call("scatter_nd", { target, indices, updates },
    { coordinates = "last", reduction = reduction })
end

indexing.scatter = scatter

---Sums into zeros, whose shape is input 3.
---@param node tvm.ImportCall
---@param indices tvm.Value
---@param updates tvm.Value
---@return tvm.Value
function indexing.scatter_nd(node, indices, updates)
  return scatter(node, node:sizes(3), 0, indices, updates, "add")
end

---The depth is input 2.
---@param node tvm.ImportCall
---@param indices tvm.Value
---@param _ tvm.Value
---@param on_value tvm.Value
---@param off_value tvm.Value
---@return tvm.Value
function indexing.one_hot(node, indices, _, on_value, off_value)
  local ops, depth = node:composer(), node:size(2)
  -- Ours would count a negative index from the end.
  local beyond = ops:cast(relay.dims({ depth }, {}), indices.dtype)
  local places = ops:call("where", { ops:call("less", { indices, 0 }), beyond, indices })
  return ops:call("one_hot", { places, ops:reshape(on_value, {}), ops:reshape(off_value, {}) },
    { depth = depth, axis = node.attributes.axis })
end

return indexing
