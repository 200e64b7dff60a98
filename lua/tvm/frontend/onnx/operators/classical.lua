-- Operators of the domain ai.onnx.ml.

local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local IS_AMONG = 6
local TRANSFORMS = { "nn.softmax", "sigmoid" }

local function constant(list, dtype) return relay.const(nd.array(list, { dtype = dtype })) end

operators["ai.onnx.ml::Binarizer"] = {
  inputs = { 1, 1 },
  attributes = { threshold = "float" },
  translate = function(node, x)
    local threshold = relay.const(node.attributes.threshold or 0, "float64")
    return node:cast(node:call("greater", { node:cast(x, "float64"), threshold }), x.dtype)
  end,
}

operators["ai.onnx.ml::ArrayFeatureExtractor"] = {
  inputs = { 2, 2 },
  translate = function(node, x, indices)
    if #x.shape == 1 then x = node:reshape(x, { 1, x:dim(0) }) end
    local flat = node:reshape(indices, { shapes.product(indices.shape) })
    return node:call("take", { x, flat }, { axis = -1 })
  end,
}

local function list_of(node, name)
  local value = node:required(name)
  return value.data and value.data:totable() or value
end

---The rows and the split values that `tree_leaves` takes. A NaN ends each set of members.
local function describe_nodes(node)
  local sets, thresholds = node:tensor("membership_values"), list_of(node, "nodes_splits")
  local members, taken, rows, splits = sets and sets:totable() or {}, 0, {}, {}
  local function entry(list, number)
    return list[number] or errors.raise("the lists of the nodes differ in length")
  end
  local function branch(side, number)
    local target = entry(node:required("nodes_" .. side .. "nodeids"), number)
    return entry(node:required("nodes_" .. side .. "leafs"), number) ~= 0 and -1 - target or target
  end
  for number, test in ipairs(list_of(node, "nodes_modes")) do
    local start = #splits
    if test ~= IS_AMONG then splits[start + 1] = entry(thresholds, number) end
    while test == IS_AMONG do
      taken = taken + 1
      splits[#splits + 1] = members[taken] or errors.raise("membership_values is too short")
      if members[taken] ~= members[taken] then break end
    end
    rows[number] = {
      entry(node:required("nodes_featureids"), number), test, start, #splits,
      (node.attributes.nodes_missing_value_tracks_true or {})[number] or 0,
      branch("true", number), branch("false", number),
    }
  end
  return rows, splits
end

---A target that no tree reaches gets 0.
local function aggregate(node, targets, weights)
  local ops, kind = node:composer(), node.attributes.aggregate_function or 1
  local shape = { weights:dim(0), node:required("n_targets") }
  local function combined(start, values, reduction)
    return ops:call("scatter", { ops:full(shape, start, weights.dtype), targets, values },
      { axis = 1, reduction = reduction })
  end
  if kind == 0 then return ops:divide(combined(0, weights, "add"), weights:dim(1)) end
  if kind == 1 then return combined(0, weights, "add") end
  local extremes = kind == 2 and combined(math.huge, weights, "min")
    or combined(-math.huge, weights, "max")
  local is_reached = ops:cast(combined(0, ops:call("ones_like", { weights }), "none"), "bool")
  return ops:call("where", { is_reached, extremes, 0 })
end

local ENSEMBLE =
  { aggregate_function = { 0, 1, 2, 3 }, post_transform = { 0, 1, 2 }, n_targets = "int" }
for kind, names in pairs({
  ints = "leaf_targetids nodes_falseleafs nodes_falsenodeids nodes_featureids nodes_trueleafs "
    .. "nodes_truenodeids nodes_missing_value_tracks_true tree_roots",
  tensor = "leaf_weights membership_values nodes_hitrates nodes_modes nodes_splits",
}) do
  for name in names:gmatch("%S+") do ENSEMBLE[name] = kind end
end

operators["ai.onnx.ml::TreeEnsemble"] = {
  inputs = { 1, 1 },
  attributes = ENSEMBLE,
  translate = function(node, x)
    local rows, splits = describe_nodes(node)
    local leaves = node:call("tree_leaves", { x, constant(node:required("tree_roots"), "int64"),
      constant(rows, "int64"), constant(splits, x.dtype) })
    local function of_leaves(name, dtype)
      return node:call("take", { constant(list_of(node, name), dtype), leaves })
    end
    local scores =
      aggregate(node, of_leaves("leaf_targetids", "int64"), of_leaves("leaf_weights", x.dtype))
    local transform = TRANSFORMS[node.attributes.post_transform or 0]
    return transform and node:call(transform, { scores }) or scores
  end,
}

return operators
