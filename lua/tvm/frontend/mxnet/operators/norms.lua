-- MXNet's norms, activations and softmax.

local lists = require("tvm.runtime.lists")
local pointwise = require("tvm.frontend.common.pointwise")
local shapes = require("tvm.topi.shapes")
local windows = require("tvm.frontend.mxnet.windows")

local define = require("tvm.frontend.mxnet.registry").define

define("BatchNorm BatchNorm_v1 _contrib_SyncBatchNorm", 5, windows.NORM,
  function(node, given, x, gamma, ...)
    if given.fix_gamma then gamma = node:call("ones_like", { gamma }) end
    return node:call("nn.batch_norm", { x, gamma, ... }, { axis = given.axis, epsilon = given.eps })
  end)

define("InstanceNorm", 3, "eps=1e-3", function(node, given, ...)
  return node:call("nn.instance_norm", { ... }, { epsilon = given.eps })
end)

define("LayerNorm", 3, "axis=-1 eps=1e-5 output_mean_var=false|",
  function(node, given, x, gamma, beta)
    local function along(vector) return node:composer():along(vector, given.axis, #x.shape) end
    return node:call("nn.layer_norm", { x, along(gamma), along(beta) },
      { axis = given.axis, epsilon = given.eps })
  end)

define("L2Normalization", 1, "eps=1e-10 mode=instance|channel|spatial", function(node, given, x)
  local ops = node:composer()
  local axes = given.mode == "channel" and 1
    or shapes.axes_from(given.mode == "spatial" and 2 or 1, #x.shape)
  local total = ops:call("sum", { ops:multiply(x, x) }, { axis = axes, keepdims = true })
  return ops:divide(x, ops:call("sqrt", { ops:add(total, given.eps) }))
end)

define("LRN", 1, "alpha=1e-4 beta=0.75 knorm=2.0 nsize!int", function(node, given, x)
  return node:call("nn.lrn", { x },
    { size = given.nsize, alpha = given.alpha, beta = given.beta, bias = given.knorm })
end)

local ACTIVATIONS = { relu = "nn.relu", sigmoid = "sigmoid", tanh = "tanh",
  softrelu = "nn.softplus", softsign = "nn.softsign" }

define("Activation", 1, "act_type=" .. table.concat(lists.sorted_keys(ACTIVATIONS), "|"),
  function(node, given, x) return node:call(ACTIVATIONS[given.act_type], { x }) end)

define("LeakyReLU", { 1, 2 },
  "act_type=leaky|elu|gelu|prelu|rrelu|selu slope=0.25 lower_bound=0.125 upper_bound=0.334",
  function(node, given, x)
    local kind = given.act_type
    if kind == "gelu" or kind == "selu" then return node:call("nn." .. kind, { x }) end
    if kind == "prelu" then
      local slopes = node:input(2)
      if #slopes.shape == 1 and #x.shape > 1 then
        slopes = node:composer():along(slopes, 1, #x.shape)
      end
      return node:call("nn.prelu", { x, slopes })
    end
    local slope = kind == "rrelu" and (given.lower_bound + given.upper_bound) / 2 or given.slope
    return node:call(kind == "elu" and "nn.elu" or "nn.leaky_relu", { x }, { alpha = slope })
  end)

local function masked_softmax(node, x, lengths, axis)
  local ops, position = node:composer(), shapes.position(axis, #x.shape)
  local places = ops:along(ops:call("arange", {}, { stop = x.shape[position], dtype = "int64" }),
    axis, #x.shape)
  lengths = ops:reshape(ops:cast(lengths, "int64"), shapes.with(x.shape, position, 1))
  local masked = ops:call("where", { ops:call("less", { places, lengths }), x, -math.huge })
  return ops:call("nn.masked_softmax", { masked }, { axis = axis })
end

for name, op in pointwise.renamed([[
  softmax:nn.softmax softmin:nn.softmax log_softmax:nn.log_softmax
]]) do
  define(name, { 1, name == "softmax" and 2 or 1 },
    "axis=-1 temperature=1.0 dtype:string use_length",
    function(node, given, x, lengths)
      x = pointwise.affine(node, node:cast(x, given.dtype or x.dtype),
        (name == "softmin" and -1 or 1) / given.temperature)
      return lengths and masked_softmax(node, x, lengths, given.axis)
        or node:call(op, { x }, { axis = given.axis })
    end)
end

local function softmax_from(node, x, axis)
  return node:call("nn.softmax", { x },
    { axis = axis or #x.shape == 2 and 1 or shapes.axes_from(1, #x.shape) })
end

define("SoftmaxActivation", 1, "mode=instance|channel", function(node, given, x)
  return softmax_from(node, x, given.mode == "channel" and 1 or -1)
end)

define("SoftmaxOutput Softmax", 1, [[multi_output=false preserve_shape=false grad_scale ignore_label
  use_ignore normalization out_grad smooth_alpha]],
  function(node, given, x)
    return softmax_from(node, x, given.multi_output and 1 or given.preserve_shape and -1)
  end).has_label = true

define("LinearRegressionOutput MAERegressionOutput", 1, "grad_scale", function(_, _, x)
  return x
end).has_label = true

define("LogisticRegressionOutput", 1, "grad_scale", function(node, _, x)
  return node:call("sigmoid", { x })
end).has_label = true
