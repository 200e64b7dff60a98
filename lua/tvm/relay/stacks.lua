-- Which pairs of layers are better as one kernel, which computes both a band of lines at a time.
--
-- A depthwise convolution or a pool does little with each element, so on a large image it waits
-- for memory. Stacked on its neighbour, what passes between them stays in cache. Only pairs whose
-- bands do not overlap are stacked, since an overlap is computed twice.

local Window = require("tvm.topi.nn.window")
local extents = require("tvm.relay.extents")

---A smaller image stays in cache anyway.
local LEAST_ELEMENTS = 1 << 16
---Each band reads all the weights.
local MOST_WEIGHTS = 1 << 16
local POOLS = { ["nn.max_pool2d"] = true, ["nn.avg_pool2d"] = true }

local function is_light_convolution(layer)
  return layer.op == "nn.conv2d" and layer.attrs.layout == "channels_last"
    and extents.count(layer.args[2].shape) <= MOST_WEIGHTS
end

local function is_depthwise(layer) return layer.attrs.groups > 1 and layer.args[2]:dim(1) == 1 end

local function is_pointwise(layer)
  local weight = layer.args[2]
  return layer.attrs.groups == 1 and weight:dim(2) == 1 and weight:dim(3) == 1
    and extents.same_shape({ table.unpack(layer.shape, 1, 3) },
      { table.unpack(layer.args[1].shape, 1, 3) })
end

local function is_shrinking_pool(layer)
  if not POOLS[layer.op] or layer.attrs.layout ~= "channels_last" then return false end
  local function first(name) return Window.per_axis(layer.attrs[name], 2, name)[1] end
  local size, stride = first("pool_size"), first("strides")
  return math.type(size) == "integer" and math.type(stride) == "integer" and first("dilation") == 1
    and stride > 1 and size <= stride
end

local function is_large(layer)
  return extents.count({ table.unpack(layer.shape, 2) }) >= LEAST_ELEMENTS
end

---@param lower tvm.Value The anchor of a group.
---@param upper tvm.Value The only reader of that group's result.
---@return boolean
return function(lower, upper)
  if not (is_light_convolution(lower) and is_large(lower)) then return false end
  return is_shrinking_pool(upper)
    or is_depthwise(lower) and is_light_convolution(upper) and is_pointwise(upper)
end
