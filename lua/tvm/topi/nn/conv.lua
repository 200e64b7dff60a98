-- Convolutions of one to three dimensions: a padding stage, and one sum over the window and the
-- input channels. In either layout the weight is { out, in / groups, taps... }.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function check(count, data, weight, attrs)
  dtypes.expect_factors(data, weight, attrs.out_dtype)
  layout.expect_spatial(data, count)
  local shape, groups = weight.shape, attrs.groups
  if #shape ~= count + 2 then
    errors.raise("the weight must have rank %d, not shape %s", count + 2, shapes.text(shape))
  end
  if math.type(groups) ~= "integer" or groups < 1 then errors.raise("groups must be at least 1") end
  local _, channels = layout.split(attrs.layout, data.shape)
  shapes.unify(channels, arith.simplify(shape[2] * groups),
    ("the channels of data %s do not fit weight %s with groups = %d"):format(
      shapes.text(data.shape), shapes.text(shape), groups))
  operator.require(tir.eq(shape[1] % groups, 0),
    ("%s output channels do not divide into %d groups"):format(shape[1], groups))
end

-- The input channel that is number `member` of an output channel's group.
local function input_channel(output_channel, member, weight_shape, groups)
  if groups == 1 then return member end
  local outputs_per_group = arith.simplify(weight_shape[1] // groups)
  local group = shapes.is(outputs_per_group, 1) and output_channel
    or output_channel // outputs_per_group
  return shapes.is(weight_shape[2], 1) and group or group * weight_shape[2] + member
end

---@param name string
---@param data tvm.TeTensor
---@param weight tvm.TeTensor
---@param attrs table
---@param padding_value? tvm.Expr 0 by default.
---@param sum? function In place of `dtypes.sum_of_products`.
---@return tvm.TeTensor
local function convolve(name, data, weight, attrs, padding_value, sum)
  local weight_shape = weight.shape
  local window = Window.new(data, shapes.slice(weight_shape, 3), attrs)
  local padded = window:pad(data, padding_value or tir.const(0, data.dtype))
  local taps = window:reduce_axes()
  local depthwise = attrs.groups > 1 and shapes.is(weight_shape[2], 1)
  local member = depthwise and 0 or te.reduce_axis({ 0, weight_shape[2] }, { name = "rc" })
  local axes = depthwise and taps or shapes.join(taps, { member })
  return shapes.compute(name, window:shape(data.shape[1], weight_shape[1]), function(index)
    local batch, channel, output = layout.split(attrs.layout, index)
    local source = input_channel(channel, member, weight_shape, attrs.groups)
    local value =
      shapes.read(padded, layout.join(attrs.layout, batch, source, window:place(output, taps)))
    local factor = weight(channel, member, table.unpack(taps))
    return (sum or dtypes.sum_of_products)(value, factor, axes, attrs.out_dtype)
  end)
end

---Those of a window and its groups, and some more.
---@param own table
---@return table
local function attributes(own)
  own.strides, own.padding, own.dilation, own.groups, own.layout = 1, 0, 1, 1, layout.attribute
  return own
end

for count = 1, 3 do
  local name = ("conv%dd"):format(count)
  operator.define("nn." .. name, {
    attrs = attributes({ out_dtype = operator.optional }),
    check = function(data, weight, attrs) check(count, data, weight, attrs) end,
    compute = function(data, weight, attrs) return convolve(name, data, weight, attrs) end,
  })
end

return { attributes = attributes, check = check, convolve = convolve }
