-- PyTorch's operators whose results share their input's memory, and how to write through each.

local arith = require("tvm.arith")
local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")
local slices = require("tvm.frontend.pytorch.slices")
local tir = require("tvm.tir")

local RESHAPE, UNSURE = { view = "reshape" }, { view = "unsure" }

local function reshape(node, x, shape)
  return extents.same_shape(x.shape, shape) and x or node:reshape(x, shape)
end

local function as_other(node, x, other) return reshape(node, x, other.shape) end
local function itself(_, x) return x end

define("view _unsafe_view", "self, size[] size", reshape, RESHAPE)
define("view_as", "self, other", as_other, RESHAPE)
define("reshape", "self, size[] shape", reshape, UNSURE)
define("reshape_as", "self, other", as_other, UNSURE)
define("contiguous", "self", itself, { view = "unsure", layout = true })
define("alias detach lift_fresh prim::data resolve_conj resolve_neg", "self", itself, RESHAPE)

define("flatten", "self, start_dim=0, end_dim=-1", function(node, x, first, last)
  local shape = #x.shape > 0 and x.shape or { 1 }
  first, last = shapes.position(first, #shape), shapes.position(last, #shape)
  if first > last then errors.raise("start_dim comes after end_dim") end
  return reshape(node, x, lists.join(shapes.slice(shape, 1, first - 1),
    { shapes.product(shapes.slice(shape, first, last)) }, shapes.slice(shape, last + 1)))
end, UNSURE)

define("unflatten", "self, int dim, size[] sizes", function(node, x, axis, sizes)
  local position = shapes.position(axis, #x.shape)
  return reshape(node, x, lists.join(shapes.slice(x.shape, 1, position - 1), sizes,
    shapes.slice(x.shape, position + 1)))
end, RESHAPE)

define("unsqueeze", "self, int dim", function(node, x, axis)
  return node:apply("expand_dims", x, { axis = axis })
end, RESHAPE)

-- torch.export has already taken an open size to be other than 1.
define("squeeze", "self, int[] dim=None", function(node, x, axes)
  local units = {}
  for _, position in ipairs(#x.shape > 0 and shapes.positions(axes, #x.shape) or {}) do
    if node.run.version then node.demands:on_units({ x.shape[position] }) end
    if x.shape[position] == 1 then units[#units + 1] = position - 1 end
  end
  return #units == 0 and x or node:apply("squeeze", x, { axis = units })
end, RESHAPE)

---@param axes_of fun(rank: integer, ...): integer[]
local function define_permutation(names, params, axes_of)
  local function order(x, ...) return (shapes.positions(axes_of(#x.shape, ...), #x.shape)) end
  define(names, params, function(node, x, ...)
    if #x.shape < 2 then return x end
    return node:apply("transpose", x, { axes = axes_of(#x.shape, ...) })
  end, {
    view = "part",
    restore = function(node, whole, part, ...)
      if #whole.shape < 2 then return part end
      local axes = {}
      for place, position in ipairs(order(whole, ...)) do axes[position] = place - 1 end
      return node:apply("transpose", part, { axes = axes })
    end,
    is_contiguous = function(whole, _, ...)
      local latest = 0
      for _, position in ipairs(#whole.shape > 1 and order(whole, ...) or {}) do
        if whole.shape[position] ~= 1 and position < latest then return false end
        if whole.shape[position] ~= 1 then latest = position end
      end
      return true
    end,
  })
end

local function moved(rank, sources, targets)
  local from, is_moved = shapes.positions(sources, rank)
  local axes, to, free = {}, shapes.positions(targets, rank), 1
  if #from ~= #to then errors.raise("there must be as many sources as destinations") end
  for number, position in ipairs(to) do axes[position] = from[number] - 1 end
  for position = 1, rank do
    while axes[free] do free = free + 1 end
    if not is_moved[position] then axes[free] = position - 1 end
  end
  return axes
end

local function swapped(rank, a, b)
  local axes = shapes.axes_from(0, rank)
  a, b = shapes.position(a, rank), shapes.position(b, rank)
  axes[a], axes[b] = axes[b], axes[a]
  return axes
end

define_permutation("permute", "self, int[] dims", function(_, axes) return axes end)
define_permutation("transpose swapaxes", "self, int dim0, int dim1", swapped)
define_permutation("t mT", "self", function(rank) return swapped(rank, -2, -1) end)
define_permutation("movedim", "self, int[] source, int[] destination", moved)
define_permutation("numpy_T", "self", function(rank)
  return lists.map(shapes.axes_from(0, rank), function(axis) return rank - 1 - axis end)
end)

local function expand(node, x, sizes)
  local shape = shapes.slice(sizes, 1)
  for position, size in ipairs(sizes) do
    if size == -1 then shape[position] = x:dim(position - 1 - #sizes) end
  end
  return node:broadcast(x, shape)
end

local STRETCHED = {
  view = "part",
  is_contiguous = function(whole, part)
    return extents.equal(shapes.product(whole.shape), shapes.product(part.shape))
  end,
}

define("expand broadcast_to", "self, size[] size, *, implicit=False", expand, STRETCHED)
define("expand_as", "self, other", function(node, x, other)
  return expand(node, x, other.shape)
end, STRETCHED)

---Whether a range of an axis is one stretch of memory; nil if that depends on open sizes.
local function is_one_stretch(whole, part, axis, step)
  local before =
    shapes.product(shapes.slice(whole.shape, 1, shapes.position(axis, #whole.shape) - 1))
  if before == 1 and (step or 1) == 1 or extents.same_shape(whole.shape, part.shape) then
    return true
  end
  if type(before) == "number" and before > 1 and extents.count(whole.shape) < math.huge then
    return extents.count(whole.shape) == extents.count(part.shape)
  end
end

define("slice", "self, dim=0, index start=None, index end=None, step=1", slices.take, {
  view = "part",
  restore = slices.put,
  is_contiguous = function(whole, part, axis, _, _, step)
    return is_one_stretch(whole, part, axis, step)
  end,
})

define("select", "self, int dim, index index", slices.pick, {
  view = "part",
  restore = slices.place,
  is_contiguous = function(whole, part, axis) return is_one_stretch(whole, part, axis) end,
})

define("narrow", "self, int dim, offset start, size length", function(node, x, axis, first, length)
  first = arith.simplify(tir.if_then_else(tir.lt(first, 0), first + x:dim(axis), first))
  return node:apply("narrow", x, { axis = axis, begin = first, length = length })
end, { view = "part" })

local MOST_PARTS = 1 << 16

local function part_count(node, count)
  if type(count) ~= "number" then node.demands:on_extents({ count }) end
  if type(count) ~= "number" then errors.raise("the number of parts depends on data") end
  if count > MOST_PARTS then errors.raise("there are more than %d parts", MOST_PARTS) end
  return count
end

local function split_evenly(node, x, length, axis, count)
  local total, lengths = x:dim(axis), {}
  if type(length) == "number" and length <= 0 and total ~= 0 then
    errors.raise("a part must have elements")
  end
  count = count or total == 0 and 1
    or part_count(node, arith.simplify(shapes.divide_up(total, length)))
  for number = 1, count - 1 do lengths[number] = length end
  lengths[count] = arith.simplify(total - (count - 1) * length)
  return node:split(x, axis, lengths)
end

local PARTS = {
  view = "part",
  restore = function(node, _, parts, _, axis) return node:composer():join(parts, axis) end,
  is_contiguous = function(whole, part, _, axis) return is_one_stretch(whole, part, axis) end,
}

define("split unsafe_split", "self, size split_size, dim=0", function(node, x, length, axis)
  return split_evenly(node, x, length, axis)
end, PARTS)

define("split split_with_sizes", "self, size[] split_sizes, dim=0", function(node, x, lengths, axis)
  return node:split(x, axis, lengths)
end, PARTS)

define("chunk unsafe_chunk", "self, int chunks, dim=0", function(node, x, count, axis)
  if count < 1 then errors.raise("there must be at least one chunk") end
  local total = x:dim(axis)
  local is_even =
    arith.simplify(total % count) == 0 or not (node.run.version or type(total) == "number")
  return split_evenly(node, x, arith.simplify(shapes.divide_up(total, count)), axis,
    is_even and part_count(node, count) or nil)
end, PARTS)

define("tensor_split", "self, int sections, dim=0", function(node, x, count, axis)
  local lengths = {}
  for number = 1, part_count(node, count) do
    lengths[number] = arith.simplify((x:dim(axis) + count - number) // count)
  end
  return node:split(x, axis, lengths)
end, PARTS)

define("tensor_split", "self, size[] indices, dim=0", function(node, x, bounds, axis)
  local parts = {}
  for number = 1, #bounds + 1 do
    parts[number] = slices.take(node, x, axis, bounds[number - 1], bounds[number], 1)
  end
  return parts
end, { view = "part" })

define("unbind", "self, dim=0", function(node, x, axis)
  local parts = {}
  for number = 1, part_count(node, x:dim(axis)) do
    parts[number] = slices.pick(node, x, axis, number - 1)
  end
  return parts
end, {
  view = "part",
  restore = function(node, _, parts, axis) return node:call("stack", parts, { axis = axis }) end,
})

---For each index into a shape, its offset by some strides.
local function offsets(node, shape, strides, first)
  local total = node:value(first, "int64")
  for position, extent in ipairs(shape) do
    local steps = node:apply("multiply", node:range(extent), strides[position])
    total = node:apply("add", total, node:composer():along(steps, position - 1, #shape))
  end
  return total
end

define("unfold", "self, int dimension, int size, int step", function(node, x, axis, size, step)
  if step < 1 then errors.raise("the step must be at least 1") end
  axis = shapes.position(axis, #x.shape) - 1
  local places =
    offsets(node, { arith.simplify((x:dim(axis) - size) // step + 1), size }, { step, 1 }, 0)
  return node:apply("transpose", node:apply("take", x, places, { axis = axis }),
    { axes = moved(#x.shape + 1, { axis + 1 }, { -1 }) })
end, { view = "part" })

local function diagonal(node, x, offset, first, second)
  local rows, columns = x:dim(first), x:dim(second)
  x = node:apply("transpose", x, { axes = moved(#x.shape, { first, second }, { -2, -1 }) })
  local length =
    arith.simplify(tir.max(tir.min(rows + math.min(offset, 0), columns - math.max(offset, 0)), 0))
  local flat =
    node:reshape(x, lists.join(shapes.slice(x.shape, 1, #x.shape - 2), { rows * columns }))
  return node:apply("take", flat,
    offsets(node, { length }, { columns + 1 }, offset >= 0 and offset or -offset * columns),
    { axis = -1 })
end

define("diagonal", "self, offset=0, dim1=0, dim2=1", diagonal, { view = "part" })

define("diagonal_scatter", "self, src, offset=0, dim1=0, dim2=1",
  function(node, x, part, offset, first, second)
    return slices.restore(node, x, part, function(whole)
      return diagonal(node, whole, offset, first, second)
    end)
  end)

local function lies_at_start(tensor)
  local step = tensor.step
  while step and step.keeps_order do step = step.parent end
  return not step
end

define("as_strided", "self, size[] size, size[] stride, size storage_offset=None",
  function(node, x, shape, strides, first)
    if not (node.self.is_contiguous and lies_at_start(node.self) and #shape == #strides) then
      errors.raise("it is supported only for a tensor that is known to be contiguous")
    end
    return node:apply("take", node:reshape(x, { shapes.product(x.shape) }),
      offsets(node, shape, strides, first or 0))
  end, { view = "part" })
