-- The code generator "vta": it takes each convolution of bytes, with its bias.
--
--   before:  conv2d(x - zx, w - zw) + bias
--   after:   sums = vta(blocks(x), blocks(w), bias - zx * sum(w))          with x padded by zx
--            unblocks(sums) - zw * window_sums
--
-- A weight whose zero point is not 0 gets one more output, all of ones, which gives the windows'
-- sums. The CPU blocks and unblocks the channels, in the kernels of the operators around.

local convolution = require("vta.convolution")
local hardware = require("vta.hardware")
local passes = require("vta.passes")
local read_convolution = require("vta.operands")
local tiling = require("vta.tiling")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay
local is_op, wildcard = relay.dataflow_pattern.is_op, relay.dataflow_pattern.wildcard
local LANES = hardware.LANES

local CALLEE = "vta.conv2d"
local DEFAULT_THREADS, MOST_THREADS = 2, 8

-- Kernels ---------------------------------------------------------------------------------------

local function wanted_threads()
  local threads = tvm.transform.PassContext.current().config["vta.threads"] or DEFAULT_THREADS
  if threads < 1 or threads > MOST_THREADS then
    error(("vta.threads must be from 1 to %d, not %d"):format(MOST_THREADS, threads), 0)
  end
  return threads
end

local WINDOW_FIELDS = { "size", "count", "taps", "stride", "dilation", "before" }

---All that a kernel depends on, as the constants of its call. An export keeps those.
local function constants_of(layer, threads)
  local constants = { threads, layer.inputs, layer.outputs, layer.padding }
  for _, field in ipairs(WINDOW_FIELDS) do
    table.insert(constants, layer.rows[field])
    table.insert(constants, layer.columns[field])
  end
  return constants
end

local function build(threads, inputs, outputs, padding, ...)
  local layer = { inputs = inputs, outputs = outputs, padding = padding, rows = {}, columns = {} }
  for i, field in ipairs(WINDOW_FIELDS) do
    layer.rows[field], layer.columns[field] = select(2 * i - 1, ...)
  end
  local schedule, args = convolution(layer, tiling.choose(layer, threads))
  return tvm.build(schedule, args, { name = CALLEE, passes = passes })
end

local kernels = {}

---Equal layers share a kernel, which the first of them to run builds.
local function convolve(data, weight, bias, result, ...)
  local key = table.concat({ ... }, " ")
  kernels[key] = kernels[key] or build(...)
  kernels[key](data, weight, bias, result)
end

-- Graphs ----------------------------------------------------------------------------------------

local function padded_to(value, shape)
  local before, after = {}, {}
  for axis, extent in ipairs(value.shape) do
    before[axis], after[axis] = 0, shape[axis] and shape[axis] - extent or 0
  end
  return relay.nn.pad(value, { pad_before = before, pad_after = after })
end

local function rearranged(value, shape, axes)
  return relay.transpose(relay.reshape(value, { newshape = shape }), { axes = axes })
end

local function blocked_data(data, layer)
  local shape = { data:dim(0), layer.rows.size, layer.columns.size, layer.inputs, LANES }
  return rearranged(padded_to(data, { [4] = layer.inputs * LANES }), shape, { 0, 3, 1, 2, 4 })
end

local function blocked_weight(weight, layer)
  local shape = { layer.outputs, LANES, layer.inputs, LANES, layer.rows.taps, layer.columns.taps }
  return rearranged(padded_to(weight, { layer.outputs * LANES, layer.inputs * LANES }), shape,
    { 0, 2, 4, 5, 1, 3 })
end

local function flat(value) return relay.reshape(value, { newshape = { -1 } }) end

local function blocked_bias(weight, bias, layer)
  local channels = { layer.outputs * LANES }
  local sums = relay.sum(weight:astype("int32"), { axis = { 1, 2, 3 } })
  local total = padded_to(sums * -layer.padding, channels)
  if bias then total = total + padded_to(flat(bias), channels) end
  return relay.reshape(total, { newshape = { layer.outputs, LANES } })
end

local function with_ones(weight)
  local ones = nd.full({ 1, table.unpack(weight.shape, 2) }, 1, { dtype = "int8" })
  return relay.concatenate({ weight, relay.const(ones) }, { axis = 0 })
end

---@param parts vta.Convolution
---@return tvm.Value sums With channels last.
local function offloaded(parts, bias, name)
  local layer, weight = parts.layer, parts.weight.bytes
  local batch, outputs = parts.data.bytes:dim(0), weight:dim(0)
  if not parts.is_symmetric then weight = with_ones(weight) end
  local blocks = relay.call("extern", {
    blocked_data(parts.data.bytes, layer), blocked_weight(weight, layer),
    blocked_bias(weight, bias, layer),
  }, {
    callee = CALLEE, constants = constants_of(layer, wanted_threads()), dtype = "int32",
    shape = { batch, layer.outputs, layer.rows.count, layer.columns.count, LANES },
  }, name)
  local all = relay.reshape(relay.transpose(blocks, { axes = { 0, 2, 3, 1, 4 } }),
    { newshape = { batch, layer.rows.count, layer.columns.count, layer.outputs * LANES } })
  local sums = relay.narrow(all, { axis = 3, begin = 0, length = outputs })
  if parts.is_symmetric then return sums end
  local window_sums = relay.narrow(all, { axis = 3, begin = outputs, length = 1 })
  return sums - window_sums * flat(parts.weight.zero)
end

-- The pattern -----------------------------------------------------------------------------------

-- The operands are not part of a match, since two layers may share one.
local SUMS = (is_op("nn.conv1d") | is_op("nn.conv2d") | is_op("nn.conv3d"))(wildcard(), wildcard())
local BIAS = relay.dataflow_pattern.is_constant()

local function is_last(call) return call.attrs.layout == "channels_last" end

local function adds_by_channel(_, found)
  local call, shape = found[SUMS], found[BIAS].shape
  local channel_axis = #shape - (is_last(call) and 0 or #call.shape - 2)
  for axis, extent in ipairs(shape) do
    if extent ~= (axis == channel_axis and call.args[2]:dim(0) or 1) then return false end
  end
  return channel_axis >= 1 and #shape <= #call.shape
end

local function report(call, reason)
  local name = call.name and call.name ~= "" and ("'%s'"):format(call.name) or "a convolution"
  local line = ("vta: %s stays on the CPU: %s"):format(name, reason)
  local log = tvm.transform.PassContext.current().config["vta.log"]
  if log then log(line) else io.stderr:write(line, "\n") end
end

local function check(root, found)
  local call = found[SUMS]
  local parts, reason = read_convolution(call)
  if parts and not tiling.choose(parts.layer, 1) then
    reason = "its window does not fit the chip"
  end
  -- A convolution that is refused with its bias is then tried alone.
  if reason and rawequal(root, call) then report(call, reason) end
  return not reason
end

local function lower(_, found)
  local call = found[SUMS]
  local result = offloaded(assert(read_convolution(call)), found[BIAS], call.name)
  return is_last(call) and result or relay.transpose(result, { axes = { 0, 3, 1, 2 } })
end

tvm.register_func(CALLEE, convolve, { override = true })
tvm.transform.register_config("vta.threads", "integer")
tvm.transform.register_config("vta.log", "function")
relay.register_codegen("vta", { patterns = { {
  name = "conv2d", pattern = (SUMS + BIAS):where(adds_by_channel) | SUMS, check = check,
  lower = lower,
} } })
