-- Questions about shapes, whose extents are integers or size expressions.

local arith = require("tvm.arith")

---@alias tvm.Extent integer|tvm.Expr

local shapes = {}

---Whether two extents are provably equal.
---@param a tvm.Extent
---@param b tvm.Extent
---@return boolean
function shapes.same_extent(a, b)
  if rawequal(a, b) then return true end
  if type(a) == "number" and type(b) == "number" then return false end
  return arith.equal(a, b)
end

---@param a tvm.Extent[]
---@param b tvm.Extent[]
---@return boolean
function shapes.same(a, b)
  if #a ~= #b then return false end
  for position, extent in ipairs(a) do
    if not shapes.same_extent(extent, b[position]) then return false end
  end
  return true
end

---The product of the extents at list positions `first` to `last`; by default, of them all.
---@param shape tvm.Extent[]
---@param first? integer
---@param last? integer
---@return tvm.Extent
function shapes.count(shape, first, last)
  local count = 1 ---@type tvm.Extent
  for position = first or 1, last or #shape do
    count = count * shape[position]
  end
  return count
end

---The number of elements, or nil if an extent is open.
---@param shape tvm.Extent[]
---@return integer?
function shapes.fixed_count(shape)
  local count = 1
  for _, extent in ipairs(shape) do
    if type(extent) ~= "number" then return nil end
    count = count * extent
  end
  return count
end

---The shape with ones in front, as broadcasting sees it at a higher rank.
---@param shape tvm.Extent[]
---@param rank integer
---@return tvm.Extent[]
function shapes.padded(shape, rank)
  local padded = {}
  for position = 1, rank do
    padded[position] = position > rank - #shape and shape[position - (rank - #shape)] or 1
  end
  return padded
end

---The row-major offset of an element.
---@param shape tvm.Extent[]
---@param indices tvm.Extent[]
---@return tvm.Extent
function shapes.offset(shape, indices)
  local offset = 0 ---@type tvm.Extent
  for position, extent in ipairs(shape) do
    offset = offset * extent + indices[position]
  end
  return offset
end

return shapes
