-- The compiler's functions by name: `plugin["arith.simplify"](e)`.
-- Its library, and LLVM with it, loads when one of them is first asked for.

local errors = require("tvm.runtime.errors")
local registry = require("tvm.runtime.registry")

---@type table<string, function>
local plugin = setmetatable({}, {
  __index = function(found, name)
    found[name] = registry.find(name)
    if rawget(found, name) then return found[name] end
    if not registry.has_compiler() then
      errors.raise("'%s' needs the compiler, but tvm.compiler is not in package.cpath", name)
    end
    errors.raise("the compiler has no function '%s'", name)
  end,
})

return plugin
