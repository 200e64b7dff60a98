-- Reading the little-endian numbers and the tensors of a file, one after another.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")

---@class tvm.ByteCursor
---@field bytes string
---@field position integer
local Cursor = {}
Cursor.__index = Cursor

---@param bytes string
---@return tvm.ByteCursor
function Cursor.new(bytes)
  if bytes:find("^version https://git%-lfs") then
    errors.raise("it is a Git LFS pointer; fetch the real file with `git lfs pull`")
  end
  return setmetatable({ bytes = bytes, position = 1 }, Cursor)
end

---@return integer
function Cursor:left() return #self.bytes - self.position + 1 end

---@param count number
---@param what string
---@return string
function Cursor:take(count, what)
  if not (count >= 0 and count <= self:left()) then
    errors.raise("the weights are truncated: they end after %d bytes, in %s", #self.bytes, what)
  end
  local first = self.position
  self.position = first + math.tointeger(count)
  return self.bytes:sub(first, self.position - 1)
end

---@param format string Of `string.unpack`.
---@param what string
---@return integer
function Cursor:number(format, what)
  return (("<" .. format):unpack(self:take(format:packsize(), what)))
end

---@param shape integer[]
---@param dtype string
---@param what string
---@return tvm.NDArray
function Cursor:tensor(shape, dtype, what)
  local size = dtypes.bytes(dtype) + 0.0 -- so that it cannot wrap
  for _, dim in ipairs(shape) do size = size * dim end
  return nd.frombytes(self:take(size, what), shape, { dtype = dtype })
end

return Cursor
