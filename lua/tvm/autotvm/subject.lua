-- The model under tuning: its inputs, and how to compile it again with other choices.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local origins = require("tvm.origins")
local recipes = require("tvm.recipes")
local record_sources = require("tvm.records.sources")
local records = require("tvm.records")
local target = require("tvm.target")

---With no inputs given, an open batch is 1, and a gain must also hold on a larger one.
local BATCHES, OTHER_AXIS = { 1, 32 }, 64

---@class tvm.Subject
---@field model tvm.Model
---@field ring tvm.Ring
---@field samples tvm.Tensors[]
---@field choices table<string, tvm.Choices> Those that the model was compiled with.
---@field private compile fun(progress: tvm.Progress): tvm.Model
local Subject = {}
Subject.__index = Subject

local function random_inputs(model, batch)
  local inputs, sizes, has_batch = {}, {}, false
  for position, input in ipairs(model.inputs) do
    if not input.shape or input.data or input.is_sequence then
      errors.raise("tvm.tune: input '%s' is no tensor of a known rank; give `inputs`", input.name)
    end
    local shape = {}
    for axis, dim in ipairs(input.shape) do
      if type(dim) ~= "number" then
        sizes[dim] = dim ~= "?" and sizes[dim] or axis == 1 and batch or OTHER_AXIS
        has_batch = has_batch or axis == 1
      end
      shape[axis] = sizes[dim] or dim
    end
    -- Integers are often indices, so they stay small.
    inputs[input.name] = nd.random(shape,
      { dtype = input.dtype, seed = position, high = input.dtype:find("float") and 1 or 2 })
  end
  return inputs, has_batch
end

local function default_samples(model)
  local first, has_batch = random_inputs(model, BATCHES[1])
  if not has_batch or rawget(model, "family") then return { first } end
  return { first, (random_inputs(model, BATCHES[2])) }
end

local function from_file(origin)
  local given = origin.options
  local function compile(progress)
    local own = { progress = progress }
    for name, value in pairs(given) do own[name] = value end
    local context = origin.context or require("tvm.transform.context").default
    return origins.keep(context:run(require("tvm.compile"), origin.path, own), origin.path, given)
  end
  return compile, given, record_sources.files(given.records, origin.path)
end

---What the graph passes did then stays, and only the kernels can change.
local function from_fused_graph(model, recipe)
  local function compile(progress)
    local own = { progress = progress }
    for name, value in pairs(recipe.settings) do own[name] = value end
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
    samples = inputs and (inputs[1] and inputs or { inputs }) or default_samples(model),
    choices = recipe and recipe.choices
      or records.choices(files, records.place(ring.target, ring.threads)),
  }, Subject)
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
  local tuning = { choices = choices, observe = function(site) sites[#sites + 1] = site end }
  local model = knobs.under(tuning, self.compile, progress)
  local fixed = model
  if rawget(model, "family") then
    knobs.under(tuning, model.new_outputs, model, self.samples[1])
    fixed = model.latest
  end
  local code = { model = fixed, samples = ir.save_json(self.samples) }
  return { choices = choices, model = model, code = code, sites = sites }
end

---@param version tvm.Version
---@return table<string, integer>[] sizes For each sample, the open sizes by name.
function Subject:sizes(version)
  return lists.map(self.samples, function(sample)
    local sizes = {}
    for _, input in ipairs(version.code.model.inputs) do
      local shape = nd.is_tensor(sample[input.name]) and sample[input.name].shape or {}
      for axis, dim in ipairs(input.shape or {}) do
        if type(dim) ~= "number" then sizes[tostring(dim)] = shape[axis] end
      end
    end
    return sizes
  end)
end

return Subject
