-- Choose the calibration, and the layers that stay in float, by the error of the model's outputs.

local Trial = require("tvm.relay.quantize.trial")
local extents = require("tvm.relay.extents")
local steps_of = require("tvm.relay.quantize.ranges")

---About how many multiply-adds go to judging one choice, and to all the layers' own effects.
local WORK_FOR_CHOICE, WORK_FOR_EFFECTS = 3e10, 1e11
local FEWEST_FOR_CHOICE = 4
---KL saturates the most, and is the slowest to compute.
local METHODS_TRIED = { "minmax", "mse", "percentile" }
---Finding ranges in each run takes time, so it must divide the error by this.
local LEAST_DYNAMIC_GAIN = 1.2
---What a layer and its bookkeeping cost however small it is, and an element, in multiply-adds.
local LAYER_WORK, ELEMENT_WORK = 2e5, 50

---@class tvm.QuantizeChoice
---@field is_chosen table<tvm.QuantizedLayer, boolean>
---@field steps table<tvm.BytePoint, tvm.ByteSteps>
---@field calibration? string
---@field errors? table<string, number> By output.

local function work_of(plan)
  local work = 0
  for _, layer in ipairs(plan.layers) do
    local call = layer.call
    local weights = call.op == "take" and 0 or extents.count(call.args[2].shape)
    local elements = layer.point and layer.point.histogram.most_elements
      or extents.count(call.args[1].shape)
    local rows = call.op ~= "take" and elements < math.huge and elements / call.args[1]:dim(-1) or 1
    work = work + LAYER_WORK + weights * (rows + 16) + ELEMENT_WORK * rows
  end
  return work
end

local function spread(samples, wanted)
  local count, picked = math.min(#samples, math.max(math.floor(wanted), 1)), {}
  for position = 1, count do picked[position] = samples[(position - 1) * #samples // count + 1] end
  return picked
end

local function set_of(layers, first)
  local set = {}
  for position = first, #layers do set[layers[position]] = true end
  return set
end

---@param fixed string The method for the points that cannot be dynamic.
local function steps_by(method, fixed, plan, given)
  local steps = {}
  for _, point in ipairs(plan.points) do
    steps[point] = steps_of(point.histogram, fixed, given.percentile)
    steps[point].is_dynamic = method == "dynamic" and point.has_rows
  end
  return steps
end

local function has_rows(plan)
  for _, point in ipairs(plan.points) do
    if point.has_rows then return true end
  end
  return false
end

local function calibrated(trial, plan, given, judge)
  local best
  local function try(method, fixed, least_gain)
    local own = { calibration = #plan.points > 0 and method or nil }
    own.steps = steps_by(method, fixed, plan, given)
    trial:set_steps(own.steps)
    own.error, own.errors = judge(1)
    if not best or own.error * least_gain < best.error then best = own end
  end
  if given.calibration ~= "best" or #plan.points == 0 then
    try(given.calibration, given.calibration == "dynamic" and "minmax" or given.calibration, 1)
    return best
  end
  for _, method in ipairs(METHODS_TRIED) do try(method, method, 1) end
  if best.error > given.tolerance and has_rows(plan) then
    try("dynamic", best.calibration, LEAST_DYNAMIC_GAIN)
  end
  trial:set_steps(best.steps)
  return best
end

local function sort_by_effect(layers)
  local positions = {}
  for position, layer in ipairs(layers) do positions[layer] = position end
  table.sort(layers, function(a, b)
    if a.effect ~= b.effect then return a.effect > b.effect end
    return positions[a] < positions[b]
  end)
end

---Find by bisection how few of the most harmful layers must stay in float.
---@return integer first The first that need not.
---@return table<string, number> errors
local function first_harmless(count, tolerance, judge)
  local failing, passing, errors = 1, count + 1, nil
  while passing - failing > 1 do
    local middle = (failing + passing) // 2
    local worst, own = judge(middle)
    if worst <= tolerance then passing, errors = middle, own else failing = middle end
  end
  return passing, errors or select(2, judge(passing))
end

---@param plan tvm.QuantizePlan Its layers get their errors, and reasons if they stay in float.
---@param kept tvm.KeptSample[]
---@param given tvm.QuantizeOptions
---@param build tvm.GraphOptions
---@return tvm.QuantizeChoice
return function(plan, kept, given, build)
  local layers = {}
  for _, layer in ipairs(plan.layers) do layers[#layers + 1] = not layer.reason and layer or nil end
  if #layers == 0 then return { is_chosen = {}, steps = steps_by(nil, "minmax", plan, given) } end
  build.progress("measuring errors", 0)
  local trial, work = Trial.new(plan, build), work_of(plan)
  local samples = spread(kept, math.max(WORK_FOR_CHOICE / work, FEWEST_FOR_CHOICE))
  local function judge(first) return trial:error_of(set_of(layers, first), samples) end
  local choice = calibrated(trial, plan, given, judge)
  trial:measure_layers(samples)
  local few = spread(samples, WORK_FOR_EFFECTS / (work * #layers))
  for position, layer in ipairs(layers) do
    build.progress("measuring errors", position / #layers)
    layer.effect = trial:error_of({ [layer] = true }, few)
  end
  local first = 1
  if choice.error > given.tolerance then
    sort_by_effect(layers)
    first, choice.errors = first_harmless(#layers, given.tolerance, judge)
  end
  for position = 1, first - 1 do layers[position].reason = "it would spoil the outputs" end
  choice.is_chosen = set_of(layers, first)
  return choice
end
