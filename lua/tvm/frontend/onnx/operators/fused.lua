-- The operators that ONNX Runtime's optimiser fuses layers into, in the domain com.microsoft.

local arithmetic = require("tvm.frontend.onnx.operators.arithmetic")
local errors = require("tvm.runtime.errors")
local layers = require("tvm.frontend.onnx.operators.layers")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local function define(name, translation) operators["com.microsoft::" .. name] = translation end

local function plus(node, x, addend) return addend and node:call("add", { x, addend }) or x end

local function gelu(fewest, approximate)
  return {
    inputs = { fewest, 2 },
    translate = function(node, x, bias)
      return node:call("nn.gelu", { plus(node, x, bias) }, { approximate = approximate })
    end,
  }
end

define("Gelu", arithmetic.Gelu)
define("FastGelu", gelu(1, "tanh"))
define("BiasGelu", gelu(2, "none"))

define("QuickGelu", {
  inputs = { 1, 1 },
  attributes = { alpha = "float" },
  translate = function(node, x)
    return node:call("nn.swish", { x }, { alpha = node.attributes.alpha or 1.702 })
  end,
})

---`transBatch` moves the first axis to just before the last; `trans` then swaps those two.
local function matrices(node, x, side)
  local rank = #x.shape
  if rank < 2 then return x end
  local axes = shapes.axes_from(0, rank)
  if node:flag("transBatch" .. side) then table.insert(axes, rank - 1, table.remove(axes, 1)) end
  if node:flag("trans" .. side) then axes[rank - 1], axes[rank] = axes[rank], axes[rank - 1] end
  return node:call("transpose", { x }, { axes = axes })
end

define("FusedMatMul", {
  inputs = { 2, 2 },
  attributes =
    { alpha = "float", transA = "int", transB = "int", transBatchA = "int", transBatchB = "int" },
  translate = function(node, a, b)
    local product = node:call("matmul", { matrices(node, a, "A"), matrices(node, b, "B") })
    local alpha = node.attributes.alpha or 1
    return alpha == 1 and product or node:composer():multiply(product, alpha)
  end,
})

-- Our operator, and the attributes that the activation's parameters give.
local ACTIVATIONS = {
  Clip = { "clip", "a_min", "a_max" },
  Elu = { "nn.elu", "alpha" },
  HardSigmoid = { "nn.hard_sigmoid", "alpha", "beta" },
  HardSwish = { "nn.hard_swish" },
  LeakyRelu = { "nn.leaky_relu", "alpha" },
  Relu = { "nn.relu" },
  Selu = { "nn.selu", "alpha", "gamma" },
  Sigmoid = { "sigmoid" },
  Softplus = { "nn.softplus" },
  Softsign = { "nn.softsign" },
  Tanh = { "tanh" },
  ThresholdedRelu = { "nn.thresholded_relu", "alpha" },
}

---`layer`, with more attributes, and then an activation with `parameters(attributes)`.
local function activated(layer, most_inputs, attributes, parameters)
  for key, kind in pairs(layer.attributes) do attributes[key] = kind end
  attributes.activation = { "" }
  for name in pairs(ACTIVATIONS) do table.insert(attributes.activation, name) end
  return {
    inputs = { 2, most_inputs },
    attributes = attributes,
    translate = function(node, x, weight, bias, residual)
      local result = plus(node, layer.translate(node, x, weight, bias), residual)
      local row, attrs = ACTIVATIONS[node.attributes.activation], {}
      if not row then return result end
      for position = 2, #row do attrs[row[position]] = parameters(node.attributes)[position - 1] end
      return node:call(row[1], { result }, attrs)
    end,
  }
end

define("FusedConv", activated(layers.Conv, 4, { activation_params = "floats" }, function(given)
  return given.activation_params or {}
end))

define("FusedGemm", activated(layers.Gemm, 3,
  { activation_alpha = "float", activation_beta = "float", activation_gamma = "float" },
  function(given)
    return { given.activation_alpha, given.activation_beta or given.activation_gamma }
  end))

local function normalized(node, op, args)
  return node:composer():call(op, args, { epsilon = node.attributes.epsilon or 1e-12 })
end

-- The second and third outputs are statistics for training, which ONNX Runtime leaves unwritten.
local function skip_norm(most_inputs, normalize)
  return {
    inputs = { 3, most_inputs },
    outputs = 4,
    attributes = { epsilon = "float" },
    translate = function(node, x, skip, ...)
      local sum = plus(node, plus(node, x, skip), node.inputs[most_inputs])
      return normalize(node, sum, ...), nil, nil, sum
    end,
  }
end

define("SkipLayerNormalization", skip_norm(5, function(node, sum, gamma, beta)
  return normalized(node, "nn.layer_norm", { sum, gamma, beta or 0 })
end))

define("SkipSimplifiedLayerNormalization", skip_norm(4, function(node, sum, gamma)
  return normalized(node, "nn.rms_norm", { sum, gamma })
end))

define("EmbedLayerNormalization", {
  inputs = { 1, 9 },
  outputs = 3,
  attributes = { epsilon = "float", mask_index_type = "int" },
  translate = function(node, words, segments)
    local ops, mask = node:composer(), node.inputs[8]
    if #words.shape ~= 2 then errors.raise("the word numbers must be { batch, time }") end
    local places = node.inputs[9]
      or ops:call("arange", {}, { stop = words:dim(1), dtype = "int64" })
    local function embedded(position, ids)
      return ops:call("take", { node:input(position), ids })
    end
    local sum = ops:add(embedded(3, words), embedded(4, places))
    if segments then sum = ops:add(sum, embedded(5, segments)) end
    local lengths = mask and ops:call("sum", { mask }, { axis = 1 })
      or ops:full({ words:dim(0) }, 0, "int32")
    return normalized(node, "nn.layer_norm", { sum, node:input(6), node:input(7) }), lengths, sum
  end,
})

return operators
