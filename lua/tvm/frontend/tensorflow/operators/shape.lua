-- TensorFlow's operators that reshape, reorder, join, repeat, pad and fill.

local ascii = require("tvm.runtime.ascii")
local computed = require("tvm.frontend.common.computed")
local dimensions = require("tvm.frontend.common.dimensions")
local family = require("tvm.frontend.tensorflow.family")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local shaping = require("tvm.frontend.common.tensorflow.shaping")
local sizes = require("tvm.frontend.common.tensorflow.sizes")

local operators, define = family()

local SEVERAL = { 1, math.huge }
local INDEX_TYPE = { out_type = { "int32", "int64" } }

-- The reader makes any other constant an initializer. This one has only its first elements.
define("Const", 1, function(node, start)
  local shape = node:required("shape")
  if start:dim(0) == 1 then
    return node:call("broadcast_to", { node:reshape(start, {}) }, { shape = shape })
  end
  return node:reshape(node:call("nn.pad", { start },
    { pad_before = { 0 }, pad_after = { shapes.product(shape) - start:dim(0) },
      pad_mode = "edge" }), shape)
end, { shape = "ints" })

local function shape_of(node, x) return node:cast(relay.shape_of(x), node.attributes.out_type) end

define("Shape", 1, shape_of, INDEX_TYPE)
define("ShapeN", SEVERAL, function(node)
  return table.unpack(lists.map(node.inputs, function(x) return shape_of(node, x) end))
end, INDEX_TYPE).parts = "N"
define("Size", 1, function(node, x)
  return node:cast(relay.dims({ shapes.product(x.shape) }, {}), node.attributes.out_type)
end, INDEX_TYPE)
define("Rank", 1, function(_, x) return relay.const(#x.shape, "int32") end)

define("Reshape", 2, function(node, x) return computed.reshape(node, x, true) end)
define("ExpandDims", 2, function(node, x)
  return node:call("expand_dims", { x }, { axis = node:integer(2) })
end)
define("Squeeze", 1, function(node, x)
  return computed.squeeze(node, x, node.attributes.squeeze_dims)
end, { squeeze_dims = "ints" })
define("Transpose", 2, function(node, x) return node:composer():transpose(x, node:integers(2)) end)
define("ReverseV2", 2, function(node, x)
  return node:call("flip", { x }, { axis = node:integers(2) })
end)
define("ReverseSequence", 2, function(node)
  return node:call("reverse_sequence", node.inputs,
    { batch_axis = node.attributes.batch_dim, seq_axis = node:required("seq_dim") })
end, { batch_dim = 0, seq_dim = "int" })

define("Concat", { 2, math.huge }, function(node)
  return node:composer():join(node:inputs_from(2), node:integer(1))
end)
define("ConcatV2", { 2, math.huge }, function(node)
  local count = #node.inputs
  return node:composer():join(shapes.slice(node.inputs, 1, count - 1), node:integer(count))
end)
define("Pack", SEVERAL, function(node)
  return node:call("stack", node.inputs, { axis = node.attributes.axis })
end, { axis = 0 })

define("Tile", 2, function(node, x) return node:call("tile", { x }, { reps = node:sizes(2) }) end)
define("BroadcastTo", 2, shaping.broadcast_to)
define("BroadcastArgs", 2, shaping.broadcast_shapes)

local function pad(node, x, _, fill)
  local attrs = shaping.padding_of(node, x)
  attrs.pad_mode = attrs.pad_mode and ascii.lower(attrs.pad_mode)
  return computed.pad(node, x, attrs, fill)
end

define("Pad", 2, pad)
define("PadV2", 3, pad)
define("MirrorPad", 2, pad, { mode = { "REFLECT", "SYMMETRIC" } })

define("Fill", 2, shaping.fill)
define("Range", 3, function(node, first, limit, delta)
  if first.dtype ~= "int32" then return computed.range(node, first, limit, delta) end
  local function wide(value) return node:cast(sizes.widen(value), "int64") end
  return node:cast(computed.range(node, wide(first), wide(limit), wide(delta)), first.dtype)
end)

for name, value in pairs({ ZerosLike = 0, OnesLike = 1 }) do
  define(name, 1, function(node, x) return node:composer():full(x.shape, value, x.dtype) end)
end

for name, op in pairs({ RandomUniform = "random.uniform",
  RandomStandardNormal = "random.normal" }) do
  define(name, 1, function(node)
    return node:call(op, { shaping.random_key(node) },
      { shape = node:sizes(1), dtype = node:required("dtype") })
  end, { dtype = "type", seed = 0, seed2 = 0 })
end

define("MatrixBandPart", 3, function(node, x)
  return dimensions.band(node, x, node:integer(2), node:integer(3))
end)

return operators
