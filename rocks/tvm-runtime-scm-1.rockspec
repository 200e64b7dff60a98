rockspec_format = "3.0"
package = "tvm-runtime"
version = "scm-1"

-- From the top of a checkout: luarocks make rocks/tvm-runtime-scm-1.rockspec
source = { url = "git+file://." }

description = {
  summary = "Loads and runs the models and kernels that tvm exports, with no compiler",
  detailed = [[
The module tvm.runtime as one small library, for Lua 5.4 or LuaJIT. The module tvm.gpu_runtime
is the same with the drivers of GPUs. Building them needs only a C compiler and the
DLPack header.]],
  license = "Apache-2.0",
}

supported_platforms = { "linux" }

-- LuaRocks counts LuaJIT as 5.1. The build refuses the versions between, and PUC-Rio's 5.1.
dependencies = { "lua >= 5.1, < 5.5" }

build = {
  type = "make",
  makefile = "rocks/runtime/build.mk",
  variables = { OUT = "build/runtime-rock", CFLAGS = "$(CFLAGS)", LUA_INCDIR = "$(LUA_INCDIR)" },
  install_target = "install-module",
  install_variables = { LIBDIR = "$(LIBDIR)" },
}
