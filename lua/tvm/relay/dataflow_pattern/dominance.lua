-- For dominator patterns: the values at which all the uses of another meet again.

local dominance = {}

---For each value, the nearest one that all its uses lead to, if all between are on a path.
local function meeting_points(flow, is_on_path)
  local positions, meets = {}, {}
  for position = #flow.order, 1, -1 do
    local value = flow.order[position]
    local users = flow.users[value]
    local meet = not flow.is_output[value] and users[1] or nil
    for index = 2, #users do
      local other = users[index]
      while meet and not rawequal(meet, other) do
        if positions[other] < positions[meet] then meet, other = other, meet end
        meet = is_on_path[meet] and meets[meet] or nil
      end
    end
    positions[value], meets[value] = position, meet
  end
  return meets
end

---@param flow tvm.Dataflow
---@param is_parent fun(value: tvm.Value): boolean
---@param is_path fun(value: tvm.Value): boolean
---@return table<tvm.Value, tvm.Value[]> parents The nearest that each value dominates.
function dominance.parents(flow, is_parent, is_path)
  local is_on_path, parents = {}, {}
  for _, value in ipairs(flow.order) do is_on_path[value] = is_path(value) end
  local meets = meeting_points(flow, is_on_path)
  for _, value in ipairs(flow.order) do
    local meet = meets[value]
    local parent = meet and (is_parent(value) and value
      or is_on_path[value] and parents[value] and parents[value][1])
    if parent then
      parents[meet] = parents[meet] or {}
      table.insert(parents[meet], parent)
    end
  end
  return parents
end

---@param flow tvm.Dataflow
---@param parent tvm.Value
---@param child tvm.Value All the uses of the parent lead to it.
---@return tvm.Value[] values Neither is among them.
function dominance.between(flow, parent, child)
  local values, seen = { parent }, { [child] = true }
  for _, value in ipairs(values) do
    for _, user in ipairs(flow.users[value]) do
      if not seen[user] then values[#values + 1], seen[user] = user, true end
    end
  end
  table.remove(values, 1)
  return values
end

return dominance
