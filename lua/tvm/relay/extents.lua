-- What passes ask about shapes, whose extents are integers or size expressions.

local arith = require("tvm.arith")

local extents = {}

---Whether two extents are provably equal.
---@param a tvm.Dim
---@param b tvm.Dim
---@return boolean
function extents.equal(a, b)
  if rawequal(a, b) then return true end
  if type(a) == "number" and type(b) == "number" then return false end
  return arith.equal(a, b)
end

---@param a tvm.Dim[]
---@param b tvm.Dim[]
---@return boolean
function extents.same_shape(a, b)
  if #a ~= #b then return false end
  for position, extent in ipairs(a) do
    if not extents.equal(extent, b[position]) then return false end
  end
  return true
end

---The number of elements, which is infinite if it depends on a size.
---@param shape tvm.Dim[]
---@return number
function extents.count(shape)
  local count = 1
  for _, extent in ipairs(shape) do
    if extent == 0 then return 0 end
    count = count * (type(extent) == "number" and extent or math.huge)
  end
  return count
end

---The shape with ones in front, as broadcasting sees it at a higher rank.
---@param shape tvm.Dim[]
---@param rank integer
---@return tvm.Dim[]
function extents.padded(shape, rank)
  local padded, added = {}, rank - #shape
  for position = 1, rank do
    padded[position] = position > added and shape[position - added] or 1
  end
  return padded
end

return extents
