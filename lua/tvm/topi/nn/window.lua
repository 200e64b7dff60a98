-- The geometry of a window that slides over the spatial axes, for convolutions and pools.
--
-- `strides` and `dilation` are one number, or one for each axis. `padding` is the same, or all the
-- starts and then all the ends, or "same_upper" or "same_lower": as much as keeps
-- ceil(size / stride) outputs, with any odd one at the end or at the start.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local pad = require("tvm.topi.nn.pad")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

---@class tvm.WindowAxis
---@field size tvm.Dim Of the input.
---@field taps tvm.Dim
---@field stride integer
---@field dilation integer
---@field before tvm.Dim
---@field after tvm.Dim
---@field overhang tvm.Dim How far the last window passes the padding, in ceil mode.
---@field count tvm.Dim Of outputs.

---@class tvm.Window
---@field layout string
---@field axes tvm.WindowAxis[]
local Window = {}
Window.__index = Window

local MOST_PADDED_TAPS = 2 ^ 24

---Data bounds the work of a window that lies within it. Nothing else bounds one that is padded.
---@param taps tvm.Dim[]
function Window.expect_paddable(taps)
  local count = shapes.product(taps)
  if type(count) == "number" and count > MOST_PADDED_TAPS then
    errors.raise("a padded window of %s is too large; the limit is 2^24 taps", shapes.text(taps))
  end
end

---An attribute with one positive value for each of `count` axes; a single number serves all.
---@param value any
---@param count integer
---@param what string
---@return tvm.Dim[]
function Window.per_axis(value, count, what)
  local given, values = shapes.dims(value, what), {}
  if #given ~= 1 and #given ~= count then
    errors.raise("%s must have 1 or %d entries, not %d", what, count, #given)
  end
  for index = 1, count do
    values[index] = given[index] or given[1]
    shapes.expect_countable({ values[index] })
    operator.require(tir.gt(values[index], 0), what .. " must be at least 1")
  end
  return values
end

-- The count is stated, not derived from the padding: an open size that was would grow more involved
-- with each layer.
local function pad_same(mode, axis, reach)
  if mode ~= "same_upper" and mode ~= "same_lower" then
    errors.raise("padding is '%s'; give numbers, same_upper or same_lower", mode)
  end
  operator.require(tir.ge(axis.size, 1),
    ("a window of %s does not fit in a size of 0"):format(reach))
  axis.count, axis.overhang = arith.simplify((axis.size - 1) // axis.stride + 1), 0
  -- One amount in two forms: the first is bounded at sight, and the second cancels with the count.
  local total = arith.simplify(tir.max(reach - 1 - (axis.size - 1) % axis.stride, 0))
  local needed = tir.max((axis.count - 1) * axis.stride + reach - axis.size, 0)
  axis.before = arith.simplify((mode == "same_upper" and total or total + 1) // 2)
  axis.after = arith.simplify(needed - axis.before)
end

---The amounts before and after one of `count` axes.
---@param padding any Numbers, in any of the attribute's forms.
---@param index integer
---@param count integer
---@return tvm.Dim before
---@return tvm.Dim after
function Window.explicit_padding(padding, index, count)
  local given = shapes.dims(padding, "padding")
  if #given ~= 1 and #given ~= count and #given ~= 2 * count then
    errors.raise("padding must have 1, %d or %d entries, not %d", count, 2 * count, #given)
  end
  local before = given[index] or given[1]
  local after = given[count + index] or before
  shapes.expect_countable({ before })
  shapes.expect_countable({ after })
  operator.require(tir.ge(tir.min(before, after), 0), "padding must not be negative")
  return before, after
end

-- In ceil mode a last, partial window counts, unless it would start beyond the data.
local function count_outputs(axis, reach, ceil_mode)
  local slack = axis.after - reach
  if ceil_mode then slack = tir.max(slack, tir.min(slack + axis.stride - 1, -1)) end
  local last_start = arith.simplify(axis.size + axis.before + slack)
  local padded = arith.simplify(axis.size + axis.before + axis.after)
  operator.require(tir.ge(last_start, 0),
    ("a window of %s does not fit in a padded size of %s"):format(reach, padded))
  local steps = last_start // axis.stride
  axis.count = arith.simplify(steps + 1)
  local last_end = steps * axis.stride + reach
  axis.overhang = ceil_mode and arith.simplify(tir.max(last_end - padded, 0)) or 0
end

---@param data { shape: tvm.Dim[] }
---@param taps tvm.Dim[] The window's extent on each spatial axis.
---@param attrs table With strides, dilation and padding, and perhaps layout and ceil_mode.
---@return tvm.Window
function Window.new(data, taps, attrs)
  layout.expect_spatial(data, #taps)
  local name = attrs.layout or "channels_first"
  local _, _, sizes = layout.split(name, data.shape)
  local strides = Window.per_axis(attrs.strides, #taps, "strides")
  local dilation = Window.per_axis(attrs.dilation, #taps, "dilation")
  local axes = {}
  for index, size in ipairs(sizes) do
    local axis =
      { size = size, taps = taps[index], stride = strides[index], dilation = dilation[index] }
    local reach = arith.simplify(shapes.product({ axis.taps - 1, axis.dilation }) + 1)
    if type(attrs.padding) == "string" then
      pad_same(attrs.padding, axis, reach)
    else
      axis.before, axis.after = Window.explicit_padding(attrs.padding, index, #taps)
      count_outputs(axis, reach, attrs.ceil_mode)
    end
    axes[index] = axis
  end
  return setmetatable({ layout = name, axes = axes }, Window)
end

---One value for each spatial axis.
---@generic T
---@param value fun(axis: tvm.WindowAxis, index: integer): T
---@return T[]
function Window:map(value)
  local values = {}
  for index, axis in ipairs(self.axes) do values[index] = value(axis, index) end
  return values
end

---The window of one axis alone, on data whose earlier axes are already done.
---@param number integer
---@return tvm.Window
function Window:along(number)
  local axes = self:map(function(axis, index)
    local size = index < number and axis.count or axis.size
    return index == number and axis or { size = size, count = size, taps = 1, stride = 1,
      dilation = 1, before = 0, after = 0, overhang = 0 }
  end)
  return setmetatable({ layout = self.layout, axes = axes }, Window)
end

---The shape of the output.
---@param batch tvm.Dim
---@param channels tvm.Dim
---@return tvm.Dim[]
function Window:shape(batch, channels)
  return layout.join(self.layout, batch, channels, self:map(function(axis) return axis.count end))
end

---`data` with `value` wherever a window passes its border; `data` itself if none does.
---@param data tvm.TeTensor
---@param value tvm.Expr
---@return tvm.TeTensor
function Window:pad(data, value)
  local before = self:map(function(axis) return axis.before end)
  local after = self:map(function(axis) return arith.simplify(axis.after + axis.overhang) end)
  for _, amount in ipairs(shapes.join(before, after)) do
    if not shapes.is(amount, 0) then
      Window.expect_paddable(self:map(function(axis) return axis.taps end))
      return pad.constant(data,
        layout.join(self.layout, 0, 0, before), layout.join(self.layout, 0, 0, after), value)
    end
  end
  return data
end

---Fresh reduction axes over the window.
---@return tvm.Expr[]
function Window:reduce_axes()
  return self:map(function(axis, index)
    local letter = ({ "x", "y", "z" })[#self.axes - index + 1]
    return te.reduce_axis({ 0, axis.taps }, { name = "r" .. letter })
  end)
end

---Where one tap of one output's window lies in the padded data.
---@param output tvm.Dim[]
---@param tap tvm.Dim[]
---@return tvm.Dim[]
function Window:place(output, tap)
  local function scaled(value, factor) return shapes.is(factor, 1) and value or value * factor end
  return self:map(function(axis, index)
    return scaled(output[index], axis.stride) + scaled(tap[index], axis.dilation)
  end)
end

---How many taps of one output's window count towards an average.
---@param output tvm.Dim[]
---@param count_include_pad boolean
---@return tvm.Expr
function Window:counted_taps(output, count_include_pad)
  return tir.convert(shapes.product(self:map(function(axis, number)
    local uncounted = axis.overhang + (count_include_pad and 0 or axis.before + axis.after)
    if arith.equal(uncounted, 0) then return axis.taps end
    local low, high = axis.before, axis.before + axis.size
    if count_include_pad then low, high = 0, high + axis.after end
    local function taps_before(place)
      return (place - output[number] * axis.stride + axis.dilation - 1) // axis.dilation
    end
    return tir.min(taps_before(high), axis.taps) - tir.max(taps_before(low), 0)
  end)), "int64")
end

return Window
