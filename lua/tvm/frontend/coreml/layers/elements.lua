-- Core ML's elementwise layers and reductions.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local pointwise = require("tvm.frontend.common.pointwise")
local registry = require("tvm.frontend.coreml.registry")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local define, affine = registry.define, pointwise.affine

local ACTIVATIONS = {}

for name, op in pointwise.renamed([[
  ReLU:nn.relu tanh sigmoid softsign:nn.softsign softplus:nn.softplus
]]) do
  ACTIVATIONS[name] = function(node, x) return node:call(op, { x }) end
end

for name, op in pointwise.renamed("leakyReLU:nn.leaky_relu ELU:nn.elu") do
  ACTIVATIONS[name] = function(node, x, alpha) return node:call(op, { x }, { alpha = alpha }) end
end

ACTIVATIONS.linear = affine

function ACTIVATIONS.thresholdedReLU(node, x, alpha)
  local ops = node:composer()
  return ops:call("where", { ops:call("less", { x, alpha }), 0, x })
end

function ACTIVATIONS.scaledTanh(node, x, alpha, beta)
  return affine(node, node:call("tanh", { affine(node, x, beta) }), alpha)
end

function ACTIVATIONS.sigmoidHard(node, x, alpha, beta)
  return node:call("nn.hard_sigmoid", { x }, { alpha = alpha, beta = beta })
end

function ACTIVATIONS.PReLU(node, x, alpha)
  return node:call("nn.prelu", { x, node:by_channel(alpha ~= 0 and alpha, x) })
end

function ACTIVATIONS.parametricSoftplus(node, x, alpha, beta)
  local ops = node:composer()
  local soft = ops:call("nn.softplus", { ops:multiply(x, node:by_channel(beta ~= 0 and beta, x)) })
  return ops:multiply(soft, node:by_channel(alpha ~= 0 and alpha, x))
end

define("activation", 1, table.concat(lists.sorted_keys(ACTIVATIONS), " "), function(node, given, x)
  local name, parameters = next(given)
  if not name then errors.raise("it names no function") end
  ---@cast parameters -?
  return ACTIVATIONS[name](node, x, parameters.alpha or 0, parameters.beta or 0)
end)

for name, op in pointwise.renamed([[
  ceil floor sign round exp2 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf
  logicalNot:logical_not
]]) do
  define(name, 1, "", function(node, _, x) return pointwise.numeric(node, op, { x }) end)
end

define("copy", 1, "", function(_, _, x) return x end)

local UNARY = { [0] = "sqrt", "rsqrt", "reciprocal", "power", "exp", "log", "abs", "maximum" }

define("unary", 1, "type=0|1|2|3|4|5|6|7 alpha=0.0 epsilon=1e-6 shift=0.0 scale=1.0",
  function(node, given, x)
    local op = UNARY[given.type]
    local is_guarded = op == "rsqrt" or op == "reciprocal"
    x = affine(node, x, given.scale, given.shift + (is_guarded and given.epsilon or 0))
    local takes_alpha = op == "power" or op == "maximum"
    return node:composer():call(op, { x, takes_alpha and given.alpha or nil })
  end)

define("clip", 1, "minVal=0.0 maxVal=0.0", function(node, given, x)
  return node:call("clip", { x }, { a_min = given.minVal, a_max = given.maxVal })
end)

define("clampedReLU", 1, "alpha=0.0 beta=0.0", function(node, given, x)
  return node:call("clip", { ACTIVATIONS.leakyReLU(node, x, given.alpha) },
    { a_max = given.beta })
end)

define("gelu", 1, "mode=0|1|2", function(node, given, x)
  if given.mode == 2 then return node:call("nn.swish", { x }, { alpha = 1.702 }) end
  return node:call("nn.gelu", { x }, { approximate = given.mode == 1 and "tanh" or "none" })
end)

-- With one input, the other operand is `alpha`.
for name, op in pointwise.renamed([[
  equal notEqual:not_equal lessThan:less lessEqual:less_equal greaterThan:greater
  greaterEqual:greater_equal logicalOr:logical_or logicalXor:logical_xor logicalAnd:logical_and
  modBroadcastable:floor_mod minBroadcastable:minimum maxBroadcastable:maximum addBroadcastable:add
  powBroadcastable:power divideBroadcastable:divide floorDivBroadcastable:floor_divide
  multiplyBroadcastable:multiply subtractBroadcastable:subtract
]]) do
  local fewest = (name:find("Broadcastable") or name:find("logical")) and 2 or 1
  define(name, { fewest, 2 }, "alpha=0.0", function(node, given, a, b)
    return pointwise.numeric(node, op, { a, b or given.alpha })
  end).broadcasts = 0
end

for name, op in pointwise.renamed("add multiply max:maximum min:minimum") do
  define(name, { 1, support.MANY }, "alpha=0.0", function(node, given, x, ...)
    if ... or name ~= op then return pointwise.fold(node, op, { x, ... }) end
    return node:composer():call(op, { x, given.alpha })
  end).broadcasts = 0
end

define("average", { 1, support.MANY }, "", function(node, _, ...)
  return affine(node, pointwise.fold(node, "add", { ... }), 1 / select("#", ...))
end).broadcasts = 0

define("whereBroadcastable", 3, "", function(node, _, condition, a, b)
  return node:call("where", { node:composer():call("not_equal", { condition, 0 }), a, b })
end).broadcasts = 0

---What is done to each element, the reduction, and what is done to its result.
local REDUCTIONS = {
  Sum = { false, "sum" },
  Mean = { false, "mean" },
  Prod = { false, "prod" },
  Max = { false, "max" },
  Min = { false, "min" },
  L1 = { "abs", "sum" },
  L2 = { "square", "sum", "sqrt" },
  SumSquare = { "square", "sum" },
  LogSum = { false, "sum", "log" },
  LogSumExp = { false, "logsumexp" },
}

local function reduce(node, steps, x, axes, keepdims)
  if steps[1] then
    x = steps[1] == "square" and node:call("multiply", { x, x }) or node:call(steps[1], { x })
  end
  x = node:call(steps[2], { x }, { axis = axes, keepdims = keepdims })
  return node:with_an_axis(steps[3] and node:call(steps[3], { x }) or x)
end

for name, steps in pairs(REDUCTIONS) do
  define("reduce" .. name, 1, "axes:ints keepDims=false reduceAll=false", function(node, given, x)
    return reduce(node, steps, x, not given.reduceAll and given.axes or nil, given.keepDims)
  end)
end

local MODES = { [0] = "Sum", "Mean", "Prod", "LogSum", "SumSquare", "L1", "L2", "Max", "Min" }
local AXES = { [0] = { -3, -2, -1 }, { -2, -1 }, { -3 }, { -2 }, { -1 } }

define("reduce", 1, "mode=0|1|2|3|4|5|6|7|8|9 epsilon=1e-6 axis=0|1|2|3|4", function(node, given, x)
  local axes, mode = AXES[given.axis], MODES[given.mode]
  -- This one sums the logarithms.
  if mode == "LogSum" then
    return reduce(node, { "log", "sum" }, affine(node, x, 1, given.epsilon), axes, true)
  end
  if mode then return reduce(node, REDUCTIONS[mode], x, axes, true) end
  if #axes > 1 then errors.raise("the place of the greatest needs one axis") end
  return node:cast(node:call("argmax", { x }, { axis = axes[1], keepdims = true }), "float32")
end)

for name, op in pointwise.renamed("argMax:argmax argMin:argmin") do
  define(name, 1, "axis=0 removeDim=false", function(node, given, x)
    local places = node:call(op, { x }, { axis = given.axis, keepdims = not given.removeDim })
    return node:cast(node:with_an_axis(places), "float32")
  end)
end

define("cumSum", 1, "axis=0 excludeFinalSum=false reverse=false", function(node, given, x)
  return node:call("cumsum", { x },
    { axis = given.axis, exclusive = given.excludeFinalSum, reverse = given.reverse })
end)

define("softmax", 1, "", function(node, _, x)
  return node:call("nn.softmax", { x }, { axis = #x.shape >= 3 and -3 or -1 })
end)

define("softmaxND", 1, "axis=0", function(node, given, x)
  return node:call("nn.softmax", { x }, { axis = given.axis })
end)

define("layerNormalization", 1, "normalizedShape!ints eps=0.0 gamma beta", function(node, given, x)
  local shape = given.normalizedShape
  return node:call("nn.layer_norm",
    { x, node:weights(given.gamma, shape), node:weights(given.beta, shape) },
    { axis = shapes.axes_from(-#shape, #x.shape), epsilon = given.eps })
end)
