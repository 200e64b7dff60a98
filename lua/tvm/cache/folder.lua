-- The cache's folder: how large it may grow, and which entries make room.

local errors = require("tvm.runtime.errors")
local lfs = require("lfs")
local system = require("tvm.system")

local USUAL_MEGABYTES = 2048
---Only a process that was killed leaves a temporary file for so long.
local LONGEST_WRITE_SECONDS = 3600

---@class tvm.CacheFolder
---@field limit number In bytes.
---@field private descriptor integer
local Folder = {}
Folder.__index = Folder

---@return number bytes
local function read_limit()
  local text = system.variable("TVM_CACHE_MB")
  local megabytes = not text and USUAL_MEGABYTES or tonumber(text)
  if not (megabytes and megabytes >= 0) then
    errors.raise("TVM_CACHE_MB must be a number of megabytes, or 0 for no cache, not '%s'", text)
  end
  return megabytes * 2 ^ 20
end

---@return tvm.CacheFolder? folder Nil if it is turned off, cannot be made, or is not private.
function Folder.open()
  local parent, limit = system.own_folder(), read_limit()
  if not parent or limit == 0 then return nil end
  local descriptor = system.open_folder(parent)
  if not descriptor then
    system.make_folders(parent .. "/")
    descriptor = system.open_folder(parent)
  end
  if not descriptor then return nil end
  return setmetatable({ descriptor = descriptor, limit = limit }, Folder)
end

function Folder:__close() system.close_folder(self.descriptor) end

---It leads to the folder that was checked, whatever has been renamed since.
---@param name string
---@return string
function Folder:path(name) return ("/proc/self/fd/%d/%s"):format(self.descriptor, name) end

---Remove the entries that were used longest ago, until the rest are within the limit.
---@param newest string The path of one that goes last.
function Folder:trim(newest)
  local entries, total = {}, 0
  for name in lfs.dir(self:path("")) do
    local path = self:path(name)
    local facts = lfs.attributes(path)
    if facts and name:find("%.tvm$") then
      entries[#entries + 1], total = facts, total + facts.size
      facts.path, facts.used = path, path == newest and math.huge or facts.modification
    elseif facts and name:find("%.tmp$") and facts.change < os.time() - LONGEST_WRITE_SECONDS then
      os.remove(path)
    end
  end
  table.sort(entries, function(a, b) return a.used < b.used end)
  for _, entry in ipairs(entries) do
    if total <= self.limit then return end
    os.remove(entry.path)
    total = total - entry.size
  end
end

return Folder
