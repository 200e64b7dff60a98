-- Core ML's layers that make tensors of any rank, or change only their shapes.

local computed = require("tvm.frontend.common.computed")
local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local registry = require("tvm.frontend.coreml.registry")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local define, MANY = registry.define, support.MANY

local function reshape(node, _, shape, x) return node:reshape(x, shape) end
local function stretch(node, _, shape, x)
  return node:call("broadcast_to", { x }, { shape = shape })
end
local function fill(node, given, shape)
  return node:composer():full(shape, given.value, "float32")
end

-- Each takes its shape from an attribute, from another tensor's, or from a tensor's elements.
for name, run in pairs({ reshape = reshape, broadcastTo = stretch, fill = fill }) do
  local count = run == fill and 0 or 1
  define(name .. "Static", count, "value=0.0 targetShape!ints", function(node, given, x)
    return run(node, given, given.targetShape, x)
  end)
  define(name .. "Like", count + 1, "value=0.0", function(node, given, x, like)
    return run(node, given, (like or x).shape, x)
  end)
  define(name .. "Dynamic", count + 1, "value=0.0", function(node, given, x, sizes)
    if run ~= reshape then return run(node, given, node:sizes_in(sizes or x), x) end
    node.inputs[2] = node:cast(sizes, "int64")
    return computed.reshape(node, x, true)
  end)
end

define("rankPreservingReshape", 1, "targetShape!ints", function(node, given, x)
  return node:call("reshape", { x }, { newshape = given.targetShape })
end)

define("loadConstantND", 0, "shape!ints data", function(node, given)
  return node:weights(given.data, given.shape)
end)
define("getShape", 1, "", function(node, _, x)
  return node:cast(node:call("shape", { x }), "float32")
end)
define("flattenTo2D", 1, "axis=0", function(node, given, x)
  return node:call("nn.batch_flatten", { x }, { axis = given.axis })
end)
define("transpose", 1, "axes!ints", function(node, given, x)
  return node:composer():transpose(x, given.axes)
end)
define("expandDims", 1, "axes!ints", function(node, given, x)
  return node:call("expand_dims", { x }, { axis = given.axes })
end)

define("squeeze", 1, "axes:ints squeezeAll=false", function(node, given, x)
  if given.squeezeAll then node.demands:on_extents(x.shape) end
  return node:with_an_axis(
    node:call("squeeze", { x }, { axis = not given.squeezeAll and given.axes or nil }))
end)

define("tile", { 1, 2 }, "reps=(1)", function(node, given, x, counts)
  return node:call("tile", { x }, { reps = counts and node:sizes_in(counts) or given.reps })
end)

define("stack", { 1, MANY }, "axis=0", function(node, given, ...)
  return node:call("stack", { ... }, { axis = given.axis })
end)

define("concatND", { 1, MANY }, "axis=0 interleave=false", function(node, given, x, ...)
  if not given.interleave then return node:composer():join({ x, ... }, given.axis) end
  local position = shapes.position(given.axis, #x.shape)
  return node:reshape(node:call("stack", { x, ... }, { axis = position }),
    shapes.with(x.shape, position, x.shape[position] * (select("#", ...) + 1)))
end)

-- Without sizes, the first parts take what does not divide.
define("splitND", 1, "axis=0 numSplits splitSizes:ints", function(node, given, x)
  local sizes, count = given.splitSizes or {}, #node.output_names
  for part = 1, given.splitSizes and 0 or count do
    sizes[part] = (x:dim(given.axis) + count - part) // count
  end
  return table.unpack(node:split(x, given.axis, sizes))
end).outputs = MANY

define("reverse", 1, "reverseDim=()", function(node, given, x)
  local axes = {}
  for position, is_reversed in ipairs(given.reverseDim) do
    axes[#axes + 1] = is_reversed and position - 1 or nil
  end
  return #axes > 0 and node:call("reverse", { x }, { axis = axes }) or x
end)

define("constantPad", 1, "value=0.0 padAmounts!ints padToGivenOutputSizeMode=false|",
  function(node, given, x)
    return dimensions.pad(node, x, given.padAmounts, "constant", given.value)
  end)

define("rangeStatic", 0, "startValue=0.0 endValue=0.0 stepSizeValue!float", function(node, given)
  return node:call("arange", {},
    { start = given.startValue, stop = given.endValue, step = given.stepSizeValue })
end)

define("rangeDynamic", { 1, 3 }, "startValue=0.0 stepSizeValue=0.0",
  function(node, given, stop, start, step)
    local ops = node:composer()
    if not step and given.stepSizeValue == 0 then errors.raise("its step is 0") end
    start, step = start or given.startValue, step or given.stepSizeValue
    local count =
      ops:call("maximum", { ops:call("ceil", { ops:divide(ops:subtract(stop, start), step) }), 0 })
    return ops:add(ops:multiply(ops:call("arange", {}, { stop = node:sizes_in(count)[1] }), step),
      start)
  end)

local function triangle(node, x, diagonal, is_upper)
  return node:call("trilu", { x, node:composer():full({}, diagonal, "int64") },
    { upper = is_upper })
end

for name, is_upper in pairs({ upperTriangular = true, lowerTriangular = false }) do
  define(name, 1, "k=0", function(node, given, x) return triangle(node, x, given.k, is_upper) end)
end

define("matrixBandPart", 1, "numLower=0 numUpper=0", function(node, given, x)
  return dimensions.band(node, x, given.numLower, given.numUpper)
end)
