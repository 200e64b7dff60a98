-- The one file that stands for a model: a SavedModel's for its folder, and the weights for a
-- description. The disk cache asks at each compile, so any other path loads nothing more.

local lfs = require("lfs")

---@param path string
---@return string
return function(path)
  if lfs.attributes(path, "mode") == "directory" then
    return require("tvm.frontend.tensorflow.locate").model(path)
  end
  local may_be_description = path:lower():find("%.cfg$") or path:lower():find("%.json$")
  return may_be_description and require("tvm.frontend.companions").settle(path) or path
end
