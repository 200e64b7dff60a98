-- PyTorch's normalisations.

local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")

local function affine(node, x, weight, bias)
  local channels = { x:dim(1) }
  return weight or node:full(channels, 1, x.dtype), bias or node:full(channels, 0, x.dtype)
end

local function moments(node, x, axes, epsilon, keeps)
  local mean, variance = node:apply("mean_variance", x, { axis = axes, keepdims = keeps })
  return mean, node:apply("rsqrt", node:apply("add", variance, epsilon))
end

local function batch_norm(node, x, weight, bias, mean, variance, is_training, _, epsilon)
  if is_training and mean then node.refuse_training() end
  if is_training then
    mean, variance =
      node:apply("mean_variance", x, { axis = shapes.without(shapes.axes_from(0, #x.shape), 2) })
  elseif not (mean and variance) then
    errors.raise("the running statistics are missing")
  end
  weight, bias = affine(node, x, weight, bias)
  return node:apply("nn.batch_norm", x, weight, bias, mean, variance, { epsilon = epsilon })
end

local LAYER = "input, Tensor? weight, Tensor? bias, "
local RUNNING = LAYER .. "Tensor? running_mean, Tensor? running_var, "
local SETTINGS = "float momentum, float eps"

define("batch_norm", RUNNING .. "bool training, " .. SETTINGS .. ", bool cudnn_enabled", batch_norm)

-- The other results of these serve only gradients.
define("_native_batch_norm_legit_no_training", RUNNING .. SETTINGS,
  function(node, x, weight, bias, mean, variance, ...)
    return batch_norm(node, x, weight, bias, mean, variance, false, ...), nil, nil
  end)

define("_native_batch_norm_legit", LAYER .. "bool training, " .. SETTINGS,
  function(node, x, weight, bias, ...)
    return batch_norm(node, x, weight, bias, nil, nil, ...), nil, nil
  end)

define("instance_norm", RUNNING .. "bool use_input_stats, " .. SETTINGS .. ", bool cudnn_enabled",
  function(node, x, weight, bias, mean, variance, uses_own, momentum, epsilon)
    if not uses_own then
      return batch_norm(node, x, weight, bias, mean, variance, false, momentum, epsilon)
    end
    if mean then node.refuse_training() end
    weight, bias = affine(node, x, weight, bias)
    return node:apply("nn.instance_norm", x, weight, bias, { epsilon = epsilon })
  end)

local function last_axes(x, shape)
  shapes.expect(x, lists.join(shapes.slice(x.shape, 1, #x.shape - #shape), shape), "the input")
  return shapes.axes_from(-#shape, #x.shape)
end

local function layer_norm(node, x, shape, weight, bias, epsilon)
  return node:apply("nn.layer_norm", x, weight or 1, bias or 0,
    { axis = last_axes(x, shape), epsilon = epsilon })
end

local OVER_LAST = "input, size[] normalized_shape, weight=None, "

define("layer_norm", OVER_LAST .. "bias=None, eps=1e-5, cudnn_enable=True", layer_norm,
  { layout = true })

define("native_layer_norm", OVER_LAST .. "bias=None, float eps",
  function(node, x, shape, weight, bias, epsilon)
    return layer_norm(node, x, shape, weight, bias, epsilon),
      moments(node, x, last_axes(x, shape), epsilon, true)
  end, { layout = true })

-- By default, epsilon is that of the dtype that sums are made in.
define("rms_norm", OVER_LAST .. "float eps=None", function(node, x, shape, weight, epsilon)
  epsilon = epsilon or x.dtype == "float64" and 2 ^ -52 or 2 ^ -23
  return node:apply("nn.rms_norm", x, weight or 1,
    { axis = last_axes(x, shape), epsilon = epsilon })
end)

local function group_norm(node, x, groups, weight, bias, epsilon)
  weight, bias = affine(node, x, weight, bias)
  return node:apply("nn.group_norm", x, weight, bias, { num_groups = groups, epsilon = epsilon })
end

define("group_norm", "input, int num_groups, weight=None, bias=None, eps=1e-5, cudnn_enabled=True",
  group_norm)

define("native_group_norm", LAYER .. "size N, size C, size HxW, int group, float eps",
  function(node, x, weight, bias, _, _, _, groups, epsilon)
    return group_norm(node, x, groups, weight, bias, epsilon),
      moments(node, node:reshape(x, { x:dim(0), groups, -1 }), 2, epsilon, false)
  end)
