-- The functions of keras.ops that only move elements.

local broadcasting = require("tvm.frontend.common.broadcasting")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local slices = require("tvm.frontend.common.tensorflow.slices")
local support = require("tvm.frontend.common.support")
local widen = require("tvm.frontend.common.tensorflow.sizes").widen

---@type table<string, tvm.KerasOperator>
local operations = {}

local function define(name, call, attributes, translate)
  operations["ops::" .. name] = { call = call, attributes = attributes, translate = translate }
  return operations["ops::" .. name]
end

---Those that are one of our operators, whose attribute has its own name.
for name, row in pairs({
  ExpandDims = { "expand_dims", "axis", "axis" },
  Flip = { "flip", "axis", "axis" },
  Squeeze = { "squeeze", "axis", "axis" },
  Tile = { "tile", "repeats", "reps" },
  Transpose = { "transpose", "axes", "axes" },
}) do
  define(name, "x", { [row[2]] = "ints" }, function(node, x)
    local setting = node.attributes[row[2]]
    if not setting and name == "Squeeze" then node.demands:on_units(x.shape) end
    return node:call(row[1], { x }, { [row[3]] = setting })
  end)
end

define("BroadcastTo", "x", { shape = "ints" }, function(node, x)
  local shape = node:required("shape")
  return node:call("broadcast_to", { broadcasting.against(node, x, shape) }, { shape = shape })
end)

-- In Keras 2 the new shape is an argument, which may hold tensors.
define("Reshape", "x shape?", { newshape = "ints" }, function(node, x, shape)
  local extents = shape and (relay.known_values(widen(node:cast(shape, "int64")))
    or errors.raise("the new shape depends on data"))
  return node:reshape(x, extents or node:required("newshape"))
end)

define("Shape", "x", { out_type = { "int32", "int64" } }, function(node, x)
  return node:cast(relay.shape_of(x), node.attributes.out_type)
end).is_internal = true

for name, op in pairs({ Concatenate = "concatenate", Stack = "stack" }) do
  define(name, "xs*", { axis = 0 }, function(node, parts)
    return node:call(op, node:promoted(parts), { axis = node.attributes.axis })
  end)
end

for name, value in pairs({ OnesLike = 1, ZerosLike = 0 }) do
  define(name, "x", { dtype = "string" }, function(node, x)
    return node:composer():full(x.shape, value, node.attributes.dtype or x.dtype)
  end)
end

define("Swapaxes", "x", { axis1 = "int", axis2 = "int" }, function(node, x)
  local order = shapes.axes_from(0, #x.shape)
  local a, b =
    shapes.position(node:required("axis1"), #order), shapes.position(node:required("axis2"), #order)
  order[a], order[b] = order[b], order[a]
  return node:composer():transpose(x, order)
end)

define("Moveaxis", "x", { source = "int", destination = "int" }, function(node, x)
  local order = shapes.axes_from(0, #x.shape)
  local place = shapes.position(node:required("destination"), #order)
  table.insert(order, place, table.remove(order, shapes.position(node:required("source"), #order)))
  return node:composer():transpose(x, order)
end)

local function flat_unless_axis(node, x)
  return node.attributes.axis and x or node:reshape(x, { -1 }), node.attributes.axis or 0
end

define("Repeat", "x", { repeats = "int", axis = "int" }, function(node, x)
  local data, axis = flat_unless_axis(node, x)
  return node:call("repeat", { data }, { axis = axis, repeats = node:required("repeats") })
end)

define("Take", "x indices", { axis = "int" }, function(node, x, indices)
  local data, axis = flat_unless_axis(node, x)
  indices = dtypes.is_integer(indices.dtype) and indices or node:cast(indices, "int32")
  return node:call("take", { data, indices }, { axis = axis })
end)

define("OneHot", "x", { num_classes = "int", axis = -1, dtype = { "float32" }, sparse = { false } },
  function(node, x)
    local ops, depth = node:composer(), node:required("num_classes")
    x = ops:cast(x, "int32")
    local places = ops:call("where", { ops:call("less", { x, 0 }), depth, x })
    return ops:call("one_hot", { places, ops:full({}, 1, "float32"), ops:full({}, 0, "float32") },
      { depth = depth, axis = node.attributes.axis })
  end)

define("TopK", "x", { k = 1, sorted = true, is_stable = true }, function(node, x)
  return node:call("topk", { x }, { k = node.attributes.k, dtype = "int32" })
end).outputs = 2

define("Pad", "x", { pad_width = "ints", constant_values = 0.0,
  mode = { "constant", "reflect", "symmetric" } }, function(node, x)
  local widths, before, after = node:required("pad_width"), {}, {}
  if #widths ~= 1 and #widths ~= 2 and #widths ~= 2 * #x.shape then
    errors.raise("pad_width has %d entries for %d axes", #widths, #x.shape)
  end
  for position in ipairs(x.shape) do
    before[position] = widths[(2 * position - 2) % #widths + 1]
    after[position] = widths[(2 * position - 1) % #widths + 1]
  end
  return node:call("nn.pad", { x }, { pad_before = before, pad_after = after,
    pad_mode = node.attributes.mode, pad_value = node.attributes.constant_values })
end).call = "x constant_values"

local MOST_PARTS = 4096

-- keras.ops takes a count, or the places of the cuts. TensorFlow takes a count, or the sizes.
define("Split", "x", { indices_or_sections = "any", axis = 0 }, function(node, x)
  local given, axis = node:required("indices_or_sections"), node.attributes.axis
  local extent, sizes, start = x:dim(axis), {}, 0
  if math.type(given) == "integer" and given >= 1 and given <= MOST_PARTS then
    for position = 1, given do sizes[position] = extent // given end
    return table.unpack(node:split(x, axis, sizes))
  end
  for position, entry in ipairs(shapes.dims(given, "the parts")) do
    sizes[position] = node:is_modern() and entry - start or entry
    start = start + sizes[position]
  end
  if node:is_modern() then sizes[#sizes + 1] = extent - start end
  return table.unpack(node:split(x, axis, lists.map(sizes, function(size)
    return size == -1 and extent - start - 1 or size
  end)))
end).outputs = support.MANY

local function bound_of(node, given, default)
  if not given or math.type(given) == "integer" then return given or default end
  local value = widen(node:cast(node:operand(given), "int64"))
  return (relay.known_values(value) or { value })[1]
end

local function is_ellipsis(entry)
  return type(entry) == "table" and entry.class_name == "__ellipsis__"
end

---Keras 3 wraps a slice, and Keras 2 leaves it a bare dictionary.
local function slice_in(node, entry)
  if type(entry) ~= "table" or node.is_input(entry) or #entry > 0 then return nil end
  if entry.class_name == "__slice__" and type(entry.config) == "table" then return entry.config end
  return not entry.class_name and entry or nil
end

local function cut(node, x, axis, slice)
  local stride = bound_of(node, slice.step, 1)
  if math.type(stride) ~= "integer" or stride == 0 then
    errors.raise("a step must be a constant")
  end
  if not (slice.start or slice.stop) and stride == 1 then return x end
  return slices.cut(node, x, axis, bound_of(node, slice.start, stride > 0 and 0 or -1),
    bound_of(node, slice.stop, stride > 0 and 1 << 62 or -(1 << 62)), stride)
end

define("GetItem", "x key!", nil, function(node, x, key)
  local entries, axis = type(key) == "table" and #key > 0 and key or { key }, 0
  for position, entry in ipairs(entries) do
    local slice = slice_in(node, entry)
    if is_ellipsis(entry) then
      axis = #x.shape
      for later = position + 1, #entries do axis = axis - (entries[later] and 1 or 0) end
    elseif not entry then
      x, axis = node:expanded(x, axis), axis + 1
    elseif slice then
      x, axis = cut(node, x, axis, slice), axis + 1
    elseif math.type(entry) == "integer" then
      x = slices.pick(node, x, axis, entry)
    else
      errors.raise("an index must be an integer, a slice, None or an ellipsis")
    end
  end
  return x
end)

return operations
