-- Sorting, the k greatest, and distinct elements. All are stable and take n log n steps.
-- NaN is greater than every number and equal to itself, and the two zeros are equal.

local dtypes = require("tvm.topi.dtypes")
local loops = require("tvm.topi.loops")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

---An int64 that is ordered as the element is.
local function key_of(value)
  if value.dtype == "uint64" then return value:astype("int64") ~ math.mininteger end
  if not dtypes.is_float(value.dtype) then return value:astype("int64") end
  local magnitude = tir.reinterpret("int64", value:astype("float64")) & math.maxinteger
  return tir.if_then_else(tir.isnan(value), math.maxinteger,
    tir.if_then_else(value:lt(0), -magnitude, magnitude))
end

-- A heap finds the first items: it holds those so far, with the last of them on top. Runs of
-- doubling length are then merged.
local ORDER = "function(keys, order)" .. loops.HEAP .. [[
  local count, width = order:dim(1), keys:dim(2)
  for row in parallel(#keys) do
    local chosen, items = order[row], keys[row]
    local function before(a, b)
      for part in range(width) do
        if items[a][part] ~= items[b][part] then return items[a][part] < items[b][part] end
      end
      return a < b
    end
    for item in range(count) do chosen[item] = item end
    if count > 0 and count < #items then
      make_heap(chosen, count, before)
      for item in range(count, #items) do
        if before(item, chosen[0]) then
          chosen[0] = item
          sift(chosen, 0, count, before)
        end
      end
    end
    local runs, length = allocate({ count }, "int64"), 1
    while length < count do
      for at in range(count) do runs[at] = chosen[at] end
      local at = 0
      while at < count do
        local middle, stop = math.min(at + length, count), math.min(at + 2 * length, count)
        local left, right = at, middle
        while at < stop do
          if right < stop and (left == middle or before(runs[right], runs[left])) then
            chosen[at], right = runs[right], right + 1
          else
            chosen[at], left = runs[left], left + 1
          end
          at = at + 1
        end
      end
      length = 2 * length
    end
  end
end]]

---For keys { rows, items, parts }, the places of each row's first `count` items.
local function order_of(keys, count)
  return te.kernel({ keys:dim(0), count }, { keys }, ORDER, { name = "sort", dtype = "int64" })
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
