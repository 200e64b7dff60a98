-- tvm compile: from a model's file to an export.

local compiler = require("tvm.cli.compiler")
local console = require("tvm.cli.console")
local errors = require("tvm.runtime.errors")
local flags = require("tvm.cli.flags")
local lfs = require("lfs")
local progress = require("tvm.cli.progress")
local quantize = require("tvm.cli.quantize")

---@class tvm.CompileCommand: tvm.Command
local compile = {
  summary = "Compile a model to a library, an object file or C source.",
  description = "Compile a model, and export it. With no --target, it runs on every processor of "
    .. "this machine's architecture.",
}

function compile.declare(parser)
  parser:option("-o --output", "A .so, .dll or .dylib for the runtime; a .o or .c, with a "
    .. "header beside it; or a .wasm, with its loader."):argname("PATH"):count(1)
  parser:option("--weights", "Keep the weights apart, in this file."):argname("PATH")
  parser:option("--name", "What the C names of a .o or .c start with."):argname("PREFIX")
  parser:flag("--runtime", "Make a .o or .c for the runtime, though it could do without.")
  parser:flag("--stretch", "Export slower code, in which an open dimension may stretch from 1.")
  flags.declare_model(parser)
end

function compile.execute(args)
  if compiler.is_export(args.model) then
    errors.raise("'%s' is compiled already; name its source", args.model)
  end
  local settings = { weights = args.weights, name = args.name, runtime = args.runtime,
    stretch = args.stretch }
  require("tvm.export").check(args.output, settings)
  local model = compiler.compile(args.model, flags.options(args), require("tvm.compile"))
  quantize.show_report(model, true)
  progress.during(args.model, "exporting", model.export, model, args.output, settings)
  for _, path in ipairs({ args.output, args.weights }) do
    console.print(("wrote %s (%s)"):format(console.escape(path),
      console.bytes(lfs.attributes(path, "size"))))
  end
  return true
end

return compile
