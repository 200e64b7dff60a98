-- The values that a tensor has taken, in constant memory and one pass.
--
-- The bins span [-reach, reach), and the reach is a power of two. When a value passes it, it
-- doubles and neighbours merge, so the result does not depend on the order of the samples.
-- Zeros are not counted, since every range holds them exactly.

local nd = require("tvm.runtime.nd")
local script = require("tvm.script")

local BINS = 4096
local SMALLEST_REACH = 2 ^ -100

local find_range = script.new([[
  function(x)
    local low, high, poison = x[0], x[0], x[0] - x[0]
    for i in parallel(#x) do
      low = math.min(low, x[i])
      high = math.max(high, x[i])
      poison = poison + (x[i] - x[i])
    end
    return low, high, poison
  end
]])

local count_values = script.new([[
  function(x, counts, per_unit)
    for i in range(#x) do
      local bin = math.floor(x[i] * per_unit) + HALF
      counts[bin] = counts[bin] + (x[i] ~= 0 and 1 or 0)
    end
  end
]], { env = { HALF = BINS // 2 } })

---@class tvm.Histogram
---@field low number The least value, or 0.
---@field high number The greatest, or 0.
---@field is_finite boolean
---@field most_elements integer Of any one sample.
---@field package reach number
---@field package counts? tvm.NDArray
local Histogram = {}
Histogram.__index = Histogram

---@param has_bins boolean Otherwise only the range is kept.
---@return tvm.Histogram
function Histogram.new(has_bins)
  local self = { low = 0, high = 0, is_finite = true, most_elements = 0, reach = SMALLEST_REACH }
  self.counts = has_bins and nd.zeros({ BINS }, { dtype = "int64" }) or nil
  return setmetatable(self, Histogram)
end

---@package
function Histogram:widen()
  local merged, factor = {}, 1.0
  while math.max(-self.low, self.high) >= self.reach * factor do factor = 2 * factor end
  if factor == 1 then return end
  for position = 1, BINS do merged[position] = 0 end
  for position, count in ipairs(self.counts:totable()) do
    local place = math.floor((position - 1 - BINS // 2) / factor) + BINS // 2 + 1
    merged[place] = merged[place] + count
  end
  self.counts:copyfrom(merged)
  self.reach = self.reach * factor
end

---@param tensor tvm.NDArray
function Histogram:add(tensor)
  if tensor.size == 0 or not self.is_finite then return end
  local values <close> = tensor:reshape({ tensor.size })
  local low, high, poison = find_range(values)
  self.is_finite = poison == 0
  if not self.is_finite then return end
  self.low, self.high = math.min(self.low, low), math.max(self.high, high)
  self.most_elements = math.max(self.most_elements, tensor.size)
  if not self.counts then return end
  self:widen()
  count_values(values, self.counts, BINS // 2 / self.reach)
end

---The bins from that of the least value to that of the greatest.
---@return integer[] counts
---@return number start Where the first begins.
---@return number width
function Histogram:bins()
  local width = 2 * self.reach / BINS
  local first, last = math.floor(self.low / width), math.floor(self.high / width)
  local used = self.counts:slice(0, first + BINS // 2, last + BINS // 2 + 1)
  return used:totable(), first * width, width
end

return Histogram
