-- Core ML's slices, gathers and sorts. Its indices are floats.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local slices = require("tvm.frontend.common.tensorflow.slices")

local define = require("tvm.frontend.coreml.registry").define

local FAR = 1 << 62
local SLICE = "beginIds=() beginMasks=() endIds=() endMasks=() strides=() squeezeMasks=()"

---@param begins table Numbers, sizes or scalars.
---@param stops table
local function slice(node, given, x, begins, stops)
  local squeezed = {}
  for position = 1, #x.shape do
    local axis, stride, begin, stop =
      position - 1, given.strides[position] or 1, begins[position], stops[position]
    if given.beginMasks[position] then begin = stride > 0 and 0 or -1 end
    if given.endMasks[position] then stop = stride > 0 and FAR or -FAR end
    if not (begin and stop) then errors.raise("axis %d has no bounds", axis) end
    if given.squeezeMasks[position] then
      squeezed[#squeezed + 1] = axis
      x = node:call("expand_dims", { slices.pick(node, x, axis, begin) }, { axis = axis })
    elseif not (begin == 0 and stop == FAR and stride == 1) then
      x = slices.cut(node, x, axis, begin, stop, stride)
    end
  end
  return node:with_an_axis(#squeezed > 0 and node:call("squeeze", { x }, { axis = squeezed }) or x)
end

define("sliceStatic", 1, SLICE, function(node, given, x)
  return slice(node, given, x, given.beginIds, given.endIds)
end)

-- Further inputs stand for the strides and the masks, and must be constants.
define("sliceDynamic", { 2, 7 }, SLICE, function(node, given, x, _, stops, ...)
  for number, name in ipairs({ "strides", "beginMasks", "endMasks", "squeezeMasks" }) do
    local vector = select(number, ...)
    local known = vector
      and (relay.known_values(node:cast(vector, "int64"))
        or errors.raise("its %s must be constants", name))
    if known then
      given[name] = number == 1 and known
        or lists.map(known, function(entry) return entry ~= 0 end)
    end
  end
  return slice(node, given, x, slices.entries_of(node, 2),
    stops and slices.entries_of(node, 3) or given.endIds)
end)

define("sliceBySize", 2, "size=0 axis=0", function(node, given, x, begin)
  local places =
    node:call("add", { node:range(given.size), node:cast(begin, "int64") })
  return node:call("take", { x, places }, { axis = given.axis })
end)

for name, op in pairs({ gather = "take", gatherAlongAxis = "gather" }) do
  define(name, 2, "axis=0", function(node, given, x, indices)
    return node:call(op, { x, node:cast(indices, "int64") }, { axis = given.axis })
  end)
end

define("gatherND", 2, "", function(node, _, x, indices)
  return node:with_an_axis(
    node:call("gather_nd", { x, node:cast(indices, "int64") }, { coordinates = "last" }))
end)

---Subtraction and division apply the inverse of each update.
local SCATTERS = {
  [0] = { "none" },
  { "add" },
  { "add", "negative" },
  { "mul" },
  { "mul", "reciprocal" },
  { "max" },
  { "min" },
}

for _, name in ipairs({ "scatter", "scatterAlongAxis", "scatterND" }) do
  define(name, 3, "axis=0 mode=0|1|2|3|4|5|6", function(node, given, x, indices, updates)
    local ops, reduction, inverse = node:composer(), table.unpack(SCATTERS[given.mode])
    indices, updates =
      ops:cast(indices, "int64"), inverse and ops:call(inverse, { updates }) or updates
    if name == "scatterND" then
      return ops:call("scatter_nd", { x, indices, updates },
        { coordinates = "last", reduction = reduction })
    elseif name == "scatter" then
      indices = ops:reshape(indices, { -1 })
      updates = ops:reshape(updates,
        shapes.with(x.shape, shapes.position(given.axis, #x.shape), indices:dim(0)))
      indices = ops:call("broadcast_to", { ops:along(indices, given.axis, #x.shape) },
        { shape = updates.shape })
    end
    return ops:call("scatter", { x, indices, updates },
      { axis = given.axis, reduction = reduction })
  end)
end

define("reverseSeq", 2, "batchAxis=0 sequenceAxis=0", function(node, given, x, lengths)
  return node:call("reverse_sequence", { x, node:cast(lengths, "int64") },
    { batch_axis = given.batchAxis, seq_axis = given.sequenceAxis })
end)

define("topK", { 1, 2 }, "axis=0 K=0 useBottomK=false", function(node, given, x, count)
  local values, indices = node:call("topk", { x }, {
    axis = given.axis,
    k = count and node:sizes_in(count)[1] or given.K,
    is_ascend = given.useBottomK,
  })
  return values, node:cast(indices, "float32")
end).outputs = 2

define("argSort", 1, "axis=0 descending=false", function(node, given, x)
  return node:cast(
    node:call("argsort", { x }, { axis = given.axis, is_ascend = not given.descending }),
    "float32")
end)

define("whereNonZero", 1, "", function(node, _, x)
  return node:cast(node:call("argwhere", { x }), "float32")
end)

define("oneHot", { 1, 2 }, "oneHotVectorSize=0 axis=0 onValue=0.0 offValue=0.0",
  function(node, given, x, depth)
    return node:call("one_hot", {
      node:cast(x, "int64"),
      relay.const(given.onValue, "float32"),
      relay.const(given.offValue, "float32"),
    }, { axis = given.axis, depth = depth and node:sizes_in(depth)[1] or given.oneHotVectorSize })
  end)
