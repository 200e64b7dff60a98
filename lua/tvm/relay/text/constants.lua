-- Constants as text, bit for bit: a literal, a list of elements, or hexadecimal bytes.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local spelling = require("tvm.relay.text.spelling")

local constants = {}

local MOST_ELEMENTS_LISTED = 8

local DIGITS_OF, BYTE_OF = {}, {}
for code = 0, 255 do
  DIGITS_OF[string.char(code)] = ("%02x"):format(code)
  BYTE_OF[("%02x"):format(code)] = string.char(code)
end

---@param tensor tvm.NDArray
---@return string
function constants.hexadecimal(tensor) return (tensor:tobytes():gsub(".", DIGITS_OF)) end

---@param contents any[]|string The elements in a flat list, or hexadecimal bytes.
---@param shape integer[]
---@param dtype string
---@return tvm.NDArray
function constants.tensor(contents, shape, dtype)
  local count = 1.0 -- a float cannot wrap around
  for _, extent in ipairs(shape) do count = count * extent end
  if count > #contents then
    errors.raise("a constant of %.0f elements is given too few of them", count)
  end
  if type(contents) == "string" then
    if contents:find("%X") or #contents % 2 == 1 then
      errors.raise("a constant's bytes must be pairs of hexadecimal digits")
    end
    return nd.frombytes(contents:lower():gsub("..", BYTE_OF), shape, { dtype = dtype })
  end
  local tensor = nd.empty(shape, { dtype = dtype })
  if #contents > 0 or tensor.size > 0 then tensor:copyfrom(contents) end
  return tensor
end

---The text of each element; nil if there are many, or if a NaN's bits would be lost.
---@param tensor tvm.NDArray
---@return string[]?
function constants.elements(tensor)
  if tensor.size > MOST_ELEMENTS_LISTED then return nil end
  local elements = tensor:reshape({ tensor.size }):totable()
  for _, element in ipairs(elements) do
    if element ~= element then return nil end
  end
  return lists.map(elements, function(element)
    if type(element) == "boolean" then return element and "True" or "False" end
    return spelling.number(element, tensor.dtype == "float32" and "f" or nil)
  end)
end

---@param tensor tvm.NDArray
---@return string?
function constants.literal(tensor)
  local text = #tensor.shape == 0 and (constants.elements(tensor) or {})[1]
  if not text or text:find("inf") then return nil end
  if tensor.dtype == "bool" or tensor.dtype == "int32" then return text end
  local suffix = spelling.SUFFIXES[tensor.dtype]
  return suffix and text:gsub("%.0$", "") .. suffix
end

return constants
