-- ONNX's operators that read or write where a tensor says, and those that search and sort.

local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local REDUCTIONS = { "none", "add", "mul", "max", "min", "mean" }

---Our operator has the same inputs, and the node's attributes and `fixed`.
local function direct(op, input_count, attributes, fixed)
  return {
    inputs = { input_count, input_count },
    attributes = attributes,
    translate = function(node)
      for key, value in pairs(fixed or {}) do node.attributes[key] = value end
      return node:call(op, node.inputs, node.attributes)
    end,
  }
end

operators.Det = direct("det", 1)
operators.GatherElements = direct("gather", 2, { axis = "int" })
operators.GatherND = direct("gather_nd", 2, { batch_dims = "int" }, { coordinates = "last" })
operators.LogCumSumExp = direct("logcumsumexp", 1, { axis = "int" })
operators.Scatter = direct("scatter", 3, { axis = "int" })
operators.ScatterElements = direct("scatter", 3, { axis = "int", reduction = REDUCTIONS })
operators.ScatterND = direct("scatter_nd", 3, { reduction = REDUCTIONS }, { coordinates = "last" })

operators.TensorScatter = {
  inputs = { 2, 3 },
  attributes = { axis = "int", mode = { "linear", "circular" } },
  translate = function(node, cache, updates, starts)
    starts = starts or relay.const(0, "int64")
    return node:call("tensor_scatter", { cache, updates, starts }, node.attributes)
  end,
}

operators.OneHot = {
  inputs = { 3, 3 },
  attributes = { axis = "int" },
  translate = function(node, indices, count, values)
    local function value(place)
      return node:call("take", { values, relay.const(place, "int64") })
    end
    local depth = node:read_sizes(node:cast(count, "int64"))[1]
    indices = node:cast(indices, "int64")
    -- Negative indices count from the end only since opset 11.
    if node.opset < 11 then
      local is_negative = node:call("less", { indices, relay.const(0, "int64") })
      indices = node:call("where", { is_negative, relay.dims({ depth }, {}), indices })
    end
    return node:call("one_hot", { indices, value(1), value(0) },
      { depth = depth, axis = node.attributes.axis })
  end,
}

-- Before opset 13 it works on all the axes from `axis` on, together.
operators.Hardmax = {
  inputs = { 1, 1 },
  attributes = { axis = "int" },
  translate = function(node, x)
    if node.opset >= 13 then return node:call("nn.hardmax", { x }, node.attributes) end
    local rows = node:call("nn.batch_flatten", { x }, node.attributes)
    return node:reshape(node:call("nn.hardmax", { rows }), x.shape)
  end,
}

operators.ReverseSequence = {
  inputs = { 2, 2 },
  attributes = { batch_axis = "int", time_axis = "int" },
  translate = function(node)
    return node:call("reverse_sequence", node.inputs,
      { batch_axis = node.attributes.batch_axis or 1, seq_axis = node.attributes.time_axis or 0 })
  end,
}

operators.Trilu = {
  inputs = { 1, 2 },
  attributes = { upper = "int" },
  translate = function(node, x, k)
    k = k or relay.const(0, "int64")
    return node:call("trilu", { x, k }, { upper = node:flag("upper", true) })
  end,
}

for name, op in pairs({ CumProd = "cumprod", CumSum = "cumsum" }) do
  operators[name] = {
    inputs = { 2, 2 },
    attributes = { exclusive = "int", reverse = "int" },
    translate = function(node, x)
      return node:call(op, { x }, {
        axis = node:known(2)[1],
        exclusive = node:flag("exclusive"),
        reverse = node:flag("reverse"),
      })
    end,
  }
end

-- The results are sorted even if `sorted` does not ask for it.
operators.TopK = {
  inputs = { 1, 2 },
  outputs = 2,
  attributes = { axis = "int", k = "int", largest = "int", sorted = "int" },
  translate = function(node, x)
    local axis = node.attributes.axis or -1
    return node:call("topk", { x }, {
      k = node.attributes.k or node:sizes(2, { max = x:dim(axis) }),
      axis = axis,
      is_ascend = not node:flag("largest", true),
    })
  end,
}

operators.Unique = {
  inputs = { 1, 1 },
  outputs = 4,
  attributes = { axis = "int", sorted = "int" },
  translate = function(node, x)
    return node:call("unique", { x },
      { axis = node.attributes.axis, sorted = node:flag("sorted", true) })
  end,
}

operators.NonMaxSuppression = {
  inputs = { 2, 5 },
  attributes = { center_point_box = "int" },
  translate = function(node, boxes, scores, most, overlap, least_score)
    local function scalar(given, default, dtype)
      return given and node:reshape(given, {}) or relay.const(default, dtype)
    end
    most = scalar(most, 0, "int64")
    local args = shapes.join({ boxes, scores, most },
      { scalar(overlap, 0, "float32"), scalar(least_score, -math.huge, "float32") })
    return node:call("vision.all_class_non_max_suppression", args, {
      box_format = node:flag("center_point_box") and "center" or "corners",
      max_output_size = (relay.known_values(most) or {})[1],
    })
  end,
}

local CODING = { axis = "int", bits = "int", group_size = "int", radix = "int" }

operators.Pack = {
  inputs = { 1, 1 },
  attributes = setmetatable({ output_type = "int" }, { __index = CODING }),
  translate = function(node, codes)
    local attrs = { dtype = node:dtype("output_type") }
    for key in pairs(CODING) do attrs[key] = node.attributes[key] end
    return node:call("pack_bits", { codes }, attrs)
  end,
}

operators.Unpack = {
  inputs = { 2, 2 },
  attributes = CODING,
  translate = function(node, words)
    node.attributes.count = node:sizes(2)
    return node:call("unpack_bits", { words }, node.attributes)
  end,
}

return operators
