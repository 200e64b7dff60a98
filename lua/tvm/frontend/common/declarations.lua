-- A table of translations whose attributes are declared in a line of text, with their defaults.
--
--   stride=1  eps=1e-3  clip=false  sizes=(1.0)  pad=()    the default, whose form gives the kind
--   mode=max|avg  binary=0|                                the values allowed, the default first
--   kernel!ints  axis:int                                  a kind, required or with no default
--   momentum                                               anything, and no default
--
-- An attribute that is not declared stops an import.

local attribute_text = require("tvm.frontend.common.attribute_text")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")

local declarations = {}

local function declare(translation, entry)
  local name, sign, rest = entry:match("^([%w_]+)([=!:]?)(.*)$")
  local kind = sign == "=" and attribute_text.kind_of(rest:match("^[^|]*"))
    or sign ~= "" and rest or "string"
  translation.kinds[name], translation.attributes[name] = kind, kind
  if sign == "!" then table.insert(translation.required, name) end
  if sign ~= "=" then return end
  local values = {}
  for text in rest:gmatch("[^|]+") do
    values[#values + 1] = attribute_text.parse(kind, text)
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
