-- Comparing a tensor with the expected one.
--
-- An element passes if |actual - expected| <= atol + rtol * |expected| + scaled * the largest
-- finite |expected|. NaN matches only NaN, and an infinity only itself. This is plain Lua, so that
-- the compiler is not its own judge.

local elements = require("tvm.cli.elements")

local compare = {}

---@class tvm.Tolerance
---@field rtol? number By default compare.RTOL for floats, and 0 for integers.
---@field atol? number
---@field scaled? number

compare.RTOL = 1e-3
compare.ATOL = 1e-7

local abs, huge = math.abs, math.huge

---How to measure the elements of one kind.
---@class tvm.Metric
---@field distance fun(a: any, b: any): number Of two that are not equal.
---@field magnitude fun(x: any): number Finite.

local function integer_metric(to_float)
  return {
    -- Floats cannot tell large integers apart, but integers of opposite signs may overflow.
    distance = function(a, b)
      return (a < 0) == (b < 0) and abs(a - b) or math.max(1, abs(to_float(a) - to_float(b)))
    end,
    magnitude = function(x) return abs(to_float(x)) end,
  }
end

---@type table<string, tvm.Metric>
local METRICS = {
  float = {
    distance = function(a, b)
      local distance = a > b and a - b or b - a
      if distance == distance then return distance end
      return (a ~= a and b ~= b) and 0 or huge
    end,
    magnitude = function(x)
      if x < 0 then x = -x end
      return x < huge and x or 0
    end,
  },
  int = integer_metric(function(x) return x + 0.0 end),
  uint = integer_metric(function(x) return x < 0 and x + 2.0 ^ 64 or x + 0.0 end),
  bool = { distance = function() return huge end, magnitude = function() return 0 end },
}
METRICS.bfloat = METRICS.float

local function largest_magnitude(tensor, magnitude)
  local largest = 0
  for _, values in elements.chunks(tensor) do
    for i = 1, #values do
      local size = magnitude(values[i])
      if size > largest then largest = size end
    end
  end
  return largest
end

---How many elements are out of tolerance, and the one that is furthest out.
local function find_departures(actual, expected, metric, absolute, relative)
  local distance, magnitude = metric.distance, metric.magnitude
  local count, worst = 0, { excess = 0 }
  local next_found = elements.chunks(actual)
  for offset, wanted in elements.chunks(expected) do
    local _, found = next_found()
    for i = 1, #wanted do
      local got, want = found[i], wanted[i]
      local gap = got == want and 0 or distance(got, want)
      if gap > absolute then
        local excess = gap - absolute - relative * magnitude(want)
        if excess > 0 then count = count + 1 end
        if excess > worst.excess then
          worst.excess, worst.offset, worst.got, worst.want = excess, offset + i - 1, got, want
        end
      end
    end
  end
  return count, worst
end

local function type_text(value)
  if type(value) == "table" then return ("a sequence of %d"):format(#value) end
  return value and value.dtype .. " " .. tostring(value.shape) or "absent"
end

local function first_difference(actual, expected, tolerance)
  for position, item in ipairs(expected) do
    local difference = compare.difference(actual[position], item, tolerance)
    if difference then return ("at position %d %s"):format(position - 1, difference) end
  end
end

---Nil if the tensors agree; otherwise how they differ, to follow the tensor's name.
---@param actual tvm.NDArray|tvm.NDArray[]|nil
---@param expected tvm.NDArray|tvm.NDArray[]|nil
---@param tolerance tvm.Tolerance
---@return string?
function compare.difference(actual, expected, tolerance)
  if type_text(actual) ~= type_text(expected) then
    return ("is %s, expected %s"):format(type_text(actual), type_text(expected))
  end
  if type(expected) ~= "userdata" then
    return first_difference(actual, expected or {}, tolerance)
  end
  ---@cast expected tvm.NDArray
  local dtype = expected.dtype
  local metric = METRICS[dtype:match("%a+")]
  local relative = tolerance.rtol or metric == METRICS.float and compare.RTOL or 0
  local absolute = tolerance.atol or compare.ATOL
  if tolerance.scaled then
    absolute = absolute + tolerance.scaled * largest_magnitude(expected, metric.magnitude)
  end
  local count, worst = find_departures(actual, expected, metric, absolute, relative)
  if count == 0 then return nil end
  return ("differs in %d of %d elements; the worst, at %s, is %s, expected %s"):format(count,
    expected.size, elements.place(expected.shape, worst.offset), elements.format(worst.got, dtype),
    elements.format(worst.want, dtype))
end

return compare
