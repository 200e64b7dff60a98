-- Wrap constructors and global functions that are used as values, so that they are only called.
--
--   before:  @map(Some, %xs)
--   after:   @map(fn(%x) { Some(%x) }, %xs)

local assemble = require("tvm.relay.language.assemble")
local eta = require("tvm.relay.language.eta")
local options = require("tvm.runtime.options")

---@param given? { expand_constructor: boolean?, expand_global_var: boolean? } Both by default.
---@return tvm.Pass
return function(given)
  given = options.check("EtaExpand", given,
    { expand_constructor = "boolean", expand_global_var = "boolean" })
  local kinds = { Constructor = given.expand_constructor, GlobalVar = given.expand_global_var }
  if not next(kinds) then kinds = { Constructor = true, GlobalVar = true } end
  return assemble.pass("EtaExpand", function(block, module) return eta(block, module, kinds) end)
end
