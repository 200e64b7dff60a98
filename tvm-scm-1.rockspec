rockspec_format = "3.0"
package = "tvm"
version = "scm-1"

-- `luarocks make` builds the checkout that it is run in. For `luarocks pack` and
-- `luarocks install`, which fetch, `make rock` writes a copy that holds this clone's address.
source = { url = "git+file://." }

description = {
  summary = "A tensor compiler: kernels and models become native code, from Lua",
  detailed = [[
An independent implementation of the ideas of Apache TVM, in C and Lua; it is not the Apache
project's. Building it needs LLVM 18 or later, protobuf-c, jansson, libzip, stb, TurboJPEG and
the DLPack header.]],
  license = "Apache-2.0",
}

supported_platforms = { "linux" }

-- LPeg is for tvm.script, and the rest for the `tvm` command. LuaRocks does not count a
-- distribution's packages of them as installed: --deps-mode=none uses those, and needs no network.
dependencies = { "lua >= 5.4, < 5.5", "argparse", "dkjson", "lpeg", "lua-term", "luafilesystem" }

build = {
  type = "make",
  variables = {
    BUILD = "build/rock",
    CFLAGS = "$(CFLAGS)",
    LUA_INCDIR = "$(LUA_INCDIR)",
  },
  install_variables = { LUADIR = "$(LUADIR)", LIBDIR = "$(LIBDIR)", BINDIR = "$(BINDIR)" },
  copy_directories = { "docs" },
}
