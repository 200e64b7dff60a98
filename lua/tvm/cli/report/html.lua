-- Filling HTML templates. Whatever is put in stays text, unless it is a fragment made here.

local html = {}

---@class tvm.Fragment
---@field text string
local Fragment = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }

local function escaped(text)
  if not utf8.len(text) then text = text:gsub("[\128-\255]", "?") end
  return (text:gsub('[&<>"]', ENTITIES):gsub("[\0-\8\11-\31\127]", "?"))
end

local function text_of(value)
  if getmetatable(value) == Fragment then return value.text end
  if type(value) ~= "table" then return value and escaped(tostring(value)) or "" end
  local parts = {}
  for position, part in ipairs(value) do parts[position] = text_of(part) end
  return table.concat(parts)
end

---@param template string Each `$` takes the next value: text, a fragment, or a list of those.
---@param ... any False and nil stand for nothing.
---@return tvm.Fragment
function html.fill(template, ...)
  local values, taken = { ... }, 0
  return html.raw((template:gsub("%$", function()
    taken = taken + 1
    return text_of(values[taken])
  end)))
end

---@param text string Our own markup.
---@return tvm.Fragment
function html.raw(text) return setmetatable({ text = text }, Fragment) end

return html
