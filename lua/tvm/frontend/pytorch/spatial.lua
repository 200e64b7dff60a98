-- What PyTorch's convolutions, pools and resizes have in common.

local errors = require("tvm.runtime.errors")

local spatial = {}

---One entry for each spatial axis, from a list that may have one for all.
---@param list any[]
---@param count integer
---@return any[]
function spatial.spread(list, count)
  if #list ~= 1 and #list ~= count then
    errors.raise("a list has %d entries for %d spatial axes", #list, count)
  end
  local spread = {}
  for number = 1, count do spread[number] = list[number] or list[1] end
  return spread
end

---Apply a layer to data that may lack its batch axis.
---@param node tvm.TorchCall
---@param x tvm.Value
---@param count integer How many spatial axes there are.
---@param layer fun(x: tvm.Value): tvm.Value, tvm.Value?
---@return tvm.Value ...
function spatial.batched(node, x, count, layer)
  if #x.shape ~= count + 1 then return layer(x) end
  local results = { layer(node:apply("expand_dims", x, { axis = 0 })) }
  for position, result in ipairs(results) do
    if type(result) ~= "table" then
      results[position] = node:apply("squeeze", result, { axis = 0 })
    end
  end
  return table.unpack(results)
end

---@class tvm.TorchWindow
---@field strides integer[]
---@field padding integer[]|string
---@field dilation integer[]
---@field groups integer
---@field output_padding? integer[] Given for a transposed convolution, and only then.

local PADDINGS = { same = "same_upper", valid = 0 }

---The name of our convolution after "nn." or "qnn.", and its attributes.
---@param window tvm.TorchWindow
---@param count integer
---@return string op
---@return table attrs
function spatial.convolution(window, count)
  local padding = window.padding
  return ("conv%dd%s"):format(count, window.output_padding and "_transpose" or ""), {
    strides = spatial.spread(window.strides, count),
    dilation = spatial.spread(window.dilation, count),
    groups = window.groups,
    output_padding = window.output_padding and spatial.spread(window.output_padding, count),
    padding = type(padding) == "table" and spatial.spread(padding, count) or PADDINGS[padding]
      or errors.raise("there is no padding '%s'", padding),
  }
end

return spatial
