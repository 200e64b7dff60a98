-- Writing JSON that is the same for equal values, and keeps every digit.
--
-- dkjson's own writer takes a table whose only key is `n` for a list, and rounds to 14 digits.

local dkjson = require("dkjson")
local errors = require("tvm.runtime.errors")

local json = {}

local DEEPEST = 100

local function number_text(value)
  if math.type(value) == "integer" then return ("%d"):format(value) end
  if value ~= value or math.abs(value) == math.huge then return "null" end
  local text
  for digits = 15, 17 do
    text = ("%." .. digits .. "g"):format(value)
    if tonumber(text) == value then break end
  end
  return (text:gsub("[^%de+-]+", ".")) -- the host's locale may have another point
end

local function sorted_keys(object, ranks)
  local keys = {}
  for key in pairs(object) do
    if type(key) ~= "string" then errors.raise("%s cannot be a key", errors.describe(key)) end
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    local first, second = ranks[a] or math.huge, ranks[b] or math.huge
    return first < second or first == second and a < b
  end)
  return keys
end

local function is_list(value)
  local count = 0
  for _ in pairs(value) do count = count + 1 end
  return count == #value and (getmetatable(value) or {}).__jsontype ~= "object"
end

local function text_of(value, ranks, depth)
  if type(value) == "string" then return dkjson.quotestring(value) end
  if type(value) == "number" then return number_text(value) end
  if type(value) == "boolean" then return tostring(value) end
  if type(value) ~= "table" then errors.raise("%s has no form in JSON", errors.describe(value)) end
  if depth > DEEPEST then errors.raise("tables are nested over %d deep", DEEPEST) end
  local parts = {}
  if is_list(value) then
    for position, item in ipairs(value) do parts[position] = text_of(item, {}, depth + 1) end
    return "[" .. table.concat(parts, ",") .. "]"
  end
  for position, key in ipairs(sorted_keys(value, ranks)) do
    parts[position] = dkjson.quotestring(key) .. ":" .. text_of(value[key], {}, depth + 1)
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

---An empty table is a list, unless its metatable's `__jsontype` is "object".
---@param value any
---@param order? string[] The first keys of the outermost object. All others are sorted.
---@return string
function json.encode(value, order)
  local ranks = {}
  for rank, key in ipairs(order or {}) do ranks[key] = rank end
  return text_of(value, ranks, 0)
end

json.decode = dkjson.decode

return json
