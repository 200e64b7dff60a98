-- Core ML's layers on the last three axes: channels, height and width.

local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local registry = require("tvm.frontend.coreml.registry")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local function define(name, declared, run)
  registry.define(name, 1, declared, function(node, given, x)
    return node:on_images(x, function(images) return run(node, given, images) end)
  end)
end

define("batchnorm",
  [[channels=0 computeMeanVar=false instanceNormalization=false epsilon=1e-5 gamma beta mean
    variance]],
  function(node, given, x)
    local function vector(name) return node:weights(given[name], { given.channels }) end
    local args, attrs = { x, vector("gamma"), vector("beta") }, { epsilon = given.epsilon }
    if given.computeMeanVar and given.instanceNormalization then
      return node:call("nn.instance_norm", args, attrs)
    end
    local moments = given.computeMeanVar
        and { node:call("mean_variance", { x }, { axis = { 0, 2, 3 } }) }
      or { vector("mean"), vector("variance") }
    return node:call("nn.batch_norm", lists.join(args, moments), attrs)
  end)

define("mvn", "acrossChannels=false normalizeVariance=false epsilon=1e-6", function(node, given, x)
  local ops, axes = node:composer(), shapes.axes_from(given.acrossChannels and 1 or 2, 4)
  local mean, variance = ops:call("mean_variance", { x }, { axis = axes, keepdims = true })
  x = ops:subtract(x, mean)
  return given.normalizeVariance
    and ops:divide(x, ops:call("sqrt", { ops:add(variance, given.epsilon) }))
    or x
end)

define("l2normalize", "epsilon=1e-6", function(node, given, x)
  local ops = node:composer()
  local total = ops:call("sum", { ops:multiply(x, x) }, { axis = { 1, 2, 3 }, keepdims = true })
  return ops:divide(x, ops:call("sqrt", { ops:add(total, given.epsilon) }))
end)

define("lrn", "alpha=0.0 beta=0.0 localSize!int k=1.0", function(node, given, x)
  return node:call("nn.lrn", { x },
    { size = given.localSize, alpha = given.alpha, beta = given.beta, bias = given.k })
end)

local function spread(node, stored, shape)
  return node:weights(stored, #shape == 1 and { shape[1], 1, 1 } or shape)
end

define("bias", "shape!ints bias", function(node, given, x)
  return node:call("add", { x, spread(node, given.bias, given.shape) })
end)

define("scale", "shapeScale!ints scale hasBias=false shapeBias=(1) bias", function(node, given, x)
  x = node:call("multiply", { x, spread(node, given.scale, given.shapeScale) })
  return given.hasBias and node:call("add", { x, spread(node, given.bias, given.shapeBias) }) or x
end)

local function borders(amounts, sign)
  local before, after = { 0, 0, 0, 0 }, { 0, 0, 0, 0 }
  for number, edges in ipairs(amounts and amounts.borderAmounts or {}) do
    before[number + 2], after[number + 2] =
      sign * (edges.startEdgeSize or 0), sign * (edges.endEdgeSize or 0)
  end
  return { pad_before = before, pad_after = after }
end

define("padding", "constant reflection replication paddingAmounts", function(node, given, x)
  local attrs = borders(given.paddingAmounts, 1)
  attrs.pad_mode = given.reflection and "reflect" or given.replication and "edge" or "constant"
  attrs.pad_value = given.constant and given.constant.value
  return node:call("nn.pad", { x }, attrs)
end)

registry.define("crop", { 1, 2 }, "cropAmounts offset=(0,0)", function(node, given, x, like)
  if not like then
    return node:on_images(x, function(images)
      return node:call("nn.pad", { images }, borders(given.cropAmounts, -1))
    end)
  end
  for number, axis in ipairs({ -2, -1 }) do
    x = node:call("narrow", { x },
      { axis = axis, begin = given.offset[number], length = like:dim(axis) })
  end
  return x
end)

local GRIDS = { [0] = "asymmetric", "align_corners", "half_pixel" }

define("upsample",
  "scalingFactor=(1,1) fractionalScalingFactor:floats mode=0|1 linearUpsampleMode=0|1|2",
  function(node, given, x)
    local attrs = {
      scales = given.scalingFactor,
      method = given.mode == 1 and "linear" or "nearest",
      rounding_method = "floor",
    }
    attrs.coordinate_transformation_mode = GRIDS[given.mode == 1 and given.linearUpsampleMode or 0]
    if given.fractionalScalingFactor then
      attrs.scales, attrs.size = nil, {}
      for number, scale in ipairs(given.fractionalScalingFactor) do
        attrs.size[number] = dimensions.scaled(node, x:dim(number + 1), scale)
      end
    end
    return node:call("image.resize", { x }, attrs)
  end)

define("resizeBilinear", "targetSize=(1,1) mode", function(node, given, x)
  local method = given.mode and given.mode.samplingMethod or 0
  if method < 0 or method > 2 or method == 1 and math.min(table.unpack(given.targetSize)) == 1 then
    errors.raise("sampling method %d is not supported for the size %s", method,
      shapes.text(given.targetSize))
  end
  return node:call("image.resize", { x },
    { size = given.targetSize, coordinate_transformation_mode = GRIDS[method == 2 and 0 or 1] })
end)

define("reorganizeData", "mode=0|1|2 blockSize!int", function(node, given, x)
  return node:call(given.mode == 0 and "nn.space_to_depth" or "nn.depth_to_space", { x },
    { block_size = given.blockSize, mode = given.mode == 2 and "CRD" or "DCR" })
end)

define("flatten", "mode=0|1", function(node, given, x)
  if given.mode == 1 then x = node:composer():transpose(x, { 0, 2, 3, 1 }) end
  return node:reshape(x, { x:dim(0), shapes.product(shapes.slice(x.shape, 2)), 1, 1 })
end)

registry.define("slice", 1, "startIndex=0 endIndex=0 stride=1 axis=0|1|2", function(node, given, x)
  return node:call("strided_slice", { x }, {
    axes = given.axis - 3,
    begin = given.startIndex,
    stop = given.endIndex,
    strides = given.stride,
  })
end)

-- A shape of four entries starts with the sequence.
registry.define("reshape", 1, "targetShape!ints mode=0|1", function(node, given, x)
  local ops, shape = node:composer(), given.targetShape
  if #shape ~= 3 and #shape ~= 4 or #x.shape < 3 then
    errors.raise("its shapes must be those of images")
  end
  local leading, channels, height, width =
    shapes.slice(x.shape, 1, #x.shape - 3), table.unpack(shape, #shape - 2)
  if #shape == 4 then leading[1] = shape[1] end
  if given.mode == 0 then
    return ops:reshape(x, lists.join(leading, { channels, height, width }))
  end
  local last = node:on_images(x, function(images) return ops:transpose(images, { 0, 2, 3, 1 }) end)
  return node:on_images(ops:reshape(last, lists.join(leading, { height, width, channels })),
    function(images) return ops:transpose(images, { 0, 3, 1, 2 }) end)
end)

-- Its axes are the sequence and the last three.
registry.define("permute", 1, "axis=(0,1,2,3)", function(node, given, x)
  if #x.shape ~= 5 then return node:composer():transpose(x, given.axis) end
  local axes = lists.map(given.axis, function(axis) return axis > 0 and axis + 1 or axis end)
  return node:composer():transpose(x, shapes.inserted(axes, 2, 1))
end)

registry.define("concat", { 1, support.MANY }, "sequenceConcat=false", function(node, given, ...)
  return node:composer():join({ ... }, given.sequenceConcat and 0 or -3)
end)

registry.define("split", 1, "nOutputs", function(node, _, x)
  local length = x:dim(-3) // math.max(#node.output_names, 1)
  return table.unpack(node:split(x, -3, lists.map(node.output_names, function() return length end)))
end).outputs = support.MANY

registry.define("sequenceRepeat", 1, "nRepetitions=1", function(node, given, x)
  return node:call("tile", { x },
    { reps = shapes.with(lists.map(x.shape, function() return 1 end), 1, given.nRepetitions) })
end)

registry.define("loadConstant", 0, "shape!ints data", function(node, given)
  return node:weights(given.data, lists.join({ 1, 1 }, given.shape))
end)
