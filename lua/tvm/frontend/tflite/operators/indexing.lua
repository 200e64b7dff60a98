-- TensorFlow Lite's operators that read or write at places which a tensor gives, or find places.

local elements = require("tvm.frontend.common.tensorflow.elements")
local errors = require("tvm.runtime.errors")
local indexing = require("tvm.frontend.common.tensorflow.indexing")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local function define(name, count, translate, data)
  operators[name] =
    { inputs = { count, count }, data = data, quantized = true, translate = translate }
end

define("GATHER", 2, function(node, x, indices)
  return indexing.gather(node, x, indices, node.attributes.axis)
end)

define("GATHER_ND", 2, function(node)
  return node:call("gather_nd", node.inputs, { coordinates = "last" })
end)

-- Only the rows that are taken are made floats.
define("EMBEDDING_LOOKUP", 2, function(node, indices, rows)
  local taken, declared = node:call("take", { rows, indices }), node.source.operands[2]
  if node:result_dtype() == rows.dtype then return taken end
  local scale = node.parameters(declared)
  if #scale.shape > 0 then
    if declared.axis ~= 0 then errors.raise("the scales must be those of the rows") end
    scale = node:call("take", { scale, indices })
  end
  local codes = rows.dtype == "uint8" and node:call("reinterpret", { taken }, { dtype = "int8" })
  return node:call("qnn.dequantize", { codes or taken, scale, relay.const(0, "int8") },
    { axis = 0 })
end, 2)

define("SCATTER_ND", 3, indexing.scatter_nd, 2)

define("SPARSE_TO_DENSE", 4, function(node, indices, _, values, default)
  local ops, attrs = node:composer(), { output_shape = node:sizes(2) }
  local is_given = ops:call("sparse_to_dense", { indices, ops:full({}, 1, "bool") }, attrs)
  local given = ops:call("sparse_to_dense", { indices, values }, attrs)
  return ops:call("where", { is_given, given, ops:reshape(default, {}) })
end, 3)

operators.SEGMENT_SUM = {
  inputs = { 2, 2 },
  translate = function(node, x, segments)
    local ops = node:composer()
    local count = node:read_sizes(ops:add(ops:call("max", { segments }), 1))[1]
    local places = ops:call("expand_dims", { segments }, { axis = -1 })
    return indexing.scatter(node, shapes.with(x.shape, 1, count), 0, places, x, "add")
  end,
}

local LARGEST = { float32 = 0x1.fffffep127, int32 = 0x7FFFFFFF }

-- Negative segments are dropped: they go to one more, which is cut off.
for name, reduction in pairs({ SUM = "add", PROD = "mul", MAX = "max", MIN = "min" }) do
  operators["UNSORTED_SEGMENT_" .. name] = {
    inputs = { 3, 3 },
    translate = function(node, x, segments)
      local ops, count = node:composer(), node:size(3)
      local most = LARGEST[x.dtype] or errors.raise("needs float32 or int32, not %s", x.dtype)
      local fills =
        { add = 0, mul = 1, min = most, max = x.dtype == "int32" and -most - 1 or -most }
      local places =
        ops:call("expand_dims", { ops:call("maximum", { segments, -1 }) }, { axis = -1 })
      local shape = shapes.join({ count + 1 }, shapes.slice(x.shape, #segments.shape + 1))
      local totals = indexing.scatter(node, shape, fills[reduction], places, x, reduction)
      return ops:slice(totals, 0, 0, count)
    end,
  }
end

define("ONE_HOT", 4, indexing.one_hot, 3)

define("WHERE", 1, function(node, x) return node:call("argwhere", { x }) end)

define("TOPK_V2", 2, function(node, x)
  local k = node:size(2, { max = x:dim(-1) })
  local values, places = node:call("topk", { x }, { k = k })
  return values, node:cast(places, node:result_dtype(2))
end)
operators.TOPK_V2.outputs = 2

define("UNIQUE", 1, function(node, x)
  local values, _, places = node:call("unique", { x }, { sorted = false })
  return values, node:cast(places, node:result_dtype(2))
end)
operators.UNIQUE.outputs = 2

for name, op in pairs({ ARG_MAX = "argmax", ARG_MIN = "argmin" }) do
  define(name, 2, function(node, x)
    return node:cast(elements.place_of_extreme(node, x, op), node:result_dtype())
  end)
end

operators.BUCKETIZE = {
  inputs = { 1, 1 },
  translate = function(node, x)
    local ops, bounds =
      node:composer(), nd.array(node:required("boundaries"), { dtype = "float64" })
    local column = ops:call("expand_dims", { ops:cast(x, "float64") }, { axis = -1 })
    local is_passed = ops:call("greater_equal", { column, relay.const(bounds) })
    return ops:call("sum", { ops:cast(is_passed, "int32") }, { axis = -1 })
  end,
}

local function with_diagonal(node, shape, diagonal, others)
  local ops = node:composer()
  local is_diagonal =
    ops:call("eye", {}, { shape = shapes.slice(shape, #shape - 1), dtype = "bool" })
  local axis = shapes.is(shape[#shape - 1], diagonal:dim(-1)) and -1 or -2
  return ops:call("where", { is_diagonal, ops:call("expand_dims", { diagonal }, { axis = axis }),
    others })
end

define("MATRIX_DIAG", 1, function(node, diagonal)
  return with_diagonal(node, { diagonal:dim(-1), diagonal:dim(-1) }, diagonal, 0)
end)

define("MATRIX_SET_DIAG", 2, function(node, x, diagonal)
  return with_diagonal(node, { x:dim(-2), x:dim(-1) }, diagonal, x)
end)

return operators
