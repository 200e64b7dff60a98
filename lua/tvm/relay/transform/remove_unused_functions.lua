-- Keep only the functions that the entries may reach.

local assemble = require("tvm.relay.language.assemble")
local call_graph = require("tvm.relay.language.call_graph")

---@param entries? string[] `{ "main" }` by default.
---@return tvm.Pass
return function(entries)
  return assemble.module_pass("RemoveUnusedFunctions", function(functions, module)
    local is_needed = call_graph(module):reachable(entries or { "main" })
    for name, func in pairs(functions) do functions[name] = is_needed[name] and func or nil end
  end)
end
