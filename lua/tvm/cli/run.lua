-- tvm run: compile a model, run it once, and show or save its outputs.

local console = require("tvm.cli.console")
local flags = require("tvm.cli.flags")
local inputs = require("tvm.cli.inputs")
local outputs = require("tvm.cli.outputs")
local progress = require("tvm.cli.progress")
local quantize = require("tvm.cli.quantize")
local remote = require("tvm.cli.remote")
local timer = require("tvm.runtime.timer")

---@class tvm.RunCommand: tvm.Command
local run = {
  summary = "Run a model, and show or save its outputs.",
  description = "Compile a model and run it. An input that is not given gets seeded random values.",
}

function run.declare(parser)
  inputs.declare(parser)
  parser:option("-o --output", "Save the outputs: one to a .npy or .pb file, or all to a "
    .. ".npz or .safetensors file, or to a folder, as output_N.npy."):argname("PATH")
  parser:flag("--time", "Also say how long compiling and a run take.")
  remote.declare(parser)
  flags.declare_model(parser)
end

function run.execute(args)
  local given = inputs.load(args.input)
  local place <close> = remote.place(args)
  local model, compile_seconds = place:compile(args.model, flags.options(args))
  quantize.show_report(model)
  local tensors = inputs.complete(model, given, args)
  local results = progress.during(args.model, "running", model.run, model, tensors)
  if args.output then
    outputs.save(model, results, args.output)
  else
    outputs.show(model, results)
  end
  if args.time then
    local timing = progress.during(args.model, "timing", model.time, model, tensors)
    console.print(("compiled in %s; a run takes %s"):format(timer.format(compile_seconds),
      timer.format(timing.median)))
  end
  return true
end

return run
