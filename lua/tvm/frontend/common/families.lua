-- A format's translations are written by family, with a file for each that returns them by name.

local families = {}

---@param prefix string Of the modules' names.
---@param names string[]
---@param convert? fun(name: string, written: any): any Makes a translation of what a family has.
---@return table<string, any>
function families.gather(prefix, names, convert)
  local translations = {}
  for _, family in ipairs(names) do
    for name, written in pairs(require(prefix .. family)) do
      assert(not translations[name], name .. " has two translations")
      translations[name] = convert and convert(name, written) or written
    end
  end
  return translations
end

return families
