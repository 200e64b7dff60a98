-- Builds VTA's simulator beside the libraries in use, and gives the example's module.

local shell = require("spec.support.shell")

local libraries = package.searchpath("tvm.native", package.cpath):gsub("/tvm/native%.so$", "")

-- Specs that run at once take turns. The path is relative, since make takes no spaces in one.
shell.run('cd examples/vta && flock Makefile make -s LIB="$(realpath --relative-to=. %s)"',
  libraries)

package.path = "examples/?.lua;examples/?/init.lua;" .. package.path

return require("vta")
