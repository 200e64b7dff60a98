-- Keras's activation layers.

local activation = require("tvm.frontend.keras.activation")

---@type table<string, tvm.KerasOperator>
local layers = {}

local function define(name, attributes, translate)
  layers[name] = {
    attributes = attributes,
    keeps_mask = true,
    translate = function(node, x) return translate(node, node:real(x), node.attributes) end,
  }
  return layers[name]
end

define("Activation", { activation = activation.NAMES }, function(node, x)
  return activation.apply(node, x)
end)

define("ELU", { alpha = 1.0 }, function(node, x, given)
  return node:call("nn.elu", { x }, { alpha = given.alpha })
end)

define("LeakyReLU", { alpha = 0.3, negative_slope = "float" }, function(node, x, given)
  return node:call("nn.leaky_relu", { x }, { alpha = given.negative_slope or given.alpha })
end)

define("ThresholdedReLU", { theta = 1.0 }, function(node, x, given)
  return node:call("nn.thresholded_relu", { x }, { alpha = given.theta })
end)

local prelu = define("PReLU", {}, function(node, x)
  return node:call("nn.prelu", { x, node:weight("alpha") })
end)
prelu.weights, prelu.unread = "alpha", "shared_axes"

local RELU = { max_value = "float", negative_slope = 0.0, threshold = 0.0 }

define("ReLU", RELU, function(node, x, given)
  local ops, threshold = node:composer(), given.threshold
  local above = threshold ~= 0 and ops:call("nn.thresholded_relu", { x }, { alpha = threshold })
  if given.max_value then
    above = ops:call("clip", { above or x }, { a_min = 0, a_max = given.max_value })
  end
  above = above or ops:call("nn.relu", { x })
  if given.negative_slope == 0 then return above end
  local below = ops:call("nn.relu", { ops:subtract(threshold, x) })
  return ops:subtract(above, ops:multiply(below, given.negative_slope))
end)

local LARGE = 1e9

layers.Softmax = {
  attributes = { axis = "ints", robust_masking = false },
  keeps_mask = true,
  translate = function(node, x)
    local ops, mask, attrs = node:composer(), node.masks[x], { axis = node.attributes.axis or -1 }
    x = node:real(x)
    if not mask then return ops:call("nn.softmax", { x }, attrs) end
    local weights = ops:call("nn.softmax", { ops:call("where", { mask, x, -LARGE }) }, attrs)
    return node:is_modern() and ops:call("where", { mask, weights, 0 }) or weights
  end,
}

return layers
