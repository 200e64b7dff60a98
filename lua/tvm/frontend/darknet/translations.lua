-- The translation of each kind of Darknet layer. Its weights come in the order of layouts.lua.

local declarations = require("tvm.frontend.common.declarations")
local errors = require("tvm.runtime.errors")
local heads = require("tvm.frontend.darknet.heads")
local lists = require("tvm.runtime.lists")
local pointwise = require("tvm.frontend.common.pointwise")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")
local windows = require("tvm.frontend.darknet.windows")

local translations, define_any = declarations.new()

-- Darknet's forks differ here, and this is OpenCV's.
local EPSILON = 1e-6

---For each: an operator and its attributes.
local ACTIVATIONS = {
  logistic = { "sigmoid" },
  relu = { "nn.relu" },
  relu6 = { "clip", { a_min = 0, a_max = 6 } },
  leaky = { "nn.leaky_relu", { alpha = 0.1 } },
  relie = { "nn.leaky_relu", { alpha = 0.01 } },
  tanh = { "tanh" },
  hardtan = { "clip", { a_min = -1, a_max = 1 } },
  elu = { "nn.elu" },
  selu = { "nn.selu", { alpha = 1.6732, gamma = 1.0507 } },
  gelu = { "nn.gelu", { approximate = "tanh" } },
  swish = { "nn.swish" },
  mish = { "nn.mish" },
}

local function activation(default)
  return (" activation=%s|linear|%s"):format(default,
    table.concat(lists.sorted_keys(ACTIVATIONS), "|"))
end

local function activate(node, name, x)
  local row = ACTIVATIONS[name]
  return row and node:call(row[1], { x }, row[2]) or x
end

local FOR_TRAINING = [[ learning_rate stopbackward onlyforward dont_update burnin_update
  train_only_bn smooth clip stream wait_stream dontload=0| dontloadscales=0| ]]

local function define(name, declared, run)
  return define_any(name, { 1, support.MANY }, declared .. FOR_TRAINING, run)
end

local function as_image(node, x)
  return #x.shape == 4 and x or node:reshape(x, { x:dim(0), x:dim(1), 1, 1 })
end

local function as_rows(node, x)
  return #x.shape == 2 and x or node:call("nn.batch_flatten", { x })
end

local function finish(node, name, x, biases, scales, mean, variance)
  if not scales then return activate(node, name, node:call("nn.bias_add", { x, biases })) end
  return activate(node, name,
    node:call("nn.batch_norm", { x, scales, biases, mean, variance }, { epsilon = EPSILON }))
end

local STRIDES = " stride=1 stride_x:int stride_y:int antialiasing=0| "

define("convolutional", [[filters=1 size=1 groups=1 dilation=1 pad=0 padding=0 batch_normalize=false
  binary=0| xnor=0| flipped=0| assisted_excitation grad_centr]]
  .. STRIDES
  .. activation("logistic"),
  function(node, given, x, biases, ...)
    local rest = { ... }
    local weights = table.remove(rest)
    x = node:call("nn.conv2d", { as_image(node, x), weights }, windows.convolution(given))
    return finish(node, given.activation, x, biases, table.unpack(rest))
  end)

local function connect(node, name, x, biases, weights, ...)
  return finish(node, name, node:call("nn.dense", { as_rows(node, x), weights }), biases, ...)
end

local CONNECTED = "output=1 batch_normalize=false" .. activation("logistic")

define("connected", CONNECTED, function(node, given, ...)
  return connect(node, given.activation, ...)
end)

-- One step for each run.
define("rnn", CONNECTED .. " hidden:int shortcut=false logistic=0|1",
  function(node, given, x, state, ...)
    local weights, each = { ... }, select("#", ...) // 3
    local function part(number, name, input)
      return connect(node, name, input,
        table.unpack(weights, (number - 1) * each + 1, number * each))
    end
    local own = part(2, given.logistic == 1 and "logistic" or given.activation, state)
    local terms = { part(1, given.activation, x), own, given.shortcut and state or nil }
    state = pointwise.fold(node, "add", terms)
    return part(3, given.activation, state), state
  end).outputs = 2

for name, op in pairs({ maxpool = "nn.max_pool2d", local_avgpool = "nn.avg_pool2d" }) do
  define(name, "size:int padding:int maxpool_depth=0|" .. STRIDES, function(node, given, x)
    return node:call(op, { x }, windows.pool(given))
  end)
end

define("avgpool", "", function(node, _, x) return node:call("nn.global_avg_pool2d", { x }) end)

define("dropout", "probability dropblock dropblock_size_rel dropblock_size_abs", function(_, _, x)
  return x
end)

define("cost", "type scale ratio noobj thresh", function(_, _, x) return x end)
define("logistic", "", function(node, _, x) return node:call("sigmoid", { x }) end)

define("activation", activation("linear"), function(node, given, x)
  return activate(node, given.activation, x)
end)

define("l2norm", "", function(node, _, x)
  return node:call("nn.lp_normalize", { x }, { axis = 1 })
end)

define("softmax", "groups=1 temperature=1.0 spatial=0| noloss", function(node, given, x)
  local rows = pointwise.affine(node, as_rows(node, x), 1 / given.temperature)
  if given.groups == 1 then return node:call("nn.softmax", { rows }) end
  local groups = node:reshape(rows, { rows:dim(0), given.groups, rows:dim(1) // given.groups })
  return node:reshape(node:call("nn.softmax", { groups }), rows.shape)
end)

define("crop", "crop_height=1 crop_width=1 noadjust=false flip angle saturation exposure shift",
  function(node, given, x)
    for axis, length in pairs({ [2] = given.crop_height, [3] = given.crop_width }) do
      x = node:call("narrow", { x },
        { axis = axis, begin = (x:dim(axis) - length) // 2, length = length })
    end
    return given.noadjust and x or pointwise.affine(node, x, 2, -1)
  end)

define("upsample", "stride=2 scale=1.0", function(node, given, x)
  return pointwise.affine(node, node:call("nn.upsampling", { x }, { scale = given.stride }),
    given.scale)
end)

define("reorg", "stride=1 reverse=0| flatten=0| extra=0|", function(node, given, x)
  return node:call("vision.reorg", { x }, { stride = given.stride })
end)

define("route", "layers!ints groups=1 group_id=0", function(node, given, ...)
  local parts = lists.map({ ... }, function(x)
    if given.groups == 1 then return x end
    local length = x:dim(1) // given.groups
    return node:call("narrow", { x },
      { axis = 1, begin = given.group_id * length, length = length })
  end)
  return #parts == 1 and parts[1] or node:composer():join(parts, 1)
end)

---A larger map is sampled, and channels are dropped or filled with zeros.
local function fitted(node, added, shape)
  if #added.shape == 4 and #shape == 4 and added:dim(3) ~= shape[4] then
    local stride = type(shape[4]) == "number" and added:dim(3) // shape[4]
    if stride == 0 then errors.raise("a shortcut from a smaller map is not supported") end
    added = not stride and added
      or node:call("strided_slice", { added }, {
        axes = { 2, 3 },
        begin = { 0, 0 },
        stop = { shape[3] * stride, shape[4] * stride },
        strides = { stride, stride },
      })
  end
  if added:dim(1) == shape[2] then return added end
  local none = lists.map(shape, function() return 0 end)
  return node:call("nn.pad", { added },
    { pad_before = none, pad_after = shapes.with(none, 2, shape[2] - added:dim(1)) })
end

define("shortcut", "from!ints alpha=1.0 beta=1.0 weights_type=none|" .. activation("linear"),
  function(node, given, x, ...)
    local sum = pointwise.affine(node, x, given.alpha)
    for _, added in ipairs({ ... }) do
      sum =
        node:call("add", { sum, pointwise.affine(node, fitted(node, added, x.shape), given.beta) })
    end
    return activate(node, given.activation, sum)
  end)

define("scale_channels sam", "from!int scale_wh" .. activation("linear"),
  function(node, given, x, from)
    return activate(node, given.activation, node:call("multiply", { from, as_image(node, x) }))
  end)

-- Options for the loss, and for choosing among the boxes, which is left to the caller.
local HEAD = [[ classes=20 num=1 anchors!floats jitter resize random max thresh ignore_thresh
  truth_thresh iou_thresh iou_thresh_kind iou_loss iou_normalizer obj_normalizer cls_normalizer
  delta_normalizer max_delta counters_per_class label_smooth_eps objectness_smooth focal_loss
  show_details nms_kind beta_nms nms_threshold bias_match rescore object_scale noobject_scale
  class_scale coord_scale absolute ]]

define("yolo", "mask:ints scale_x_y=1.0 new_coords=false" .. HEAD, heads.yolo).outputs = 2
define("region", "coords=4| softmax=false classfix=0|" .. HEAD, heads.region).outputs = 2

return translations
