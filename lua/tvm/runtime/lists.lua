-- What every layer does with plain lists.

local lists = {}

---`table.unpack`, which LuaJIT has under another name.
lists.unpack = table.unpack or rawget(_G, "unpack")

---Several lists end to end.
---@param ... any[]
---@return any[]
function lists.join(...)
  local joined = {}
  for _, list in ipairs({ ... }) do table.move(list, 1, #list, #joined + 1, joined) end
  return joined
end

---@param list any[]
---@param convert fun(item: any): any
---@return any[]
function lists.map(list, convert)
  local converted = {}
  for position, item in ipairs(list) do converted[position] = convert(item) end
  return converted
end

---A list as it is, and anything else as a list of one.
---@param items any
---@return any[]
function lists.of(items) return type(items) == "table" and items or { items } end

---@param map table
---@return any[]
function lists.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

return lists
