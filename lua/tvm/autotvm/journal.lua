-- Every trial so far, in a file beside the records, so that a later run goes on from there.

local json = require("tvm.formats.json")
local lfs = require("lfs")
local lines = require("tvm.records.lines")
local records = require("tvm.records")

---@class tvm.JournalEntry
---@field choices tvm.Choices
---@field gain number Over the workload's first holder. It is 0 for a failure.
---@field is_win? boolean
---@field is_refuted? boolean It won alone, and then lost within its model.

---@class tvm.Journal
---@field private path? string
---@field private place tvm.Place
---@field private by_key table<string, tvm.JournalEntry[]>
local Journal = {}
Journal.__index = Journal

local KEY_ORDER = { "version", "workload", "processor", "threads", "gain", "is_win", "is_refuted" }

---@param records_path? string Without one, nothing is kept.
---@param place tvm.Place
---@return tvm.Journal
function Journal.open(records_path, place)
  local self = setmetatable({ path = records_path and records_path .. ".trials", place = place,
    by_key = {} }, Journal)
  if not records_path then return self end
  lines.append(records_path, {})
  for _, entry in ipairs(lfs.attributes(self.path) and lines.read(self.path) or {}) do
    if entry.version == records.VERSION and entry.processor == place.processor
      and entry.threads == place.threads and type(entry.workload) == "string"
      and type(entry.choices) == "table" and type(entry.gain) == "number" then
      table.insert(self:of(entry.workload), entry)
    end
  end
  return self
end

---@param key string
---@return tvm.JournalEntry[] entries The oldest first.
function Journal:of(key)
  self.by_key[key] = self.by_key[key] or {}
  return self.by_key[key]
end

---@param key string
---@param entry tvm.JournalEntry
function Journal:add(key, entry)
  table.insert(self:of(key), entry)
  local line = { version = records.VERSION, workload = key, processor = self.place.processor,
    threads = self.place.threads }
  for name, value in pairs(entry) do line[name] = value end
  if self.path then lines.append(self.path, { json.encode(line, KEY_ORDER) }) end
end

---Equal for equal choices.
---@param choices tvm.Choices
---@return string
function Journal.name_of(choices) return next(choices) and json.encode(choices) or "" end

return Journal
