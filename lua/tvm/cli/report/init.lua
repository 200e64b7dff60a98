-- `tvm inspect --html`: time a model's kernels, and write one page about them.

local Limits = require("tvm.cli.report.limits")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local inputs = require("tvm.cli.inputs")
local ir = require("tvm.ir")
local native = require("tvm.native")
local page = require("tvm.cli.report.page")
local progress = require("tvm.cli.progress")
local recipes = require("tvm.recipes")
local survey_of = require("tvm.cli.report.survey")

---@param model tvm.Model It was compiled here, and not taken from the cache.
---@param given tvm.GivenInput[]
---@param args table What argparse gave.
return function(model, given, args)
  local own = recipes.of(model.executable)
  if own and ir.kind(own.graph) == "Module" then
    errors.raise("--html shows a graph, and this is a program for the VM; "
      .. "`tvm bench --profile` times its kernels")
  end
  local tensors = inputs.complete(model, given, args)
  local threads = args.realtime and 1 or args.threads or native.get_threads()
  local meter <close> = progress.start(args.model)
  meter("profiling")
  local seconds = model:time(tensors).median
  -- A model that specialises has now been compiled for these inputs.
  local compiled = (model --[[@as tvm.SpecializingModel]]).latest or model
  local survey = survey_of(recipes.of(compiled.executable) --[[@as tvm.Recipe]], tensors, threads)
  local limits = Limits.measure(threads, args.target)
  for _, node in ipairs(survey.nodes) do
    if node.seconds and node.bytes and node.multiply_adds and not node.is_repeated then
      node.limit, node.bound = limits:of(node --[[@as table]])
    end
  end
  meter("drawing")
  files.write(args.html, page(survey,
    { path = args.model, model = model, seconds = seconds, threads = threads, peak = limits.peak }))
end
