-- The models that are measured: folders laid out as in ONNX's test suite, and exported networks.

local lfs = require("lfs")
local peers = require("bench.peers")
local tvm = require("tvm")

local folders = {}

---@class bench.Model
---@field name string
---@field locate fun(): string Gives the file's path, after making the file if need be.
---@field read_input fun(position: integer, declared: tvm.OnnxValueInfo): tvm.Tensor

local function stored_model(root, name)
  local folder = root .. "/" .. name
  return {
    name = name,
    locate = function() return folder .. "/model.onnx" end,
    read_input = function(position)
      return tvm.nd.load(("%s/test_data_set_0/input_%d.pb"):format(folder, position - 1))
    end,
  }
end

---@param root string
---@return bench.Model[] models By name.
---@return string? note Why there are none.
function folders.stored(root)
  if lfs.attributes(root, "mode") ~= "directory" then
    return {}, ("Skipped: there is no folder `%s`; name one with `--models`."):format(root)
  end
  local models = {}
  for name in lfs.dir(root) do
    local model = stored_model(root, name)
    if name:sub(1, 1) ~= "." and lfs.attributes(model.locate()) then models[#models + 1] = model end
  end
  table.sort(models, function(a, b) return a.name < b.name end)
  return models, #models == 0 and ("Skipped: `%s` has no `*/model.onnx`."):format(root) or nil
end

---@return bench.Model[]
function folders.exported()
  local models = {}
  for position, name in ipairs({ "resnet18", "resnet50" }) do
    models[position] = {
      name = name,
      locate = function() return peers.file(name .. ".onnx") end,
      read_input = function(_, declared)
        return tvm.nd.random(declared.shape, { seed = 1, low = -2, high = 2 })
      end,
    }
  end
  return models
end

---Why the importer refuses a file, if it does.
---@param path string
---@return string?
function folders.refusal(path)
  local missing = require("tvm.frontend.onnx").describe(path).unsupported[1]
  return missing and "not imported: " .. missing
end

return folders
