-- Methods that say so when they are called with a dot in place of a colon.

local errors = require("tvm.runtime.errors")

local methods = {}

---Make each named method of a class check what it is called on.
---@param class any
---@param what string As in "an Analyzer".
---@param is_instance fun(value: any): boolean
---@param names? string[] By default all but the metamethods.
function methods.guard(class, what, is_instance, names)
  local function guard(name)
    local method = class[name]
    class[name] = function(self, ...)
      if is_instance(self) then return method(self, ...) end
      errors.raise("%s is a method of %s, not of %s: call it with a colon", name, what,
        errors.describe(self))
    end
  end
  for _, name in ipairs(names or {}) do guard(name) end
  for name, member in pairs(names and {} or class) do
    if type(member) == "function" and not name:find("^__") then guard(name) end
  end
end

---The usual `is_instance`.
---@param class any The metatable of its objects.
---@return fun(value: any): boolean
function methods.of_class(class)
  return function(value) return getmetatable(value) == class end
end

return methods
