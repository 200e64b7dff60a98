-- MXNet's operators that make tensors, or change only their shapes.

local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local registry = require("tvm.frontend.mxnet.registry")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local define, MANY = registry.define, support.MANY
local DTYPE = " dtype=float32" .. registry.DTYPES

---0 keeps an axis, -1 is inferred, -2 keeps the rest, -3 merges two, and -4 splits one into the
---two extents that follow.
local function expand_codes(codes, old)
  local new, taken, position = {}, 0, 1
  local function next_dim()
    taken = taken + 1
    return old[taken]
      or errors.raise("shape %s needs more axes than %s", shapes.text(codes), shapes.text(old))
  end
  while position <= #codes do
    local code = codes[position]
    if code == -2 then
      while taken < #old do
        new[#new + 1] = next_dim()
      end
    elseif code == -4 then
      local whole, first, second = next_dim(), codes[position + 1], codes[position + 2]
      if not second or first == 0 or second == 0 then
        errors.raise("-4 needs two extents after it")
      end
      new[#new + 1] = first == -1 and whole // second or first
      new[#new + 1], position = second == -1 and whole // first or second, position + 2
    elseif code == 0 or code == -3 then
      new[#new + 1] = code == 0 and next_dim() or next_dim() * next_dim()
    else
      new[#new + 1], taken = code, taken + 1
    end
    position = position + 1
  end
  return new
end

define("Reshape reshape", 1, "shape!ints reverse=false keep_highest=false| target_shape=()",
  function(node, given, x)
    local order = given.reverse and shapes.reversed or function(list) return list end
    return node:reshape(x, order(expand_codes(order(given.shape), order(x.shape))))
  end)

define("reshape_like", 2, "lhs_begin=0 lhs_end:int rhs_begin=0 rhs_end:int",
  function(node, given, x, like)
    local function place(value, axis)
      return not axis and #value.shape or axis < 0 and axis + #value.shape or axis
    end
    local function part(value, first, stop)
      if first < 0 or stop > #value.shape then errors.raise("an axis is out of range") end
      return shapes.slice(value.shape, first + 1, stop)
    end
    return node:reshape(x, lists.join(part(x, 0, place(x, given.lhs_begin)),
      part(like, place(like, given.rhs_begin), place(like, given.rhs_end)),
      part(x, place(x, given.lhs_end), #x.shape)))
  end)

define("Flatten flatten", 1, "", function(node, _, x)
  return node:call("nn.batch_flatten", { x })
end)
define("shape_array", 1, "", function(node, _, x) return node:call("shape", { x }) end)

for name, declared in pairs({
  expand_dims = "axis!int",
  reverse = "axis!ints",
  flip = "axis!ints",
}) do
  define(name, 1, declared, function(node, given, x) return node:call(name, { x }, given) end)
end

define("tile", 1, "reps!ints", function(node, given, x)
  local rank = math.max(#given.reps, #x.shape)
  return node:call("tile", { node:reshape(x, extents.padded(x.shape, rank)) },
    { reps = extents.padded(given.reps, rank) })
end)

define("squeeze", 1, "axis:ints", function(node, given, x)
  if not given.axis then node.demands:on_extents(x.shape) end
  local result = node:call("squeeze", { x }, given)
  return dimensions.with_an_axis(node, result)
end)

define("repeat", 1, "repeats!int axis:int", function(node, given, x)
  return node:call("repeat", { given.axis and x or node:reshape(x, { -1 }) }, given)
end)

define("transpose", 1, "axes=()", function(node, given, x)
  return node:composer():transpose(x, #given.axes > 0 and given.axes or nil)
end)

define("SwapAxis swapaxes", 1, "dim1=0 dim2=0", function(node, given, x)
  local axes = shapes.axes_from(0, #x.shape)
  local first, second = shapes.position(given.dim1, #axes), shapes.position(given.dim2, #axes)
  axes[first], axes[second] = axes[second], axes[first]
  return node:composer():transpose(x, axes)
end)

for _, name in ipairs({ "depth_to_space", "space_to_depth" }) do
  define(name, 1, "block_size!int", function(node, given, x)
    return node:call("nn." .. name, { x }, given)
  end)
end

define("Concat concat _rnn_param_concat", { 1, MANY }, "num_args dim=1", function(node, given, ...)
  return node:composer():join({ ... }, given.dim)
end)

define("stack", { 1, MANY }, "num_args axis=0", function(node, given, ...)
  return node:call("stack", { ... }, { axis = given.axis })
end)

define("SliceChannel split", 1, "num_outputs!int axis=1 squeeze_axis=false",
  function(node, given, x)
    local count, whole, parts = given.num_outputs, x:dim(given.axis), {}
    if count < 1 then errors.raise("num_outputs must be positive") end
    local length = whole // count
    for part = 1, math.min(count, #node.output_names) do
      local sizes = { (part - 1) * length, length, (count - part) * length }
      parts[part] = node:call("split", { x }, { axis = given.axis, sizes = sizes, part = 1 })
      if given.squeeze_axis then
        parts[part] = node:call("squeeze", { parts[part] }, { axis = given.axis })
      end
    end
    return table.unpack(parts)
  end).outputs = MANY

local function stretch(node, x, axes, sizes)
  local shape = shapes.slice(x.shape, 1)
  if #axes ~= #sizes then errors.raise("it has %d axes, but %d sizes", #axes, #sizes) end
  for index, position in ipairs((shapes.positions(axes, #shape))) do
    if sizes[index] ~= 0 then shape[position] = sizes[index] end
  end
  return node:call("broadcast_to", { x }, { shape = shape })
end

define("broadcast_axis broadcast_axes", 1, "axis=() size=()", function(node, given, x)
  return stretch(node, x, given.axis, given.size)
end)

define("broadcast_to", 1, "shape!ints", function(node, given, x)
  return stretch(node, x, shapes.axes_from(0, #x.shape), given.shape)
end)

define("broadcast_like", 2, "lhs_axes:ints rhs_axes:ints", function(node, given, x, like)
  local all = shapes.axes_from(0, #x.shape)
  local sizes = lists.map(given.rhs_axes or all, function(axis) return like:dim(axis) end)
  return stretch(node, x, given.lhs_axes or all, sizes)
end)

define("Pad pad", 1, "mode=constant|edge|reflect pad_width!ints constant_value=0.0",
  function(node, given, x)
    return dimensions.pad(node, x, given.pad_width, given.mode, given.constant_value)
  end)

---The first state of a recurrent layer leaves its batch unknown, for MXNet to infer backwards. One
---row stands for them all, but only where each reader stretches it.
local function known_shape(node, shape)
  return lists.map(shape, function(dim)
    if dim > 0 then return dim end
    for _, reader in ipairs(node.source.readers or { { op = "" } }) do
      local op = reader.op
      if not (op == "RNN" or op == "FullyConnected" or op:find("^elemwise_")) then
        errors.raise("its shape %s has an unknown extent, and is no recurrent state",
          shapes.text(shape))
      end
    end
    return 1
  end)
end

for name, value in pairs({ _zeros = "0.0", _ones = "1.0", _full = "0.0" }) do
  define(name, 0, "shape!ints value=" .. value .. DTYPE, function(node, given)
    return node:composer():full(known_shape(node, given.shape), given.value, given.dtype)
  end)
end

local function progression(node, given, count, dtype)
  local ops = node:composer()
  if given["repeat"] < 1 then errors.raise("repeat must be positive") end
  local places = ops:call("arange", {}, { stop = count, dtype = "int64" })
  local steps = ops:cast(ops:call("floor_divide", { places, given["repeat"] }), "float64")
  return ops:cast(ops:add(ops:multiply(steps, relay.const(given.step, "float64")), given.start),
    dtype)
end

define("_arange", 0, "start=0.0 stop:float step=1.0 repeat=1 infer_range=false|" .. DTYPE,
  function(node, given)
    if not given.stop then
      given.start, given.stop = 0, given.start
    end
    local count = math.tointeger(-((given.start - given.stop) // given.step))
    return progression(node, given, (count or errors.raise("it has no end")) * given["repeat"],
      given.dtype)
  end)

define("_contrib_arange_like", 1, "start=0.0 step=1.0 repeat=1 axis:int", function(node, given, x)
  local shape = given.axis and { x:dim(given.axis) } or x.shape
  return node:reshape(progression(node, given, shapes.product(shape), x.dtype), shape)
end)
