-- From a tensor's histogram to the range that its 256 codes span. Values beyond it saturate.

local forms = require("tvm.relay.quantize.forms")

local CODES, STEPS = 256, 255
---A search tries each end of the range at this many places.
local CANDIDATES = 48

---`(code - zero) * scale`, for codes from 0 to 255.
---@class tvm.ByteSteps
---@field scale number
---@field zero integer
---@field is_dynamic? boolean In place of those, each row gets its own as the model runs.

---Each gives the first and the last bin to keep. Bin `origin` starts at 0.
---@type table<string, fun(counts: integer[], origin: integer, percent: number): integer, integer>
local methods = {}

function methods.percentile(counts, _, percentile)
  local total = 0
  for _, count in ipairs(counts) do total = total + count end
  local function pass_tail(position, direction)
    local left = total * (1 - percentile / 100)
    while counts[position + direction] and counts[position] <= left do
      left, position = left - counts[position], position + direction
    end
    return position
  end
  return pass_tail(1, 1), pass_tail(#counts, -1)
end

---Move the upper end inward to where the cost is least, and then the lower.
local function search(counts, origin, cost)
  local ends = { 1, #counts }
  local least = cost(1, #counts)
  for side = 2, 1, -1 do
    local trial, outermost = { ends[1], ends[2] }, ends[side]
    for candidate = 1, math.abs(outermost - origin) >= CANDIDATES and CANDIDATES or 0 do
      trial[side] = origin + math.floor((outermost - origin) * 16 ^ (-candidate / CANDIDATES))
      local own = cost(trial[1], trial[2])
      if own < least then least, ends[side] = own, trial[side] end
    end
  end
  return ends[1], ends[2]
end

---The least squared error: a twelfth of a squared step inside, and the distance to the end outside.
function methods.mse(counts, origin)
  local mass, first_moment, second_moment = { [0] = 0.0 }, { [0] = 0.0 }, { [0] = 0.0 }
  for bin, count in ipairs(counts) do
    mass[bin] = mass[bin - 1] + count
    first_moment[bin] = first_moment[bin - 1] + count * bin
    second_moment[bin] = second_moment[bin - 1] + count * bin ^ 2
  end
  local function saturation(after, last, edge)
    return second_moment[last] - second_moment[after] + edge ^ 2 * (mass[last] - mass[after])
      - 2 * edge * (first_moment[last] - first_moment[after])
  end
  return search(counts, origin, function(first, last)
    local rounding = (mass[last] - mass[first - 1]) * ((last - first + 1) / STEPS) ^ 2 / 12
    return rounding + saturation(0, first - 1, first) + saturation(last, #counts, last)
  end)
end

---Between the saturated histogram, and one in which each code's count is spread over its bins.
local function divergence(counts, first, last)
  local size, below, above, inside = last - first + 1, 0, 0, 0
  if size < 2 * CODES and size < #counts then return math.huge end
  for bin = 1, first - 1 do below = below + counts[bin] end
  for bin = last + 1, #counts do above = above + counts[bin] end
  local sum = 0
  for code = 0, STEPS do
    local from, to = first + code * size // CODES, first + (code + 1) * size // CODES - 1
    local own, saturated, used = 0, 0, 0
    for bin = from, to do
      local count = counts[bin] + (bin == first and below or 0) + (bin == last and above or 0)
      own, saturated = own + counts[bin], saturated + count
      if count > 0 then used, sum = used + 1, sum + count * math.log(count) end
    end
    -- A code that holds only saturated values counts as having had part of one.
    if used > 0 then sum = sum - saturated * math.log(math.max(own, 0.01) / used) end
    inside = inside + own
  end
  local total = inside + below + above
  return inside > 0 and sum / total + math.log(inside / total) or math.huge
end

---The least Kullback-Leibler divergence.
function methods.kl(counts, origin)
  return search(counts, origin, function(first, last) return divergence(counts, first, last) end)
end

---@param histogram tvm.Histogram
---@param method "minmax"|"percentile"|"kl"|"mse"
---@param percentile number
---@return tvm.ByteSteps
return function(histogram, method, percentile)
  local low, high = histogram.low, histogram.high
  if method ~= "minmax" and low < high then
    local counts, start, width = histogram:bins()
    local first, last = methods[method](counts, 1 - math.floor(start / width), percentile)
    low = math.min(math.max(low, start + (first - 1) * width), 0)
    high = math.max(math.min(high, start + last * width), 0)
  end
  local scale = math.max((high - low) / STEPS, forms.SMALLEST_SCALE)
  return { scale = scale, zero = math.floor(-low / scale + 0.5) }
end
