-- What a module or an object has, even the members that load only when they are asked for.

local members = {}

-- A lazy module keeps its names, and a class its methods, in tables behind __index.
local function add_keys(keys, holder, depth)
  if type(holder) == "table" then
    for key in next, holder do keys[key] = type(key) == "string" or nil end
  elseif type(holder) == "function" then
    for position = 1, 8 do
      local _, upvalue = debug.getupvalue(holder, position)
      if type(upvalue) == "table" and upvalue ~= _G then add_keys(keys, upvalue, depth + 1) end
    end
    return
  end
  local metatable = depth < 3 and getmetatable(holder)
  if type(metatable) == "table" then add_keys(keys, rawget(metatable, "__index"), depth + 1) end
end

-- The members by name.
function members.of(holder)
  local keys, found = {}, {}
  add_keys(keys, holder, 0)
  for key in pairs(keys) do
    local exists, member = pcall(function() return holder[key] end)
    if exists then found[key] = member end
  end
  return found
end

function members.is_callable(value)
  return type(value) == "function" or type(value) == "table" and (getmetatable(value) or {}).__call
end

return members
