-- PNG and JPEG files, as tensors { height, width, channels }.

local errors = require("tvm.runtime.errors")
local plugin = require("tvm.plugin")

local image = {}

---Either format may have the other's extension.
---@param content string
---@return tvm.NDArray
function image.decode(content)
  if content:sub(1, 4) ~= "\137PNG" and content:sub(1, 2) ~= "\255\216" then
    errors.raise("it is neither a PNG nor a JPEG file")
  end
  return plugin["image.decode"](content)
end

---@param tensor tvm.NDArray
---@param given { extension: string }
---@return string
function image.encode(tensor, given)
  local pixels = tensor:copy()
  if pixels.ndim == 2 then pixels = pixels:reshape({ tensor:dim(0), tensor:dim(1), 1 }) end
  return plugin["image.encode"](pixels, given.extension == ".png" and "png" or "jpeg")
end

return image
