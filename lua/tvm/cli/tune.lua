-- tvm tune: search for faster code, and keep what is found for later compiles.

local compiler = require("tvm.cli.compiler")
local console = require("tvm.cli.console")
local errors = require("tvm.runtime.errors")
local flags = require("tvm.cli.flags")
local inputs = require("tvm.cli.inputs")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local number_option = require("tvm.cli.number_option")
local progress = require("tvm.cli.progress")
local timer = require("tvm.runtime.timer")

---@class tvm.TuneCommand: tvm.Command
local tune = {
  summary = "Make a model faster, by trial.",
  description = "Try other schedules and implementations for a while, and record those that make "
    .. "the model faster. Later compiles use them. Ctrl-C keeps what has been found, and another "
    .. "run goes on from there.",
}

function tune.declare(parser)
  number_option(parser, "--seconds", "a positive number", "The time for all of it.")
    :default("60"):argname("S")
  parser:option("-o --output", "The file of records to add to. By default your own, which every "
    .. "compile reads; so does a tuning.jsonl beside the model."):argname("FILE")
  parser:option("--remote", "Time on the device whose tvm-server this shell command starts.")
    :argname("COMMAND")
  parser:option("--redis", "Give the trials to a fleet's workers."):argname("URL")
  parser:option("--device", "The kind of device whose workers get them."):argname("KIND")
  inputs.declare(parser)
  flags.declare_model(parser)
end

local function describe(choices)
  local parts = lists.map(lists.sorted_keys(choices), function(name)
    return name .. " = " .. tostring(choices[name])
  end)
  return parts[1] and table.concat(parts, ", ") or "the defaults"
end

local function print_report(path, report)
  console.row("model", path)
  console.row("trials", report.trials .. (report.was_interrupted and ", until interrupted" or ""))
  if report.failures[1] then
    console.row("failed",
      ("%d, as %s"):format(#report.failures, console.escape(report.failures[1])))
  end
  for _, change in ipairs(report.changes) do
    console.row("changed", console.escape(("%s: %s (%.2fx)"):format(change.about,
      describe(change.choices), change.gain)))
  end
  if report.seconds then console.row("run", timer.format(report.seconds)) end
  if not report.changes[1] then
    return console.row("gain", report.seconds and "none"
      or "none; the time ran out while compiling")
  end
  console.row("gain", ("%.2fx"):format(report.gain))
  console.row("records", report.records or "not kept")
end

function tune.execute(args)
  if compiler.is_export(args.model) then
    errors.raise("'%s' is compiled already; tune its source, and export it again", args.model)
  end
  local started, given, options = native.seconds(), inputs.load(args.input), flags.options(args)
  local where = { remote = args.remote, redis = args.redis, device = args.device }
  options.target = options.target or require("tvm.autotvm.venue").target(where)
  if args.output and not options.records and require("lfs").attributes(args.output) then
    options.records =
      lists.join(require("tvm.records.sources").files(nil, args.model), { args.output })
  end
  local model = compiler.compile(args.model, options)
  local report
  do
    local meter <close> = progress.start(args.model)
    where.inputs = given[1] and inputs.complete(model, given, args) or nil
    where.seconds = math.max(args.seconds - (native.seconds() - started), 1e-3)
    where.records, where.progress = args.output, function(...) meter(...) end
    report = select(2, require("tvm.autotvm.tune")(model, where))
  end
  print_report(args.model, report)
  return true
end

return tune
