-- A table of remembered results that cannot grow without bound.

---@class tvm.Memo
---@field private entries table
---@field private count integer
---@field private limit integer
local Memo = {}
Memo.__index = Memo

---@param limit integer When it holds this many entries, it forgets them all.
---@return tvm.Memo
function Memo.new(limit)
  return setmetatable({ entries = {}, count = 0, limit = limit }, Memo)
end

---The entry for `key`, which is `make(...)` if there is none yet.
---@generic T
---@param key any
---@param make fun(...): T
---@return T
function Memo:get(key, make, ...)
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

return Memo
