-- A table of remembered results that cannot grow without bound.

---@class tvm.Cache
---@field private entries table
---@field private count integer
---@field private limit integer
local Cache = {}
Cache.__index = Cache

---@param limit integer When it holds this many entries, it forgets them all.
---@return tvm.Cache
function Cache.new(limit)
  return setmetatable({ entries = {}, count = 0, limit = limit }, Cache)
end

---The entry for `key`, which is `make(...)` if there is none yet.
---@generic T
---@param key any
---@param make fun(...): T
---@return T
function Cache:get(key, make, ...)
  local entry = self.entries[key]
  if entry == nil then
    entry = make(...)
    if self.count >= self.limit then
      self.entries, self.count = {}, 0
    end
    self.entries[key], self.count = entry, self.count + 1
  end
  return entry
end

return Cache
