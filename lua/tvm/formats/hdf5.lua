-- The datasets of an HDF5 file, and those attributes of its groups that hold strings.

local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")
local plugin = require("tvm.plugin")

local hdf5 = {}

hdf5.MARK = "\137HDF\r\n\26\n"

---@class tvm.Hdf5File Paths have no slash at their start, so the root's is empty.
---@field datasets table<string, tvm.FileTensor>
---@field attributes table<string, table<string, string[]>> By the group's path, and then by name.

-- Each reads the rest of a record of csrc/frontend/hdf5/records.h, and gives the next position.
local READERS = {}

function READERS.d(file, path, records, position)
  local dtype, rank, bytes
  dtype, rank, position = string.unpack("<s8i8", records, position)
  local shape = {}
  for axis = 1, rank do shape[axis], position = string.unpack("<i8", records, position) end
  bytes, position = string.unpack("<s8", records, position)
  local ok, result = pcall(nd.frombytes, bytes, shape, { dtype = dtype })
  file.datasets[path] =
    { name = path, data = ok and result or nil, problem = not ok and errors.message(result) or nil }
  return position
end

function READERS.a(file, path, records, position)
  local name, count
  name, count, position = string.unpack("<s8i8", records, position)
  local texts = {}
  for index = 1, count do texts[index], position = string.unpack("<s8", records, position) end
  file.attributes[path] = file.attributes[path] or {}
  file.attributes[path][name] = texts
  return position
end

function READERS.p(file, path, records, position)
  local problem, after = string.unpack("<s8", records, position)
  file.datasets[path] = { name = path, problem = problem }
  return after
end

---@return string? failure
local function read_records(file, records)
  local letter, path, position = string.unpack("<c1s8", records)
  while letter ~= "z" do
    if letter == "e" then
      local place = path ~= "" and (" at '%s'"):format(path) or ""
      return string.unpack("<s8", records, position) .. place
    end
    letter, path, position =
      string.unpack("<c1s8", records, READERS[letter](file, path, records, position))
  end
end

---@param bytes string
---@param skipped string Objects at the top whose names start with this are left out.
---@return tvm.Hdf5File
function hdf5.decode(bytes, skipped)
  if bytes:sub(1, #hdf5.MARK) ~= hdf5.MARK then errors.raise("it is not an HDF5 file") end
  local file = { datasets = {}, attributes = { [""] = {} } }
  local is_whole, failure = pcall(read_records, file, plugin["hdf5.records"](bytes, skipped))
  -- The library may crash for either reason, and its records then stop short.
  if not is_whole then failure = "it is damaged, or memory ran out" end
  if failure then errors.raise("%s", failure) end
  return file
end

return hdf5
