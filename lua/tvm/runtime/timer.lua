-- Measuring how long a call takes.

local native = require("tvm.native")

local timer = { TOTAL_SECONDS = 0.25 }

-- A sample is long beside the clock's own cost, and short beside the scheduler's slices.
local SAMPLE_SECONDS = 0.002
local FEWEST_SAMPLES = 5

---All in seconds for one call.
---@class tvm.Timing
---@field median number
---@field min number
---@field spread number The distance between the quartiles.
local Timing = {}

---Seconds in a unit that suits them: "1.25 ms".
---@param seconds number
---@return string
function timer.format(seconds)
  for _, unit in ipairs({ { 1, "s" }, { 1e-3, "ms" }, { 1e-6, "us" } }) do
    if seconds >= unit[1] * 0.9995 then
      return ("%.3g %s"):format(seconds / unit[1], unit[2])
    end
  end
  return ("%.0f ns"):format(seconds * 1e9)
end

function Timing:__tostring()
  return ("%s (min %s, spread %s)"):format(timer.format(self.median), timer.format(self.min),
    timer.format(self.spread))
end

---@param samples number[] It is sorted in place.
---@return tvm.Timing
function timer.summarize(samples)
  table.sort(samples)
  local function quantile(fraction)
    local position = 1 + (#samples - 1) * fraction
    return (samples[math.floor(position)] + samples[math.ceil(position)]) / 2
  end
  local spread = quantile(0.75) - quantile(0.25)
  return setmetatable({ median = quantile(0.5), min = samples[1], spread = spread }, Timing)
end

---Count from 1 for about a quarter of a second, but at least to 5.
---@return fun(): integer?
function timer.samples()
  local deadline, taken = native.seconds() + timer.TOTAL_SECONDS, 0
  return function()
    taken = taken + 1
    if taken <= FEWEST_SAMPLES or native.seconds() < deadline then return taken end
  end
end

-- A call with only device tensors returns before its work is done.
local sync = native.find_function("device.sync_all") or function() end

---@param repeats integer
---@param callee function|table
---@param ... any
---@return number seconds Of all those calls.
function timer.time_repeats(repeats, callee, ...)
  sync()
  local start = native.seconds()
  for _ = 1, repeats do callee(...) end
  sync()
  return native.seconds() - start
end

---Time `callee(...)`, after a first call that is not counted.
---@param callee function|table
---@param ... any
---@return tvm.Timing
function timer.measure(callee, ...)
  callee(...)
  local repeats = 1
  while timer.time_repeats(repeats, callee, ...) < SAMPLE_SECONDS do repeats = repeats * 2 end
  local samples = {}
  for sample in timer.samples() do
    samples[sample] = timer.time_repeats(repeats, callee, ...) / repeats
  end
  return timer.summarize(samples)
end

return timer
