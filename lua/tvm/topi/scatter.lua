-- Operators that give a copy of a tensor with updates at places which another tensor gives.
-- Updates apply in row-major order, so of two for one place the later wins. A negative index counts
-- from the end, and one outside its axis fails the run.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local indexing = require("tvm.topi.indexing")
local loops = require("tvm.topi.loops")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local REDUCTION = operator.one_of("none", "add", "mul", "max", "min", "mean")

-- What an element becomes. A script reads uint64 as signed.
local COMBINED = {
  number = {
    add = "old + new",
    mul = "old * new",
    max = "(new > old or new ~= new) and new or old",
    min = "(new < old or new ~= new) and new or old",
  },
  uint64 = { max = "math.ult(old, new) and new or old", min = "math.ult(new, old) and new or old" },
  bool = { add = "old or new", mul = "old and new", max = "old or new", min = "old and new" },
}

local SCATTER = [[
  function(x, indices, updates, out)
    local function place(index, axis) return index < 0 and index + out:dim(axis) or index end
    %s
    %s
  end
]]

---@param target string[] Where the update at `loops.index` goes.
local function combine(x, indices, updates, target, reduction)
  local own, rank = loops.index(#x.shape), #updates.shape
  -- Where rows go to rows, their places are found once, and they move as vectors.
  local is_by_row = #target > 1 and target[#target] == "i" .. rank
    and not table.concat(target, " ", 1, #target - 1):find("i" .. rank .. "%f[%D]")
  local places, names = shapes.slice(target, 1, #target - 1), {}
  for position in ipairs(places) do names[position] = "place" .. position end
  if is_by_row then target = shapes.join(names, { target[#target] }) end
  local new = loops.element("updates", loops.index(rank))
  local update = loops.store("out", target, new)
  if reduction ~= "none" then
    local formula = (COMBINED[x.dtype] or {})[reduction] or COMBINED.number[reduction]
    update = ("local old, new = %s, %s; %s"):format(loops.element("out", target), new,
      loops.store("out", target, formula))
  end
  local copy = loops.over("x", #own, loops.store("out", own, loops.element("x", own)))
  if is_by_row then
    update = ("local %s = %s; for i%d in range(updates:dim(%d)) do %s end"):format(
      table.concat(names, ", "), table.concat(places, ", "), rank, rank - 1, update)
  end
  local text = SCATTER:format(copy, loops.over("updates", is_by_row and rank - 1 or rank, update))
  return te.kernel(x.shape, { x, indices, updates }, text,
    { name = "scatter", dtype = x.dtype, zeroed = false })
end

-- The original element counts as one of those averaged.
local function average(x, indices, updates, target)
  dtypes.expect("numeric", x)
  local is_float = dtypes.is_float(x.dtype)
  local wide = { dtype = is_float and "float64" or x.dtype == "uint64" and x.dtype or "int64" }
  local function total(op)
    local function prepared(tensor)
      return (operator.apply(op, { (operator.apply("cast", { tensor }, wide)) }))
    end
    return combine(prepared(x), indices, prepared(updates), target, "add")
  end
  local sums, counts = total("copy"), total("ones_like")
  return shapes.compute("scatter_mean", x.shape, function(index)
    local divide = is_float and tir.div or tir.floordiv
    return divide(shapes.read(sums, index), shapes.read(counts, index)):astype(x.dtype)
  end)
end

local function scatter(x, indices, updates, target, reduction)
  dtypes.expect("any", x, updates)
  return (reduction == "mean" and average or combine)(x, indices, updates, target, reduction)
end

local function place_text(index, position)
  return ("place(%s, %d)"):format(loops.element("indices", index), position - 1)
end

operator.define("scatter", {
  attrs = { axis = 0, reduction = REDUCTION },
  compute = function(x, indices, updates, attrs)
    local position, index = indexing.along_axis(x, indices, attrs.axis), loops.index(#x.shape)
    shapes.expect(updates, indices.shape, "the updates")
    local target = shapes.with(index, position, place_text(index, position))
    return scatter(x, indices, updates, target, attrs.reduction)
  end,
})

operator.define("scatter_nd", {
  attrs = { reduction = REDUCTION, coordinates = indexing.COORDINATES },
  compute = function(x, indices, updates, attrs)
    local tuples, target = indexing.tuples(x, indices, attrs), {}
    shapes.expect(updates, tuples.shape, "the updates")
    for position = 1, tuples.depth do
      local index = shapes.inserted(loops.index(#tuples.grid), tuples.position, position - 1)
      target[position] = place_text(index, position)
    end
    target = shapes.join(target, shapes.slice(loops.index(#tuples.shape), #tuples.grid + 1))
    return scatter(x, indices, updates, target, attrs.reduction)
  end,
})

-- `indices` is { count, rank }; for one axis, it may also be { count } or one number.
operator.define("sparse_to_dense", {
  attrs = { output_shape = operator.required, default_value = operator.attribute({ default = 0 }) },
  compute = function(indices, values, attrs)
    if #indices.shape < 2 then
      indices = operator.apply("reshape", { indices }, { newshape = { -1, 1 } })
    end
    local dense = operator.apply("full", {},
      { shape = attrs.output_shape, dtype = values.dtype, value = attrs.default_value })
    values = operator.apply("broadcast_to", { values }, { shape = { indices:dim(0) } })
    return (operator.apply("scatter_nd", { dense, indices, values }, { coordinates = "last" }))
  end,
})

-- Writes each batch entry's update along `axis` from its own start, as into a key-value cache.
-- What passes the end is dropped, or under "circular" goes on from the beginning.
operator.define("tensor_scatter", {
  attrs = { axis = -2, mode = operator.one_of("linear", "circular") },
  check = function(cache, updates, starts)
    dtypes.expect("any", cache, updates)
    dtypes.expect("integer", starts)
    shapes.expect_broadcast(starts.shape, { cache:dim(0) })
  end,
  compute = function(cache, updates, starts, attrs)
    local position = shapes.position(attrs.axis, #cache.shape)
    if position == 1 then errors.raise("axis 0 is the batch") end
    local length, capacity = updates:dim(position - 1), cache.shape[position]
    shapes.expect(updates, shapes.with(cache.shape, position, length), "the updates")
    operator.require(tir.le(length, capacity), "the update is longer than the cache")
    return shapes.compute("tensor_scatter", cache.shape, function(index)
      local start = shapes.read(starts, shapes.broadcast_index(starts.shape, { index[1] }))
      local step = index[position] - start:astype("int64")
      if attrs.mode == "circular" then step = step % capacity end
      return tir.if_then_else(tir.all(step:ge(0), step:lt(length)),
        shapes.read(updates, shapes.with(index, position, step)), shapes.read(cache, index))
    end)
  end,
})
