-- What the compiler's layers do with plain tables. Lists are in runtime/lists.lua.

local tables = {}

---A shallow copy, in which the entries of each of `...` in turn replace the original's.
---@generic T: table
---@param original T
---@param ... table?
---@return T
function tables.with(original, ...)
  local copy = {}
  for key, value in pairs(original) do copy[key] = value end
  for position = 1, select("#", ...) do
    for key, value in pairs(select(position, ...) or {}) do copy[key] = value end
  end
  return copy
end

---@generic T
---@param list T[]
---@return table<T, boolean>
function tables.set_of(list)
  local set = {}
  for _, item in ipairs(list) do set[item] = true end
  return set
end

return tables
