-- Reading all the elements of a large tensor from Lua, in constant memory.

local elements = {}

local CHUNK = 16384

---Iterate over a compact tensor in row-major chunks: the count of elements before each chunk, and
---its list. The list is reused.
---@param tensor tvm.NDArray
---@return fun(): integer?, any[]
function elements.chunks(tensor)
  local size, next_offset, values = tensor.size, 0, {}
  local flat = tensor:reshape({ size })
  return function()
    local offset = next_offset
    if offset == size then return nil, values end
    next_offset = math.min(offset + CHUNK, size)
    return offset, flat:slice(0, offset, next_offset):totable(values)
  end
end

---The indices of the element at a row-major offset: "[0, 2, 1]".
---@param shape integer[]
---@param offset integer
---@return string
function elements.place(shape, offset)
  local indices = {}
  for position = #shape, 1, -1 do
    indices[position], offset = offset % shape[position], offset // shape[position]
  end
  return "[" .. table.concat(indices, ", ") .. "]"
end

---An element as text, with enough digits to tell it from its neighbours.
---@param value tvm.Element
---@param dtype string
---@return string
function elements.format(value, dtype)
  if value ~= value then return "nan" end
  if dtype:find("float") then return (dtype == "float64" and "%.17g" or "%.9g"):format(value) end
  if dtype == "uint64" and value < 0 then
    local tens = (value >> 1) // 5
    return ("%d%d"):format(tens, value - tens * 10)
  end
  return tostring(value)
end

return elements
