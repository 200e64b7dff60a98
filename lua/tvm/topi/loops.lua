-- Pieces of text for `te.kernel`, for operators that take tensors of any rank.

local loops = {}

---The names of the variables that `loops.over` binds: i1, i2...
---@param rank integer
---@return string[]
function loops.index(rank)
  local names = {}
  for position = 1, rank do names[position] = "i" .. position end
  return names
end

---`body`, for each index of a tensor in row-major order.
---@param tensor string
---@param rank integer
---@param body string
---@param is_parallel? boolean Whether the first axis is shared among threads.
---@return string
function loops.over(tensor, rank, body, is_parallel)
  for position = rank, 1, -1 do
    local range = is_parallel and position == 1 and "parallel" or "range"
    body = ("for i%d in %s(%s:dim(%d)) do %s end"):format(position, range, tensor, position - 1,
      body)
  end
  return body
end

---@param tensor string
---@param index string[]
---@return string
function loops.element(tensor, index)
  return ("%s:get(%s)"):format(tensor, table.concat(index, ", "))
end

---@param tensor string
---@param index string[]
---@param value string
---@return string
function loops.store(tensor, index, value)
  local separator = #index > 0 and ", " or ""
  return ("%s:set(%s%s%s)"):format(tensor, table.concat(index, ", "), separator, value)
end

-- A binary heap of the first `size` numbers in `heap`, whose top comes `before` no other.
loops.HEAP = [[
  local function sift(heap, at, size, before)
    local moved = heap[at]
    while 2 * at + 1 < size do
      local child = 2 * at + 1
      if child + 1 < size then child = child + (before(heap[child], heap[child + 1]) and 1 or 0) end
      if not before(moved, heap[child]) then break end
      heap[at] = heap[child]
      at = child
    end
    heap[at] = moved
  end
  local function make_heap(heap, size, before)
    for at = size // 2 - 1, 0, -1 do sift(heap, at, size, before) end
  end
]]

return loops
