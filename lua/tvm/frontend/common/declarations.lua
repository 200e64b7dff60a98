-- A table of translations whose attributes are declared in a line of text, with their defaults.
--
--   stride=1  eps=1e-3  clip=false  sizes=(1.0)  pad=()    the default, whose form gives the kind
--   mode=max|avg  binary=0|                                the values allowed, the default first
--   kernel!ints  axis:int                                  a kind, required or with no default
--   momentum                                               anything, and no default
--
-- An attribute that is not declared stops an import.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")

local declarations = {}

declarations.MANY = math.maxinteger - 1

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

local function kind_of(text)
  if text:find("^%(") then return text:find(".", 1, true) and "floats" or "ints" end
  if text == "true" or text == "false" then return "bool" end
  return text:find("^%-?%d+$") and "int" or tonumber(text) and "float" or "string"
end

local function declare(translation, entry)
  local name, sign, rest = entry:match("^([%w_]+)([=!:]?)(.*)$")
  local kind = sign == "=" and kind_of(rest:match("^[^|]*")) or sign ~= "" and rest or "string"
  translation.kinds[name], translation.attributes[name] = kind, kind
  if sign == "!" then table.insert(translation.required, name) end
  if sign ~= "=" then return end
  local values = {}
  for text in rest:gmatch("[^|]+") do
    values[#values + 1] = parse[kind](text)
  end
  translation.defaults[name] = values[1]
  if rest:find("|") then translation.attributes[name] = values end
end

---@class tvm.DeclaredTranslation: tvm.Translation
---@field kinds table<string, string>
---@field defaults table<string, any>
---@field required string[]
---@field run fun(node: any, given: table, ...: any): ... The translation, for any attributes.
---@field is_older? boolean Of a Core ML layer that works on five axes.

---A node's attributes by name, with the defaults of those that it does not give.
---@param translation tvm.DeclaredTranslation
---@param values table<string, any>
---@return table<string, any>
function declarations.complete(translation, values)
  for _, name in ipairs(translation.required) do
    if values[name] == nil then errors.raise("attribute '%s' is missing", name) end
  end
  return setmetatable(values, { __index = translation.defaults })
end

---An attribute that a file writes as text. One that cannot be read stays text, which is refused.
---@param translation? { kinds: table<string, string> }
---@param name string
---@param text string
---@return tvm.FileAttribute
function declarations.attribute(translation, name, text)
  local kind = translation and translation.kinds[name] or kind_of(text)
  local value = parse[kind] and parse[kind](text)
  if value == nil then
    kind, value = "string", text
  end
  return { name = name, kind = kind, value = value }
end

---@return table<string, tvm.DeclaredTranslation> translations
---@return fun(names: string, inputs: integer|integer[], line: string, run: function): any define
---`names` has spaces between them; `inputs` is their number, or the fewest and the most.
function declarations.new()
  local translations = {}
  return translations,
    function(names, inputs, declared, run)
      local range = lists.of(inputs)
      local translation = { inputs = { range[1], range[#range] }, run = run }
      translation.attributes, translation.kinds = {}, {}
      translation.defaults, translation.required = {}, {}
      for entry in declared:gmatch("%S+") do
        declare(translation, entry)
      end
      function translation.translate(node, ...)
        return run(node, declarations.complete(translation, node.attributes), ...)
      end
      for name in names:gmatch("%S+") do
        assert(not translations[name], name .. " has two translations")
        translations[name] = translation
      end
      return translation
    end
end

return declarations
