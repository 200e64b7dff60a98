-- Attributes that are declared by their defaults, for formats whose files may leave them out.
--
--   { axis = 0, alpha = 0.2, keep = false, padding = { "VALID", "SAME" }, strides = "ints" }
--
-- A number or a boolean is the default, and gives the kind. A list holds the values that are
-- allowed, the default first. A string is the kind of an attribute that has no default.

local defaults = {}

local KINDS = { integer = "int", float = "float", boolean = "bool" }

---@param ... table? Declarations, of which the later win.
---@return table<string, string|any[]> kinds As a tvm.Translation has them.
---@return table<string, any> values
function defaults.split(...)
  local kinds, values = {}, {}
  for position = 1, select("#", ...) do
    for name, declared in pairs(select(position, ...) or {}) do
      kinds[name], values[name] = KINDS[math.type(declared) or type(declared)] or declared, nil
      if type(declared) == "table" then
        values[name] = declared[1]
      elseif type(declared) ~= "string" then
        values[name] = declared
      end
    end
  end
  return kinds, values
end

return defaults
