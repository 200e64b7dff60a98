-- The windows of Darknet's convolutions and pools, as the attributes of our operators.

local windows = {}

local function strides(given)
  return { given.stride_y or given.stride, given.stride_x or given.stride }
end

---`pad` is a switch, which overrides `padding`.
---@param given table
---@return table
function windows.convolution(given)
  local dilation = given.size == 1 and 1 or given.dilation
  local edge = (given.pad ~= 0 and given.size // 2 or given.padding) * dilation
  return {
    strides = strides(given),
    padding = { edge, edge, edge, edge },
    dilation = dilation,
    groups = given.groups,
  }
end

---Here `padding` is that of both sides together.
---@param given table
---@return table
function windows.pool(given)
  local size = given.size or given.stride
  local total = given.padding or size - 1
  local before, after = total // 2, total - total // 2
  return { pool_size = size, strides = strides(given), padding = { before, before, after, after } }
end

return windows
