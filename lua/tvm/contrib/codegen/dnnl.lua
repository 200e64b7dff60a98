-- The code generator "dnnl": oneDNN computes float32 convolutions and dense layers, each with its
-- bias and ReLU, and pools. See csrc/contrib/dnnl.c for the calls, which take channels last.

local constants = require("tvm.relay.constants")
local dataflow = require("tvm.relay.dataflow_pattern")
local extents = require("tvm.relay.extents")
local layouts = require("tvm.contrib.codegen.layouts")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local nd = require("tvm.runtime.nd")
local rearrange = require("tvm.relay.rearrange")
local registry = require("tvm.runtime.registry")
local shapes = require("tvm.topi.shapes")

local is_constant, is_op = dataflow.is_constant, dataflow.is_op
local channels_last, in_layout_of = layouts.channels_last, layouts.in_layout_of
local is_first, window_of = layouts.is_first, layouts.window_of

---oneDNN chooses the order of a weight by the layer's sizes. This stands for one that is open.
local TYPICAL_EXTENT = 32

local function any_rank(format)
  return is_op(format:format(1)) | is_op(format:format(2)) | is_op(format:format(3))
end

local function geometry(window)
  return lists.join(table.unpack(window:map(function(axis)
    return { axis.taps, axis.stride, axis.dilation, axis.before, axis.after + axis.overhang }
  end)))
end

-- Layers ----------------------------------------------------------------------------------------

local float = dataflow.has_dtype("float32")
local weight, bias = is_constant():has_dtype("float32"), is_constant()
local layer = (any_rank("nn.conv%dd") | is_op("nn.dense"))(float, weight):has_dtype("float32")
local biased = layer:optional(function(own) return own + bias end)
local activated = is_op("nn.relu")(biased)

local function check_layer(root, found)
  local call = found[layer]
  if extents.count(found[weight].shape) == 0 then return false end
  if not found[bias] then return true end
  local channels, shape = found[weight]:dim(0), extents.padded(found[bias].shape, #call.shape)
  return extents.same_shape(root.shape, call.shape) and extents.count(shape) == channels
    and shape[is_first(call) and 2 or #shape] == channels
end

local function typical(shape, least)
  return lists.map(shape, function(extent)
    return type(extent) == "number" and math.max(extent, 1) or TYPICAL_EXTENT + least
  end)
end

---The weight in oneDNN's own order, which is made now and only once.
local function reordered(call, data, attrs, biases, settings)
  local weights, example = constants.data(call.args[2]), typical(data.shape, 0)
  local shape, steps = { example[1], weights.shape[1] }, {}
  if #example > 2 then
    local reach =
      window_of(call, data, attrs):map(function(axis) return axis.taps * axis.dilation end)
    example = typical(data.shape, math.max(table.unpack(reach --[=[@as integer[] ]=])))
    local window = window_of(call, { shape = example }, attrs)
    shape, steps = window:shape(example[1], shape[2]), geometry(window)
  end
  local reorder = registry.get_global_func("tvm.contrib.dnnl.reorder")
  local input <close>, output = nd.empty(example), nd.empty(shape)
  local result = reorder(input, weights, biases, output, table.unpack(lists.join(settings, steps)))
  output:free()
  return make.const(result)
end

local function lower_layer(root, found)
  local call, channels = found[layer], found[weight]:dim(0)
  local data, shape, attrs = channels_last(call)
  local steps = {}
  if call.op == "nn.dense" then
    shape = { shapes.product(shapes.slice(shape, 1, #shape - 1)), channels }
    data = rearrange.reshape(data, { shape[1], data:dim(-1) })
  else
    steps = geometry(window_of(call, data, attrs))
  end
  local biases = found[bias] and constants.data(found[bias]):reshape({ channels })
    or nd.zeros({ channels })
  local settings = { found[activated] and 1 or 0, attrs.groups or 1 }
  local args = { data, reordered(call, data, attrs, biases, settings), make.const(biases) }
  local result = make.call("extern", args,
    { callee = "tvm.contrib.dnnl.layer", shape = shape, constants = lists.join(settings, steps) },
    call.name)
  return rearrange.reshape(in_layout_of(call, result), root.shape)
end

-- Pools -----------------------------------------------------------------------------------------

local pool = (any_rank("nn.max_pool%dd") | any_rank("nn.avg_pool%dd"))(float)

---oneDNN has no window that may miss the data, and would count what overhangs the padding.
local function check_pool(call)
  local data, _, attrs = channels_last(call)
  if attrs.ceil_mode and attrs.count_include_pad then return false end
  for _, axis in ipairs(window_of(call, data, attrs).axes) do
    if extents.count({ axis.taps }) == math.huge or axis.dilation ~= 1 then return false end
    local padding = math.max(extents.count({ axis.before }), extents.count({ axis.after }))
    if type(attrs.padding) ~= "string" and padding >= axis.taps then return false end
  end
  return true
end

local function lower_pool(call)
  local data, shape, attrs = channels_last(call)
  local kind = call.op:find("max") and 0 or attrs.count_include_pad and 1 or 2
  return in_layout_of(call, make.call("extern", { data }, {
    callee = "tvm.contrib.dnnl.pool",
    shape = shape,
    constants = lists.join({ kind }, geometry(window_of(call, data, attrs))),
  }, call.name))
end

return {
  patterns = {
    { name = "layer", pattern = activated | biased, check = check_layer, lower = lower_layer },
    { name = "pool", pattern = pool, check = check_pool, lower = lower_pool },
  },
}
