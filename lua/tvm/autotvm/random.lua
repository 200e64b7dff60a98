-- Seeded random numbers that leave the host's `math.random` alone.

---@class tvm.Random
---@field private state integer
local Random = {}
Random.__index = Random

---@param seed integer
---@return tvm.Random
function Random.new(seed) return setmetatable({ state = seed }, Random) end

---From 0 to count - 1, by SplitMix64.
---@param count integer
---@return integer
function Random:below(count)
  self.state = self.state + 0x9e3779b97f4a7c15
  local bits = (self.state ~ self.state >> 30) * 0xbf58476d1ce4e5b9
  bits = (bits ~ bits >> 27) * 0x94d049bb133111eb
  return ((bits ~ bits >> 31) >> 1) % count
end

---From 0 up to 1.
---@return number
function Random:fraction() return self:below(1 << 53) / 2 ^ 53 end

return Random
