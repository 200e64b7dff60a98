-- Operators whose shape, bounds or fill are tensors, which may be known now or only in a run.

local dtypes = require("tvm.topi.dtypes")
local equal = require("tvm.relay.extents").equal
local known_values = require("tvm.relay.known_values")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

local computed = {}

local LARGEST_STEP = 1 << 48

---Whether an extent of a new shape is open, and might stand for another.
local function is_ambiguous(x, position, extent)
  return type(extent) ~= "number" and not (x.shape[position] and equal(extent, x.shape[position]))
end

local function can_take_as_is(node, x, newshape)
  for position, extent in ipairs(newshape) do
    if is_ambiguous(x, position, extent) then return node.demands:assume("reshape") end
  end
  return true
end

---A new shape that a run gives, whose 0 and -1 are resolved before it is read.
local function shape_from_tensor(node, x, allowzero)
  local wanted, own = node:cast(node:reshape(node:fixed(2), { -1 }), "int64"), {}
  for position = 1, wanted:dim(0) do own[position] = x.shape[position] or 0 end
  local kept = allowzero and wanted or relay.where(relay.equal(wanted, 0), relay.dims(own), wanted)
  local is_inferred = relay.equal(kept, -1)
  local rest = relay.dims({ shapes.product(x.shape) }, {})
    // relay.prod(relay.where(is_inferred, 1, kept))
  local shape = node:read_sizes(relay.where(is_inferred, rest, kept))
  for position, known in ipairs(known_values.partly(wanted)) do
    local is_resolved = known and known ~= -1
      and not (is_ambiguous(x, position, known) and not node.demands:assume("reshape"))
    if known == 0 and not allowzero then known = own[position] end
    if is_resolved then shape[position] = known end
  end
  return shape
end

---Reshape to the node's second input, in which -1 is inferred.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param allowzero boolean Otherwise a 0 keeps that dimension.
---@return tvm.Value
function computed.reshape(node, x, allowzero)
  local attrs = { newshape = relay.known_values(node.inputs[2]), allowzero = allowzero }
  if attrs.newshape and can_take_as_is(node, x, attrs.newshape) then
    return node:call("reshape", { x }, attrs)
  end
  return node:reshape(x, shape_from_tensor(node, x, allowzero))
end

---One axis of a slice whose bounds are int64 scalars that a run gives.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param axis integer
---@param begin tvm.Value
---@param stop tvm.Value
---@param stride integer
---@return tvm.Value
function computed.slice(node, x, axis, begin, stop, stride)
  stride = math.max(-LARGEST_STEP, math.min(stride, LARGEST_STEP))
  local extent, is_forward = x:dim(axis), stride > 0
  local function clamped(bound, low, high)
    local from_start = relay.where(relay.less(bound, 0), bound + extent, bound)
    return relay.maximum(relay.minimum(from_start, high), low)
  end
  local highest = is_forward and extent or extent - 1
  local first = clamped(begin, 0, highest)
  local span = clamped(stop, is_forward and 0 or -1, highest) - first
  local count = relay.minimum(relay.maximum(-(-span // stride), 0), extent)
  local range = { axis = axis, stride = stride }
  range.begin = node:read_sizes(first, { max = extent })[1]
  range.length = node:read_sizes(count, { max = extent })[1]
  return node:call("narrow", { x }, range)
end

---The number of elements is read during the run.
local function range_of_tensors(node, first, limit, delta)
  local is_float, working = dtypes.is_float(first.dtype), dtypes.working(first.dtype)
  local function scalar(value, dtype) return node:cast(node:reshape(value, {}), dtype) end
  local wide = is_float and "float64" or "int64"
  local span, step = scalar(limit, wide) - scalar(first, wide), scalar(delta, wide)
  local count = is_float and node:cast(relay.ceil(span / step), "int64") or -(-span // step)
  local length = node:read_sizes(relay.maximum(count, 0))[1]
  local steps = node:call("arange", {}, { stop = length, dtype = working })
  return node:cast(scalar(first, working) + steps * scalar(delta, working), first.dtype)
end

---@param node tvm.ImportCall
---@param first tvm.Value
---@param limit tvm.Value
---@param delta tvm.Value
---@return tvm.Value
function computed.range(node, first, limit, delta)
  local function known(value) return (relay.known_values(value) or {})[1] end
  local start, stop, step = known(first), known(limit), known(delta)
  if not (start and stop and type(step) == "number") then
    return range_of_tensors(node, first, limit, delta)
  end
  return node:call("arange", {}, { start = start, stop = stop, step = step, dtype = first.dtype })
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@param attrs table Those of `nn.pad`. They are changed.
---@param fill? tvm.Value One element, in place of `pad_value`.
---@return tvm.Value
function computed.pad(node, x, attrs, fill)
  local known = fill and relay.known_values(fill)
  attrs.pad_value = attrs.pad_value or known and known[1]
  local result = node:call("nn.pad", { x }, attrs)
  if known or not fill or (attrs.pad_mode or "constant") ~= "constant" then return result end
  local all = node:call("full", {}, { shape = x.shape, dtype = "bool", value = 1 })
  local is_data =
    node:call("nn.pad", { all }, { pad_before = attrs.pad_before, pad_after = attrs.pad_after })
  return node:call("where", { is_data, result, node:reshape(fill, {}) })
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@param axes? integer[] If there are none, every axis of extent 1 goes.
---@return tvm.Value
function computed.squeeze(node, x, axes)
  if axes and #axes > 0 then return node:call("squeeze", { x }, { axis = axes }) end
  node.demands:on_units(x.shape)
  return node:call("squeeze", { x })
end

---A node's seed selects its stream; the model's seed selects the place in every stream.
---@param node tvm.ImportCall
---@param seed? integer
---@return tvm.Value
function computed.random_key(node, seed)
  local key = node:call("random.key", {})
  if not seed then return key end
  return node:call("bitwise_xor", { key, node:cast(relay.const(seed, "int64"), "uint64") })
end

return computed
