-- What a TensorFlow translation may ask of its node, beyond what every format's may.

local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")

---@class tvm.TensorflowCall: tvm.ImportCall
local Call = require("tvm.frontend.common.call").subclass()

---@return "channels_first"|"channels_last"
function Call:layout()
  return self.attributes.data_format:find("^NC") and "channels_first" or "channels_last"
end

---@return integer
function Call:channel_axis() return self:layout() == "channels_first" and 1 or -1 end

---Of a list with so many entries for each axis of the data, those of the spatial axes.
---@param list tvm.Dim[]
---@param count integer How many axes are spatial.
---@param what string
---@param others? integer What the batch and the channels must have.
---@return tvm.Dim[]
function Call:spatial(list, count, what, others)
  if #list ~= count + 2 then
    errors.raise("%s must have %d entries, not %d", what, count + 2, #list)
  end
  local is_first = self:layout() == "channels_first"
  if others and (list[1] ~= others or list[is_first and 2 or #list] ~= others) then
    errors.raise("%s must be %d for the batch and the channels", what, others)
  end
  return shapes.slice(list, is_first and 3 or 2, count + (is_first and 2 or 1))
end

return Call
