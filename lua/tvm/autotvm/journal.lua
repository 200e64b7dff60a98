-- Every trial so far, in a file beside the records, so that a later run goes on from there.

local json = require("tvm.formats.json")
local lfs = require("lfs")
local lines = require("tvm.records.lines")
local records = require("tvm.records")
local tables = require("tvm.tables")

---@class tvm.JournalEntry
---@field choices tvm.Choices
---@field gain number Over the workload's first holder. It is 0 for a failure.
---@field is_win? boolean
---@field is_refuted? boolean It won alone, and then lost within its model.

---@class tvm.Journal
---@field private path? string
---@field private recorded table<string, tvm.Record> The latest of each workload.
---@field private place tvm.Place
---@field private by_key table<string, tvm.JournalEntry[]>
local Journal = {}
Journal.__index = Journal

local KEY_ORDER = { "version", "workload", "processor", "threads", "gain", "is_win", "is_refuted" }

---@param records_path? string Without one, nothing is kept.
---@param place tvm.Place
---@return tvm.Journal
function Journal.open(records_path, place)
  local self = setmetatable({ place = place, by_key = {}, recorded = {} }, Journal)
  if not records_path then return self end
  self.path = records_path .. ".trials"
  -- Before any trial, the file must be writable, and hold nothing but records.
  lines.append(records_path, {})
  self.recorded = records.latest({ records_path }, place)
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

---The model may have been compiled without the file. Whatever replaces a record there must still
---have beaten it, so each that the trials do not know becomes the choice to beat.
function Journal:count_records_as_wins()
  for key, record in pairs(self.recorded) do
    local is_known = false
    for _, entry in ipairs(self:of(key)) do
      is_known = is_known or Journal.name_of(entry.choices) == Journal.name_of(record.choices)
    end
    local gain = type(record.gain) == "number" and math.max(record.gain, 1) or 1
    if not is_known then
      table.insert(self:of(key), { choices = record.choices, gain = gain, is_win = true })
    end
  end
end

---@param key string
---@return tvm.Choices? choices Of its latest record, when the journal was opened.
function Journal:recorded_for(key) return self.recorded[key] and self.recorded[key].choices end

---@param key string
---@param entry tvm.JournalEntry
function Journal:add(key, entry)
  table.insert(self:of(key), entry)
  local line = tables.with(entry, self.place, { version = records.VERSION, workload = key })
  if self.path then lines.append(self.path, { json.encode(line, KEY_ORDER) }) end
end

---Equal for equal choices.
---@param choices tvm.Choices
---@return string
function Journal.name_of(choices) return next(choices) and json.encode(choices) or "" end

return Journal
