-- Quantise a float module: fold its norms, find its layers, calibrate, leave the harmful layers in
-- float, and rewrite the others.

local Report = require("tvm.relay.quantize.report")
local calibrate = require("tvm.relay.quantize.calibrate")
local choose = require("tvm.relay.quantize.choose")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local integer = require("tvm.schedule.integer")
local options = require("tvm.runtime.options")
local plan_of = require("tvm.relay.quantize.plan")
local prepare = require("tvm.relay.quantize.prepare")
local realize = require("tvm.relay.quantize.realize")
local settings = require("tvm.relay.quantize.settings")
local targets = require("tvm.target")

local OPTIONS = { params = "table", target = "string|table|Target" }

local quantize = {}

local function ignore(_, _) end

---With no samples, only the weights' own errors are known.
local function choose_by_weights(plan, given)
  local is_chosen = {}
  for _, layer in ipairs(plan.layers) do
    layer.error = layer.weight and layer.weight.error
    if (layer.error or 0) > given.tolerance then layer.reason = "its weights round badly" end
    is_chosen[layer] = not layer.reason
  end
  return { is_chosen = is_chosen, steps = {} }
end

local function drop_without_range(plan)
  for _, point in ipairs(plan.points) do
    local seen = point.histogram
    local reason = not seen.is_finite and "its data has an infinity or a NaN"
      or seen.low == seen.high and "its data was always 0"
    for _, layer in ipairs(reason and point.layers or {}) do layer.reason = reason end
  end
end

---@param module tvm.Module
---@param given tvm.QuantizeOptions Checked.
---@param build tvm.GraphOptions
---@return tvm.Module module
---@return tvm.QuantizeReport report
---@return tvm.KeptSample? sample The first.
function quantize.run(module, given, build)
  build.progress = build.progress or ignore
  build.progress("quantising", 0)
  local byte_dtype = integer.byte_dtype(targets.create(build.target))
  local plan, kept, count = plan_of(prepare(module, build.params or {}), given), {}, 0
  if given.samples then kept, count = calibrate(plan, given, build) end
  drop_without_range(plan)
  collectgarbage()
  local choice = given.samples and choose(plan, kept, given, build)
    or choose_by_weights(plan, given)
  local report = Report.new(plan, choice, count)
  if plan.func.attrs.has_control then
    table.insert(report.notes, "layers inside branches and loops stay in float, and are not listed")
  end
  local functions = module.functions
  functions.main = realize(plan, choice.is_chosen, choice.steps, byte_dtype)
  return graph.with_functions(module, functions), report, kept[1]
end

---`relay.quantize`. The result has its weights bound, and is ready for `relay.build`.
---@param module tvm.Module
---@param wanted tvm.Samples|tvm.QuantizeOptions
---@param given? { params: table<string, tvm.NDArray>?, target: tvm.TargetLike? }
---@return tvm.Module module
---@return tvm.QuantizeReport report
function quantize.module(module, wanted, given)
  graph.check_module("relay.quantize", module)
  if not module.functions.main then errors.raise("relay.quantize: the module has no 'main'") end
  given = options.check("relay.quantize", given, OPTIONS)
  local result, report = quantize.run(module, settings.read("relay.quantize", wanted), given)
  return result, report
end

return quantize
