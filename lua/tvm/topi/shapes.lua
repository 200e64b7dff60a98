-- Shapes, axes and indices, as operators need them. Any dimension may be symbolic.
-- Axis numbers count from 0; a *position* is the place in a Lua list, one more.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local operator = require("tvm.topi.operator")
local te = require("tvm.te")
local tir = require("tvm.tir")

local shapes = {}

---More than any address space holds, and far enough below 2^63 that sums of sizes cannot wrap.
local MOST_ELEMENTS = 2 ^ 48

---The elements of `list` from `first` to `last` (its end by default), as a plain table.
---@generic T
---@param list T[]
---@param first integer
---@param last? integer
---@return T[]
function shapes.slice(list, first, last) return table.move(list, first, last or #list, 1, {}) end

---How many parts of a size it takes to hold so many.
---@generic T: tvm.Dim
---@param count T
---@param size tvm.Dim
---@return T
function shapes.divide_up(count, size) return (count + size - 1) // size end

shapes.join = lists.join

---A copy of `list` with one element replaced.
---@param list any[]
---@param position integer
---@param value any
---@return any[]
function shapes.with(list, position, value)
  local copy = shapes.slice(list, 1)
  copy[position] = value
  return copy
end

---A copy of `list` that lacks one element.
---@generic T
---@param list T[]
---@param position integer
---@return T[]
function shapes.without(list, position)
  return shapes.join(shapes.slice(list, 1, position - 1), shapes.slice(list, position + 1))
end

---A copy of `list` with one more element.
---@param list any[]
---@param position integer
---@param value any
---@return any[]
function shapes.inserted(list, position, value)
  return shapes.join(shapes.slice(list, 1, position - 1), { value }, shapes.slice(list, position))
end

---@generic T
---@param list T[]
---@return T[]
function shapes.reversed(list)
  local result = {}
  for position, value in ipairs(list) do result[#list + 1 - position] = value end
  return result
end

---Entry `number`, from 0, of a short list of numbers or expressions.
---@param list (number|tvm.Expr)[]
---@param number tvm.Dim
---@param dtype? string int64 by default.
---@return tvm.Expr
function shapes.pick(list, number, dtype)
  local chosen = tir.convert(list[1] or 0, dtype or "int64")
  for position = 2, #list do
    local entry = tir.convert(list[position], dtype or "int64")
    chosen = tir.if_then_else(tir.eq(number, position - 1), entry, chosen)
  end
  return chosen
end

---@param shape tvm.Dim[]
---@return string
function shapes.text(shape)
  local parts = {}
  for position, dim in ipairs(shape) do parts[position] = tostring(dim) end
  return #parts == 0 and "{}" or "{ " .. table.concat(parts, ", ") .. " }"
end

---An attribute that is an integer or a size, or a list of them, as a list.
---@param value any
---@param what string The attribute's name.
---@return tvm.Dim[]
function shapes.dims(value, what)
  local dims = {}
  for position, item in ipairs(type(value) == "table" and value or { value }) do
    dims[position] = tir.is_expr(item) and arith.simplify(item)
      or type(item) == "number" and math.tointeger(item)
      or errors.raise("%s must hold integers, not %s", what, tostring(item))
  end
  return dims
end

---@param axis any An axis number; a negative one counts from the end.
---@param rank integer
---@return integer position
function shapes.position(axis, rank)
  local number = type(axis) == "number" and math.tointeger(axis)
  if not number then errors.raise("an axis must be an integer, not %s", tostring(axis)) end
  if number < -rank or number >= rank then
    errors.raise("axis %d is out of range for rank %d", number, rank)
  end
  return number % rank + 1
end

---@param axes? integer|integer[] All of them, if nil.
---@param rank integer
---@return integer[] positions In the order given.
---@return table<integer, boolean> chosen The same, as a set.
function shapes.positions(axes, rank)
  local positions, chosen = {}, {}
  local given = axes and shapes.dims(axes, "axis")
  for index = 1, given and #given or rank do
    local position = given and shapes.position(given[index], rank) or index
    if chosen[position] then errors.raise("axis %d is given twice", position - 1) end
    positions[index], chosen[position] = position, true
  end
  return positions, chosen
end

---The numbers of an axis and of all those after it.
---@param axis integer
---@param rank integer
---@return integer[]
function shapes.axes_from(axis, rank)
  local axes = {}
  for position = shapes.position(axis, rank), rank do axes[#axes + 1] = position - 1 end
  return axes
end

---Raise if the fixed ones among some sizes multiply to more elements than a tensor may have.
---@param dims tvm.Dim[]
function shapes.expect_countable(dims)
  local count = 1.0
  for _, dim in ipairs(dims) do
    if type(dim) == "number" then count = count * math.abs(dim + 0.0) end
  end
  if count > MOST_ELEMENTS then
    errors.raise("a size of %s is too large; the limit is 2^48 elements", shapes.text(dims))
  end
end

---@param dims tvm.Dim[]
---@return tvm.Dim
function shapes.product(dims)
  shapes.expect_countable(dims)
  local product = 1 ---@type tvm.Dim
  for _, dim in ipairs(dims) do product = product * dim end
  return arith.simplify(product)
end

---Whether a dimension is the constant `number`.
---@param dim tvm.Dim
---@param number integer
---@return boolean
function shapes.is(dim, number) return tir.constant_value(dim) == number end

local function count_clamps(dim) return #ir.collect(dim, "Min") + #ir.collect(dim, "Max") end

---Require two dimensions to be equal, and give the better known of them. A slice's extent is
---clamped, and would grow with each layer that slices by it again.
---@param a tvm.Dim
---@param b tvm.Dim
---@param context string What the two belong to.
---@return tvm.Dim
function shapes.unify(a, b, context)
  if not arith.equal(a, b) then
    operator.require(tir.eq(a, b), ("%s: %s must equal %s"):format(context, a, b))
  end
  return (tir.constant_value(b) or count_clamps(b) < count_clamps(a)) and b or a
end

---Raise unless a tensor has a shape, in which `false` stands for any extent.
---@param tensor { shape: tvm.Dim[] }
---@param shape (tvm.Dim|false)[]
---@param what string The input's name.
function shapes.expect(tensor, shape, what)
  local found = tensor.shape
  local context = ("%s is %s"):format(what, shapes.text(found))
  if #found ~= #shape then errors.raise("%s, but must have rank %d", context, #shape) end
  for position, dim in ipairs(shape) do
    if dim then shapes.unify(found[position], dim, context) end
  end
end

---Require that a dimension divides into equal parts, and give the size of one.
---@param dim tvm.Dim
---@param divisor tvm.Dim
---@param what string The dimension's name.
---@return tvm.Dim
function shapes.divide(dim, divisor, what)
  operator.require(tir.gt(divisor, 0), ("the %s cannot be divided by %s"):format(what, divisor))
  local message = ("the %s, %s, must be a multiple of %s"):format(what, dim, divisor)
  operator.require(tir.eq(dim % divisor, 0), message)
  return arith.simplify(dim // divisor)
end

---NumPy's broadcast of two shapes. Only a constant 1 stretches: an open dimension must match.
---@param a tvm.Dim[]
---@param b tvm.Dim[]
---@return tvm.Dim[]
function shapes.broadcast(a, b)
  local rank, shape = math.max(#a, #b), {}
  local context = ("cannot broadcast %s with %s"):format(shapes.text(a), shapes.text(b))
  local function aligned(dims, position)
    return position > rank - #dims and dims[position - rank + #dims] or 1
  end
  for position = 1, rank do
    local left, right = aligned(a, position), aligned(b, position)
    shape[position] = shapes.is(left, 1) and right
      or shapes.is(right, 1) and left
      or shapes.unify(left, right, context)
  end
  return shape
end

---Require that `from` broadcasts to `to`, which does not stretch.
---@param from tvm.Dim[]
---@param to tvm.Dim[]
function shapes.expect_broadcast(from, to)
  local context = ("cannot broadcast %s to %s"):format(shapes.text(from), shapes.text(to))
  if #from > #to then errors.raise("%s", context) end
  for position, dim in ipairs(from) do
    if not shapes.is(dim, 1) then shapes.unify(dim, to[position + #to - #from], context) end
  end
end

---Where a tensor of `shape` is read for an index into its broadcast.
---@param shape tvm.Dim[]
---@param index tvm.Dim[]
---@return tvm.Dim[]
function shapes.broadcast_index(shape, index)
  local own = {}
  for position, dim in ipairs(shape) do
    own[position] = shapes.is(dim, 1) and 0 or index[position + #index - #shape]
  end
  return own
end

---The row-major offset of an index.
---@param index tvm.Dim[]
---@param shape tvm.Dim[]
---@return tvm.Dim
function shapes.ravel(index, shape)
  local offset = index[1] or 0
  for position = 2, #shape do offset = offset * shape[position] + index[position] end
  return offset
end

---The index at a row-major offset.
---@param offset tvm.Dim
---@param shape tvm.Dim[]
---@return tvm.Dim[]
function shapes.unravel(offset, shape)
  local index = {}
  for position = #shape, 2, -1 do
    index[position] = tir.floormod(offset, shape[position])
    offset = tir.floordiv(offset, shape[position])
  end
  if #shape > 0 then index[1] = offset end
  return index
end

---@param tensor tvm.TeTensor
---@param index tvm.Dim[]
---@return tvm.Expr
function shapes.read(tensor, index) return tensor(table.unpack(index)) end

---`te.compute` for any rank: `element` takes the index as one list.
---@param name string
---@param shape tvm.Dim[]
---@param element fun(index: tvm.Expr[]): tvm.Expr
---@param tag? string
---@return tvm.TeTensor
function shapes.compute(name, shape, element, tag)
  shapes.expect_countable(shape)
  return te.compute(shape, function(...) return element({ ... }) end, { name = name, tag = tag })
end

return shapes
