-- Compute convolutions with constant weights in a faster way, where there is one.
--
--   before:  conv2d(x, w)
--   after:   winograd.conv(x, pack(w), winograd.weights(pack(w)))
--   or:      crop(reshape(grouping.conv(x, grouping.weights(w))))    or by Winograd's method too
--
-- The results agree only in real arithmetic.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local contraction = require("tvm.relay.contraction")
local cost = require("tvm.schedule.cost")
local graph = require("tvm.relay.graph")
local grouping = require("tvm.schedule.grouping")
local make = require("tvm.relay.make")
local operator = require("tvm.topi.operator")
local packing = require("tvm.schedule.packing")
local shapes = require("tvm.topi.shapes")
local sites = require("tvm.relay.sites")
local winograd = require("tvm.schedule.winograd")

---@param plan tvm.WinogradPlan
---@param count integer Of the results that the layer takes together.
local function by_winograd(layer, plan, count)
  local attrs, data, weight = layer.attrs, table.unpack(layer.args)
  local size, taps, strides = plan.size, shapes.slice(weight.shape, 3), attrs.strides
  -- All the taps of an input channel lie together, since each point is made from all of them.
  local packed = make.call(packing.PACK, { make.call("nn.batch_flatten", { weight }) })
  local transformed = not plan.is_live
    and make.call(winograd.WEIGHTS, { packed }, { size = size, taps = taps, strides = strides })
  return make.call(winograd.CONVOLVE, { data, packed, transformed or nil }, {
    size = size,
    taps = taps,
    strides = strides,
    channels = weight.shape[1],
    padding = attrs.padding,
    dtype = layer.dtype,
    together = count,
  }, layer.name)
end

local function by_wide_window(layer, count)
  local strides, padding = layer.attrs.strides, layer.attrs.padding
  local attrs = { together = count, strides = strides, padding = padding, dtype = layer.dtype }
  return make.call(grouping.CONVOLVE, { table.unpack(layer.args) }, attrs, layer.name)
end

---The layer with `count` results of a row as one, and padding for the last such group.
local function group(layer, count)
  local attrs, data, weight = layer.attrs, table.unpack(layer.args)
  local window = operator.apply(layer.op, layer.args, attrs, function()
    return Window.new(data, shapes.slice(weight.shape, 3), attrs)
  end) --[[@as tvm.Window]]
  local columns = window.axes[#window.axes]
  local wide = make.call(grouping.WEIGHTS, { weight }, { count = count, stride = columns.stride })
  columns.after = arith.simplify(columns.after + (count - 1) * columns.stride)
  columns.stride = count * columns.stride
  attrs.strides = window:map(function(axis) return axis.stride end)
  attrs.padding = shapes.join(window:map(function(axis) return axis.before end),
    window:map(function(axis) return axis.after end))
  return make.call(layer.op, { data, wide }, attrs, layer.name)
end

local function ungroup(value, count, shape)
  local axis, whole = #shape - 2, shapes.slice(shape, 1)
  whole[axis + 1] = arith.simplify(value.shape[axis + 1] * count)
  value = make.call("reshape", { value }, { newshape = whole, allowzero = true })
  if arith.equal(whole[axis + 1], shape[axis + 1]) then return value end
  return make.call(grouping.CROP, { value }, { size = shape[axis + 1] })
end

local function implement(layer)
  local data, weight = table.unpack(layer.args)
  local described = layer.attrs.layout == "channels_last" and data.dtype == "float32"
    and weight.dtype == "float32" and cost.describe(weight.shape, layer.shape, layer.attrs)
  if not described then return nil end
  local count, plan = grouping.choose(described)
  local result = count > 1 and group(layer, count) or layer
  if plan then
    result = by_winograd(result, plan, count)
  elseif count > 1 then
    result = by_wide_window(result, count)
  end
  return count > 1 and ungroup(result, count, layer.shape) or result
end

local function select_implementations(func)
  return graph.rewrite(func, function(value, args)
    if not contraction.has_constant_weight(value) then return nil end
    return sites.layer(value, implement, graph.with_args(value, args))
  end)
end

---@return tvm.Pass
return function() return graph.pass("SelectImplementations", select_implementations) end
