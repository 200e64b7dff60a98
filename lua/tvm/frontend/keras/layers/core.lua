-- Keras's dense layers, embeddings and masks, and the layers that only training needs.

local activation = require("tvm.frontend.keras.activation")
local dtypes = require("tvm.topi.dtypes")
local einsum = require("tvm.frontend.common.einsum")
local errors = require("tvm.runtime.errors")
local shared = require("tvm.frontend.common.tensorflow.layers")

---@type table<string, tvm.KerasOperator>
local layers = {}

layers.Dense = {
  attributes = { activation = activation.NAMES, use_bias = true },
  unread = "units",
  weights = "kernel bias:use_bias",
  keeps_mask = true,
  translate = function(node, x)
    local product = shared.dense(node, node:real(x), node:weight("kernel"))
    return activation.apply(node, node:add_bias(product, node:weight("bias"), -1))
  end,
}

layers.EinsumDense = {
  attributes = { activation = activation.NAMES, equation = "string" },
  unread = "output_shape bias_axes",
  weights = "kernel bias:bias_axes",
  translate = function(node, x)
    local ops, equation, bias = node:composer(), node:required("equation"), node:weight("bias")
    local result = einsum(node, { node:real(x), node:weight("kernel") }, equation)
    -- The bias lacks the axes that a final ellipsis stands for.
    local named = equation:match("%->(%a*)%.%.%.$")
    for _ = 1, bias and named and #result.shape - #named or 0 do bias = node:expanded(bias, -1) end
    return activation.apply(node, bias and ops:add(result, bias) or result)
  end,
}

layers.Embedding = {
  attributes = { mask_zero = false },
  unread = "input_dim output_dim",
  weights = "embeddings",
  translate = function(node, x)
    if node.attributes.mask_zero then
      node.result_mask = node:composer():call("not_equal", { x, 0 })
    end
    local indices = dtypes.is_integer(x.dtype) and x or node:cast(x, "int32")
    return node:call("take", { node:weight("embeddings"), indices }, { axis = 0 })
  end,
}

layers.Masking = {
  attributes = { mask_value = 0.0 },
  translate = function(node, x)
    local ops = node:composer()
    x = node:real(x)
    local differs = ops:call("not_equal", { x, node.attributes.mask_value })
    node.result_mask = ops:call("any", { differs }, { axis = -1 })
    return ops:multiply(x, ops:cast(node:expanded(node.result_mask, -1), x.dtype))
  end,
}

local function unchanged(_, x) return x end

for name, unread in pairs({
  ActivityRegularization = "l1 l2",
  AlphaDropout = "rate noise_shape",
  Dropout = "rate noise_shape",
  GaussianDropout = "rate",
  GaussianNoise = "stddev sigma",
  Identity = "",
  RandomBrightness = "factor value_range data_format",
  RandomContrast = "factor value_range data_format",
  RandomFlip = "mode data_format",
  RandomRotation = "factor fill_mode fill_value interpolation data_format",
  RandomTranslation = "height_factor width_factor fill_mode fill_value interpolation data_format",
  RandomZoom = "height_factor width_factor fill_mode fill_value interpolation data_format",
  SpatialDropout1D = "rate noise_shape",
  SpatialDropout2D = "rate noise_shape data_format",
  SpatialDropout3D = "rate noise_shape data_format",
}) do
  layers[name] = { unread = unread, keeps_mask = true, translate = unchanged }
end

-- The reader makes these the model's inputs, so only one that is called gets here.
layers.InputLayer = {
  is_internal = true,
  translate = function() return errors.raise("an InputLayer cannot be called") end,
}

return layers
