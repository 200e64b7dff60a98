-- What `quantize` may be: samples alone, or a table of options.

local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")
local options = require("tvm.runtime.options")

---@alias tvm.Samples tvm.NDArray|table|fun(inputs: tvm.Param[]): (tvm.NDArray|table)?

---@class tvm.QuantizeOptions
---@field samples? tvm.Samples
---@field weights? "int8"|"float16" Narrow the weights alone, which needs no samples.
---@field calibration? "best"|"minmax"|"percentile"|"kl"|"mse"|"dynamic"
---@field percentile? number
---@field tolerance? number The most error that an output may have.
---@field skip? string[] Layers to leave in float.
---@field goal? "speed"|"size" For size, layers that will be no faster are quantised too.
---@field timing? boolean Whether `tvm.compile` times the result against the float model.

local OPTIONS = {
  samples = "Tensor|table|function",
  weights = "string",
  calibration = "string",
  percentile = "number",
  tolerance = "number",
  skip = "table",
  goal = "string",
  timing = "boolean",
}

local DEFAULTS =
  { calibration = "best", percentile = 99.99, tolerance = 0.05, goal = "speed", timing = true }

local settings = {
  CHOICES = {
    weights = { "int8", "float16" },
    calibration = { "best", "minmax", "percentile", "kl", "mse", "dynamic" },
    goal = { "speed", "size" },
  },
}

---Tensors by the names of inputs are samples, and so is a list.
local function has_options(given)
  if type(given) ~= "table" then return false end
  for key, value in pairs(given) do
    if type(key) == "string" and not nd.is_tensor(value) then return true end
  end
  return next(given) == "samples" and next(given, "samples") == nil
end

local function check_choice(caller, name, value)
  local choices = settings.CHOICES[name]
  for _, choice in ipairs(choices) do
    if value == nil or value == choice then return end
  end
  errors.raise("%s: `%s` must be one of %s, not '%s'", caller, name, table.concat(choices, ", "),
    value)
end

local function check_values(caller, given)
  for name in pairs(settings.CHOICES) do check_choice(caller, name, given[name]) end
  if not (given.samples or given.weights) then
    errors.raise("%s: needs `samples` of the inputs, or else `weights`", caller)
  elseif given.weights and (given.calibration or given.percentile) then
    errors.raise("%s: with `weights`, the data stays float, so there is no calibration", caller)
  elseif given.percentile and (given.calibration or "percentile") ~= "percentile" then
    errors.raise("%s: `percentile` does not apply to the calibration '%s'", caller,
      given.calibration)
  end
  local is_share = not given.percentile or given.percentile > 50 and given.percentile <= 100
  if not is_share then errors.raise("%s: `percentile` must be above 50, up to 100", caller) end
  local is_bound = (given.tolerance or 0) >= 0
  if not is_bound then errors.raise("%s: `tolerance` must be at least 0", caller) end
  for key, name in pairs(given.skip or {}) do
    if math.type(key) ~= "integer" or type(name) ~= "string" then
      errors.raise("%s: `skip` must be a list of layers' names", caller)
    end
  end
end

---@param caller string
---@param given tvm.Samples|tvm.QuantizeOptions
---@return tvm.QuantizeOptions checked With the defaults filled in.
function settings.read(caller, given)
  if not has_options(given) then given = { samples = given } end
  local checked = options.check(caller, given --[[@as table]], OPTIONS)
  check_values(caller, checked)
  checked.calibration = checked.calibration or checked.percentile and "percentile"
  for name, value in pairs(DEFAULTS) do
    if checked[name] == nil then checked[name] = value end
  end
  return checked
end

return settings
