-- Average before a 1x1 convolution rather than after it, so that it has fewer places to compute.
--
--   before:  avg_pool2d(conv2d(x, w) + b)
--   after:   conv2d(avg_pool2d(x), w) + b
--
-- This is an identity of real arithmetic, where the pool counts no padding.

local contraction = require("tvm.relay.contraction")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

local function is_all(attribute, number)
  for _, element in ipairs(lists.of(attribute)) do
    if element ~= number then return false end
  end
  return true
end

local function is_shrinking_average(value)
  local known = signature.of(value)
  if not known or not (value.dtype == "float32" or value.dtype == "float64") then return false end
  if known.op:find("^nn%.global_avg_pool%dd$") then return true end
  return known.op:find("^nn%.avg_pool%dd$") ~= nil and is_all(known.attrs.padding, 0)
    and not is_all(known.attrs.strides, 1)
end

local function is_pointwise_layer(value, layout)
  if not contraction.has_constant_weight(value) then return false end
  local attrs = value.attrs
  return attrs.layout == layout and extents.count(shapes.slice(value.args[2].shape, 3)) == 1
    and is_all(attrs.strides, 1) and is_all(attrs.padding, 0)
    and value.args[1].dtype == value.dtype
end

---The layer and its bias, if the value is their sum.
local function without_bias(value, flow)
  local known = signature.of(value)
  if not (known and known.op == "add" and make.is_constant(value.args[2])) then return value end
  local layer, bias = table.unpack(value.args)
  if not (contraction.has_constant_weight(layer) and flow:has_one_user(layer)) then return value end
  local along = extents.padded(bias.shape, #layer.shape)[contraction.channel_position(layer)]
  if along == extents.count(bias.shape) and extents.same_shape(layer.shape, value.shape) then
    return layer, bias
  end
  return value
end

local function swap(pool, args, flow)
  if not (is_shrinking_average(pool) and flow:has_one_user(pool.args[1])) then return nil end
  local layer, bias = without_bias(pool.args[1], flow)
  if not is_pointwise_layer(layer, pool.attrs.layout) then return nil end
  local data, weight = table.unpack((bias and args[1].args[1] or args[1]).args)
  local result = graph.with_args(layer, { graph.with_args(pool, { data }), weight })
  return bias and graph.with_args(args[1], { result, bias }) or result
end

---@return tvm.Pass
return function()
  return graph.pass("PoolBeforeLayers", function(func) return graph.rewrite(func, swap) end)
end
