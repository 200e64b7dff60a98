-- Compile a C file against the runtime that is loaded, and open it, so that it registers functions.

local native = require("tvm.native")

local COMPILE = "env -u LD_PRELOAD cc -std=c11 -g -Wall -shared -fPIC -pthread -Icsrc "
  .. "-Icsrc/include $(pkg-config --cflags lua5.4) %s '%s' -o '%s'"

return function(source)
  local library, runtime = os.tmpname(), package.searchpath("tvm.native", package.cpath)
  assert(os.execute(COMPILE:format(source, runtime, library)))
  native.open_library(library)
  os.remove(library)
end
