-- From a module to a model: the graph passes in their order, and then generate.lua.

local context = require("tvm.transform.context")
local custom_dtypes = require("tvm.relay.custom_dtypes")
local errors = require("tvm.runtime.errors")
local external = require("tvm.relay.external")
local generate = require("tvm.relay.generate")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local make = require("tvm.relay.make")
local options = require("tvm.runtime.options")
local records = require("tvm.records")
local sites = require("tvm.relay.sites")
local tables = require("tvm.tables")
local targets = require("tvm.target")
local transform = require("tvm.relay.transform")

---@alias tvm.Progress fun(stage: string, fraction: number)

---@class tvm.GraphOptions
---@field params? table<string, tvm.NDArray> Weights, by the name of main's parameter.
---@field name? string For messages; "model" by default.
---@field target? string|table|tvm.Target
---@field threads? integer
---@field exact? boolean Use no identity that holds only in real arithmetic.
---@field opt_level? integer 0 leaves the graph as it is, with a kernel for each operator.
---@field progress? tvm.Progress Told each stage's name, and how much of that stage is done.
---@field external? string[] Code generators that take what they can, in this order.
---@field usage? tvm.Usage State, bounds and the realtime guarantee, as `tvm.compile` asks for them.
---@field records? tvm.RecordFiles Of tuning. By default the user's own.

---The passes that a model may be faster without, and the knob that turns each off.
local OPTIONAL = {
  PoolBeforeLayers = "pool_before_layers",
  FoldShuffles = "fold_shuffles",
  SeparateGroups = "separate_groups",
  CombineParallelLayers = "combine_layers",
  MarkViews = "views",
}

---A custom type is owed each of its roundings, and each sum in its order. These passes keep both.
local SUITS_CUSTOM_DTYPES = tables.set_of({
  "SimplifyExpr", "SimplifyScatter", "EliminateCommonSubexpr", "SinkReshapes", "Offload",
  "PackWeights", "FoldConstant",
})

local OPTIONS = {
  params = "table",
  name = "string",
  target = "string|table|Target",
  threads = "integer",
  exact = "boolean",
  opt_level = "integer",
  progress = "function",
  usage = "table",
  external = "table",
  records = "string|table|boolean",
}

local function ignore(_, _) end

-- Constants fold once, at the end: until then a weight's scaling, transposing and packing are only
-- calls, so that no more than one weight's intermediate forms are ever in memory.
local function optimizations(given)
  local passes, machine = {}, targets.create(given.target)
  local function add(...) table.move({ ... }, 1, select("#", ...), #passes + 1, passes) end
  local function add_for_cpu(pass) passes[#passes + 1] = not machine.gpu and pass or nil end
  if not given.exact then add(transform.FakeQuantizationToInteger()) end
  add(transform.SimplifyExpr(), transform.SimplifyScatter())
  add(transform.EliminateCommonSubexpr())
  if not given.exact then
    add(transform.RecognizeLogSoftmax(), transform.RecognizeLayerNorm())
    add(transform.SimplifyInference(), transform.FoldScaleAxis())
    add(transform.ForwardFoldScaleAxis(), transform.PoolBeforeLayers())
  end
  add(transform.ConvertLayout())
  add_for_cpu(transform.WidenLayers())
  add(transform.KeepWeightsNarrow({ exact = given.exact }), transform.FoldShuffles())
  add_for_cpu(transform.SeparateGroups())
  add(transform.SinkReshapes(), transform.EliminateCommonSubexpr())
  -- With the transposes and reshapes out of the way, more scales follow their layers directly.
  if not given.exact then add(transform.FoldScaleAxis()) end
  -- Outside code gets layers whose norms are folded, and whose channels are last.
  if given.external then add(external.offload(given.external)) end
  for library in (machine.gpu and machine.gpu.libs or ""):gmatch("[^,]+") do
    add(external.offload({ library }))
  end
  add(transform.CombineParallelLayers())
  add_for_cpu(transform.SelectIntegerKernels({ target = given.target }))
  add(transform.SimplifyRequantize(), transform.TabulateActivations(), transform.InlineDequantize())
  -- Winograd's weights are up to four times as large, and a microcontroller's flash is small.
  local is_bare = given.target and targets.is_bare(machine)
  if not (given.exact or is_bare) then add_for_cpu(transform.SelectImplementations()) end
  add(transform.PackWeights({ target = machine }), transform.FoldConstant())
  return passes
end

local function passes_for(module, given)
  local current, passes = context.current(), { transform.BindParams(given.params or {}) }
  passes[2] = transform.CallExternal()
  local function is_enabled(pass) return current:pass_enabled(pass.info, given.opt_level) end
  local has_custom = #custom_dtypes.list(module) > 0
  for _, pass in ipairs(optimizations(given)) do
    local suits = not has_custom or SUITS_CUSTOM_DTYPES[pass.info.name]
    if suits and is_enabled(pass) then passes[#passes + 1] = pass end
  end
  -- Lowering takes only groups, so without fusion each operator is one.
  local fusion = transform.FuseOps({ target = given.target })
  passes[#passes + 1] = is_enabled(fusion) and fusion or transform.FuseOps({ max_depth = 1 })
  local views = transform.MarkViews()
  passes[#passes + 1] = is_enabled(views) and views or nil
  return passes
end

local function run_unless_unwanted(pass, module)
  local result, knob = pass(module), OPTIONAL[pass.info.name]
  local has_choice = knob and knobs.tuning() and not ir.structural_equal(result, module)
  return has_choice and not knobs.flag(knob, true) and module or result
end

---@param describe fun(): tvm.Site
local function optimize_graphs(module, given, describe)
  local passes, progress = passes_for(module, given), given.progress or ignore
  for position, pass in ipairs(passes) do
    progress("optimizing", (position - 1) / #passes)
    local has_knobs = OPTIONAL[pass.info.name] or pass.info.name == "FuseOps"
    module = has_knobs and knobs.within(describe, run_unless_unwanted, pass, module) or pass(module)
  end
  return module
end

local function run_passes(caller, module, given)
  graph.check_module(caller, module)
  local main = module.functions.main
  if not main then errors.raise("%s: the module has no 'main'", caller) end
  local describe = sites.of_graph(module, given)
  if not main.attrs.is_program then return optimize_graphs(module, given, describe) end
  module, given.params = transform.BindParams(given.params or {})(module), nil
  return require("tvm.relay.language.prepare")(module, function(graphs)
    return optimize_graphs(graphs, given, describe)
  end)
end

---A plain graph calls no other function.
local function without_spare_functions(module)
  local main = module.functions.main
  return main and not main.attrs.is_program and make.module({ main = main }) or module
end

local function part_to_lower(module)
  local main = module.functions.main
  return main.attrs.is_program and module or main
end

---While the tuner compiles, it says what to choose.
local function tuning_for(given)
  return knobs.tuning()
    or records.tuning(given.records, targets.create(given.target), given.threads)
end

local function compile(module, given)
  return generate(part_to_lower(run_passes("relay.build", module, given)), given)
end

local build = {}

---The module as `relay.build` lowers it: main calls one function for each kernel.
---@param module tvm.Module
---@param given? tvm.GraphOptions
---@return tvm.Module
function build.optimize(module, given)
  given = options.check("relay.optimize", given, OPTIONS)
  return knobs.under(tuning_for(given), run_passes, "relay.optimize", module, given)
end

---Compile `main`. The module is left as it was, and the model has its own copy of the weights.
---@param module tvm.Module
---@param given? tvm.GraphOptions
---@return tvm.Model
function build.build(module, given)
  given = options.check("relay.build", given, OPTIONS)
  given.progress = given.progress or ignore
  targets.create(given.target)
  graph.check_module("relay.build", module)
  return knobs.under(tuning_for(given), compile, without_spare_functions(module), given)
end

return build
