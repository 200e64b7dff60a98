-- Convolutions and pools as outside libraries take them: with channels last.

local Window = require("tvm.topi.nn.window")
local lists = require("tvm.runtime.lists")
local operator = require("tvm.topi.operator")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")

local layouts = {}

---@param call tvm.Value
---@return boolean
function layouts.is_first(call) return call.attrs.layout == "channels_first" end

local function to_last(rank)
  return lists.join({ 1 }, shapes.slice(rearrange.identity(rank), 3), { 2 })
end

---The call's data, shape and attributes, with channels last.
---@param call tvm.Value
---@return tvm.Value data
---@return tvm.Dim[] shape
---@return table attrs
function layouts.channels_last(call)
  local data, shape, attrs = call.args[1], call.shape, call.attrs
  if not layouts.is_first(call) then return data, shape, attrs end
  attrs.layout = "channels_last"
  local order = to_last(#shape)
  return rearrange.transpose(data, order), rearrange.permuted(shape, order), attrs
end

---@param call tvm.Value
---@param result tvm.Value With channels last.
---@return tvm.Value
function layouts.in_layout_of(call, result)
  if not layouts.is_first(call) then return result end
  return rearrange.transpose(result, rearrange.inverse(to_last(#call.shape)))
end

---@param call tvm.Value
---@param data tvm.Value|{ shape: tvm.Dim[] }
---@param attrs table Both are from `channels_last`.
---@return tvm.Window
function layouts.window_of(call, data, attrs)
  local op = call.op --[[@as string]]
  local window = operator.apply(op, call.args, call.attrs, function()
    local taps = attrs.pool_size and Window.per_axis(attrs.pool_size, #data.shape - 2, "pool_size")
    return Window.new(data, taps or shapes.slice(call.args[2].shape, 3), attrs)
  end)
  return window --[[@as tvm.Window]]
end

return layouts
