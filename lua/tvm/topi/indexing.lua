-- How tensors of indices address another tensor: the rules that gathers and scatters share.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local indexing = {}

---A place on an axis, where a negative one counts from the end.
---@param place tvm.Dim
---@param dim tvm.Dim
---@return tvm.Expr
function indexing.from_start(place, dim)
  if tir.is_expr(place) then place = (place --[[@as tvm.Expr]]):astype("int64") end
  return tir.if_then_else(tir.lt(place, 0), place + dim, place)
end

---For indices that each give a place on one axis, and have the others' from their own position.
---@param x tvm.TeTensor
---@param indices tvm.TeTensor
---@param axis integer
---@return integer position
function indexing.along_axis(x, indices, axis)
  dtypes.expect("integer", indices)
  local context =
    ("indices %s do not fit %s"):format(shapes.text(indices.shape), shapes.text(x.shape))
  if #indices.shape ~= #x.shape then errors.raise("%s: their ranks differ", context) end
  local chosen = shapes.position(axis, #x.shape)
  for position, dim in ipairs(x.shape) do
    if position ~= chosen then operator.require(tir.le(indices.shape[position], dim), context) end
  end
  return chosen
end

-- The axis of the indices that holds the coordinates: TVM's is the first, and ONNX's the last.
indexing.COORDINATES = operator.one_of("first", "last")

---Indices that hold tuples of coordinates.
---@class tvm.IndexTuples
---@field position integer Of the axis that holds the coordinates.
---@field depth integer How many there are in a tuple.
---@field grid tvm.Dim[] The other axes of the indices.
---@field shape tvm.Dim[] Of what they address: the grid, and the axes that they leave whole.

---@param x tvm.TeTensor
---@param indices tvm.TeTensor
---@param attrs { coordinates: string, batch_dims: integer? }
---@return tvm.IndexTuples
function indexing.tuples(x, indices, attrs)
  dtypes.expect("integer", indices)
  local position = shapes.position(attrs.coordinates == "first" and 0 or -1, #indices.shape)
  local depth, grid = indices.shape[position], shapes.without(indices.shape, position)
  local batch = attrs.batch_dims or 0
  if type(depth) ~= "number" then
    errors.raise("the number of coordinates must be a constant, not %s", depth)
  end
  ---@cast depth integer
  if batch < 0 or batch > #grid or batch + depth > #x.shape then
    errors.raise("indices %s with %d batch axes do not fit %s", shapes.text(indices.shape), batch,
      shapes.text(x.shape))
  end
  for axis = 1, batch do shapes.unify(grid[axis], x.shape[axis], "the batch axes") end
  local shape = shapes.join(grid, shapes.slice(x.shape, batch + depth + 1))
  return { position = position, depth = depth, grid = grid, shape = shape }
end

return indexing
