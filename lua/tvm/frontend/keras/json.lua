-- Keras's JSON as plain tables, and the checks of what a reader takes from them.
--
-- A null is left out of an object, and is false in a list. Tuples and arrays become lists.

local decode = require("tvm.frontend.common.json").decode
local errors = require("tvm.runtime.errors")

local json = {}

local MOST_DEPTH = 256
local NULL = {}

local function plain(value, depth)
  if value == NULL then return false end
  if type(value) ~= "table" then return value end
  if depth > MOST_DEPTH then errors.raise("its description nests more than %d deep", MOST_DEPTH) end
  if value.class_name == "__tuple__" then
    return plain(value.items or type(value.config) == "table" and value.config.value, depth + 1)
  end
  local copy = {}
  for key, item in pairs(value) do
    if item ~= NULL or type(key) == "number" then copy[key] = plain(item, depth + 1) end
  end
  return copy
end

---@param text string
---@return table
function json.decode(text)
  -- Python writes these, though JSON has no such words.
  text = text:gsub("([:,%[] ?%-?)Infinity%f[,%]}]", "%11e999")
  text = text:gsub("([:,%[] ?)NaN%f[,%]}]", '%1"NaN"')
  return plain(decode(text, NULL), 0) or {}
end

---@param value any
---@param kind "table"|"string"|"integer"
---@param what string
---@return any value
function json.expect(value, kind, what)
  if (math.type(value) or type(value)) == kind then return value end
  errors.raise("its description is damaged: %s is %s", what,
    value == nil and "missing" or errors.describe(value))
end

local CONVERSIONS = {}

function CONVERSIONS.any(value) return value end
function CONVERSIONS.string(value) return type(value) == "string" and value or nil end

function CONVERSIONS.bool(value)
  if value == true or value == 1 then return true end
  if value == false or value == 0 then return false end
end

function CONVERSIONS.float(value)
  if type(value) == "table" and type(value.config) == "table" then value = value.config.value end
  return type(value) == "number" and value + 0.0 or nil
end

function CONVERSIONS.int(value)
  if type(value) == "table" and #value == 1 then value = value[1] end
  local whole = type(value) == "number" and math.tointeger(value)
  return whole and math.abs(whole) < 1 << 40 and whole ~= math.mininteger and whole or nil
end

---One number is a list of one, and nested lists are flattened.
local function flattening(convert)
  local function add(list, value)
    if type(value) == "table" and type(value.config) == "table" then value = value.config.value end
    if type(value) ~= "table" then
      local item = convert(value)
      list[#list + 1] = item
      return item and list
    end
    for _, item in ipairs(value) do
      if not add(list, item) then return nil end
    end
    return (#value > 0 or not next(value)) and list or nil
  end
  return function(value) return add({}, value) end
end

CONVERSIONS.ints, CONVERSIONS.floats = flattening(CONVERSIONS.int), flattening(CONVERSIONS.float)

---An entry of a layer's settings as an attribute, of the declared kind if it can be one.
---@param name string
---@param value any
---@param declared? string|any[]
---@return tvm.FileAttribute
function json.attribute(name, value, declared)
  local convert = CONVERSIONS[declared]
  local converted = convert and convert(value)
  if converted ~= nil then
    return { name = name, kind = declared --[[@as string]], value = converted }
  end
  if type(declared) == "table" and type(value) == "table" then
    local named = type(value.config) == "string" and value.config or value.class_name
    value = ("an object (%s)"):format(named or "a list")
  end
  return { name = name, kind = type(value), value = value }
end

return json
