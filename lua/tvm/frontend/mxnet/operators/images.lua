-- MXNet's operators that resample images.

local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local pointwise = require("tvm.frontend.common.pointwise")
local registry = require("tvm.frontend.mxnet.registry")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local define = registry.define

-- The bilinear form is a transposed convolution, whose weight is its second input.
define("UpSampling", { 1, support.MANY },
  "scale!int num_filter num_args sample_type=nearest|bilinear multi_input_mode=concat|sum",
  function(node, given, x, ...)
    local scale = given.scale
    if given.sample_type == "bilinear" then
      return node:call("nn.conv2d_transpose", { x, node:input(2) },
        { strides = scale, padding = scale // 2, groups = x:dim(1) })
    end
    local parts = lists.map({ x, ... }, function(part)
      return node:call("nn.upsampling", { part },
        { scale = part == x and scale or scale * x:dim(2) // part:dim(2) })
    end)
    if #parts == 1 or given.multi_input_mode == "sum" then
      return pointwise.fold(node, "add", parts)
    end
    return node:composer():join(parts, 1)
  end)

define("_contrib_BilinearResize2D", { 1, 2 },
  "height=1 width=1 scale_height:float scale_width:float mode=size|like align_corners=true",
  function(node, given, x)
    local size = given.mode == "like" and shapes.slice(node:input(2).shape, 3)
      or { given.height, given.width }
    local scales = given.mode == "size" and { given.scale_height, given.scale_width } or {}
    for number, scale in pairs(scales) do
      size[number] = dimensions.scaled(node, x:dim(number + 1), scale)
    end
    local mode = given.align_corners and "align_corners" or "half_pixel"
    return node:call("image.resize", { x }, { size = size, coordinate_transformation_mode = mode })
  end)

define("_contrib_AdaptiveAvgPooling2D", 1, "output_size=(1)", function(node, given, x)
  local size = given.output_size
  return node:call("nn.adaptive_avg_pool2d", { x },
    { output_size = { size[1] or 1, size[#size] or 1 } })
end)

define("Crop", { 1, 2 }, "num_args offset=(0,0) h_w=(0,0) center_crop=false",
  function(node, given, x, like)
    if #given.offset ~= 2 or #given.h_w ~= 2 then
      errors.raise("offset and h_w must each be a height and a width")
    end
    for number = 1, 2 do
      local axis = number + 1
      local length = like and like:dim(axis) or given.h_w[number]
      local begin = given.center_crop and (x:dim(axis) - length) // 2 or given.offset[number]
      x = node:call("narrow", { x }, { axis = axis, begin = begin, length = length })
    end
    return x
  end)

define("Correlation", 2,
  "kernel_size:int max_displacement:int stride1:int stride2:int pad_size=0 is_multiply:bool",
  function(node, given, a, b)
    given.padding, given.pad_size = given.pad_size, nil
    return node:call("nn.correlation", { a, b }, given)
  end)

---A flow in pixels moves each point of the plain grid.
local function warped_grid(node, flow)
  local ops, parts = node:composer(), {}
  shapes.expect(flow, { false, 2, false, false }, "the flow")
  for part, axis in ipairs({ 3, 2 }) do
    local places =
      ops:along(ops:call("arange", {}, { stop = flow:dim(axis), dtype = flow.dtype }), axis, 4)
    local moved = ops:add(ops:slice(flow, 1, part - 1, part), places)
    local span = ops:cast(relay.dims({ flow:dim(axis) - 1 }, {}), flow.dtype)
    parts[part] = pointwise.affine(node, ops:divide(moved, span), 2, -1)
  end
  return ops:join(parts, 1)
end

define("GridGenerator", 1, "transform_type=affine|warp target_shape=()", function(node, given, x)
  if given.transform_type == "warp" then return warped_grid(node, x) end
  if #given.target_shape ~= 2 then errors.raise("target_shape must be a height and a width") end
  local grid = node:call("image.affine_grid", { node:reshape(x, { x:dim(0), 2, 3 }) },
    { target_shape = given.target_shape, align_corners = true })
  return node:composer():transpose(grid, { 0, 3, 1, 2 })
end)

define("BilinearSampler", 2, "", function(node, _, x, grid)
  return node:call("image.grid_sample", { x, node:composer():transpose(grid, { 0, 2, 3, 1 }) },
    { align_corners = true })
end)

define("ROIPooling", 2, "pooled_size!ints spatial_scale!float", function(node, given, ...)
  return node:call("vision.roi_pool", { ... }, given)
end)

define("_contrib_ROIAlign", 2,
  "pooled_size!ints spatial_scale!float sample_ratio=0 position_sensitive=false| aligned=false",
  function(node, given, ...)
    return node:call("vision.roi_align", { ... }, {
      pooled_size = given.pooled_size,
      spatial_scale = given.spatial_scale,
      sample_ratio = math.max(given.sample_ratio, 0),
      half_pixel = given.aligned,
    })
  end)
