-- Finding the files of a folder that is laid out as in ONNX's test suite.
--
--   model.onnx or another of SOURCES, or else an exported model.so
--   test_data_set_0/input_0.pb, output_0.pb, ...     or .npy
--   test_data_set_0/taps/*.pb     or .npz or .safetensors
--   taps/*.pb                     these belong to the first data set

local errors = require("tvm.runtime.errors")
local lfs = require("lfs")
local lists = require("tvm.runtime.lists")

local test_folder = {}

local SOURCES =
  { "model.onnx", "model.tflite", "model.pt2", "model.pt", "model.keras", "model.h5", "model.pb",
    "saved_model.pb", "model.cfg", "model-symbol.json", "model.mlmodel" }

---@class tvm.TestFile
---@field name string
---@field path string
---@field number? number The N of input_N.pb.

---@class tvm.DataSet
---@field name string
---@field inputs tvm.TestFile[]
---@field outputs tvm.TestFile[]
---@field taps tvm.TestFile[]

---The entries whose names match, in the order of the number that the pattern captures, if any.
---@return tvm.TestFile[]
local function list(folder, pattern)
  local found = {}
  if lfs.attributes(folder, "mode") ~= "directory" then return found end
  for name in lfs.dir(folder) do
    local capture = name:match(pattern)
    if capture then
      found[#found + 1] = { name = name, path = folder .. "/" .. name, number = tonumber(capture) }
    end
  end
  table.sort(found, function(a, b)
    if a.number ~= b.number then return (a.number or math.huge) < (b.number or math.huge) end
    return a.name < b.name
  end)
  return found
end

local function list_each(folder, stem, extensions)
  return lists.join(table.unpack(lists.map(extensions, function(extension)
    return list(folder, ("^%s%%.%s$"):format(stem, extension))
  end)))
end

local function list_taps(folder)
  return list_each(folder .. "/taps", "[^.].-(%d*)", { "pb", "npz", "safetensors" })
end

local function list_numbered(folder, role)
  local found, by_number = list_each(folder, role .. "_(%d+)", { "pb", "npy" }), {}
  for _, file in ipairs(found) do
    local other = by_number[file.number]
    if other then errors.raise("it has both %s and %s", other.name, file.name) end
    by_number[file.number] = file
  end
  return found
end

local function find_model(folder, module)
  for _, name in ipairs(SOURCES) do
    if lfs.attributes(folder .. "/" .. name) then return folder .. "/" .. name end
  end
  return module or lfs.attributes(folder .. "/model.so") and folder .. "/model.so"
    or errors.raise("it has none of %s", table.concat(SOURCES, ", "))
end

---@param folder string
---@param module? string The path of an export, for a folder that has no model.
---@return string model_path
---@return tvm.DataSet[] data_sets At least one.
function test_folder.read(folder, module)
  local mode = lfs.attributes(folder, "mode")
  if mode ~= "directory" then errors.raise(mode and "it is not a folder" or "no such folder") end
  folder = folder:gsub("/$", "")
  local model_path, sets = find_model(folder, module), {}
  for position, entry in ipairs(list(folder, "^test_data_set_(.*)$")) do
    sets[position] = {
      name = entry.name,
      inputs = list_numbered(entry.path, "input"),
      outputs = list_numbered(entry.path, "output"),
      taps = list_taps(entry.path),
    }
  end
  if #sets == 0 then errors.raise("compared nothing: it has no test_data_set_* folder") end
  for _, tap in ipairs(list_taps(folder)) do table.insert(sets[1].taps, tap) end
  return model_path, sets
end

return test_folder
