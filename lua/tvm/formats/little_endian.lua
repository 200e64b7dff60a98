-- Unsigned integers in files' headers. LuaJIT has no string.pack.

local little_endian = {}

---A float, so that no sum or product of it wraps around. Bytes past the end count as 0.
---@param content string
---@param offset number From 0.
---@param count integer
---@return number
function little_endian.read(content, offset, count)
  local value = 0.0
  for position = offset + count, offset + 1, -1 do
    value = value * 256 + (content:byte(position) or 0)
  end
  return value
end

---@param value integer
---@param count integer
---@return string
function little_endian.encode(value, count)
  local bytes = {}
  for position = 1, count do
    bytes[position], value = string.char(value % 256), math.floor(value / 256)
  end
  return table.concat(bytes)
end

return little_endian
