-- Run the float model on every sample, for each point's histogram. A few samples are kept, evenly
-- spread, to judge the result by.

local Histogram = require("tvm.relay.quantize.histogram")
local Probe = require("tvm.relay.quantize.probe")
local each_sample = require("tvm.relay.quantize.samples")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")

local MOST_KEPT, MOST_ELEMENTS_KEPT = 256, 4 << 20

---@class tvm.KeptSample
---@field inputs tvm.Tensors
---@field state tvm.ModelState As it was before the run.

local function count_elements(tensors)
  local count = 0
  for _, tensor in pairs(tensors) do
    count = count + (nd.is_tensor(tensor) and tensor.size or count_elements(tensor))
  end
  return count
end

---An iterator may fill the same tensors again.
local function copy_of(value)
  if nd.is_tensor(value) then return value:copy() end
  local copy = {}
  for key, item in pairs(value) do copy[key] = copy_of(item) end
  return copy
end

---Drop every other sample if there are too many.
---@return boolean is_thinned
local function thin(kept)
  local elements = 0
  for _, sample in ipairs(kept) do elements = elements + sample.elements end
  if #kept <= 2 or #kept <= MOST_KEPT and elements <= MOST_ELEMENTS_KEPT then return false end
  for position = 2, #kept do kept[position] = kept[2 * position - 1] end
  return true
end

---@param plan tvm.QuantizePlan Its points get their histograms.
---@param given tvm.QuantizeOptions
---@param build tvm.GraphOptions
---@return tvm.KeptSample[] kept
---@return integer count Of all the samples.
return function(plan, given, build)
  local probe = Probe.new(plan.func, lists.map(plan.points, function(point)
    point.histogram = Histogram.new(given.calibration ~= "minmax")
    return point.value
  end), build)
  local kept, count, stride = {}, 0, 1
  each_sample(given.samples, probe.model.inputs, function(inputs)
    build.progress("calibrating", count / (count + MOST_KEPT))
    local state = count % stride == 0 and probe.model:get_state()
    count = count + 1
    local has_run, failure = pcall(probe.run, probe, inputs)
    if not has_run then errors.raise("quantize: sample %d: %s", count, errors.message(failure)) end
    for position, point in ipairs(plan.points) do point.histogram:add(probe:tap(position)) end
    if not state then return end
    local elements = count_elements(inputs) + count_elements(state.tensors)
    kept[#kept + 1] = { inputs = copy_of(inputs), state = state, elements = elements }
    if thin(kept) then stride = 2 * stride end
  end)
  if count == 0 then errors.raise("quantize: there are no samples") end
  return kept, count
end
