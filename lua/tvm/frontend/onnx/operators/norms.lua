-- ONNX's further normalisations, and its losses.

local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

operators.LRN = {
  inputs = { 1, 1 },
  attributes = { alpha = "float", beta = "float", bias = "float", size = "int" },
  translate = function(node, x)
    local given = node.attributes
    return node:call("nn.lrn", { x }, {
      size = node:required("size"),
      alpha = given.alpha or 1e-4,
      beta = given.beta,
      bias = given.bias or 1,
    })
  end,
}

-- Before opset 21, the scale and the bias have an entry for each group.
operators.GroupNormalization = {
  inputs = { 3, 3 },
  attributes = { epsilon = "float", num_groups = "int", stash_type = "int" },
  translate = function(node, x, gamma, beta)
    local groups = node:required("num_groups")
    local function per_channel(vector)
      if vector.shape[1] ~= groups then return vector end
      local shape = { groups, shapes.product({ x:dim(1) // groups }) }
      return node:call("broadcast_to", { node:reshape(vector, { groups, 1 }) }, { shape = shape })
    end
    return node:call("nn.group_norm", { x, per_channel(gamma), per_channel(beta) },
      { num_groups = groups, epsilon = node.attributes.epsilon })
  end,
}

operators.RMSNormalization = {
  inputs = { 2, 2 },
  attributes = { axis = "int", epsilon = "float", stash_type = "int" },
  translate = function(node, x)
    local axes = shapes.axes_from(node.attributes.axis or -1, #x.shape)
    return node:call("nn.rms_norm", node.inputs, { axis = axes, epsilon = node.attributes.epsilon })
  end,
}

-- ONNX Runtime's optimiser writes this in the default domain.
operators.SimplifiedLayerNormalization = operators.RMSNormalization

operators.LpNormalization = {
  inputs = { 1, 1 },
  attributes = { axis = "int", p = { 1, 2 } },
  translate = function(node, x) return node:call("nn.lp_normalize", { x }, node.attributes) end,
}

operators.MeanVarianceNormalization = {
  inputs = { 1, 1 },
  attributes = { axes = "ints", epsilon = "float" },
  translate = function(node, x)
    local ops, axes = node:composer(), node.attributes.axes or { 0, 2, 3 }
    local mean, variance = ops:call("mean_variance", { x }, { axis = axes, keepdims = true })
    local deviation = ops:add(ops:call("sqrt", { variance }), node.attributes.epsilon or 1e-9)
    return ops:divide(ops:subtract(x, mean), deviation)
  end,
}

local LOSS_ATTRIBUTES = { ignore_index = "int", reduction = { "mean", "sum", "none" } }

operators.NegativeLogLikelihoodLoss = {
  inputs = { 2, 3 },
  attributes = LOSS_ATTRIBUTES,
  translate = function(node) return node:call("nn.nll_loss", node.inputs, node.attributes) end,
}

-- A small loss is the logarithm of a sum just above 1, which float32 would round to 1.
operators.SoftmaxCrossEntropyLoss = {
  inputs = { 2, 3 },
  outputs = 2,
  attributes = LOSS_ATTRIBUTES,
  translate = function(node, scores, labels, weights)
    local logs = node:call("nn.log_softmax", { node:cast(scores, "float64") }, { axis = 1 })
    local args = { logs, labels, weights and node:cast(weights, "float64") }
    local loss = node:call("nn.nll_loss", args, node.attributes)
    return node:cast(loss, scores.dtype), node:cast(logs, scores.dtype)
  end,
}

return operators
