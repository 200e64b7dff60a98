-- Checking the trailing table of options that a function takes.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")

local options = {}

---`wanted` is "any", "integer", one of Lua's types, or an object's type or family.
local function has_type(value, wanted)
  if wanted == "any" or wanted == type(value) then return true end
  if wanted == "integer" then
    return type(value) == "number" and value % 1 == 0 and value >= -2 ^ 63 and value < 2 ^ 63
  end
  local name, family = native.type_of(value)
  return wanted == name or wanted == family
end

local function raise_unknown(caller, key, types)
  local known = {}
  for name in pairs(types) do known[#known + 1] = name end
  table.sort(known)
  local nearest = errors.nearest(key, known)
  local advice = #known == 0 and "it takes none" or "choose from: " .. table.concat(known, ", ")
  if nearest then advice = ("did you mean '%s'?"):format(nearest) end
  errors.raise("%s: unknown option '%s'; %s", caller, tostring(key), advice)
end

local function check_value(caller, what, value, types)
  for wanted in types:gmatch("[^|%s]+") do
    if has_type(value, wanted) then return wanted == "integer" and math.floor(value) or value end
  end
  local expected = types:gsub("%s*|%s*", " or ")
  local article = expected:find("^[aeioAEIO]") and "an" or "a"
  errors.raise("%s: %s must be %s %s, not %s", caller, what, article, expected,
    errors.describe(value))
end

---Raise unless an argument has one of the types, which are written as for `options.check`.
---@type fun(caller: string, what: string, value: any, types: string): any
options.argument = check_value

---Give a checked copy of the options, in which a whole float has become an integer where one
---is wanted. An unknown key or a wrong type is an error.
---@param caller string The function's name, for messages.
---@param given table?
---@param types table<string, string> Each key's type; alternatives are joined by `|`.
---@return table
function options.check(caller, given, types)
  local checked = {}
  if given == nil then return checked end
  if type(given) ~= "table" then
    errors.raise("%s: the options must be a table, not %s", caller, errors.describe(given))
  end
  for key, value in pairs(given) do
    if not types[key] then raise_unknown(caller, key, types) end
    checked[key] = check_value(caller, "option '" .. key .. "'", value, types[key])
  end
  return checked
end

return options
