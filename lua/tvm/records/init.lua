-- Tuning records: for a workload on a processor, the choices that proved fastest. See
-- docs/tuning.md for the format.

local Memo = require("tvm.memo")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local json = require("tvm.formats.json")
local lines = require("tvm.records.lines")
local lists = require("tvm.runtime.lists")
local sources = require("tvm.records.sources")
local system = require("tvm.system")
local tables = require("tvm.tables")
local target = require("tvm.target")

local records = { VERSION = 1 }

local KEY_ORDER =
  { "version", "workload", "processor", "threads", "time", "about", "gain", "choices" }

---@class tvm.Record
---@field version integer
---@field workload string
---@field processor string
---@field threads integer The option of that name; 0 if it was not given.
---@field time number When it was made. Of several for one workload, the latest counts.
---@field choices tvm.Choices
---@field about? string For people.
---@field gain? number Likewise.

---Where a record applies.
---@class tvm.Place
---@field processor string
---@field threads integer

---@param text string All that matters about a workload.
---@return string
function records.key(text) return system.digest(text):match("^%x+") end

---@param machine tvm.Target
---@param threads? integer
---@return tvm.Place
function records.place(machine, threads)
  local processor = machine.gpu and (machine.kind .. " " .. machine.gpu.arch):match("^(.-) ?$")
    or ("%s%s %s %d"):format(machine.kind == "c" and "c " or "", target.family(machine),
      machine.cpu, 8 * machine.vector_bytes)
  return { processor = processor, threads = threads or 0 }
end

local function is_usable(record)
  return record.version == records.VERSION and type(record.workload) == "string"
    and type(record.processor) == "string" and type(record.threads) == "number"
    and type(record.time) == "number" and type(record.choices) == "table"
end

local parsed = Memo.new(16)

---Those of a later version, or that lack a field, are passed over.
---@param path string
---@param place tvm.Place
---@return tvm.Record[]
function records.read(path, place)
  local found = {}
  for _, record in ipairs(parsed:get(system.digest_file(path) or path, lines.read, path)) do
    if is_usable(record) and record.processor == place.processor
      and record.threads == place.threads then
      found[#found + 1] = record
    end
  end
  return found
end

---@param paths string[]
---@param place tvm.Place
---@return table<string, tvm.Record> latest By workload.
function records.latest(paths, place)
  local latest = {}
  for _, path in ipairs(paths) do
    for _, record in ipairs(records.read(path, place)) do
      local other = latest[record.workload]
      if not other or record.time >= other.time then latest[record.workload] = record end
    end
  end
  return latest
end

---@param paths string[]
---@param place tvm.Place
---@return table<string, tvm.Choices> choices By workload.
function records.choices(paths, place)
  local choices = {}
  for key, record in pairs(records.latest(paths, place)) do choices[key] = record.choices end
  return choices
end

---@param given? tvm.RecordFiles
---@param machine tvm.Target
---@param threads? integer
---@return tvm.Tuning? tuning Nil if no record applies.
function records.tuning(given, machine, threads)
  local paths = sources.files(given)
  local choices = paths[1] and records.choices(paths, records.place(machine, threads))
  return choices and next(choices) and { choices = choices } or nil
end

---@param path string
---@param place tvm.Place
---@param found { workload: string, choices: tvm.Choices, about: string?, gain: number? }[]
function records.append(path, place, found)
  lines.append(path, lists.map(found, function(own)
    local choices = setmetatable(tables.with(own.choices), { __jsontype = "object" })
    return json.encode({
      version = records.VERSION,
      workload = own.workload,
      processor = place.processor,
      threads = place.threads,
      time = os.time(),
      about = own.about,
      gain = own.gain and math.floor(own.gain * 1000 + 0.5) / 1000,
      choices = choices,
    }, KEY_ORDER)
  end))
end

---Write the latest record of each workload and processor to one file, which may be among the
---others. Lines that this release cannot use are kept as they are.
---@param paths string[]
---@param destination string
---@return integer count
function records.merge(paths, destination)
  if type(destination) ~= "string" then
    errors.raise("merge: the destination must be a path, not %s", errors.describe(destination))
  end
  local kept, times = {}, {}
  for _, path in ipairs(sources.files(paths or 0)) do
    local objects, texts = lines.read(path)
    for position, record in ipairs(objects) do
      local name, time = texts[position], 0
      if is_usable(record) then
        name = table.concat({ record.processor, record.threads, record.workload }, "\n")
        time = record.time
      end
      if time >= (times[name] or -math.huge) then
        kept[name], times[name] = texts[position], time
      end
    end
  end
  local texts = lists.map(lists.sorted_keys(kept), function(name) return kept[name] .. "\n" end)
  files.write(destination, table.concat(texts))
  return #texts
end

return records
