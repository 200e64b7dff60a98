-- Infer and check every type. relay.module, relay.parse and each pass already do, so this is for a
-- module that was put together with `with` or ir.make.

local assemble = require("tvm.relay.language.assemble")

---@return tvm.Pass
return function() return assemble.module_pass("InferType", function() end, 0) end
