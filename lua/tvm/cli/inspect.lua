-- tvm inspect: what a model's file holds, and what it compiles to, or why it does not.

local compiler = require("tvm.cli.compiler")
local console = require("tvm.cli.console")
local errors = require("tvm.runtime.errors")
local flags = require("tvm.cli.flags")
local inputs = require("tvm.cli.inputs")

---@class tvm.InspectCommand: tvm.Command
local inspect = {
  summary = "Describe a model.",
  description = "List a model's inputs, outputs, operators and parameters, and anything in it "
    .. "that is not supported. If it compiles, also count its multiply-adds, kernels and memory.",
}

function inspect.declare(parser)
  parser:option("--html", "Also run it, and write a page with its graph, what fused, and each "
    .. "kernel's time, limit and loops."):argname("FILE")
  inputs.declare(parser)
  flags.declare_model(parser)
end

---Rows under one label.
local function print_list(label, items, format)
  if #items == 0 then console.row(label, "none") end
  for position, item in ipairs(items) do
    console.row(position == 1 and label or "", format(item))
  end
end

local function signature(value) return console.signature(value.name, value) end

local function print_ports(owner)
  print_list("inputs", owner.inputs, signature)
  print_list("outputs", owner.outputs, signature)
  if #owner.state > 0 then print_list("state", owner.state, signature) end
end

local function print_file(path, file)
  console.row("model", path)
  local producer = file.producer ~= "" and ", from " .. file.producer or ""
  console.row("format", file.format .. producer)
  print_ports(file)
  console.row("nodes", tostring(file.node_count))
  local width = #tostring(file.operators[1] and file.operators[1].count)
  print_list("operators", file.operators, function(operator)
    return ("%" .. width .. "d "):format(operator.count) .. operator.name
  end)
  console.row("parameters", ("%d (%s)"):format(file.parameter_count,
    console.bytes(file.parameter_bytes)))
  print_list("unsupported", file.unsupported, tostring)
end

local function print_compiled(model)
  local params = require("tvm.runtime.executable").format_params
  console.row("compiled", ("(%s) -> %s"):format(params(model.inputs), params(model.outputs)))
  if model.specializations then
    return console.row("kernels", "made on first use: a rank or an axis depends on the inputs")
  end
  console.row("kernels", ("%d, run in %s"):format(model.kernel_count,
    console.count(model.step_count, "step")))
  local memory = model.memory
  console.row("weights", console.bytes(memory.weights))
  console.row("arena", memory.arena and console.bytes(memory.arena)
    or "depends on the open sizes (see --shape)")
end

local function count_multiply_adds(importer, path, options)
  local source = require("tvm.frontend.common.sources").open(importer, path, options)
  local module, params = source.import({})
  if not module then error("it depends on the inputs", 0) end
  local main = require("tvm.relay.transform").BindParams(params)(module).functions.main
  return tostring(require("tvm.relay.multiply_adds")(main))
    .. (main.attrs.has_control and ", outside branches and loops" or "")
end

local function print_model(path, format, model)
  console.row("model", path)
  console.row("format", format)
  print_ports(model)
  print_compiled(model)
end

function inspect.execute(args)
  local options, given = flags.options(args), inputs.load(args.input)
  local is_export = compiler.is_export(args.model)
  if is_export and args.html then
    errors.raise("--html needs the model's own file: an export holds no graph")
  end
  -- Nor does a model from the cache.
  local compile = args.html and require("tvm.compile")
  if is_export or args.model:lower():find("%.rly$") then
    local model = compiler.compile(args.model, options, compile)
    print_model(args.model,
      is_export and ("an export; its %s code runs here"):format(model.variant) or "Relay", model)
    if args.html then require("tvm.cli.report")(model, given, args) end
    return true
  end
  local importer = require("tvm.frontend.importers").for_file("inspect", args.model)
  local file = require("tvm.frontend.common.describe")(importer, args.model, options)
  print_file(args.model, file)
  local is_counted, count = console.try(count_multiply_adds, importer, args.model, options)
  if is_counted then console.row("mult-adds", count) end
  local ok, result = console.try(compiler.compile, args.model, options, compile)
  if ok then
    print_compiled(result)
    if args.html then require("tvm.cli.report")(result, given, args) end
  elseif args.html then
    errors.raise("--html: the model does not compile: %s", result)
  else
    console.row("compiled", #file.unsupported > 0 and "no" or "no: " .. result)
  end
  return true
end

return inspect
