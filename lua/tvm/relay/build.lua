-- From a module to a model: the graph passes in their order, lowering, and code generation.

local bytecode = require("tvm.relay.bytecode")
local context = require("tvm.transform.context")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local lower = require("tvm.relay.lower")
local options = require("tvm.runtime.options")
local targets = require("tvm.target")
local transform = require("tvm.relay.transform")
local usage = require("tvm.relay.usage")

---@alias tvm.Progress fun(stage: string, fraction: number)

---@class tvm.GraphOptions
---@field params? table<string, tvm.NDArray> Weights, by the name of main's parameter.
---@field name? string For messages; "model" by default.
---@field target? string|table|tvm.Target
---@field threads? integer
---@field exact? boolean Use no identity that holds only in real arithmetic.
---@field opt_level? integer 0 leaves the graph as it is, with a kernel for each operator.
---@field progress? tvm.Progress Told each stage's name, and how much of that stage is done.
---@field usage? tvm.Usage State, bounds and the realtime guarantee, as `tvm.compile` asks for them.

local OPTIONS = {
  params = "table",
  name = "string",
  target = "string|table|Target",
  threads = "integer",
  exact = "boolean",
  opt_level = "integer",
  progress = "function",
  usage = "table",
}

local MOST_ELEMENTS_UNCOLLECTED = 1 << 20

local function ignore(_, _) end

-- Constants fold once, at the end: until then a weight's scaling, transposing and packing are only
-- calls, so that no more than one weight's intermediate forms are ever in memory.
local function optimizations(given)
  local passes = {}
  local function add(...) table.move({ ... }, 1, select("#", ...), #passes + 1, passes) end
  if not given.exact then add(transform.FakeQuantizationToInteger()) end
  add(transform.SimplifyExpr(), transform.SimplifyScatter())
  add(transform.EliminateCommonSubexpr())
  if not given.exact then
    add(transform.RecognizeLogSoftmax(), transform.SimplifyInference(), transform.FoldScaleAxis())
  end
  add(transform.ConvertLayout(), transform.FoldShuffles(), transform.WidenLayers())
  add(transform.SeparateGroups(), transform.SinkReshapes(), transform.EliminateCommonSubexpr())
  add(transform.SelectIntegerKernels({ target = given.target }), transform.SimplifyRequantize())
  -- Winograd's weights are up to four times as large, and a microcontroller's flash is small.
  local is_bare = given.target and targets.is_bare(targets.create(given.target))
  if not (given.exact or is_bare) then add(transform.SelectImplementations()) end
  add(transform.PackWeights(), transform.FoldConstant())
  return passes
end

local function passes_for(given)
  local current, passes = context.current(), { transform.BindParams(given.params or {}) }
  local function is_enabled(pass) return current:pass_enabled(pass.info, given.opt_level) end
  for _, pass in ipairs(optimizations(given)) do
    if is_enabled(pass) then passes[#passes + 1] = pass end
  end
  -- Lowering takes only groups, so without fusion each operator is one.
  local fusion = transform.FuseOps()
  passes[#passes + 1] = is_enabled(fusion) and fusion or transform.FuseOps({ max_depth = 1 })
  local views = transform.MarkViews()
  passes[#passes + 1] = is_enabled(views) and views or nil
  return passes
end

local function run_passes(caller, module, given)
  graph.check_module(caller, module)
  if not module.functions.main then errors.raise("%s: the module has no 'main'", caller) end
  local passes, progress = passes_for(given), given.progress or ignore
  for position, pass in ipairs(passes) do
    progress("optimizing", (position - 1) / #passes)
    module = pass(module)
  end
  return module
end

-- A program that only runs its model makes no garbage, and so would keep dead weights for good.
-- The two functions below are reached by tail calls, which let go of what their callers held.

local function finish(executable, is_large, wanted)
  if is_large then collectgarbage() end
  if wanted then usage.record(executable, wanted) end
  return require("tvm.runtime.model").new(executable)
end

local function generate(programs, link, settings, progress, wanted)
  local elements, executables = 0, {}
  for _, program in ipairs(programs) do
    for _, weight in ipairs(program.weights) do
      elements = elements + weight.data.size
    end
  end
  local is_large = elements > MOST_ELEMENTS_UNCOLLECTED
  if is_large then collectgarbage() end
  for position, program in ipairs(programs) do
    progress("generating code", (position - 1) / #programs)
    executables[position] = require("tvm.build").executable(program, settings)
  end
  progress("generating code", 1)
  return finish(link and link(executables) or executables[1], is_large, wanted)
end

local function lower_main(main, target, progress)
  if bytecode.is_needed(main) then return bytecode.lower(main, target, progress) end
  return { lower(main, target, progress) }, nil
end

local build = {}

---The module as `relay.build` lowers it: main calls one function for each kernel.
---@param module tvm.Module
---@param given? tvm.GraphOptions
---@return tvm.Module
function build.optimize(module, given)
  return run_passes("relay.optimize", module, options.check("relay.optimize", given, OPTIONS))
end

---Compile `main`. The module is left as it was, and the model has its own copy of the weights.
---@param module tvm.Module
---@param given? tvm.GraphOptions
---@return tvm.Model
function build.build(module, given)
  given = options.check("relay.build", given, OPTIONS)
  local target, progress = targets.create(given.target), given.progress or ignore
  local main = run_passes("relay.build", module, given).functions.main
  local programs, link =
    lower_main(main, target, function(fraction) progress("scheduling", fraction) end)
  for position, program in ipairs(programs) do
    programs[position] = program:with({ name = given.name or "model" })
    if given.usage and given.usage.realtime then usage.check_realtime(programs[position]) end
  end
  local settings = { target = target, threads = given.threads }
  return generate(programs, link, settings, progress, given.usage)
end

return build
