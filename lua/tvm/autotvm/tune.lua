-- `tvm.tune`: within a budget of time, find choices with which a model is faster.
--
-- Implementations come first, since they decide which kernels there are. Then the graph's passes,
-- and then the kernels, whose winners are settled halfway and at the end. Time that is left goes
-- back to the implementations.

local Run = require("tvm.autotvm.run")
local Subject = require("tvm.autotvm.subject")
local errors = require("tvm.runtime.errors")
local options = require("tvm.runtime.options")
local process = require("tvm.process")
local record_sources = require("tvm.records.sources")
local revisit = require("tvm.autotvm.revisit")
local samples = require("tvm.autotvm.samples")
local search = require("tvm.autotvm.search")
local settle = require("tvm.autotvm.settle")
local tasks = require("tvm.autotvm.tasks")
local venue = require("tvm.autotvm.venue")

---@class tvm.TuneOptions: tvm.VenueOptions
---@field seconds? number 60 by default.
---@field inputs? tvm.Tensors|tvm.Tensors[] It gains on the first, and loses on none.
---@field records? string|false The file to add to. By default the user's own.
---@field progress? tvm.Progress

local OPTIONS = venue.with_options({
  seconds = "number",
  inputs = "table",
  records = "string|boolean",
  progress = "function",
})

local USUAL_SECONDS = 60
---The shares of the budget by which each stage ends, if it has not run out of candidates.
local LAYERS_END, LAYERS_SETTLED, GRAPH_END, KERNELS_HALFWAY = 0.25, 0.35, 0.45, 0.7
---The end is kept free for a try of all winners and a try of some, with a little to spare.
local LAST_CHALLENGES = 2.2
---Less than this cannot win in the whole model yet.
local LEAST_SAVING = 0.015

local function moment(run, share)
  return math.min(run.started + share * (run.deadline - run.started),
    run:before_challenges(LAST_CHALLENGES))
end

local function tune_layers(run, sizes)
  run.stage = "choosing implementations"
  local layers = tasks.layers(run.version, run.seconds, sizes)
  tasks.begin(layers, run.version.choices, run.journal)
  search(run, layers, moment(run, LAYERS_END))
  if select(2, settle.winners(run, layers)) >= LEAST_SAVING then
    settle.layers(run, layers, moment(run, LAYERS_SETTLED))
  end
  return layers
end

local function tune_graph(run)
  local graph = tasks.graph(run.version)
  run.stage = "trying the graph's passes"
  if not graph then return end
  tasks.begin({ graph }, run.version.choices, run.journal)
  settle.graph(run, graph, moment(run, GRAPH_END))
end

local function tune_kernels(run, sizes)
  local kernels = tasks.kernels(run.version, run.steps, sizes)
  tasks.begin(kernels, run.version.choices, run.journal)
  for _, share in ipairs({ KERNELS_HALFWAY, 1 }) do
    run.stage = "tuning kernels"
    local is_last = search(run, kernels, moment(run, share)) or run:is_interrupted() or share == 1
    run.stage = "timing the model"
    if is_last then return settle.kernels(run, kernels) end
    if select(2, settle.winners(run, kernels)) >= LEAST_SAVING
      and run:has_time_for(2 * LAST_CHALLENGES, run.deadline) then
      settle.kernels(run, kernels)
    end
  end
end

local function tune(run, is_shared)
  if not run:begin(is_shared) then return end
  local first = run.version
  local sizes = samples.sizes(run.subject.samples, run.version.code.model)
  local layers = tune_layers(run, sizes)
  tune_graph(run)
  if run:is_interrupted() then return end
  -- Another version has other steps.
  if run.version ~= first and not run:profile() then return end
  tune_kernels(run, sizes)
  run.stage = "trying other implementations again"
  revisit(run, layers, sizes)
end

local function check_options(given)
  given = options.check("tvm.tune", given, OPTIONS)
  given.seconds = given.seconds or USUAL_SECONDS
  if not (given.seconds > 0 and given.seconds < math.huge) then
    errors.raise("tvm.tune: `seconds` must be positive, not %s", given.seconds)
  end
  given.records = record_sources.destination("tvm.tune", given.records)
  return given
end

---Within a budget of time, find and record the choices with which a model is faster.
---@param model tvm.Model
---@param given? tvm.TuneOptions
---@return tvm.Model tuned The same one, unless another is faster. A new one's state is zeros.
---@return tvm.TuningReport report
return function(model, given)
  local started = process.now()
  given = check_options(given)
  local subject = Subject.new(model, given.inputs)
  local guard <close> = process.catch_interrupt()
  local judge <close> = venue.open("tvm.tune", given, subject.ring)
  local run = Run.new({
    subject = subject,
    judge = judge,
    guard = guard,
    started = started,
    deadline = started + given.seconds,
    progress = given.progress or function() end,
  }, given.records or nil)
  tune(run, given.redis ~= nil)
  run.report.was_interrupted = run:is_interrupted()
  return run.report.changes[1] and run.version.model or model, run.report
end
