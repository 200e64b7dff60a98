-- Normalisations: (x - mean) / sqrt(variance + epsilon) * gamma + beta.

local Reduction = require("tvm.topi.reduction")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function expect_floats(...)
  for _, tensor in ipairs({ ... }) do dtypes.expect("float", tensor) end
end

-- A reader of the value that a vector holds for each channel, in x's working precision.
local function per_channel(x, position, vector, name)
  local context = ("%s %s does not fit axis %d of %s"):format(
    name, shapes.text(vector.shape), position - 1, shapes.text(x.shape))
  if #vector.shape ~= 1 then errors.raise("%s", context) end
  shapes.unify(vector.shape[1], x.shape[position], context)
  return function(index) return vector(index[position]):astype(dtypes.working(x.dtype)) end
end

-- Readers of the mean and the variance of x over some axes.
local function moments(name, x, axis)
  local reduction = Reduction.new(x.shape, axis)
  local function element(index) return dtypes.widen(shapes.read(x, index)) end
  local function average(total) return dtypes.average(total, reduction.count) end
  local mean = reduction:compute(name .. "_mean", te.sum, element, average)
  local variance = reduction:compute(name .. "_variance", te.sum, function(index)
    local deviation = element(index) - reduction:read(mean, index)
    return deviation * deviation
  end, average)
  return function(index) return reduction:read(mean, index) end,
    function(index) return reduction:read(variance, index) end
end

local function normalized(name, x, epsilon, gamma, beta, mean, variance)
  return shapes.compute(name, x.shape, function(index)
    local deviation = dtypes.widen(shapes.read(x, index)) - mean(index)
    local scale = gamma(index) / tir.sqrt(variance(index) + epsilon)
    return (deviation * scale + beta(index)):astype(x.dtype)
  end)
end

operator.define("nn.batch_norm", {
  attrs = { axis = 1, epsilon = 1e-5 },
  check = function(x, gamma, beta, mean, variance)
    expect_floats(x, gamma, beta, mean, variance)
  end,
  compute = function(x, gamma, beta, mean, variance, attrs)
    local position = shapes.position(attrs.axis, #x.shape)
    return normalized("batch_norm", x, attrs.epsilon,
      per_channel(x, position, gamma, "gamma"), per_channel(x, position, beta, "beta"),
      per_channel(x, position, mean, "mean"), per_channel(x, position, variance, "variance"))
  end,
})

operator.define("nn.instance_norm", {
  attrs = { epsilon = 1e-5, layout = layout.attribute },
  check = function(x, gamma, beta) expect_floats(x, gamma, beta) end,
  compute = function(x, gamma, beta, attrs)
    local rank = #x.shape
    local position = shapes.position(attrs.layout == "channels_first" and 1 or -1, rank)
    return normalized("instance_norm", x, attrs.epsilon,
      per_channel(x, position, gamma, "gamma"), per_channel(x, position, beta, "beta"),
      moments("instance_norm", x, layout.spatial_axes(attrs.layout, rank)))
  end,
})

-- `axis` is one axis or a list; gamma and beta broadcast to the shape of x.
operator.define("nn.layer_norm", {
  attrs = { axis = -1, epsilon = 1e-5 },
  check = function(x, gamma, beta) expect_floats(x, gamma, beta) end,
  compute = function(x, gamma, beta, attrs)
    local function broadcast(tensor)
      shapes.expect_broadcast(tensor.shape, x.shape)
      return function(index)
        local value = shapes.read(tensor, shapes.broadcast_index(tensor.shape, index))
        return value:astype(dtypes.working(x.dtype))
      end
    end
    return normalized("layer_norm", x, attrs.epsilon, broadcast(gamma), broadcast(beta),
      moments("layer_norm", x, attrs.axis))
  end,
})
