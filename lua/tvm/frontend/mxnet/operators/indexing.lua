-- MXNet's slices, gathers and sorts. An index may be a float.

local errors = require("tvm.runtime.errors")
local registry = require("tvm.frontend.mxnet.registry")
local shapes = require("tvm.topi.shapes")

local define = registry.define
local DTYPE = " dtype=float32" .. registry.DTYPES
local FAR = 1 << 62

define("slice crop", 1, "begin!bounds end!bounds step:bounds", function(node, given, x)
  local attrs = { begin = {}, stop = {}, strides = {} }
  for position, begin in ipairs(given.begin) do
    local stride = (given.step or {})[position] or 1
    attrs.strides[position], attrs.begin[position] = stride, begin or stride > 0 and 0 or -1
    attrs.stop[position] = given["end"][position] or stride > 0 and FAR or -FAR
  end
  return node:call("strided_slice", { x }, attrs)
end)

define("slice_axis", 1, "axis!int begin!int end:int", function(node, given, x)
  return node:composer():slice(x, given.axis, given.begin, given["end"] or FAR)
end)

define("slice_like", 2, "axes=()", function(node, given, x, like)
  for _, position in ipairs((shapes.positions(#given.axes > 0 and given.axes or nil, #x.shape))) do
    x = node:call("narrow", { x }, { axis = position - 1, length = like:dim(position - 1) })
  end
  return x
end)

local function places(node, indices, extent, mode)
  local ops = node:composer()
  indices = ops:cast(indices, "int64")
  if mode == "wrap" then
    return ops:call("floor_mod", { indices, ops:full({}, extent, "int64") })
  end
  if mode == "raise" then return indices end
  return ops:call("minimum",
    { ops:call("maximum", { indices, 0 }), ops:full({}, extent - 1, "int64") })
end

define("take", 2, "axis=0 mode=clip|wrap|raise", function(node, given, x, indices)
  return node:call("take", { x, places(node, indices, x:dim(given.axis), given.mode) },
    { axis = given.axis })
end)

define("Embedding", 2, "input_dim output_dim dtype sparse_grad", function(node, _, indices, weight)
  return node:call("take", { weight, places(node, indices, weight:dim(0), "clip") })
end)

define("pick", 2, "axis=-1 keepdims=false mode=clip|wrap", function(node, given, x, indices)
  local position, attrs = shapes.position(given.axis, #x.shape), { axis = given.axis }
  indices = node:reshape(places(node, indices, x.shape[position], given.mode),
    shapes.with(x.shape, position, 1))
  local picked = node:call("gather", { x, indices }, attrs)
  return (given.keepdims or #x.shape == 1) and picked or node:call("squeeze", { picked }, attrs)
end)

define("gather_nd", 2, "", function(node, _, x, indices)
  return node:call("gather_nd", { x, node:cast(indices, "int64") })
end)

define("one_hot", 1, "depth!int on_value=1.0 off_value=0.0" .. DTYPE, function(node, given, indices)
  local ops = node:composer()
  local classes = ops:call("arange", {}, { stop = given.depth, dtype = "int64" })
  local is_on = ops:call("equal",
    { ops:call("expand_dims", { ops:cast(indices, "int64") }, { axis = -1 }), classes })
  return ops:call("where", {
    is_on,
    ops:full({}, given.on_value, given.dtype),
    ops:full({}, given.off_value, given.dtype),
  })
end)

define("_unravel_index", 1, "shape!ints", function(node, given, x)
  return node:cast(node:call("unravel_index", { node:cast(x, "int64") }, given), x.dtype)
end)

define("sort", 1, "axis=-1 is_ascend:bool", function(node, given, x)
  return node:call("sort", { x }, given)
end)

define("argsort", 1, "axis=-1 is_ascend=true" .. DTYPE, function(node, given, x)
  return node:cast(
    node:call("argsort", { x }, { axis = given.axis, is_ascend = given.is_ascend }), given.dtype)
end)

define("topk", 1, "axis=-1 k=1 ret_typ=indices|value|both is_ascend=false" .. DTYPE,
  function(node, given, x)
    local values, indices = node:call("topk", { x }, {
      axis = given.axis,
      k = given.k > 0 and given.k or x:dim(given.axis),
      is_ascend = given.is_ascend,
    })
    indices = node:cast(indices, given.dtype)
    return given.ret_typ == "indices" and indices or values, indices
  end).outputs = 2

local function lengths_of(node, given)
  return given.use_sequence_length and node:cast(node:input(2), "int64") or nil
end

define("SequenceMask", { 1, 2 }, "use_sequence_length=false value=0.0 axis=0|1",
  function(node, given, x)
    local lengths = lengths_of(node, given)
    return lengths
        and node:call("sequence_mask", { x, lengths },
          { axis = given.axis, mask_value = given.value })
      or x
  end)

define("SequenceReverse", { 1, 2 }, "use_sequence_length=false axis=0|", function(node, given, x)
  local lengths = lengths_of(node, given)
  return lengths
    and node:call("reverse_sequence", { x, lengths }, { batch_axis = 1, seq_axis = 0 })
    or node:call("reverse", { x })
end)

define("SequenceLast", { 1, 2 }, "use_sequence_length=false axis=0|1", function(node, given, x)
  local ops, lengths = node:composer(), lengths_of(node, given)
  if #x.shape < 2 then errors.raise("needs axes for the time and the batch") end
  if not lengths then return ops:pick(x, given.axis, x:dim(given.axis) - 1) end
  local attrs = { batch_axis = 1 - given.axis, seq_axis = given.axis }
  return ops:pick(ops:call("reverse_sequence", { x, lengths }, attrs), given.axis, 0)
end)

define("ring_buffer", 2, "axis=0", function(node, given, x, buffer)
  return node:call("nn.fifo_buffer", { x, buffer }, given)
end)
