-- Keras's layers that normalise or rescale.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.KerasOperator>
local layers = {}

local KERAS_EPSILON = 1e-7

---The axes, from 0 and in order.
local function axes_of(node, x, default)
  local axes = lists.map(node.attributes.axis or default, function(axis)
    return shapes.position(axis, #x.shape) - 1
  end)
  table.sort(axes)
  return axes
end

---A weight that has only some axes of the data, shaped to broadcast with it.
local function spread(node, weight, x, axes)
  local shape = lists.map(x.shape, function() return 1 end)
  for position, axis in ipairs(axes) do
    shape[axis + 1] = #weight.shape == #axes and weight.shape[position] or x:dim(axis)
  end
  return node:reshape(weight, shapes.slice(shape, (axes[1] or #shape) + 1))
end

local function scale_and_offset(node, x, axes)
  local ops, shape = node:composer(), lists.map(axes, function(axis) return x:dim(axis) end)
  return node:weight("gamma") or ops:full(shape, 1, x.dtype),
    node:weight("beta") or ops:full(shape, 0, x.dtype)
end

local function define(name, attributes, weights, translate)
  layers[name] = {
    attributes = attributes,
    weights = weights,
    keeps_mask = true,
    translate = function(node, x) return translate(node, node:real(x), node.masks[x]) end,
  }
  return layers[name]
end

local AFFINE = "gamma:scale beta:center"

define("BatchNormalization",
  { axis = -1, epsilon = 1e-3, center = true, scale = true, renorm = { false } },
  AFFINE .. " moving_mean moving_variance", function(node, x)
    local given = node.attributes
    local gamma, beta = scale_and_offset(node, x, { given.axis })
    return node:call("nn.batch_norm",
      { x, gamma, beta, node:weight("moving_mean"), node:weight("moving_variance") },
      { axis = given.axis, epsilon = given.epsilon })
  end).unread = "momentum synchronized renorm_momentum renorm_clipping fused virtual_batch_size"

define("LayerNormalization",
  { axis = "ints", epsilon = 1e-3, center = true, scale = true, rms_scaling = { false } },
  AFFINE, function(node, x)
    local axes = axes_of(node, x, { -1 })
    local gamma, beta = scale_and_offset(node, x, axes)
    return node:call("nn.layer_norm",
      { x, spread(node, gamma, x, axes), spread(node, beta, x, axes) },
      { axis = axes, epsilon = node.attributes.epsilon })
  end)

define("GroupNormalization",
  { axis = -1, groups = 32, epsilon = 1e-3, center = true, scale = true }, AFFINE,
  function(node, x, mask)
    if mask and not node:is_modern() then errors.raise("a mask is not supported") end
    local given = node.attributes
    local groups = given.groups == -1 and x:dim(given.axis) or given.groups
    return node:call("nn.group_norm", { x, scale_and_offset(node, x, { given.axis }) },
      { axis = given.axis, num_groups = groups, epsilon = given.epsilon })
  end)

define("RMSNormalization", { axis = "ints", epsilon = 1e-6 }, "scale", function(node, x)
  local axes = axes_of(node, x, { -1 })
  return node:call("nn.rms_norm", { x, spread(node, node:weight("scale"), x, axes) },
    { axis = axes, epsilon = node.attributes.epsilon })
end).keeps_mask = false

define("UnitNormalization", { axis = "ints" }, nil, function(node, x)
  return node:call("nn.l2_normalize", { x }, { axis = axes_of(node, x, { -1 }) })
end)

local function constant(node, numbers)
  local data = nd.array(numbers, { dtype = "float64" })
  return node:real(relay.const(#numbers == 1 and data:reshape({}) or data))
end

local function statistic_names(config) return config.mean and "" or "mean variance count" end

define("Normalization", { axis = "ints", mean = "floats", variance = "floats", invert = false },
  statistic_names, function(node, x)
    local ops, axes = node:composer(), axes_of(node, x, {})
    local function statistic(name)
      local value = node:weight(name) or constant(node, node:required(name))
      return #value.shape == 0 and value or spread(node, value, x, axes)
    end
    local deviation =
      ops:call("maximum", { ops:call("sqrt", { statistic("variance") }), KERAS_EPSILON })
    if node.attributes.invert then return ops:add(ops:multiply(x, deviation), statistic("mean")) end
    return ops:divide(ops:subtract(x, statistic("mean")), deviation)
  end)

define("Rescaling", { scale = "floats", offset = "floats" }, nil, function(node, x)
  local ops = node:composer()
  return ops:add(ops:multiply(x, constant(node, node:required("scale"))),
    constant(node, node.attributes.offset or { 0 }))
end)

return layers
