-- The values of attributes that are written as text, as Darknet and MXNet write them.

local attribute_text = {}

local TRUTHS = { ["1"] = true, ["0"] = false, True = true, False = false }
TRUTHS["true"], TRUTHS["false"] = true, false
local INFINITIES = { inf = math.huge, ["-inf"] = -math.huge }

local parse = {}

function parse.bool(text) return TRUTHS[text] end
function parse.string(text) return text end

function parse.float(text)
  local number = tonumber(text)
  return number and number + 0.0 or INFINITIES[text]
end

-- Python 2 ends a long integer with "L".
function parse.int(text)
  local number = tonumber((text:gsub("L$", "")))
  return number and math.tointeger(number)
end

---An entry "None" is false.
local function list_of(parse_entry)
  return function(text)
    local list = {}
    for entry in (text:match("^[(%[](.*)[)%]]$") or text):gmatch("[^,%s]+") do
      local value = entry ~= "None" and parse_entry(entry)
      if value == nil then return nil end
      list[#list + 1] = value
    end
    return list
  end
end

parse.bounds = list_of(parse.int)
for kind, entry in pairs({ ints = parse.int, floats = parse.float }) do
  parse[kind] = function(text) return not text:find("None") and list_of(entry)(text) or nil end
end

---The kind that a value seems to have.
---@param text string
---@return string
function attribute_text.kind_of(text)
  if text:find("^%(") then return text:find(".", 1, true) and "floats" or "ints" end
  if text == "true" or text == "false" then return "bool" end
  return text:find("^%-?%d+$") and "int" or tonumber(text) and "float" or "string"
end

---@param kind string
---@param text string
---@return any value Nil if the text is not of that kind.
function attribute_text.parse(kind, text) return parse[kind] and parse[kind](text) end

---One that cannot be read stays text, which is refused.
---@param translation? { kinds: table<string, string> }
---@param name string
---@param text string
---@return tvm.FileAttribute
function attribute_text.read(translation, name, text)
  local kind = translation and translation.kinds[name] or attribute_text.kind_of(text)
  local value = attribute_text.parse(kind, text)
  if value == nil then
    kind, value = "string", text
  end
  return { name = name, kind = kind, value = value }
end

return attribute_text
