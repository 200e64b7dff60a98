-- Where the channels are in a tensor that has a batch, channels and spatial axes.
--
--   channels_first  { batch, channel, spatial... }
--   channels_last   { batch, spatial..., channel }

local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")

local layout = {}

local function parse(name)
  if name == "channels_first" or name == "channels_last" then return name end
  if tostring(name):find("^NCD?H?W$") then return "channels_first" end
  if tostring(name):find("^ND?H?WC$") then return "channels_last" end
  errors.raise("layout is '%s'; choose channels_first or channels_last", tostring(name))
end

---The `layout` attribute, which also takes TVM's names ("NCHW", "NHWC" and their kin).
layout.attribute = operator.attribute({ default = "channels_first", parse = parse })

---Take a shape or an index apart.
---@param name string
---@param list tvm.Dim[]
---@return tvm.Dim batch
---@return tvm.Dim channel
---@return tvm.Dim[] spatial
function layout.split(name, list)
  if #list < 2 then errors.raise("needs a batch and a channel axis, but the rank is %d", #list) end
  if name == "channels_first" then return list[1], list[2], shapes.slice(list, 3) end
  return list[1], list[#list], shapes.slice(list, 2, #list - 1)
end

---Put a shape or an index together.
---@param name string
---@param batch tvm.Dim
---@param channel tvm.Dim
---@param spatial tvm.Dim[]
---@return tvm.Dim[]
function layout.join(name, batch, channel, spatial)
  if name == "channels_first" then return shapes.join({ batch, channel }, spatial) end
  return shapes.join({ batch }, spatial, { channel })
end

---For each axis in channels-first order, its axis number in this layout.
---@param name string
---@param rank integer
---@return integer[]
function layout.axes(name, rank)
  local axes = {}
  for position = 1, rank do axes[position] = position - 1 end
  if name == "channels_first" then return axes end
  return layout.join("channels_first", layout.split(name, axes)) --[[@as integer[] ]]
end

---The axis numbers of the spatial axes.
---@param name string
---@param rank integer
---@return integer[]
function layout.spatial_axes(name, rank) return shapes.slice(layout.axes(name, rank), 3) end

---Raise unless `data` has `count` spatial axes.
---@param data { shape: tvm.Dim[] }
---@param count integer
function layout.expect_spatial(data, count)
  if #data.shape ~= count + 2 then
    errors.raise("the data must have rank %d, not shape %s", count + 2, shapes.text(data.shape))
  end
end

return layout
