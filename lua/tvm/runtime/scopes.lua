-- Stacks whose entries are to-be-closed values.

local scopes = {}

---Push a table, which leaves the stack again when it is closed, in whatever order.
---@generic T: table
---@param stack T[]
---@param entry T
---@return T entry
function scopes.open(stack, entry)
  local function close()
    for position = #stack, 1, -1 do
      if stack[position] == entry then table.remove(stack, position) end
    end
  end
  stack[#stack + 1] = entry
  return setmetatable(entry, { __close = close })
end

return scopes
