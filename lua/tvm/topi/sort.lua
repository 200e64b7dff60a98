-- Sorting, the k greatest, and distinct elements. All are stable and take n log n steps.
-- NaN is greater than every number and equal to itself, and the two zeros are equal.

local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local order_of = require("tvm.topi.order")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

---An integer that is ordered as the element is: an int32 if that has room, or else an int64.
local function key_of(value)
  if dtypes.is_custom(value.dtype) then value = value:astype("float64") end
  local dtype = dtypes.bits(value.dtype) > 32 and "int64" or "int32"
  if value.dtype == "u" .. dtype then return value:astype(dtype) ~ tir.min_value(dtype) end
  if not dtypes.is_float(value.dtype) then return value:astype(dtype) end
  local magnitude = tir.reinterpret(dtype, dtypes.widen(value)) & tir.max_value(dtype)
  return tir.if_then_else(tir.isnan(value), tir.max_value(dtype),
    tir.if_then_else(value:lt(0), -magnitude, magnitude))
end

---The element at a place on one axis, and at an offset among all the other axes.
local function read_across(x, position, place, offset)
  local others = shapes.unravel(offset, shapes.without(x.shape, position))
  return shapes.read(x, shapes.inserted(others, position, place))
end

---@return tvm.TeTensor values
---@return tvm.TeTensor indices
local function sorted(x, attrs, count)
  local position = shapes.position(attrs.axis, #x.shape)
  local length, others = x.shape[position], shapes.without(x.shape, position)
  local keys = te.compute({ shapes.product(others), length, 1 }, function(row, place, _)
    local key = key_of(read_across(x, position, place, row))
    return attrs.is_ascend and key or ~key
  end, { name = "keys" })
  local order = order_of(keys, count or length)
  local shape = shapes.with(x.shape, position, count or length)
  local function place_at(index)
    return order(shapes.ravel(shapes.without(index, position), others), index[position])
  end
  local values = shapes.compute("sorted", shape, function(index)
    return shapes.read(x, shapes.with(index, position, place_at(index)))
  end)
  return values, shapes.compute("places", shape, function(index)
    return place_at(index):astype(attrs.dtype or "int64")
  end)
end

operator.define("sort", {
  attrs = { axis = -1, is_ascend = true },
  compute = function(x, attrs) return (sorted(x, attrs)) end,
})

operator.define("argsort", {
  attrs = { axis = -1, is_ascend = true, dtype = "int64" },
  compute = function(x, attrs) return select(2, sorted(x, attrs)) end,
})

operator.define("topk", {
  attrs = {
    k = operator.attribute({ default = 1 }),
    axis = -1,
    is_ascend = false,
    ret_type = operator.one_of("both", "values", "indices"),
    dtype = "int64",
  },
  compute = function(x, attrs)
    local count, length = shapes.dims(attrs.k, "k")[1], x:dim(attrs.axis)
    operator.require(tir.all(tir.ge(count, 0), tir.le(count, length)),
      ("cannot take %s of %s elements"):format(count, length))
    local values, indices = sorted(x, attrs, count)
    if attrs.ret_type == "both" then return values, indices end
    return attrs.ret_type == "values" and values or indices
  end,
})

-- Since the sort is stable, each run of equal items starts with the earliest, its leader.
local GROUP = [=[
  function(keys, order, firsts, inverse, counts, total)
    local items, places, leader = keys[0], order[0], 0
    local function differ(a, b)
      for part in range(items:dim(1)) do
        if items[a][part] ~= items[b][part] then return true end
      end
      return false
    end
    local leaders = allocate({ #items }, "int64")
    for rank in range(#items) do
      if rank == 0 or differ(leader, places[rank]) then leader = places[rank] end
      leaders[places[rank]] = leader
    end
    for step in range(#items) do
      local item = SORTED and places[step] or step
      if leaders[item] == item then
        firsts[total:get()], inverse[item] = item, total:get()
        total:set(total:get() + 1)
      end
      inverse[item] = inverse[leaders[item]]
      counts[inverse[item]] = counts[inverse[item]] + 1
    end
  end
]=]

-- The distinct slices along `axis`, or else the distinct elements; where each first occurs; which
-- of them each original is; and how often each occurs.
operator.define("unique", {
  attrs = { axis = operator.optional, sorted = true },
  trim = function(attrs) return { attrs.axis or 0, 0, false, 0 } end,
  compute = function(x, attrs)
    if not attrs.axis then x = operator.apply("reshape", { x }, { newshape = { -1 } }) end
    local position = shapes.position(attrs.axis or 0, #x.shape)
    local length, width = x.shape[position], shapes.product(shapes.without(x.shape, position))
    local keys = te.compute({ 1, length, width }, function(_, place, part)
      return key_of(read_across(x, position, place, part))
    end, { name = "keys" })
    local firsts, inverse, counts, total = te.kernel({ { length }, { length }, { length }, {} },
      { keys, order_of(keys, length) }, GROUP,
      { name = "unique", dtype = "int64", env = { SORTED = attrs.sorted } })
    local values = operator.apply("take", { x, firsts }, { axis = position - 1 })
    return values, firsts, inverse, counts, total
  end,
})
