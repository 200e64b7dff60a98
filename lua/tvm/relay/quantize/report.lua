-- What quantising did to each layer, and to the outputs.

local lists = require("tvm.runtime.lists")
local timer = require("tvm.runtime.timer")

---Timings closer than this are equal.
local TIMING_NOISE = 1.03

---@class tvm.LayerReport
---@field name string
---@field form "int8"|"int8 weights"|"float16 weights"|"float"
---@field reason? string Why it is float.
---@field error? number Of its result when it is quantised; with no samples, of its weights.
---@field effect? number The error of the outputs when it alone is quantised.

---@class tvm.QuantizeReport
---@field layers tvm.LayerReport[]
---@field samples integer
---@field calibration? string
---@field errors? table<string, number> By output.
---@field error? number The worst of those.
---@field seconds? number Of a run, on the first sample.
---@field float_seconds? number
---@field notes string[]
local Report = {}
Report.__index = Report

local function percent(share) return share and ("%.2f%%"):format(100 * share) or "" end

local function printable(name) return (name:gsub("%c", "?")) end

---@param plan tvm.QuantizePlan
---@param choice tvm.QuantizeChoice
---@param sample_count integer
---@return tvm.QuantizeReport
function Report.new(plan, choice, sample_count)
  local self = { samples = sample_count, calibration = choice.calibration, notes = {} }
  self.layers = lists.map(plan.layers, function(layer)
    local form = not choice.is_chosen[layer] and "float" or layer.point and "int8"
      or layer.weight.codes.dtype .. " weights"
    return { name = layer.name, form = form, reason = layer.reason, error = layer.error,
      effect = layer.effect }
  end)
  self.errors = choice.errors
  for _, own in pairs(choice.errors or {}) do self.error = math.max(self.error or 0, own) end
  return setmetatable(self, Report)
end

---@return integer count Of the layers that are not float.
function Report:count()
  local count = 0
  for _, layer in ipairs(self.layers) do count = count + (layer.form ~= "float" and 1 or 0) end
  return count
end

---Make it the `quantization` of a model and of its clones.
---@param model tvm.Model
function Report:attach(model)
  model.quantization = self
  function model.on_clone(clone) self:attach(clone) end
end

---@return string? warning If the model is no better for having been quantised.
function Report:warning()
  if self:count() == 0 then return "no layer was quantised" end
  if not self.seconds or self.seconds <= TIMING_NOISE * self.float_seconds then return nil end
  return ("the quantised model is slower than the float one here: %s against %s"):format(
    timer.format(self.seconds), timer.format(self.float_seconds))
end

local function summary(self)
  local text = ("%d of %d layers quantised"):format(self:count(), #self.layers)
  if self.samples > 0 then
    text = ("%s, on %d sample%s"):format(text, self.samples, self.samples == 1 and "" or "s")
  end
  return self.calibration and ("%s, with %s calibration"):format(text, self.calibration) or text
end

function Report:__tostring()
  local row = "%-15s %8s %8s  "
  local lines = { row:format("form", "error", "effect") .. "layer" }
  for _, layer in ipairs(self.layers) do
    lines[#lines + 1] = row:format(layer.form, percent(layer.error), percent(layer.effect))
      .. printable(layer.name) .. (layer.reason and (" (%s)"):format(layer.reason) or "")
  end
  lines[#lines + 1] = summary(self)
  for _, name in ipairs(lists.sorted_keys(self.errors or {})) do
    lines[#lines + 1] = ("error of '%s': %s"):format(printable(name), percent(self.errors[name]))
  end
  if self.seconds then
    lines[#lines + 1] = ("a run takes %s, and in float %s"):format(timer.format(self.seconds),
      timer.format(self.float_seconds))
  end
  return table.concat(lists.join(lines, self.notes), "\n")
end

return Report
