-- tvm bench: how long a model takes to compile and to run.

local console = require("tvm.cli.console")
local flags = require("tvm.cli.flags")
local inputs = require("tvm.cli.inputs")
local json = require("tvm.formats.json")
local lists = require("tvm.runtime.lists")
local progress = require("tvm.cli.progress")
local quantize = require("tvm.cli.quantize")
local remote = require("tvm.cli.remote")
local timer = require("tvm.runtime.timer")

---@class tvm.BenchCommand: tvm.Command
local bench = {
  summary = "Time a model.",
  description = "Time the compiling of a model, and then its runs, into outputs that are reused. "
    .. "An input that is not given gets seeded random values.",
}

local KEY_ORDER = { "model", "inputs", "threads", "compile_seconds", "median_seconds",
  "min_seconds", "spread_seconds", "profile" }

function bench.declare(parser)
  inputs.declare(parser)
  parser:flag("--profile", "Also time each kernel, under its layers' names.")
  parser:flag("--json", "Write one JSON object, with times in seconds.")
  remote.declare(parser)
  flags.declare_model(parser)
end

local function measure(args)
  local given = inputs.load(args.input)
  local place <close> = remote.place(args)
  local model, compile_seconds = place:compile(args.model, flags.options(args))
  quantize.show_report(model)
  local tensors = inputs.complete(model, given, args)
  local report = {
    model = args.model,
    inputs = {},
    threads = place:threads(),
    compile_seconds = compile_seconds,
  }
  for _, input in ipairs(model.inputs) do
    local tensor = tensors[input.name] -- an optional one may be left out
    report.inputs[#report.inputs + 1] =
      tensor and { name = input.name, dtype = input.dtype, shape = tensor.shape }
  end
  local meter <close> = progress.start(args.model)
  meter("timing")
  local timing = model:time(tensors)
  if not args.profile then return report, timing end
  meter("profiling")
  return report, timing, model:profile(tensors)
end

local function print_json(report, timing, profile)
  report.median_seconds, report.min_seconds = timing.median, timing.min
  report.spread_seconds = timing.spread
  report.profile = profile and lists.join(profile)
  console.print(json.encode(report, KEY_ORDER))
end

local function print_text(report, timing, profile)
  console.row("model", report.model)
  for _, input in ipairs(report.inputs) do
    console.row("input", console.signature(input.name, input))
  end
  console.row("threads", tostring(report.threads))
  console.row("compile", timer.format(report.compile_seconds))
  console.row("run", tostring(timing))
  if not profile then return end
  for _, step in ipairs(profile) do step.name = console.escape(step.name) end
  console.print("\n" .. tostring(profile))
end

function bench.execute(args)
  local print_report = args.json and print_json or print_text
  print_report(measure(args))
  return true
end

return bench
