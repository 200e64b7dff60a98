-- The functions of spec/runtime/probe.c, compiled once for the process.

local native = require("tvm.native")

local COMPILE = "env -u LD_PRELOAD cc -std=c11 -g -Wall -shared -fPIC -pthread -Icsrc "
  .. "-Icsrc/include $(pkg-config --cflags lua5.4) spec/runtime/probe.c '%s' -o '%s'"

if not native.find_function("probe.echo") then
  local library = os.tmpname()
  assert(os.execute(COMPILE:format(package.searchpath("tvm.native", package.cpath), library)))
  native.open_library(library)
  os.remove(library)
end

return setmetatable({}, {
  __index = function(_, name) return assert(native.find_function("probe." .. name)) end,
})
