-- The places of the first few items of each row, in the order of their integer keys.
--
-- A heap finds those items: it holds the best so far, with the last of them on top. Runs of
-- doubling length are then merged. An entry is an item's place; if PACKED, with its key above that.
-- No two are then equal, and they compare in vectors, which beats any branching on short rows.

local loops = require("tvm.topi.loops")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local ORDER = "function(keys, order)" .. loops.HEAP .. [=[
  local count, width = order:dim(1), keys:dim(2)
  for row in parallel(#keys) do
    local chosen, items = order[row], keys[row]
    local function entry(item) return PACKED and items[item][0] << 32 | item or item end
    local function before(a, b)
      if not PACKED then
        for part in range(width) do
          if items[a][part] ~= items[b][part] then return items[a][part] < items[b][part] end
        end
      end
      return a < b
    end

    local function count_ranks()
      local ranks = allocate({ MOST_RANKED }, "int64")
      for other in range(#items) do
        local rival = entry(other)
        for at in range(#items) do ranks[at] = ranks[at] + (rival < entry(at) and 1 or 0) end
      end
      for item in range(#items) do
        if ranks[item] < count then chosen[ranks[item]] = item end
      end
    end

    local function scan_for_each()
      local lowest = math.mininteger
      for rank in range(count) do
        local least = math.maxinteger
        for item in range(#items) do
          local found = entry(item)
          least = math.min(least, found >= lowest and found or math.maxinteger)
        end
        chosen[rank], lowest = least, least + 1
      end
    end

    local function offer(first, stop)
      local least, last = math.maxinteger, chosen[0]
      if PACKED then
        for item in range(first, stop) do least = math.min(least, entry(item)) end
        if least > last then return end
      elseif width == 1 then
        for item in range(first, stop) do least = math.min(least, items[item][0]) end
        if least >= items[last][0] then return end
      end
      for item in range(first, stop) do
        if before(entry(item), last) then
          chosen[0] = entry(item)
          sift(chosen, 0, count, before)
          last = chosen[0]
        end
      end
    end

    local function merge(runs, at, middle, stop)
      local left, right = at, middle
      while left < middle and right < stop do
        local a, b = runs[left], runs[right]
        local step = before(b, a) and 1 or 0
        chosen[at], at = a + (b - a) * step, at + 1
        left, right = left + 1 - step, right + step
      end
      if left == middle then left = right end
      while at < stop do chosen[at], at, left = runs[left], at + 1, left + 1 end
    end

    local function select_and_merge()
      for item in range(count) do chosen[item] = entry(item) end
      if count > 0 and count < #items then
        make_heap(chosen, count, before)
        for first = count, #items - 1, BLOCK do offer(first, math.min(first + BLOCK, #items)) end
      end
      local runs, length = allocate({ count }, "int64"), 1
      while length < count do
        for at in range(count) do runs[at] = chosen[at] end
        local at = 0
        while at < count do
          merge(runs, at, math.min(at + length, count), math.min(at + 2 * length, count))
          at = at + 2 * length
        end
        length = 2 * length
      end
    end

    if PACKED and #items <= MOST_RANKED and 6 * count > #items then
      count_ranks()
    elseif PACKED and count * (#items + PASS_COST) <= #items + MOST_SCANNED then
      scan_for_each()
    else
      select_and_merge()
    end
    if PACKED then
      for at in range(count) do chosen[at] = chosen[at] & 0xffffffff end
    end
  end
end]=]

---@param keys tvm.TeTensor { rows, items, parts }, of int32 or int64.
---@param count tvm.Dim
---@return tvm.TeTensor places { rows, count }
return function(keys, count)
  local is_packed = keys.dtype == "int32" and shapes.is(keys:dim(2), 1)
  if is_packed then operator.require(tir.le(keys:dim(1), 1 << 32), "the axis is over 2^32 long") end
  return te.kernel({ keys:dim(0), count }, { keys }, ORDER, {
    name = "sort",
    dtype = "int64",
    zeroed = false,
    env = {
      PACKED = is_packed,
      BLOCK = 64,
      MOST_RANKED = 96,
      PASS_COST = 512, -- as many items as it takes to start and end a pass
      MOST_SCANNED = 12000,
    },
  })
end
