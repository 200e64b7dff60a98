-- A model's names as C sees them. They reach a header or a source only through these functions.

local ascii = require("tvm.runtime.ascii")

local names = {}

local LONGEST_IDENTIFIER = 48

---The start of `name` in ASCII letters, digits and lone underscores; it may start with a digit.
---@param name string
---@return string
function names.word(name)
  local word = name:gsub("[^A-Za-z0-9]+", "_"):sub(1, LONGEST_IDENTIFIER):match("^_?(.-)_?$")
  return word ~= "" and word or "unnamed"
end

---A function that gives each name an identifier of its own, even once it is in capitals.
---@return fun(role: string, name: string): string
function names.scope()
  local tried = {}
  return function(role, name)
    local stem = role .. "_" .. names.word(name)
    local identifier, key = stem, ascii.upper(stem)
    while tried[ascii.upper(identifier)] do
      tried[key] = tried[key] + 1
      identifier = stem .. "_" .. tried[key]
    end
    tried[ascii.upper(identifier)] = 1
    return identifier
  end
end

---Text that can neither end a comment, nor start one, a trigraph or a new line.
---@param text string
---@return string
function names.comment(text)
  text = text:gsub("[^ -~]", function(byte) return ("\\x%02X"):format(byte:byte()) end)
  return (text:gsub("%*/", "* /"):gsub("/%*", "/ *"):gsub("%?%?+", "?"))
end

---Replace each `$name` of a template. What is put in is not looked at again.
---@param template string
---@param values table<string, string|integer>
---@return string
function names.fill(template, values)
  return (template:gsub("%$(%a+)", function(key) return assert(values[key], key) end))
end

return names
