-- The samples that --quantize names: a file of stacked tensors, or a folder of files.

local errors = require("tvm.runtime.errors")
local lfs = require("lfs")
local lists = require("tvm.runtime.lists")
local media = require("tvm.cli.media")
local nd = require("tvm.runtime.nd")

local IS_SAMPLE = {}
for extension in ("npy npz safetensors pb png jpg jpeg wav"):gmatch("%S+") do
  IS_SAMPLE[extension] = true
end

local function entries_of(folder)
  local is_listed, next_name, listing = pcall(lfs.dir, folder)
  if not is_listed then errors.raise("--quantize: %s", next_name) end
  local names = {}
  for name in next_name, listing do names[name] = name:sub(1, 1) ~= "." or nil end
  return lists.sorted_keys(names)
end

---A folder of input_N.pb, as in ONNX's tests, is one sample.
local function is_test_set(path) return lfs.attributes(path .. "/input_0.pb") ~= nil end

local function is_sample(path)
  return IS_SAMPLE[path:lower():match("%.(%w+)$")] or is_test_set(path)
end

---Those of a folder, and of the folders in it, as when each class has its own.
local function find_samples(path, depth, found)
  if lfs.attributes(path, "mode") ~= "directory" or is_test_set(path) then
    found[#found + 1] = (depth == 0 or is_sample(path)) and path or nil
  elseif depth < 2 then
    for _, name in ipairs(entries_of(path)) do
      find_samples(path .. "/" .. name, depth + 1, found)
    end
  end
  return found
end

local function read_test_set(folder, inputs)
  local sample = {}
  for position, input in ipairs(inputs) do
    local path = ("%s/input_%d.pb"):format(folder, position - 1)
    local tensor, name = require("tvm.frontend.onnx.tensor_file").load(path)
    sample[name ~= "" and name or input.name] = tensor
  end
  return sample
end

local function reader_of(paths, args)
  local position, prepared = 0, {}
  return function(inputs)
    position = position + 1
    local path = paths[position]
    if not path then return nil end
    if is_test_set(path) then return read_test_set(path, inputs) end
    local value, rate = nd.load(path)
    if not nd.is_tensor(value) or #inputs ~= 1 then return value end
    return media.fit({ path = path, tensor = value, rate = rate }, inputs[1], args, prepared)
  end
end

---@param path string
---@param args table What argparse gave.
---@return tvm.Samples
return function(path, args)
  if not lfs.attributes(path) then errors.raise("--quantize: there is no '%s'", path) end
  local paths = find_samples(path, 0, {})
  if #paths == 0 then errors.raise("--quantize: '%s' has no images, sounds or tensors", path) end
  local is_stack = paths[1] == path and (path:find("%.np[yz]$") or path:find("%.safetensors$"))
  return is_stack and nd.load(path) or reader_of(paths, args)
end
