-- Operators that pick some of a tensor's elements: by ranges, or by a tensor of indices.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local indexing = require("tvm.topi.indexing")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

-- Exporters write "to the end" as the largest int32 or int64, and "to the start" as the smallest.
local FAR = 0x7fffffff
local LARGEST_SIZE = 1 << 48

local from_start = indexing.from_start

-- A slice bound, counted from the start and clamped to [low, high].
local function clamp_bound(bound, dim, low, high)
  if type(bound) == "number" and (bound >= FAR or bound <= -FAR) and tir.is_expr(dim) then
    if bound > -LARGEST_SIZE and bound < LARGEST_SIZE then
      operator.require(dim:lt(FAR), ("%s is too large for the slice bound %d"):format(dim, bound))
    end
    return bound > 0 and high or low
  end
  if type(bound) == "number" then bound = math.max(-LARGEST_SIZE, math.min(bound, LARGEST_SIZE)) end
  return arith.simplify(tir.min(tir.max(arith.simplify(from_start(bound, dim)), low), high))
end

-- The first index and the length of one axis of a slice.
local function slice_range(dim, begin, stop, stride)
  if stride > 0 then
    -- A begin beyond the end leaves nothing anyway. Unclamped, the length mentions `dim` only once,
    -- so that it does not double in size with each slice of a slice.
    local is_near = type(begin) == "number" and begin >= 0 and begin < FAR
    local first = is_near and begin or clamp_bound(begin, dim, 0, dim)
    local span = clamp_bound(stop, dim, 0, dim) - first
    return first, arith.simplify(tir.max(shapes.divide_up(span, stride), 0))
  end
  local first = clamp_bound(begin, dim, tir.min(0, dim - 1), dim - 1)
  local span = first - clamp_bound(stop, dim, -1, dim - 1)
  return first, arith.simplify(tir.max((span - stride - 1) // -stride, 0))
end

local function slice_strides(attrs, count)
  local strides = shapes.dims(attrs.strides or {}, "strides")
  for index = 1, math.max(count, #strides) do
    local stride = (strides[index] or 1) --[[@as integer]]
    if type(stride) ~= "number" or stride == 0 then
      errors.raise("a stride must be a constant other than 0, not %s", tostring(stride))
    end
    strides[index] = math.max(-LARGEST_SIZE, math.min(stride, LARGEST_SIZE))
  end
  return strides
end

-- Negative bounds count from the end, and bounds beyond the tensor are clamped to it.
local SLICE = {
  begin = operator.required,
  stop = operator.required,
  strides = operator.optional,
  axes = operator.optional,
}

---The shape of a slice, and for each axis that it cuts, `{ position, first, stride }`.
local function resolve_slice(x, attrs)
  local shape, cuts = shapes.slice(x.shape, 1), {}
  local begin, stop = shapes.dims(attrs.begin, "begin"), shapes.dims(attrs.stop, "stop")
  local strides = slice_strides(attrs, #begin)
  local positions = shapes.positions(attrs.axes, #shape)
  if not attrs.axes then positions = shapes.slice(positions, 1, #begin) end
  if #stop ~= #begin or #strides ~= #begin or #positions ~= #begin then
    errors.raise("begin, stop, strides and axes must have one entry for each axis sliced")
  end
  for entry, position in ipairs(positions) do
    cuts[entry] = { position = position, stride = strides[entry] }
    cuts[entry].first, shape[position] =
      slice_range(shape[position], begin[entry], stop[entry], strides[entry])
  end
  return shape, cuts
end

operator.define("strided_slice", {
  attrs = SLICE,
  compute = function(x, attrs)
    local shape, cuts = resolve_slice(x, attrs)
    return shapes.compute("strided_slice", shape, function(index)
      for _, cut in ipairs(cuts) do
        index[cut.position] = cut.first + index[cut.position] * cut.stride
      end
      return shapes.read(x, index)
    end)
  end,
})

-- A copy of x in which a slice is replaced by `values`, which broadcast to it.
operator.define("strided_set", {
  attrs = SLICE,
  check = function(x, values) dtypes.expect("any", x, values) end,
  compute = function(x, values, attrs)
    local shape, cuts = resolve_slice(x, attrs)
    shapes.expect_broadcast(values.shape, shape)
    return shapes.compute("strided_set", x.shape, function(index)
      local source, is_inside = shapes.slice(index, 1), tir.const(true, "bool")
      for _, cut in ipairs(cuts) do
        local distance = index[cut.position] - cut.first
        if cut.stride < 0 then distance = -distance end
        local step, rest = distance // math.abs(cut.stride), distance % math.abs(cut.stride)
        is_inside = tir.all(is_inside, rest:eq(0), step:ge(0), step:lt(shape[cut.position]))
        source[cut.position] = step
      end
      local value = shapes.read(values, shapes.broadcast_index(values.shape, source))
      return tir.if_then_else(is_inside, value, shapes.read(x, index))
    end)
  end,
})

-- A slice of one axis by its length, where nothing is clamped: all of it must be in the tensor.
operator.define("narrow", {
  attrs = { axis = 0, begin = operator.attribute({ default = 0 }), length = operator.required,
    stride = 1 },
  compute = function(x, attrs)
    local position = shapes.position(attrs.axis, #x.shape)
    local begin, length = table.unpack(shapes.dims({ attrs.begin, attrs.length }, "the range"))
    local extent, last = x.shape[position], begin + (length - 1) * attrs.stride
    local is_inside = tir.all(tir.ge(tir.min(begin, last), 0), tir.lt(tir.max(begin, last), extent))
    operator.require(tir.any(tir.eq(length, 0), is_inside),
      ("%s elements from %s do not fit an axis of %s"):format(length, begin, extent))
    return shapes.compute("narrow", shapes.with(x.shape, position, length), function(index)
      return shapes.read(x, shapes.with(index, position, begin + index[position] * attrs.stride))
    end)
  end,
})

-- Number `part`, from 0, of the consecutive pieces of `sizes` that make up an axis.
operator.define("split", {
  attrs = { sizes = operator.required, part = operator.required, axis = 0 },
  compute = function(x, attrs)
    local position, sizes = shapes.position(attrs.axis, #x.shape), shapes.dims(attrs.sizes, "sizes")
    local chosen = sizes[attrs.part + 1] or errors.raise("there is no part %s", attrs.part)
    local start, total = 0, 0
    for number, size in ipairs(sizes) do
      if number <= attrs.part then start = arith.simplify(start + size) end
      total = arith.simplify(total + size)
    end
    shapes.unify(total, x.shape[position], "the sizes do not add up to the axis")
    return shapes.compute("split", shapes.with(x.shape, position, chosen), function(index)
      return shapes.read(x, shapes.with(index, position, index[position] + start))
    end)
  end,
})

-- A negative index counts from the end. One outside the axis fails the run.
operator.define("take", {
  attrs = { axis = 0 },
  check = function(_, indices) dtypes.expect("integer", indices) end,
  compute = function(x, indices, attrs)
    local from = x.shape
    local position = shapes.position(attrs.axis, #from)
    local last = position + #indices.shape - 1
    local function spliced(list, middle, resume)
      return shapes.join(shapes.slice(list, 1, position - 1), middle, shapes.slice(list, resume))
    end
    return shapes.compute("take", spliced(from, indices.shape, position + 1), function(index)
      local place = shapes.read(indices, shapes.slice(index, position, last))
      return shapes.read(x, spliced(index, { from_start(place, from[position]) }, last + 1))
    end)
  end,
})
