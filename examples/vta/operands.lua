-- What a graph's convolution is made of, as VTA needs to know it; or why VTA cannot take it.

local hardware = require("vta.hardware")
local tiling = require("vta.tiling")
local tvm = require("tvm")

local relay = tvm.relay

---A value that equals `bytes - zero`.
---@class vta.Operand
---@field bytes tvm.Value Of int8.
---@field zero tvm.Value Of int32.

---@class vta.Convolution
---@field data vta.Operand With channels last.
---@field weight vta.Operand
---@field is_symmetric boolean The weight's zero point is 0.
---@field layer vta.Layer

---Whether a value has one element, or one for each index of the axes before `first`.
local function is_single(value, first)
  for axis = first or 1, #value.shape do
    if value.shape[axis] ~= 1 then return false end
  end
  return true
end

---The GEMM core multiplies signed bytes, so unsigned ones and their zero point each lose 128.
local function signed(bytes, zero)
  if bytes.dtype == "int8" then return { bytes = bytes, zero = zero:astype("int32") } end
  if bytes.dtype ~= "uint8" then return nil end
  return { bytes = (bytes:astype("int32") - 128):astype("int8"), zero = zero:astype("int32") - 128 }
end

---@return vta.Operand?
local function operand_of(value)
  local op = tvm.ir.kind(value) == "GraphCall" and value.dtype == "int32" and value.op
  if op == "qnn.center" then return signed(value.args[1], value.args[2]) end
  if op == "cast" then return signed(value.args[1], relay.const(0, "int32")) end
  if op ~= "transpose" and op ~= "reshape" then return signed(value, relay.const(0, "int32")) end
  local inner = operand_of(value.args[1])
  return inner and is_single(inner.zero)
    and { bytes = relay.call(op, { inner.bytes }, value.attrs), zero = inner.zero } or nil
end

local function is_zero(value)
  local numbers = relay.known_values(value)
  for _, number in ipairs(numbers or {}) do
    if number ~= 0 then return false end
  end
  return numbers ~= nil
end

local function is_by_output(zero) return is_single(zero, #zero.shape == 4 and 2 or 1) end

local function of_axis(attribute, axis)
  return type(attribute) == "table" and (attribute[axis] or attribute[1]) or attribute
end

---Nil if any of its sizes is open.
---@return vta.Window?
local function window_of(call, axis)
  local attrs = call.attrs
  local position = attrs.layout == "channels_last" and axis or axis + 1
  local window = {
    size = call.args[1]:dim(position), count = call:dim(position),
    taps = call.args[2]:dim(axis + 1), stride = of_axis(attrs.strides, axis),
    dilation = of_axis(attrs.dilation, axis),
    before = type(attrs.padding) == "string" and 0 or of_axis(attrs.padding, axis),
  }
  for _, number in pairs(window) do
    if type(number) ~= "number" then return nil end
  end
  if type(attrs.padding) == "string" then
    local total = math.max(tiling.reach(window, window.count) - window.size, 0)
    window.before = (attrs.padding == "same_lower" and total + 1 or total) // 2
  end
  return window
end

local function reads_data(window)
  return window.size > 0 and window.count > 0 and window.taps > 0
    and tiling.reach(window, window.count) > window.before
end

local function blocks(channels) return (channels + hardware.LANES - 1) // hardware.LANES end

---@param call tvm.Value A convolution of any kind.
---@return vta.Convolution?
---@return string? reason
return function(call)
  if call.op ~= "nn.conv2d" then return nil, "it is " .. call.op end
  if call.attrs.groups ~= 1 then return nil, "it has groups" end
  local data, weight = operand_of(call.args[1]), operand_of(call.args[2])
  if not (data and weight and call.dtype == "int32") then
    return nil, "it does not sum products of bytes in int32"
  end
  local padding = is_single(data.zero) and relay.known_values(data.zero)
  if not padding then return nil, "its data's zero point is not one constant" end
  if not is_by_output(weight.zero) then return nil, "its weight's zero points are not by output" end
  local rows, columns = window_of(call, 1), window_of(call, 2)
  local outputs, inputs = weight.bytes:dim(0), weight.bytes:dim(1)
  if not (rows and columns and math.type(outputs) and math.type(inputs)) then
    return nil, "more than its batch is open"
  end
  if not (reads_data(rows) and reads_data(columns) and outputs * inputs > 0) then
    return nil, "it reads no data"
  end
  if call.attrs.layout ~= "channels_last" then
    data.bytes = relay.transpose(data.bytes, { axes = { 0, 2, 3, 1 } })
  end
  local is_symmetric = is_zero(weight.zero)
  return { data = data, weight = weight, is_symmetric = is_symmetric, layer = {
    inputs = blocks(inputs), outputs = blocks(is_symmetric and outputs or outputs + 1),
    rows = rows, columns = columns, padding = padding[1],
  } }
end
