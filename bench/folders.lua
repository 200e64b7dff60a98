-- The models that are measured: folders laid out as in ONNX's test suite, and exported networks.

local lfs = require("lfs")
local peers = require("bench.peers")
local tvm = require("tvm")

local folders = {}

---@class bench.Model
---@field name string
---@field locate fun(): string Gives the file's path, after making the file if need be.
---@field tolerance? number A part of the largest output, in place of the usual one.
---@field read_input fun(position: integer, declared: tvm.FileValueInfo): tvm.Tensor

local function stored_model(root, name, file)
  local folder = root .. "/" .. name
  return {
    name = name,
    locate = function() return folder .. "/" .. file end,
    read_input = function(position)
      return tvm.nd.load(("%s/test_data_set_0/input_%d.pb"):format(folder, position - 1))
    end,
  }
end

---@param root string
---@param file? string The name of each model in its folder.
---@return bench.Model[] models By name.
---@return string? note Why there are none.
function folders.stored(root, file)
  file = file or "model.onnx"
  if lfs.attributes(root, "mode") ~= "directory" then
    return {}, ("Skipped: there is no folder `%s`; name one with `--models`."):format(root)
  end
  local models = {}
  for name in lfs.dir(root) do
    local model = stored_model(root, name, file)
    if name:sub(1, 1) ~= "." and lfs.attributes(model.locate()) then models[#models + 1] = model end
  end
  table.sort(models, function(a, b) return a.name < b.name end)
  return models, #models == 0 and ("Skipped: `%s` has no `*/%s`."):format(root, file) or nil
end

---Ids are below this, which every vocabulary reaches.
local TOKENS = 1000

local function random_input(declared, length)
  local shape = {}
  for position, extent in ipairs(declared.shape) do
    shape[position] = math.type(extent) == "integer" and extent or position == 1 and 1 or length
  end
  if declared.name == "attention_mask" then return tvm.nd.full(shape, 1):astype(declared.dtype) end
  if declared.name == "token_type_ids" then return tvm.nd.full(shape, 0):astype(declared.dtype) end
  local is_token = declared.dtype == "int64"
  local range = { seed = 1, low = is_token and 0 or -2, high = is_token and TOKENS or 2 }
  return tvm.nd.random(shape, range):astype(declared.dtype)
end

---A network that bench/Makefile makes, on random inputs. An open batch is 1.
---@param file string Without its extension.
---@param length? integer Of the other open dimensions.
---@return bench.Model
function folders.network(file, length)
  return {
    name = length and ("%s, %d tokens"):format(file, length) or file,
    locate = function() return peers.file(file .. ".onnx") end,
    read_input = function(_, declared) return random_input(declared, length) end,
  }
end

---@return bench.Model[]
function folders.resnets() return { folders.network("resnet18"), folders.network("resnet50") } end

---Why the importer refuses a file, if it does.
---@param path string
---@return string?
function folders.refusal(path)
  local missing = require("tvm.frontend.onnx").describe(path).unsupported[1]
  return missing and "not imported: " .. missing
end

return folders
