-- From a float module to a quantised model that carries its report, and is timed against the float.

local nd = require("tvm.runtime.nd")
local quantize = require("tvm.relay.quantize")
local relay = require("tvm.relay")
local tables = require("tvm.tables")

local TIMING_TURNS = 2

---With no samples, zeros serve: an open extent is 1, as for one token or one agent.
local function blank_sample(model)
  local inputs = {}
  for _, input in ipairs(model.inputs) do
    local shape = {}
    for position, dim in ipairs(input.shape or {}) do
      shape[position] = type(dim) == "number" and dim or 1
    end
    inputs[input.name] = nd.zeros(shape, { dtype = input.dtype })
  end
  return { inputs = inputs, state = model:get_state() }
end

local function warmed_clone(model, sample)
  local clone = model:clone()
  sample = sample or blank_sample(model)
  clone:run(sample.inputs)
  return clone, sample
end

---Another machine's code does not run, nor does every model on zeros.
local function compare_speed(report, model, given_sample, build_float)
  local has_run, own, sample = pcall(warmed_clone, model, given_sample)
  if not has_run then return end
  local float = build_float()
  report.seconds, report.float_seconds = math.huge, math.huge
  for _ = 1, TIMING_TURNS do
    for field, timed in pairs({ seconds = own, float_seconds = float }) do
      timed:set_state(sample.state)
      report[field] = math.min(report[field], timed:time(sample.inputs).min)
    end
  end
end

---@param module tvm.Module
---@param given tvm.QuantizeOptions Checked.
---@param build tvm.GraphOptions
---@return tvm.Model
return function(module, given, build)
  local quantized, report, sample = quantize.run(module, given, tables.with(build))
  collectgarbage()
  local is_changed = report:count() > 0
  local model = is_changed and relay.build(quantized, tables.with(build, { params = {} }))
    or relay.build(module, build)
  if is_changed and given.timing then
    compare_speed(report, model, sample, function()
      if build.progress then build.progress("timing", 0) end
      return relay.build(module, tables.with(build, { progress = function() end }))
    end)
    collectgarbage()
  end
  if is_changed and not report.seconds then
    table.insert(report.notes, "not timed against the float model")
  end
  report:attach(model)
  local warning = report:warning()
  if warning then io.stderr:write(("tvm: %s: %s\n"):format(model.name, warning)) end
  return model
end
