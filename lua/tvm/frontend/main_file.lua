-- The one file that stands for a model: a SavedModel's for its folder, and the weights for a
-- description. The disk cache asks at each compile, so any other path loads nothing more.

local ascii = require("tvm.runtime.ascii")
local lfs = require("lfs")

local MAY_BE_PAIRED = { cfg = true, json = true, weights = true, params = true }

---@param path string
---@return string main
---@return string? description The name of the one that goes with those weights.
return function(path)
  if lfs.attributes(path, "mode") == "directory" then
    return (require("tvm.frontend.tensorflow.locate").model(path))
  end
  if not MAY_BE_PAIRED[ascii.extension(path)] then return path end
  local companions = require("tvm.frontend.companions")
  path = companions.settle(path)
  return path, companions.description_of(path)
end
