-- TensorFlow's operators that take parts of a tensor, write at places, or find places.

local family = require("tvm.frontend.tensorflow.family")
local indexing = require("tvm.frontend.common.tensorflow.indexing")
local slices = require("tvm.frontend.common.tensorflow.slices")

local operators, define = family()

-- An index outside its axis fails the run.
local CHECKED = { "", "DEFAULT", "ERROR" }

define("Slice", 3, slices.box)
define("StridedSlice", 4, slices.strided,
  { begin_mask = 0, ellipsis_mask = 0, end_mask = 0, new_axis_mask = 0, shrink_axis_mask = 0 })
define("Split", 2, slices.split, { num_split = "int" }).parts = "num_split"
define("SplitV", 3, slices.split_by_sizes, { num_split = "int" }).parts = "num_split"
define("Unpack", 1, slices.unpack, { axis = 0, num = "int" }).parts = "num"

define("Gather", 2, function(node, x, indices) return indexing.gather(node, x, indices, 0) end,
  { validate_indices = true })
define("GatherV2", 3, function(node, x, indices)
  return indexing.gather(node, x, indices, node:integer(3))
end, { batch_dims = 0 })
define("ResourceGather", 2, function(node, x, indices)
  return indexing.gather(node, x, indices, node.attributes.batch_dims)
end, { batch_dims = 0, dtype = "type", validate_indices = true })
define("GatherNd", 2, function(node)
  return node:call("gather_nd", node.inputs, { coordinates = "last" })
end, { bad_indices_policy = CHECKED })

define("ScatterNd", 3, indexing.scatter_nd, { bad_indices_policy = CHECKED })

for name, reduction in pairs({ Update = "none", Add = "add", Max = "max", Min = "min" }) do
  define("TensorScatter" .. name, 3, function(node)
    return node:call("scatter_nd", node.inputs, { coordinates = "last", reduction = reduction })
  end, { bad_indices_policy = CHECKED })
end

define("OneHot", 4, indexing.one_hot, { axis = -1 })
define("Where", 1, function(node, x) return node:call("argwhere", { x }) end)
define("UnravelIndex", 2, function(node, offsets)
  return node:cast(node:call("unravel_index", { offsets }, { shape = node:sizes(2) }),
    offsets.dtype)
end)

local TOP = { sorted = true, is_stable = true, index_type = { "int32", "int64", "int16" } }

define("TopKV2", 2, function(node, x)
  return node:call("topk", { x },
    { k = node:size(2, { max = x:dim(-1) }), dtype = node.attributes.index_type })
end, TOP).results = "values indices"

define("Unique", 1, function(node, x)
  local values, _, places = node:call("unique", { x }, { sorted = false })
  return values, node:cast(places, node.attributes.out_idx)
end, { out_idx = { "int32", "int64" } }).results = "y idx"

return operators
