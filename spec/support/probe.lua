-- The functions of spec/runtime/probe.c, compiled once for the process.

local native = require("tvm.native")

if not native.find_function("probe.echo") then
  require("spec.support.open_plugin")("spec/runtime/probe.c")
end

return setmetatable({}, {
  __index = function(_, name) return assert(native.find_function("probe." .. name)) end,
})
