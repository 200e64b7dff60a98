-- The model under tuning: its inputs, and how to compile it again with other choices.

local custom_dtypes = require("tvm.relay.custom_dtypes")
local errors = require("tvm.runtime.errors")
local knobs = require("tvm.schedule.knobs")
local origins = require("tvm.origins")
local recipes = require("tvm.recipes")
local record_sources = require("tvm.records.sources")
local records = require("tvm.records")
local samples = require("tvm.autotvm.samples")
local tables = require("tvm.tables")
local target = require("tvm.target")

---@class tvm.Subject
---@field model tvm.Model
---@field ring tvm.Ring
---@field samples tvm.Tensors[]
---@field are_samples_random boolean
---@field choices table<string, tvm.Choices> Those that the model was compiled with.
---@field private compile fun(progress: tvm.Progress): tvm.Model
local Subject = {}
Subject.__index = Subject

local function from_file(origin)
  local given = origin.options
  if not origins.is_unchanged(origin) then
    errors.raise("tvm.tune: '%s' has changed since it was compiled; compile it again", origin.path)
  end
  local function compile(progress)
    local own = tables.with(given, { progress = progress })
    local context = origin.context or require("tvm.transform.context").default
    return origins.keep(context:run(require("tvm.compile"), origin.path, own), origin.path, given)
  end
  return compile, given, record_sources.files(given.records, origin.path)
end

---What the graph passes did then stays, and only the kernels can change.
local function from_fused_graph(model, recipe)
  local function compile(progress)
    local own = tables.with(recipe.settings, { progress = progress })
    local again = require("tvm.relay.generate")(recipe.graph, own)
    if recipe.without then
      recipes.of(again.executable).without = recipe.without
      require("tvm.stretching")(again, recipe.without)
    end
    if model.quantization then model.quantization:attach(again) end
    return again
  end
  return compile, recipe.settings, {}
end

local function check_model(model)
  if type(model) ~= "table" or not (rawget(model, "instance") or rawget(model, "family")) then
    errors.raise("tvm.tune: expected a model from tvm.compile, got %s; tvm.autotvm tunes kernels",
      errors.describe(model))
  end
end

---@param model tvm.Model
---@param inputs? tvm.Tensors|tvm.Tensors[]
---@return tvm.Subject
function Subject.new(model, inputs)
  check_model(model)
  local origin = origins.of(model)
  local recipe = rawget(model, "executable") and recipes.of(model.executable)
  local compile, given, files
  -- Calibrating again would take most of the time.
  if origin and not origin.options.quantize then
    compile, given, files = from_file(origin)
  elseif recipe then
    compile, given, files = from_fused_graph(model, recipe)
  else
    errors.raise("tvm.tune: %s has no source to compile again; %s", model.name,
      rawget(model, "family") and "fix its shapes with `shapes`" or "tune it before it is exported")
  end
  local ring = { target = target.create(given.target), threads = given.threads }
  return setmetatable({
    model = model,
    ring = ring,
    compile = compile,
    samples = inputs and samples.given(inputs) or samples.random(model),
    are_samples_random = not inputs,
    choices = recipe and recipe.choices
      or records.choices(files, records.place(ring.target, ring.threads)),
  }, Subject)
end

---Trials run in other processes, which lack the type's lowerings.
local function refuse_custom_dtypes(model)
  local recipe = recipes.of(model.executable)
  local dtype = recipe and recipe.graph and custom_dtypes.list(recipe.graph)[1]
  if dtype then errors.raise("tvm.tune: a model that computes in %s cannot be tuned", dtype) end
end

---The model with some choices.
---@class tvm.Version
---@field choices table<string, tvm.Choices>
---@field model tvm.Model
---@field code tvm.Code
---@field sites tvm.Site[] One for each time that the compile met a workload.

---@param choices table<string, tvm.Choices>
---@param progress tvm.Progress It may raise, to give up.
---@return tvm.Version
function Subject:version(choices, progress)
  local sites = {}
  local function observe(site)
    sites[#sites + 1] = site
    -- A compile on first use tells of no progress itself.
    progress("scheduling", 0)
  end
  local tuning = { choices = choices, observe = observe }
  local model = knobs.under(tuning, self.compile, progress)
  local fixed = model
  if rawget(model, "family") then
    knobs.under(tuning, model.new_outputs, model, self.samples[1])
    fixed = model.latest
  end
  refuse_custom_dtypes(fixed)
  local code = { model = fixed, samples = samples.save(self.samples) }
  return { choices = choices, model = model, code = code, sites = sites }
end

return Subject
