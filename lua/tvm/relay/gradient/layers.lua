-- Gradient rules of the layers that training spends its time in.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local operator = require("tvm.topi.operator")
local relay = require("tvm.relay")
local rules = require("tvm.relay.gradient.rules")
local shapes = require("tvm.topi.shapes")
local tables = require("tvm.tables")

local define, collapse, reshape = rules.define, rules.collapse, rules.reshape

---A weight's gradient is summed in at most this many parts, each of at least so many places.
local MOST_PARTS, LEAST_PLACES = 8, 512

define("nn.relu", function(dy, y) return relay.where(y:le(0), 0, dy) end)
define("nn.softplus", function(dy, _, _, x) return dy * relay.sigmoid(x) end)

rules.define_as("nn.mish", function(_, x) return x * relay.tanh(relay.nn.softplus(x)) end)

local function total(x, axis) return relay.sum(x, { axis = axis, keepdims = true }) end

define("nn.softmax nn.masked_softmax", function(dy, y, attrs)
  return y * (dy - total(dy * y, attrs.axis))
end)

define("nn.log_softmax", function(dy, y, attrs)
  return dy - relay.exp(y) * total(dy, attrs.axis)
end)

-- ---- Normalisations ----

---`gamma` and `beta` broadcast to x once they have the shape that `spread` gives.
local function define_norm(name, axes_of, spread)
  local function mean(x, attrs)
    return relay.mean(x, { axis = axes_of(x, attrs), keepdims = true })
  end
  local function widened(x) return x:astype(dtypes.working(x.dtype)) end
  local function standardized(x, attrs)
    local deviation = widened(x) - mean(widened(x), attrs)
    local scale = relay.rsqrt(mean(deviation * deviation, attrs) + attrs.epsilon)
    return deviation * scale, scale
  end
  local function summed_for(vector, terms)
    return reshape(collapse(terms, spread(vector).shape), vector.shape):astype(vector.dtype)
  end
  define(name, function(dy, _, attrs, x, gamma)
    local unit, scale = standardized(x, attrs)
    local pull = widened(dy) * spread(gamma):astype(unit.dtype)
    return ((pull - mean(pull, attrs) - unit * mean(pull * unit, attrs)) * scale):astype(x.dtype)
  end, function(dy, _, attrs, x, gamma)
    return summed_for(gamma, widened(dy) * standardized(x, attrs))
  end, function(dy, _, _, _, _, beta) return summed_for(beta, widened(dy)) end)
end

local function as_it_is(x) return x end

define_norm("nn.layer_norm", function(_, attrs) return attrs.axis end, as_it_is)
define_norm("nn.instance_norm",
  function(x, attrs) return layout.spatial_axes(attrs.layout, #x.shape) end, as_it_is)

-- ---- Products ----

local function as_rows(x)
  return reshape(x, { shapes.product(shapes.slice(x.shape, 1, #x.shape - 1)), x:dim(-1) })
end

local function swapped(x)
  local axes, rank = shapes.axes_from(0, #x.shape), #x.shape
  axes[rank - 1], axes[rank] = axes[rank], axes[rank - 1]
  return relay.transpose(x, { axes = axes })
end

---In the dtype of `like`, whatever the factors' are.
local function product(a, b, like)
  return relay.matmul(a, b:astype(a.dtype)):astype(like.dtype)
end

define("nn.dense",
  function(dy, _, _, x, weight) return product(dy, weight, x) end,
  function(dy, _, _, x, weight) return product(swapped(as_rows(dy)), as_rows(x), weight) end)

---The gradient and the factors, with vectors made into matrices.
local function as_matrices(dy, a, b)
  if #b.shape == 1 then
    dy, b = relay.expand_dims(dy, { axis = -1 }), relay.expand_dims(b, { axis = -1 })
  end
  if #a.shape > 1 then return dy, a, b end
  return relay.expand_dims(dy, { axis = -2 }), relay.expand_dims(a, { axis = 0 }), b
end

define("matmul", function(dy, _, _, a, b)
  local head, left, right = as_matrices(dy, a, b)
  return reshape(collapse(product(head, swapped(right), a), left.shape), a.shape)
end, function(dy, _, _, a, b)
  local head, left, right = as_matrices(dy, a, b)
  if #right.shape == 2 then head, left = as_rows(head), as_rows(left) end
  return reshape(collapse(product(swapped(left:astype(dy.dtype)), head, b), right.shape), b.shape)
end)

-- ---- Windows, which are channels-last by now ----

---A window states conditions on open sizes, which it may do only within an operator.
local function window_of(x, weight, attrs)
  return (operator.apply("copy", { x }, nil, function()
    return Window.new(x, shapes.slice(weight.shape, 3), attrs)
  end)) --[[@as tvm.Window]]
end

local function data_gradient(dy, _, attrs, x, weight)
  local window = window_of(x, weight, attrs)
  local before = window:map(function(axis) return axis.before end)
  local after = window:map(function(axis) return axis.after end)
  local op = ("nn.conv%dd_transpose"):format(#before)
  return relay.call(op, { dy, weight:astype(dy.dtype) }, {
    strides = attrs.strides,
    dilation = attrs.dilation,
    groups = attrs.groups,
    layout = attrs.layout,
    padding = lists.join(before, after),
    output_padding = window:map(function(axis)
      local reach = (axis.taps - 1) * axis.dilation + 1
      return arith.simplify((axis.size + axis.before + axis.after - reach) % axis.stride)
    end),
  }):astype(x.dtype)
end

---Only the shapes decide, so that the result is the same for any number of threads.
local function parts_for(dy)
  local batch, places = dy:dim(0), shapes.product(shapes.slice(dy.shape, 1, #dy.shape - 1))
  if type(places) ~= "number" then return 1 end
  for parts = math.min(MOST_PARTS, places // LEAST_PLACES), 2, -1 do
    if batch % parts == 0 then return parts end
  end
  return 1
end

local function weight_gradient(dy, _, attrs, x, weight)
  local rank = #weight.shape
  local parts = relay.nn.conv_weight_grad(dy, x:astype(dy.dtype), {
    taps = shapes.slice(weight.shape, 3),
    strides = attrs.strides,
    padding = attrs.padding,
    dilation = attrs.dilation,
    groups = attrs.groups,
    parts = parts_for(dy),
  })
  local axes = lists.join({ rank - 1, rank - 2 }, shapes.axes_from(0, rank - 2))
  local sum = collapse(parts, shapes.slice(parts.shape, 2))
  return relay.transpose(sum, { axes = axes }):astype(weight.dtype)
end

define("nn.conv1d nn.conv2d nn.conv3d", data_gradient, weight_gradient)

-- The first maximum of a window gets all of its gradient.
local function max_pool_gradient(step)
  local window = tables.with(step.attrs)
  window.layout = nil
  local taps = make.call("nn.max_pool_taps", { step.args[1], step.results[1] }, window)
  return rules.through(step, function(_, x)
    return make.call("nn.pick_taps", { x, taps }, window)
  end)
end

for count = 1, 3 do rules.by_name[("nn.max_pool%dd"):format(count)] = max_pool_gradient end
