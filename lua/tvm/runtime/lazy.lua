-- Modules whose fields load on first use.

local lazy = {}

---@param sources table<string, string[]> For each field a module's name, and optionally its key.
---@return table
function lazy.module(sources)
  return setmetatable({}, {
    __index = function(module, name)
      local source = sources[name]
      if not source then return nil end
      local value = require(source[1])
      if source[2] then value = value[source[2]] end
      module[name] = value
      return value
    end,
  })
end

return lazy
