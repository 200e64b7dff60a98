-- Finding the files of a folder that is laid out as in ONNX's test suite.
--
--   model.onnx, or else an exported model.so
--   test_data_set_0/input_0.pb, output_0.pb, ...
--   test_data_set_0/taps/*.pb     or .npz or .safetensors
--   taps/*.pb                     these belong to the first data set

local errors = require("tvm.runtime.errors")
local lfs = require("lfs")

local test_folder = {}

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

local function list_taps(folder)
  local taps = {}
  for _, extension in ipairs({ "pb", "npz", "safetensors" }) do
    local found = list(folder .. "/taps", "^[^.].-(%d*)%." .. extension .. "$")
    table.move(found, 1, #found, #taps + 1, taps)
  end
  return taps
end

---@param folder string
---@param module? string The path of an export, for a folder that has no model.
---@return string model_path
---@return tvm.DataSet[] data_sets At least one.
function test_folder.read(folder, module)
  local mode = lfs.attributes(folder, "mode")
  if mode ~= "directory" then errors.raise(mode and "it is not a folder" or "no such folder") end
  folder = folder:gsub("/$", "")
  local model_path = folder .. "/model.onnx"
  if not lfs.attributes(model_path) then
    model_path = module or folder .. "/model.so"
    if not (module or lfs.attributes(model_path)) then errors.raise("it has no model.onnx") end
  end

  local sets = {}
  for position, entry in ipairs(list(folder, "^test_data_set_(.*)$")) do
    sets[position] = {
      name = entry.name,
      inputs = list(entry.path, "^input_(%d+)%.pb$"),
      outputs = list(entry.path, "^output_(%d+)%.pb$"),
      taps = list_taps(entry.path),
    }
  end
  if #sets == 0 then errors.raise("compared nothing: it has no test_data_set_* folder") end
  for _, tap in ipairs(list_taps(folder)) do table.insert(sets[1].taps, tap) end
  return model_path, sets
end

return test_folder
