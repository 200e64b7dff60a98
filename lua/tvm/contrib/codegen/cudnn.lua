-- The code generator "cudnn": cuDNN computes convolutions of two axes, if both sides of each have
-- the same constant padding. See csrc/device/contrib/cudnn.c for the call.

local blas = require("tvm.contrib.blas")
local dataflow = require("tvm.relay.dataflow_pattern")
local extents = require("tvm.relay.extents")
local layouts = require("tvm.contrib.codegen.layouts")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")

---The padding, stride and dilation of the rows, and then of the columns.
---@return integer[]?
local function geometry(call)
  local data, _, attrs = layouts.channels_last(call)
  local numbers = {}
  for _, own in ipairs(layouts.window_of(call, data, attrs):map(function(axis) return axis end)) do
    if math.type(own.before) ~= "integer" or own.before < 0 or own.before ~= own.after then
      return nil
    end
    table.move({ own.before, own.stride, own.dilation }, 1, 3, #numbers + 1, numbers)
  end
  return numbers
end

local function check(call)
  local data, weight = table.unpack(call.args)
  return blas.takes(blas.cublas, call.dtype) and data.dtype == call.dtype
    and weight.dtype == call.dtype and extents.count(data.shape) > 0
    and extents.count(weight.shape) > 0 and geometry(call) ~= nil
end

local function lower(call)
  local data, shape = layouts.channels_last(call)
  local weight = rearrange.transpose(call.args[2], { 1, 3, 4, 2 })
  return layouts.in_layout_of(call, make.call("extern", { data, weight },
    { callee = "gpu.cudnn.conv2d", shape = shape, dtype = call.dtype, constants = geometry(call) },
    call.name))
end

return {
  patterns = {
    { name = "conv2d", pattern = dataflow.is_op("nn.conv2d"), check = check, lower = lower },
  },
}
