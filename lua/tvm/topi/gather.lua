-- Operators that read at places which a tensor gives. A negative index counts from the end, and
-- one outside its axis fails the run.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local indexing = require("tvm.topi.indexing")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

operator.define("gather", {
  attrs = { axis = 0 },
  compute = function(x, indices, attrs)
    local position = indexing.along_axis(x, indices, attrs.axis)
    return shapes.compute("gather", indices.shape, function(index)
      local place = indexing.from_start(shapes.read(indices, index), x.shape[position])
      return shapes.read(x, shapes.with(index, position, place))
    end)
  end,
})

operator.define("gather_nd", {
  attrs = { batch_dims = 0, coordinates = indexing.COORDINATES },
  compute = function(x, indices, attrs)
    local tuples = indexing.tuples(x, indices, attrs)
    return shapes.compute("gather_nd", tuples.shape, function(index)
      local source = shapes.slice(index, 1, attrs.batch_dims)
      local cell = shapes.slice(index, 1, #tuples.grid)
      for number = 0, tuples.depth - 1 do
        local place = shapes.read(indices, shapes.inserted(cell, tuples.position, number))
        source[#source + 1] = indexing.from_start(place, x.shape[#source + 1])
      end
      return shapes.read(x, shapes.join(source, shapes.slice(index, #tuples.grid + 1)))
    end)
  end,
})

-- An index outside [-depth, depth) gives only `off_value`. The two values broadcast.
operator.define("one_hot", {
  attrs = { depth = operator.required, axis = -1 },
  check = function(indices, on_value, off_value)
    dtypes.expect("integer", indices)
    dtypes.expect("any", on_value, off_value)
  end,
  compute = function(indices, on_value, off_value, attrs)
    local position = shapes.position(attrs.axis, #indices.shape + 1)
    local depth = shapes.dims(attrs.depth, "depth")[1]
    local shape = shapes.inserted(indices.shape, position, depth)
    local is_hot = shapes.compute("one_hot", shape, function(index)
      local place = shapes.read(indices, shapes.without(index, position))
      return indexing.from_start(place, depth):eq(index[position])
    end)
    return (operator.apply("where", { is_hot, on_value, off_value }))
  end,
})

-- 1 at the first maximum along the axis, and 0 elsewhere.
operator.define("nn.hardmax", {
  attrs = { axis = -1 },
  compute = function(x, attrs)
    local position = shapes.position(attrs.axis, #x.shape)
    local best = operator.apply("argmax", { x }, attrs)
    return shapes.compute("hardmax", x.shape, function(index)
      return shapes.read(best, shapes.without(index, position)):eq(index[position]):astype(x.dtype)
    end)
  end,
})

-- The coordinates, on a new first axis, of row-major offsets into `shape`.
operator.define("unravel_index", {
  attrs = { shape = operator.required },
  check = function(offsets) dtypes.expect("integer", offsets) end,
  compute = function(offsets, attrs)
    local shape = shapes.dims(attrs.shape, "shape")
    return shapes.compute("unravel_index", shapes.join({ #shape }, offsets.shape), function(index)
      local offset = shapes.read(offsets, shapes.slice(index, 2)):astype("int64")
      return shapes.pick(shapes.unravel(offset, shape), index[1]):astype(offsets.dtype)
    end)
  end,
})

---The positions of the axes of time and of the batch, for a tensor with a length for each sequence.
local function sequence_axes(x, lengths, time_axis, batch_axis)
  local time, batch = table.unpack((shapes.positions({ time_axis, batch_axis }, #x.shape)))
  shapes.expect(lengths, { x.shape[batch] }, "the lengths")
  return time, batch
end

operator.define("reverse_sequence", {
  attrs = { seq_axis = 1, batch_axis = 0 },
  check = function(_, lengths) dtypes.expect("integer", lengths) end,
  compute = function(x, lengths, attrs)
    local time, batch = sequence_axes(x, lengths, attrs.seq_axis, attrs.batch_axis)
    return shapes.compute("reverse_sequence", x.shape, function(index)
      local length, step = lengths(index[batch]):astype("int64"), index[time]
      local source = tir.if_then_else(step:lt(length), length - 1 - step, step)
      return shapes.read(x, shapes.with(index, time, source))
    end)
  end,
})

-- Time is `axis`, 0 or 1, and the batch is the other of the two.
operator.define("sequence_mask", {
  attrs = { mask_value = 0.0, axis = 0 },
  compute = function(x, lengths, attrs)
    if attrs.axis ~= 0 and attrs.axis ~= 1 then errors.raise("axis must be 0 or 1") end
    local time, batch = sequence_axes(x, lengths, attrs.axis, 1 - attrs.axis)
    return shapes.compute("sequence_mask", x.shape, function(index)
      local is_valid = index[time]:lt(lengths(index[batch]):astype("int64"))
      return tir.if_then_else(is_valid, shapes.read(x, index), tir.const(attrs.mask_value, x.dtype))
    end)
  end,
})
